package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/scrapehook/scrapehook/internal/loose"
	"github.com/scrapehook/scrapehook/internal/tool/safe"
)

// maxPadding keeps one long cell from widening every line.
const maxPadding = 80

// A table prints aligned columns or, with --json, an object on each line.
type table struct {
	out    io.Writer
	json   bool
	header []any // until it has been printed
	rows   [][]string
	widths []int // of the columns so far, so that rows after a flush line up too
	err    error
}

func (a *app) table(header ...any) *table { return newTable(a.Stdout, a.json, header...) }

func newTable(w io.Writer, json bool, header ...any) *table {
	return &table{out: w, json: json, header: header}
}

func (t *table) add(object any, cells ...any) {
	if t.json {
		line, err := loose.Marshal(object)
		if err == nil {
			_, err = fmt.Fprintln(t.out, safe.Text(string(line)))
		}
		t.err = cmp.Or(t.err, err)
		return
	}
	for _, row := range [][]any{t.header, cells} {
		var texts []string
		for i, cell := range row {
			if texts = append(texts, safe.Line(fmt.Sprint(cell))); i == len(t.widths) {
				t.widths = append(t.widths, 0)
			}
			if width := utf8.RuneCountInString(texts[i]); i < len(row)-1 && width <= maxPadding {
				t.widths[i] = max(t.widths[i], width)
			}
		}
		if texts != nil {
			t.rows = append(t.rows, texts)
		}
	}
	t.header = nil
}

// field adds a named value, unless it is empty.
func (t *table) field(name, value string) {
	if value != "" {
		t.add(nil, name, value)
	}
}

func (t *table) flush() error {
	out := bufio.NewWriter(t.out)
	for _, row := range t.rows {
		for i, text := range row[:len(row)-1] {
			fmt.Fprintf(out, "%-*s  ", t.widths[i], text)
		}
		fmt.Fprintln(out, row[len(row)-1])
	}
	t.rows = nil
	return cmp.Or(t.err, out.Flush())
}
