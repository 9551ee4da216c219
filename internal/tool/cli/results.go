package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/provider/providers"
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
			records, err := s.Find(cmd.Context(), ids, ledger.Filter{Providers: providers.Names(), Run: run})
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

// writeResults writes what there is, and then fails if a job has no result.
func (a *app) writeResults(ctx context.Context, s *stack.Stack, records []ledger.Record, out output) error {
	jobs, missing := stack.Results(records)
	if files := s.Files(ctx, jobs); len(files) > 0 {
		missing = append(missing, a.write(files, out))
	}
	return errors.Join(missing...)
}
