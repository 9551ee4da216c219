package console

import (
	"fmt"
	"io"
	"net/http"

	"github.com/scrapehook/scrapehook/internal/loose"
	"github.com/scrapehook/scrapehook/internal/tool/export"
	"github.com/scrapehook/scrapehook/internal/tool/safe"
	"github.com/scrapehook/scrapehook/pkg/result"
)

func (c *console) download(w http.ResponseWriter, r *http.Request) error {
	rec, err := c.record(r)
	if err != nil {
		return err
	}
	format := r.FormValue("format")
	attach := func() {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s.%s"`, safe.Name(rec.JobID), format))
	}
	if format == "txt" {
		body, err := c.stack.Archive.Body(r.Context(), rec)
		if err == nil {
			attach()
			_, _ = w.Write(body) // fails only if the browser has gone
		}
		return err
	}
	if format != "jsonl" && format != "csv" {
		return fmt.Errorf("%w: the format is jsonl, csv or txt", errBadRequest)
	}

	file, err := c.stack.Open(r.Context(), loose.Value(rec.Published().Results), 0) // first, while an error can still be a page
	if err != nil {
		return err
	}
	defer file.Close()
	attach()
	if format == "jsonl" {
		_, err = io.Copy(w, file)
	} else if _, err = io.WriteString(w, export.BOM); err == nil {
		_, err = c.stack.Export(r.Context(), []result.File{*rec.Published().Results}).CSV(w)
	}
	if err != nil {
		panic(http.ErrAbortHandler) // so that the browser does not take half a file for the whole
	}
	return nil
}
