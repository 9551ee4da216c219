package urllist

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// none is the separator of a plain list. Read has refused NUL, but csv will not take that.
const none = '\x1f'

var (
	urlHeading = regexp.MustCompile(`(?i)^(urls?|links?|uri|href|address|website|web ?page)$`)
	// addressLike keeps a mistyped first URL from passing for a title.
	addressLike = regexp.MustCompile(`^[^\s/]*:/|^https?\S*\.|^[\w.-]+\.[A-Za-z]{2,}([/?:]|$)`)
)

type row struct {
	line  int
	cells []string
}

func (r row) cell(i int) string {
	if i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

// width leaves out empty cells at the end.
func (r row) width() int {
	n := len(r.cells)
	for n > 0 && r.cells[n-1] == "" {
		n--
	}
	return n
}

// A table is a text as one separator divides it.
type table struct {
	separator rune
	title     []row
	header    []string
	named     bool // a heading says which column holds the URLs
	rows      []row
}

// readTable chooses the separator.
func readTable(text string, o Options) (table, error) {
	best := split(text, none, o.Column)
	if !o.Plain && !best.named {
		plain := best
		for _, separator := range "\t;,|" {
			if t := split(text, separator, o.Column); t.evidence(plain) > best.evidence(plain) {
				best = t
			}
		}
		if best.separator != none && best.header == nil && o.Column == "" && plain.valid() == len(plain.rows) &&
			slices.ContainsFunc(best.rows, func(r row) bool { return r.width() > 1 }) {
			return best, fmt.Errorf("every line holds %q: pass --plain if that is part of the URLs, or --column 1 if it separates columns", best.separator)
		}
	}
	// A quote that never closes would swallow the rows after it.
	for strict := newReader(text, best.separator); ; {
		_, err := strict.Read()
		if unclosed, ok := errors.AsType[*csv.ParseError](err); ok && errors.Is(err, csv.ErrQuote) && (unclosed.Line > unclosed.StartLine || !o.Plain && best.separator != none) {
			return best, fmt.Errorf("line %d: a quote is not closed where its cell ends", unclosed.StartLine)
		} else if errors.Is(err, io.EOF) {
			return best, nil
		}
	}
}

// evidence grows with the signs that the separator is the true one. A plain list has none.
func (t table) evidence(plain table) (score int) {
	if t.separator == none {
		return 0
	}
	var width int
	if len(t.rows) > 0 {
		width = len(t.rows[0].cells)
	}
	even := width > 1 && !slices.ContainsFunc(t.rows, func(r row) bool { return len(r.cells) != width })
	for _, sign := range []bool{t.named && len(t.header) > 1, t.valid()-plain.valid() > len(t.rows)/2, even && len(t.header) == width, even} {
		if score *= 2; sign {
			score++
		}
	}
	return score
}

// valid counts the rows that have a usable URL.
func (t table) valid() (n int) {
	for _, r := range t.rows {
		if slices.ContainsFunc(r.cells, func(cell string) bool { return Check(cell) == nil }) {
			n++
		}
	}
	return n
}

func newReader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
	return r
}

func split(text string, separator rune, column string) table {
	t, reader := table{separator: separator}, newReader(text, separator)
	reader.LazyQuotes = true
	for cells, err := reader.Read(); err == nil; cells, err = reader.Read() {
		for i, cell := range cells {
			cells[i] = strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
		}
		line, _ := reader.FieldPos(0)
		comment := len(cells) == 1 && (strings.HasPrefix(cells[0], "#") || strings.HasPrefix(cells[0], "```"))
		if strings.Trim(strings.Join(cells, ""), ",;\t \"") != "" && !comment {
			t.rows = append(t.rows, row{line, cells})
		}
	}

	// The header is the row that names the column or, failing that, the last one before any address.
	first := slices.IndexFunc(t.rows, func(r row) bool { return slices.ContainsFunc(r.cells, addressLike.MatchString) })
	header := slices.IndexFunc(t.rows, func(r row) bool { return len(headed(r.cells, column)) > 0 })
	if t.named = header >= 0; t.named {
		at := headed(t.rows[header].cells, column)[0]
		t.named = !slices.ContainsFunc(t.rows[:header], func(r row) bool { return addressLike.MatchString(r.cell(at)) })
	}
	switch {
	case t.named:
	case first > 0 && len(t.rows[first-1].cells) > 1:
		header = first - 1
	default:
		t.title, t.rows = t.rows[:max(first, 0)], t.rows[max(first, 0):]
		return t
	}
	t.title, t.header, t.rows = t.rows[:header], t.rows[header].cells, t.rows[header+1:]
	return t
}

// headed returns the columns with the given heading or, for "", with one that means URL.
func headed(header []string, name string) (columns []int) {
	if _, err := strconv.Atoi(name); err == nil {
		name = ""
	}
	for i, heading := range header {
		if name == "" && urlHeading.MatchString(heading) || name != "" && strings.EqualFold(heading, strings.TrimSpace(name)) {
			columns = append(columns, i)
		}
	}
	return columns
}

// urlColumn returns the index of the column that was asked for, or of the one that holds URLs.
func (t table) urlColumn(choice string) (int, error) {
	width := len(t.header)
	var withURLs []int
	for _, r := range t.rows {
		width = max(width, len(r.cells))
		for i, cell := range r.cells {
			if isURL(cell) && !slices.Contains(withURLs, i) {
				withURLs = append(withURLs, i)
			}
		}
	}
	named := headed(t.header, choice)
	if n, err := strconv.Atoi(choice); err == nil && n >= 1 && n <= width {
		return n - 1, nil
	} else if choice != "" && (err == nil || len(named) != 1) {
		return 0, fmt.Errorf("--column %q is not one column of the %d here, whose headings are %.40q", choice, width, t.header)
	}

	switch holding := slices.DeleteFunc(slices.Clone(named), func(i int) bool { return !slices.Contains(withURLs, i) }); {
	case choice != "":
		return named[0], nil
	case len(holding) == 1:
		return holding[0], nil
	case len(withURLs) <= 1:
		return slices.Concat(withURLs, named, []int{0})[0], nil
	}
	var names []string
	for _, i := range slices.Sorted(slices.Values(withURLs)) {
		names = append(names, cmp.Or(row{cells: t.header}.cell(i), strconv.Itoa(i+1)))
	}
	return 0, fmt.Errorf("the columns %.40q all hold URLs: choose one with --column", names)
}
