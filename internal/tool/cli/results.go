package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/provider"
	"github.com/scrapehook/scrapehook/internal/tool/stack"
)

func (a *app) results() *cobra.Command {
	var (
		out output
		run string
	)
	cmd := &cobra.Command{
		Use:   "results {ID... | --run LABEL}",
		Short: "Write jobs' rows as JSON Lines, CSV or Markdown files",
		Long:  "Write jobs' rows. If a job has no result yet, the others are written and the exit status is 1.",
		Example: `  scrapehook results batch_7f3a --local
  scrapehook results --run nightly-0426 --out products.csv --stack scrapehook
  scrapehook results --run nightly-0426 --format markdown --out pages --stack scrapehook
  scrapehook results --run nightly-0426 --failed --stack scrapehook > again.txt`,
		RunE: func(cmd *cobra.Command, ids []string) error {
			if (run == "") == (len(ids) == 0) {
				return errors.New("name jobs by id, or a run with --run")
			}
			if err := errors.Join(out.check(), ledger.CheckRun(run)); err != nil {
				return err
			}
			s, err := a.open(cmd.Context())
			if err != nil {
				return err
			}
			records, err := find(cmd.Context(), s, ids, ledger.Filter{Providers: provider.Names(), Run: run})
			if err != nil {
				return err
			}
			if len(records) == 0 {
				return fmt.Errorf("no job has the run label %s", run)
			}
			return a.writeResults(cmd.Context(), s, records, out)
		},
	}
	out.addTo(cmd)
	cmd.Flags().BoolVar(&out.failed, "failed", false, "list the URLs that failed, for submit to read")
	cmd.Flags().StringVar(&run, "run", "", "every job with this `label`, oldest first")
	cmd.MarkFlagsMutuallyExclusive("failed", "format")
	return cmd
}

// find returns the records of the given jobs or, with none, of the filter, oldest first.
func find(ctx context.Context, s *stack.Stack, ids []string, filter ledger.Filter) (records []ledger.Record, _ error) {
	if len(ids) == 0 {
		found, err := s.Ledger.List(ctx, filter, 0)
		if err != nil {
			return nil, err
		}
		slices.Reverse(found)
		return s.Records(ctx, found)
	}
	for _, id := range unique(ids) {
		deliveries, err := s.Job(ctx, id)
		if err != nil {
			return nil, err
		}
		records = append(records, deliveries...)
	}
	return records, nil
}

// writeResults writes what there is, and then fails if a job has no result.
func (a *app) writeResults(ctx context.Context, s *stack.Stack, records []ledger.Record, out output) error {
	// A job counts once: with its file if it has one, and otherwise with its last delivery.
	var jobs []ledger.Record
	place := map[string]int{}
	for _, rec := range records {
		if i, seen := place[rec.Provider+rec.JobID]; !seen {
			place[rec.Provider+rec.JobID], jobs = len(jobs), append(jobs, rec)
		} else if stack.Event(jobs[i]).Results == nil {
			jobs[i] = rec
		}
	}
	var missing []error
	for _, job := range jobs {
		switch event := stack.Event(job); {
		case event.Results != nil:
		case event.Error != nil:
			missing = append(missing, fmt.Errorf("job %q has no result: its status is %s, with %q", job.JobID, job.Status, event.Error.Code))
		default:
			missing = append(missing, fmt.Errorf("job %q has no result: it is %s, and scrapehook show says more", job.JobID, job.State))
		}
	}
	if files := s.Files(ctx, jobs); len(files) > 0 {
		missing = append(missing, a.write(files, out))
	}
	return errors.Join(missing...)
}

// unique drops repeats, and keeps the order.
func unique(items []string) (kept []string) {
	seen := map[string]bool{}
	for _, item := range items {
		if !seen[item] {
			kept, seen[item] = append(kept, item), true
		}
	}
	return kept
}
