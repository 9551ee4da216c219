// Package urllist finds the URLs in a plain list, or in a table as a spreadsheet saves it.
// Each URL costs credits, so where a file could be read in two ways it asks.
package urllist

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Options settle what a file leaves open.
type Options struct {
	Column string // its heading, or its number from 1
	Plain  bool   // each line is one URL, whatever it holds
}

// A List is what was found in a file.
type List struct {
	URLs []string
	// Notes says what was passed over on purpose, and Bad which lines cannot be submitted.
	Notes, Bad []string
}

// Read finds the URLs in a file's text.
func Read(text string, o Options) (list List, _ error) {
	if strings.ContainsRune(text, 0) {
		return list, errors.New("this is a workbook, or UTF-16 with no byte-order mark: save it as CSV UTF-8")
	}
	t, err := readTable(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), o)
	if err != nil {
		return list, err
	}
	column, err := t.urlColumn(o.Column)
	if err != nil {
		return list, err
	}
	for _, r := range t.title {
		list.Notes = append(list.Notes, fmt.Sprintf("line %d is taken for a title: %.60q", r.line, r.cells[0]))
	}
	var blank []int
	for _, r := range t.rows {
		cell := r.cell(column)
		problem := Check(cell)
		switch {
		case slices.Equal(r.cells, t.header): // several exports in one file
			continue
		case t.header != nil && r.width() > len(t.header):
			problem = fmt.Errorf("has %d cells under %d headings: put quotes around a cell that holds %q", r.width(), len(t.header), t.separator)
		case cell == "" && !slices.ContainsFunc(r.cells, isURL):
			blank = append(blank, r.line)
			continue
		case cell == "":
			problem = fmt.Errorf("has no URL in column %d, but one in another", column+1)
		case t.separator == none && t.header == nil && !o.Plain && secondURL.MatchString(cell):
			problem = errors.New("seems to hold two URLs: give each a line, or pass --plain if it is one")
		}
		if problem != nil {
			list.Bad = append(list.Bad, fmt.Sprintf("line %d: %.100q %v", r.line, cell, problem))
		} else {
			list.URLs = append(list.URLs, cell)
		}
	}
	if blank != nil {
		list.Notes = append(list.Notes, fmt.Sprintf("rows with no URL: %d, the first on line %d", len(blank), blank[0]))
	}
	return list, nil
}

var secondURL = regexp.MustCompile(`(?i)[,;|]https?://`)

// Check says what keeps a text from being a URL to submit.
func Check(text string) error {
	u, err := url.Parse(text)
	switch {
	case !isURL(text):
		return errors.New("does not start with http:// or https://")
	case !utf8.ValidString(text) || strings.ContainsRune(text, utf8.RuneError):
		return errors.New("is not UTF-8: save the file as CSV UTF-8")
	case strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }):
		return errors.New("holds a space or a control character: write a space as %20")
	case err != nil:
		return fmt.Errorf("is not a URL: %w", errors.Unwrap(err))
	case u.Hostname() == "" || strings.ContainsAny(u.Host, `,;|"`):
		return errors.New("has no valid host")
	}
	return nil
}

func isURL(text string) bool {
	scheme, _, found := strings.Cut(text, "://")
	return found && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}

// Format writes URLs one a line, under a heading if Read would otherwise have to ask.
func Format(urls []string) string {
	if len(urls) == 0 {
		return ""
	}
	text := strings.Join(urls, "\n") + "\n"
	if list, _ := Read(text, Options{}); !slices.Equal(list.URLs, urls) {
		return "url\n" + text
	}
	return text
}
