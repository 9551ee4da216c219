package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/tool/safe"
	"github.com/scrapehook/scrapehook/internal/tool/stack"
)

func (a *app) show() *cobra.Command {
	var raw bool
	var delivery string
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show a job's deliveries, attempts and last error",
		Example: `  scrapehook show batch_7f3a --stack scrapehook
  scrapehook show ext_12 --raw --delivery done --stack scrapehook > body.json`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := a.open(cmd.Context())
			if err != nil {
				return err
			}
			records, err := s.JobAndUnreadable(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if records = slices.DeleteFunc(records, func(r ledger.Record) bool { return delivery != "" && r.Delivery != delivery }); len(records) == 0 {
				return fmt.Errorf("job %s has no delivery %q", args[0], delivery)
			}
			if raw {
				return a.showBodies(cmd.Context(), s, records)
			}
			for i, rec := range records {
				if i > 0 && !a.json {
					fmt.Fprintln(a.Stdout)
				}
				if err := a.showRecord(cmd.Context(), s, rec); err != nil {
					return err
				}
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&raw, "raw", false, "print the webhook's body as it was sent, and nothing else")
	cmd.Flags().StringVar(&delivery, "delivery", "", "only the delivery with this `name`, such as done or failed-2")
	return cmd
}

func (a *app) showRecord(ctx context.Context, s *stack.Stack, rec ledger.Record) error {
	t, event := a.table(), rec.Published()
	if a.json {
		t.add(struct {
			stack.Listing
			Timeline   []ledger.Step   `json:"timeline"`
			DetailType string          `json:"detailType,omitempty"`
			Event      json.RawMessage `json:"event,omitzero"`
		}{stack.Describe(rec), stack.Timeline(rec), rec.DetailType, append([]byte(nil), rec.Event...)})
		return t.flush()
	}
	field, listing := t.field, stack.Describe(rec)
	field("Job", fmt.Sprintf("%s (%s %s)", rec.JobID, rec.Provider, cmp.Or(rec.JobType, "unknown")))
	field("Delivery", rec.Delivery)
	field("Run", rec.Run)
	field("Status", rec.Status)
	field("State", string(rec.State))
	field("URL", event.URL)
	if event.Attempts > 0 { // the provider's, which say more than our own
		field("Attempts", fmt.Sprint(event.Attempts))
	} else if rec.State != ledger.Delivered {
		field("Attempts", fmt.Sprint(rec.Attempts))
	}
	if rec.Error != nil {
		field("Last error", listing.Outcome())
	} else if event.Error == nil {
		field("Rows", listing.Outcome())
	}
	if event.Error != nil {
		field("Failure", ledger.Reason(*event.Error))
	}
	if !event.NextRetryAt.IsZero() {
		field("Its next retry", stamp(event.NextRetryAt))
	}
	next, err := s.Next(ctx, rec.Summary)
	if err != nil {
		return err
	}
	field("Next try", next)
	advice, commands := s.Advice(rec.Summary)
	field("What to do", advice)
	for _, command := range commands {
		field("", command)
	}
	field("Event id", event.EventID)
	if event.Results != nil {
		field("File", "s3://"+event.Results.Bucket+"/"+event.Results.Key)
	}
	heading := "Timeline"
	for _, step := range stack.Timeline(rec) {
		field(heading, stamp(step.At)+"  "+step.Text)
		heading = ""
	}
	return t.flush()
}

func (a *app) showBodies(ctx context.Context, s *stack.Stack, records []ledger.Record) error {
	if records = slices.DeleteFunc(records, func(r ledger.Record) bool { return !r.Notified }); len(records) == 0 {
		return errors.New("no webhook has come for this job")
	}
	for _, rec := range records {
		body, err := s.Archive.Body(ctx, rec)
		if err != nil {
			return err
		}
		if _, ok := terminal(a.Stdout); ok || len(records) > 1 { // one body in a file or a pipe stays exact
			body = []byte(safe.Text(string(body)) + "\n")
		}
		if _, err := a.Stdout.Write(body); err != nil {
			return err
		}
	}
	return nil
}
