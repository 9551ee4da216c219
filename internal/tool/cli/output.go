package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/loose"
	"github.com/scrapehook/scrapehook/internal/tool/export"
	"github.com/scrapehook/scrapehook/internal/tool/safe"
	"github.com/scrapehook/scrapehook/internal/tool/stack"
	"github.com/scrapehook/scrapehook/internal/tool/urllist"
	"github.com/scrapehook/scrapehook/internal/tool/words"
	"github.com/scrapehook/scrapehook/pkg/result"
)

var formats = []string{"jsonl", "csv", "markdown", "table"}

// An output says how results are written, and where.
type output struct {
	format, path string
	failed       bool
}

func (o *output) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.format, "format", "", "the results' `form`: "+strings.Join(formats, ", ")+" (default csv for --out *.csv, else jsonl)")
	cmd.Flags().StringVarP(&o.path, "out", "o", "", "the file to write the results to, or the folder for markdown (default stdout)")
	complete(cmd, "format", formats...)
}

// check settles the format, and finds what is wrong before any work is done.
func (o *output) check() error {
	if o.path == "-" {
		o.path = ""
	}
	if o.format = strings.ToLower(o.format); o.format == "" {
		o.format = "jsonl"
		if strings.EqualFold(filepath.Ext(o.path), ".csv") && !o.failed {
			o.format = "csv"
		}
	}
	info, missing := os.Stat(o.path)
	_, noFolder := os.Stat(filepath.Dir(o.path))
	switch markdown := o.format == "markdown"; {
	case !slices.Contains(formats, o.format):
		return fmt.Errorf("%q is no format: use one of %v", o.format, formats)
	case markdown && (o.path == "" || missing == nil && !info.IsDir()):
		return errors.New("--format markdown writes a file for each page: name a folder with --out")
	case !markdown && missing == nil && info.IsDir():
		return fmt.Errorf("%s is a folder: name a file with --out, or pass --format markdown", o.path)
	case !markdown && noFolder != nil:
		return fmt.Errorf("cannot write %s: %w", o.path, noFolder)
	}
	return nil
}

func (a *app) write(files export.Files, o output) (err error) {
	if o.format == "markdown" {
		written, err := files.Markdown(o.path)
		a.say("Wrote %s to %s.", words.Count(written, "file"), o.path)
		return err
	}
	if o.path == "" {
		return a.writeTo(a.Stdout, files, o)
	}
	file, err := os.Create(o.path)
	if err != nil {
		return err
	}
	if o.format == "csv" {
		_, err = file.WriteString(export.BOM)
	}
	if err := errors.Join(err, a.writeTo(file, files, o), file.Close()); err != nil {
		return fmt.Errorf("%s is not complete: %w", o.path, err)
	}
	a.say("Wrote %s.", o.path)
	return nil
}

func (a *app) writeTo(w io.Writer, files export.Files, o output) error {
	switch {
	case o.failed:
		var urls []string
		err := files.Each(func(row result.Row) error {
			if !row.OK && row.URL == nil {
				a.say("Row %d of %s failed, but names no URL.", row.Index, row.JobID)
			} else if !row.OK {
				urls = append(urls, safe.Line(*row.URL))
			}
			return nil
		})
		_, writeErr := io.WriteString(w, urllist.Format(stack.Unique(urls)))
		return errors.Join(err, writeErr)
	case o.format == "csv":
		return files.CSV(w)
	case o.format == "table":
		t := newTable(w, false, "JOB", "ROW", "URL", "RESULT")
		return errors.Join(files.Each(func(row result.Row) error {
			text := loose.Value(row.Markdown) + string(row.Data)
			if row.Error != nil {
				text = "failed: " + row.Error.Code + " " + row.Error.Message
			}
			t.add(nil, row.JobID, row.Index, loose.Value(row.URL), strings.Join(strings.Fields(loose.Cut(text, 80)), " "))
			return nil
		}), t.flush())
	}
	return files.JSONLines(w)
}
