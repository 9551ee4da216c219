package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/scrapehook/scrapehook/internal/loose"
	"github.com/scrapehook/scrapehook/internal/tool/safe"
	"github.com/scrapehook/scrapehook/internal/tool/textfile"
)

// Everything that the tool prints passes through package safe, here or in export.

// say writes a line of progress.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.Stderr, safe.Line(fmt.Sprintf(format, args...)))
}

// A table prints aligned columns or, with --json, an object on each line.
type table struct {
	out     io.Writer
	json    bool
	columns *tabwriter.Writer
	header  []any // until it has been printed
	widths  []int // of the columns so far, so that rows after a flush line up too
	err     error
}

func (a *app) table(header ...any) *table { return newTable(a.Stdout, a.json, header...) }

func newTable(w io.Writer, json bool, header ...any) *table {
	return &table{out: w, json: json, columns: tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), header: header}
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
			text := safe.Line(fmt.Sprint(cell))
			if i == len(t.widths) {
				t.widths = append(t.widths, 0)
			}
			if i < len(row)-1 {
				t.widths[i] = max(t.widths[i], utf8.RuneCountInString(text))
				text = fmt.Sprintf("%-*s", t.widths[i], text)
			}
			texts = append(texts, text)
		}
		if texts != nil {
			fmt.Fprintln(t.columns, strings.Join(texts, "\t"))
		}
	}
	t.header = nil
}

func (t *table) flush() error { return cmp.Or(t.err, t.columns.Flush()) }

// terminal returns the file descriptor of a stream, if that is a terminal.
func terminal(stream any) (int, bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// readText reads a file that a person has saved, or stdin for "-".
func (a *app) readText(ctx context.Context, name string) ([]byte, error) {
	return interruptible(ctx, func() ([]byte, error) {
		source := a.Stdin
		if name != "-" {
			file, err := os.Open(name)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			source = file
		}
		text, err := textfile.Read(source)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", name, err)
		}
		return text, nil
	})
}

// readSecret reads a file or stdin, with a hidden prompt on a terminal. It drops one line end.
func (a *app) readSecret(ctx context.Context, name, prompt string) (string, error) {
	fd, ok := terminal(a.Stdin)
	if name != "-" || !ok {
		text, err := a.readText(ctx, name)
		return string(bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))), err
	}
	if state, err := term.GetState(fd); err == nil {
		defer func() { _ = term.Restore(fd, state) }() // after an interruption, echo is still off
	}
	fmt.Fprintf(a.Stderr, "%s (hidden): ", prompt)
	defer fmt.Fprintln(a.Stderr)
	text, err := interruptible(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
	return string(text), err
}

// interruptible lets Ctrl-C end a wait for input.
func interruptible(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
