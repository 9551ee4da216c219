package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/aws/queue"
	"github.com/scrapehook/scrapehook/internal/provider"
	"github.com/scrapehook/scrapehook/internal/tool/stack"
	"github.com/scrapehook/scrapehook/pkg/thunderbit"
)

func (a *app) track() *cobra.Command {
	var run string
	cmd := &cobra.Command{
		Use:               "track {distill | extract} ID...",
		Short:             "Collect Thunderbit jobs whether or not their webhooks come",
		Long:              "Have the stack check on Thunderbit jobs now, and keep polling until each has ended and is collected.",
		Example:           "  scrapehook track distill batch_7f3a batch_9c01 --stack scrapehook",
		Args:              takes(2, 0),
		ValidArgsFunction: completeFirst(jobTypes...),
		RunE: func(cmd *cobra.Command, args []string) error {
			jobType, err := parseJobType(args[0])
			if err := errors.Join(err, ledger.CheckRun(run)); err != nil {
				return err
			}
			s, err := a.openToChange(cmd.Context())
			if err != nil {
				return err
			}
			for _, id := range unique(args[1:]) {
				if err := trackJob(cmd.Context(), s, jobType, id, run, 0); err != nil {
					return err
				}
				a.say("Tracking %s.", id)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&run, "run", "", "the `label` of these jobs, unless they have one")
	return cmd
}

func trackJob(ctx context.Context, s *stack.Stack, t thunderbit.JobType, id, run string, checkAfter time.Duration) error {
	return s.Queue.Send(ctx, queue.Message{Track: &queue.Track{
		Provider: provider.Thunderbit.Name, JobType: string(t), ID: id, Run: run, CheckAfterSeconds: new(checkAfter.Seconds()),
	}})
}
