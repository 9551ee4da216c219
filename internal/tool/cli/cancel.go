package cli

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/provider"
	"github.com/scrapehook/scrapehook/pkg/thunderbit"
)

func (a *app) cancel() *cobra.Command {
	return &cobra.Command{
		Use:     "cancel ID",
		Short:   "Stop a Thunderbit job, and collect the rows that it has finished",
		Example: "  scrapehook cancel batch_7f3a --stack scrapehook",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, id := cmd.Context(), args[0]
			s, err := a.openToChange(ctx)
			if err != nil {
				return err
			}
			rec, err := s.Ledger.Get(ctx, ledger.Key{Provider: provider.Thunderbit.Name, JobID: id, Delivery: ledger.OnlyDelivery})
			if err != nil {
				return err
			}
			if rec.Status != "" {
				return fmt.Errorf("job %s has already ended as %s", id, rec.Status)
			}
			client, err := a.thunderbit(ctx, s)
			if err != nil {
				return err
			}
			types := []thunderbit.JobType{thunderbit.Distill, thunderbit.Extract} // an untracked job could be either
			if rec.JobType == string(thunderbit.Extract) {
				slices.Reverse(types)
			}
			for _, t := range types {
				err = client.Cancel(ctx, t, id)
				if refusal, ok := errors.AsType[*thunderbit.APIError](err); ok && refusal.StatusCode == http.StatusNotFound {
					continue
				}
				if err != nil {
					break
				}
				a.say("Cancelled %s.", id)
				return trackJob(ctx, s, t, id, "", 0)
			}
			return fmt.Errorf("cancel %s: %w", id, err)
		},
	}
}
