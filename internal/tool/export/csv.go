package export

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"

	"github.com/scrapehook/scrapehook/internal/loose"
	"github.com/scrapehook/scrapehook/internal/tool/safe"
	"github.com/scrapehook/scrapehook/pkg/result"
)

// BOM goes before CSV in a file. Without it Excel misreads UTF-8.
const BOM = "\uFEFF"

// maxColumns is about what a spreadsheet has.
const maxColumns = 16_000

// CSV writes a line for each record, or for each row that has none. It reads the files twice, first for the columns.
func (files Files) CSV(w io.Writer) error {
	var table Table
	var hasMarkdown bool
	if err := files.Each(func(row result.Row) error {
		hasMarkdown = hasMarkdown || row.Markdown != nil
		if table.Flatten(row.Data); len(table.Columns) > maxColumns {
			return fmt.Errorf("the records have more than %d different fields: use JSON Lines", maxColumns)
		}
		return nil
	}); err != nil {
		return err
	}

	out := csv.NewWriter(w)
	write := func(fixed []string, markdown string, field func(column string) string) error {
		if hasMarkdown {
			fixed = append(fixed, safe.Cell(markdown))
		}
		for _, column := range table.Columns {
			fixed = append(fixed, field(column))
		}
		return out.Write(fixed)
	}
	if err := write([]string{"jobId", "index", "url", "ok", "error.code", "error.message"}, "markdown",
		func(column string) string { return safe.Cell("data." + column) }); err != nil {
		return err
	}
	if err := files.Each(func(row result.Row) error {
		records, failure := table.Flatten(row.Data), loose.Value(row.Error)
		if records == nil {
			records = []Record{nil}
		}
		for _, record := range records {
			fixed := []string{
				safe.Cell(row.JobID), strconv.Itoa(row.Index), safe.Cell(loose.Value(row.URL)), strconv.FormatBool(row.OK),
				safe.Cell(failure.Code), safe.Cell(failure.Message),
			}
			if err := write(fixed, loose.Value(row.Markdown), record.cell); err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return err
	}
	out.Flush()
	return out.Error()
}

func (r Record) cell(column string) string {
	if r[column].Kind() == '0' { // a negative number is no formula
		return string(r[column])
	}
	return safe.Cell(r.Text(column))
}
