package run

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/scrapehook/scrapehook/internal/aws/archive"
	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/loose"
	"github.com/scrapehook/scrapehook/pkg/result"
)

// maxPartRows lets a retry keep a part's outcomes in one ledger item.
const maxPartRows = 5000

// assemble writes the parts, a row at a time and in the order of the list. A part
// depends only on what is frozen, so one that is written again has the same bytes.
func (a *attempt) assemble(ctx context.Context) error {
	standings, err := a.standings(ctx)
	if err != nil {
		return err
	}
	contents := streams{files: a.files, open: map[int]*stream{}}
	defer contents.close()

	return spooled(func(list *archive.Spool) error {
		// On disk, since a download that is read this slowly could time out.
		if err := a.files.Download(ctx, listKey(a.Run), list); err != nil {
			return err
		}
		if err := a.writeParts(ctx, list.Contents(), standings, contents); err != nil {
			return err
		}
		if err := a.files.Put(ctx, keptListKey(a.Name), list.Contents()); err != nil {
			return err
		}
		return a.writeManifest(ctx)
	})
}

func (a *attempt) writeParts(ctx context.Context, list io.Reader, standings []standing, contents streams) error {
	return spooled(func(part *archive.Spool) error {
		out, index, newest := bufio.NewWriterSize(part, 256<<10), -1, -1
		for e, err := range loose.Lines[entry](list) {
			if err != nil {
				return err
			}
			repeat := e.Number != nil && *e.Number <= newest
			if index++; e.Number != nil {
				newest = max(newest, *e.Number)
			}
			if index < a.Assembled {
				continue
			}
			if err := a.writeRow(ctx, out, index, e, repeat, standings, contents); err != nil {
				return err
			}
			rows := index + 1 - a.Assembled
			if part.Size()+int64(out.Buffered()) < a.partBytes && rows < maxPartRows && index+1 < a.Request.Rows {
				continue
			}
			if err := out.Flush(); err != nil {
				return err
			}
			if _, err := a.files.PutResult(ctx, partKey(a.Name, a.Parts), part, archive.Tally{Rows: rows}); err != nil {
				return err
			}
			part.Rewind(0)
			a.Parts, a.Assembled = a.Parts+1, index+1
			if err := a.step(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// writeRow joins two JSON objects: what the list says of the row, and its URL's content, which is copied unread.
func (a *attempt) writeRow(ctx context.Context, out *bufio.Writer, index int, e entry, repeat bool, standings []standing, contents streams) error {
	head, err := loose.Marshal(struct {
		Run   string `json:"run"`
		Index int    `json:"index"`
		Row
	}{a.Name, index, e.Row})
	if err != nil {
		return err
	}
	head[len(head)-1] = ','
	_, _ = out.Write(head) // the writer keeps its error for Flush

	c := content{Error: &result.Error{Code: result.CodeInvalidURL, Message: e.Problem}}
	if e.Number != nil {
		s := standings[*e.Number]
		if s.Size > 0 {
			// Each round's rows come in the order of its files. A repeat looks back, and must not disturb them.
			lane := s.batch.Attempts
			if repeat {
				lane = -1
			}
			return contents.copy(ctx, out, lane, batchKey(a.Run, s.batch.Number), s.Offset+1, s.Size-1)
		}
		c = s.explain()
	}
	line, err := loose.Marshal(c)
	if err == nil {
		_, err = out.Write(append(line[1:], '\n'))
	}
	return err
}

// explain makes the content of a URL for which Thunderbit gave no row.
func (s standing) explain() content {
	if s.batch == nil {
		return content{Error: &result.Error{Code: result.CodeNotSubmitted, Message: "the run ended before this URL was sent"}}
	}
	return content{
		JobID: s.batch.JobID, Attempts: s.batch.Attempts,
		Error: cmp.Or(s.batch.Error, &result.Error{Code: s.Code, Message: "its job has no row that is surely for this URL"}),
	}
}

// writeManifest makes the result whole, and so ends the run for its owner.
func (a *attempt) writeManifest(ctx context.Context) error {
	m := result.Manifest{Version: result.Version, Run: a.Name, Rows: a.Request.Rows}
	for n := range a.Parts {
		part, err := a.files.Describe(ctx, partKey(a.Name, n))
		if errors.Is(err, archive.ErrNotFound) { // it expired while the run was held up, and can be made again
			a.Parts, a.Assembled = 0, 0
		}
		if err != nil {
			return err
		}
		m.Parts = append(m.Parts, part.File)
	}
	text, _ := loose.Marshal(m) // plain fields always encode
	if err := a.files.Put(ctx, manifestKey(a.Name), bytes.NewReader(append(text, '\n'))); err != nil {
		return err
	}
	a.State, a.Phase, a.FinishedAt = a.Ending, ledger.Announcing, a.now()
	return nil
}
