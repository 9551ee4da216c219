package collect

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/scrapehook/scrapehook/internal/aws/archive"
	"github.com/scrapehook/scrapehook/internal/loose"
	"github.com/scrapehook/scrapehook/pkg/result"
	"github.com/scrapehook/scrapehook/pkg/thunderbit"
)

// progress follows a fetch from page to page, and judges whether it is whole.
// It is stored as JSON while the fetch is suspended.
type progress struct {
	// Job merges the webhook's summary with those of the pages.
	Job      thunderbit.Job
	PageSize int
	Pages    []uint32 // a fingerprint of each
	Indexes  []int    // those that Thunderbit gave

	Rows, Succeeded, Unfinished int
	Done                        bool

	SuspendedKey  string
	SuspendedRows int

	fingerprint uint32 // of the page in hand
}

func (p *progress) addRow(job thunderbit.Job, row thunderbit.Row) (result.Row, error) {
	if job.Status != "" && !job.Status.Finished() { // no need to read on
		return result.Row{}, stillRunning(job.Status)
	}
	if p.Rows == maxRows {
		return result.Row{}, failf(hopeless, result.ParkedTooLarge, "the result has more than %d rows", maxRows)
	}
	if p.Rows == 0 {
		p.Job.CompletedAt = cmp.Or(p.Job.CompletedAt, job.CompletedAt)
	}
	line := result.Row{
		CompletedAt: p.Job.CompletedAt, Index: p.Rows, URL: row.URL, OK: row.OK,
		Markdown: row.Markdown, Data: row.Data, Extra: row.Extra,
	}
	if row.Index != nil {
		if slices.Contains(p.Indexes, *row.Index) {
			return result.Row{}, failf(passing, result.ParkedIncomplete, "Thunderbit sent row %d twice", *row.Index)
		}
		line.Index, p.Indexes = *row.Index, append(p.Indexes, *row.Index)
	}
	switch {
	case row.OK:
		p.Succeeded++
	case row.Finished:
		line.Error = &result.Error{Code: cmp.Or(row.ErrorCode, result.CodeUnknown), Message: row.ErrorMessage}
	default:
		p.Unfinished++
		line.Error = &result.Error{Code: result.CodeNotFinished, Message: "the job ended before this URL was done"}
	}
	p.Rows++
	p.fingerprint = crc32.Update(p.fingerprint, crc32.IEEETable,
		fmt.Appendln(nil, loose.Value(row.Index), loose.Value(row.URL), len(loose.Value(row.Markdown)), len(row.Data)))
	return line, nil
}

func (p *progress) endPage(page thunderbit.Page) error {
	job, first := page.Job, len(p.Pages) == 0
	switch {
	case job.Status == "" && first:
		return failf(passing, result.ParkedUnavailable, "Thunderbit's reply has no job status")
	case job.Status != "" && !job.Status.Finished():
		return stillRunning(job.Status)
	case page.Rows > 0 && slices.Contains(p.Pages, p.fingerprint):
		return failf(passing, result.ParkedIncomplete, "Thunderbit sent the same rows again as page %d", len(p.Pages))
	case first && page.Rows > 0 && p.Job.CompletedAt.IsZero() && !job.CompletedAt.IsZero():
		// Every row carries this time, and the reply gave it only after them.
		p.Job.CompletedAt = job.CompletedAt
		*p = progress{Job: p.Job}
		return nil
	}

	// Where the webhook and the API differ, believe whichever promises more rows or less success.
	if p.Job.Status == "" || p.Job.Status == thunderbit.Completed {
		p.Job.Status = cmp.Or(job.Status, p.Job.Status)
	}
	if job.Total != nil {
		p.Job.Total = new(max(*job.Total, loose.Value(p.Job.Total)))
	}
	p.Job.Completed, p.Job.CreditsUsed = cmp.Or(job.Completed, p.Job.Completed), cmp.Or(job.CreditsUsed, p.Job.CreditsUsed)

	if first {
		// A short page may be the server's cap. Asking for that size from now on gives
		// the right offset, whether it multiplies the page by its size or by ours.
		p.PageSize = min(page.Rows, 100)
	}
	p.Pages, p.fingerprint = append(p.Pages, p.fingerprint), 0
	p.Done = page.Rows == 0 || p.Job.Total != nil && p.Rows == *p.Job.Total
	if !p.Done && len(p.Pages) == maxPages {
		return failf(hopeless, result.ParkedTooManyPages, "the result has more than %d pages", maxPages)
	}
	return nil
}

// tally returns the counts of a finished fetch, unless rows are missing from it.
func (p *progress) tally() (archive.Tally, error) {
	// With no total from anywhere, the empty page marked the end. No rows at all prove nothing.
	want := loose.Value(cmp.Or(p.Job.Total, new(max(loose.Value(p.Job.Completed), 1))))
	if finished := p.Rows - p.Unfinished; p.Job.Status == thunderbit.Completed && finished < max(want, p.Rows) {
		return archive.Tally{}, failf(passing, result.ParkedIncomplete, "Thunderbit gave %d finished rows of %d", finished, max(want, p.Rows))
	}
	return archive.Tally{
		Status: string(p.Job.Status), Total: max(loose.Value(p.Job.Total), p.Rows),
		Rows: p.Rows, Succeeded: p.Succeeded, CreditsUsed: p.Job.CreditsUsed,
	}, nil
}

func stillRunning(status thunderbit.Status) error {
	return failf(passing, result.ParkedStillRunning, "Thunderbit reports the job as %.40s", status)
}
