package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/loose"
	"github.com/scrapehook/scrapehook/internal/tool/stack"
)

const pollEvery = time.Second

func (a *app) list() *cobra.Command {
	var (
		flags filterFlags
		state string
		limit int
		watch bool
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List jobs, newest first",
		Example: `  scrapehook list --local
  scrapehook list --state parked --since 7d --stack scrapehook
  scrapehook list --run nightly-0426 --watch --stack scrapehook`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			filter, err := flags.parse(a.Now())
			if err != nil {
				return err
			}
			if filter.State = ledger.State(strings.ToLower(state)); state != "" && !slices.Contains(ledger.States, filter.State) {
				return fmt.Errorf("%q is no state: use one of %v, or --status for the provider's word", state, ledger.States)
			}
			if limit < 0 || a.json && !watch && !cmd.Flags().Changed("limit") {
				limit = 0 // a script would not see that the list was cut
			}
			s, err := a.open(cmd.Context())
			if err != nil {
				return err
			}
			if watch {
				return a.watch(cmd.Context(), s, filter, limit)
			}
			jobs, err := s.Ledger.List(cmd.Context(), filter, limit)
			if err != nil {
				return err
			}
			if len(jobs) == 0 {
				a.say("No jobs.")
			} else if len(jobs) == limit {
				defer a.say("These are the newest %d. For all, pass --limit 0.", limit)
			}
			return a.jobTable().addJobs(jobs)
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringVar(&state, "state", "", fmt.Sprintf("only this `state`: one of %v", ledger.States))
	cmd.Flags().IntVar(&limit, "limit", 50, "how many at most; 0, the default with --json, is all")
	cmd.Flags().BoolVar(&watch, "watch", false, "keep running, and print each job that appears or changes")
	complete(cmd, "state", strings.Fields(strings.Trim(fmt.Sprint(ledger.States), "[]"))...)
	return cmd
}

// watch prints oldest first, as a log does.
func (a *app) watch(ctx context.Context, s *stack.Stack, filter ledger.Filter, limit int) error {
	t, shown := a.jobTable(), map[ledger.Key]string{}
	for first := true; first || a.sleep(ctx, pollEvery) == nil; first = false {
		jobs, err := s.Ledger.List(ctx, filter, limit)
		if err != nil && ctx.Err() == nil {
			return err
		}
		jobs = slices.DeleteFunc(jobs, func(job ledger.Summary) bool {
			before := shown[job.Key]
			shown[job.Key] = fmt.Sprint(job.State, job.Status, job.Attempts)
			return shown[job.Key] == before
		})
		slices.Reverse(jobs)
		if err := t.addJobs(jobs); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) jobTable() *table {
	return a.table("RECEIVED", "PROVIDER", "JOB", "TYPE", "STATUS", "STATE", "RUN", "OUTCOME")
}

func (t *table) addJobs(jobs []ledger.Summary) error {
	for _, job := range jobs {
		t.add(job, stamp(job.ReceivedAt), job.Provider, job.JobID, cmp.Or(job.JobType, "-"), cmp.Or(job.Status, "-"),
			job.State, cmp.Or(job.Run, "-"), cmp.Or(loose.Cut(stack.Outcome(job), 100), "-"))
	}
	return t.flush()
}
