package console

import (
	"bufio"
	"context"
	"fmt"
	"html/template"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/loose"
	"github.com/scrapehook/scrapehook/internal/tool/export"
	"github.com/scrapehook/scrapehook/pkg/result"
)

// A page ends at whichever of its two limits comes first. The rest bound what one row shows.
const (
	pageRows, pageBytes      = 20, 8 << 20
	excerptBytes, cellBytes  = 16 << 10, 500
	shownRecords, shownWidth = 100, 50
)

// A rowsPage is a stretch of a result file. Pages are found by byte offset, so none needs those before it.
type rowsPage struct {
	Rows         []row
	Offset, Next int64 // Next is 0 on the last
}

type row struct {
	Index    int
	URL      string
	Error    *result.Error
	Markdown template.HTML
	Columns  []string
	Records  [][]string
	Cut      bool
}

type excerpt struct {
	Text string
	Cut  bool
}

func cut(text string) excerpt {
	return excerpt{loose.Cut(text, excerptBytes), len(text) > excerptBytes}
}

func (c *console) readRows(ctx context.Context, rec ledger.Record, offset int64) (rowsPage, error) {
	page, size := rowsPage{Offset: offset}, rec.Published().Results.Bytes
	if offset >= size {
		return page, nil
	}
	file, err := c.stack.Open(ctx, *rec.Published().Results, offset)
	if err != nil {
		return page, err
	}
	defer file.Close()
	for lines := bufio.NewReader(file); offset < size; {
		if len(page.Rows) == pageRows || offset-page.Offset >= pageBytes {
			page.Next = offset
			break
		}
		var r result.Row
		line, err := lines.ReadBytes('\n')
		if err == nil {
			err = loose.Unmarshal(line, &r)
		}
		if err != nil {
			return page, fmt.Errorf("read the row at byte %d: %w", offset, err)
		}
		page.Rows, offset = append(page.Rows, preview(r)), offset+int64(len(line))
	}
	return page, nil
}

func preview(r result.Row) row {
	text := cut(loose.Value(r.Markdown))
	var table export.Table
	records := table.Flatten(r.Data)
	shown := row{
		Index: r.Index, URL: cut(loose.Value(r.URL)).Text, Error: r.Error, Markdown: renderMarkdown(text.Text),
		Columns: table.Columns[:min(len(table.Columns), shownWidth)],
		Cut:     text.Cut || len(records) > shownRecords || len(table.Columns) > shownWidth,
	}
	for _, record := range records[:min(len(records), shownRecords)] {
		var cells []string
		for _, column := range shown.Columns {
			cell := record.Text(column)
			if len(cell) > cellBytes {
				cell, shown.Cut = loose.Cut(cell, cellBytes)+"…", true
			}
			cells = append(cells, cell)
		}
		shown.Records = append(shown.Records, cells)
	}
	return shown
}
