package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/tool/stack"
)

func (a *app) track() *cobra.Command {
	var run string
	cmd := &cobra.Command{
		Use:               "track {distill | extract} ID...",
		Short:             "Collect Thunderbit jobs whether or not their webhooks come",
		Long:              "Have the stack check on Thunderbit jobs now, and keep polling until each has ended and is collected.\nA job that is parked or discarded is reopened.",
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
			for _, id := range stack.Unique(args[1:]) {
				effect, err := s.TrackNow(cmd.Context(), jobType, id, run)
				if err != nil {
					return err
				}
				a.say("%s", effect)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&run, "run", "", "the `label` of these jobs, unless they have one")
	return cmd
}
