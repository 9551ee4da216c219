package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/scrapehook/scrapehook/internal/aws/archive"
	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/tool/export"
)

// Find returns the records of the given jobs or, with none, of the filter, oldest first.
func (s *Stack) Find(ctx context.Context, ids []string, filter ledger.Filter) (records []ledger.Record, _ error) {
	if len(ids) == 0 {
		found, err := s.Ledger.List(ctx, filter, 0)
		if err != nil {
			return nil, err
		}
		slices.Reverse(found)
		return s.Records(ctx, found)
	}
	for _, id := range Unique(ids) {
		deliveries, err := s.Job(ctx, id)
		if err != nil {
			return nil, err
		}
		records = append(records, deliveries...)
	}
	return records, nil
}

// Results chooses a record for each job, and explains each job that has no result.
func Results(records []ledger.Record) (jobs []ledger.Record, missing []error) {
	// A job counts once: with its file if it has one, and otherwise with its last delivery.
	place := map[string]int{}
	for _, rec := range records {
		if i, seen := place[rec.Provider+rec.JobID]; !seen {
			place[rec.Provider+rec.JobID], jobs = len(jobs), append(jobs, rec)
		} else if jobs[i].Published().Results == nil {
			jobs[i] = rec
		}
	}
	for _, job := range jobs {
		switch event := job.Published(); {
		case event.Results != nil:
		case event.Error != nil:
			missing = append(missing, fmt.Errorf("job %q has no result: its status is %s, with %q", job.JobID, job.Status, event.Error.Code))
		default:
			missing = append(missing, fmt.Errorf("job %q has no result: it is %s, and scrapehook show says more", job.JobID, job.State))
		}
	}
	return jobs, missing
}

// OpenResult streams a record's result file from a byte offset on.
func (s *Stack) OpenResult(ctx context.Context, rec ledger.Record, offset int64) (io.ReadCloser, error) {
	file := rec.Published().Results
	if file == nil {
		return nil, fmt.Errorf("%w: job %s has no result file", ErrWrongState, rec.JobID)
	}
	object, err := s.Archive.Open(ctx, file.Key, offset)
	if errors.Is(err, archive.ErrNotFound) {
		err = fmt.Errorf("%w: it has passed its retention, or been deleted", err)
	}
	return object, err
}

// Files returns the result files of those records that have one.
func (s *Stack) Files(ctx context.Context, records []ledger.Record) (files export.Files) {
	for _, rec := range records {
		if rec.Published().Results != nil {
			files = append(files, func() (io.ReadCloser, error) { return s.OpenResult(ctx, rec, 0) })
		}
	}
	return files
}

// Unique drops repeats, and keeps the order.
func Unique(items []string) (kept []string) {
	seen := map[string]bool{}
	for _, item := range items {
		if !seen[item] {
			kept, seen[item] = append(kept, item), true
		}
	}
	return kept
}

// CheckReadable finds out whether the caller may read records and results.
func (s *Stack) CheckReadable(ctx context.Context) error {
	if _, err := s.Ledger.Get(ctx, ledger.Key{Provider: "none", JobID: "none", Delivery: "none"}); err != nil {
		return err
	}
	if _, err := s.Archive.Describe(ctx, "results/none"); !errors.Is(err, archive.ErrNotFound) {
		return err
	}
	return nil
}
