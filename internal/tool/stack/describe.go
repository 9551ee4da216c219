package stack

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/service/collect"
	"github.com/scrapehook/scrapehook/pkg/result"
)

// Outcome says in a few words how a record stands: its trouble, or its rows.
func Outcome(s ledger.Summary) string {
	var parts []string
	if s.Error != nil {
		parts = append(parts, ledger.Reason(*s.Error))
	}
	if s.Succeeded+s.Failed > 0 {
		parts = append(parts, fmt.Sprintf("%d of %d ok", s.Succeeded, s.Succeeded+s.Failed))
	}
	if s.Recovered {
		parts = append(parts, "no webhook")
	}
	return strings.Join(parts, ", ")
}

// Timeline returns what has happened to a record, in order.
func Timeline(rec ledger.Record) (steps []ledger.Step) {
	if !rec.Notified || rec.CreatedAt.Before(rec.ReceivedAt) {
		steps = append(steps, ledger.Step{At: rec.CreatedAt, Text: "tracking began"})
	}
	if rec.Notified {
		steps = append(steps, ledger.Step{At: rec.ReceivedAt, Text: "webhook verified and stored"})
	}
	steps = append(steps, rec.History...)
	if rec.State == ledger.Delivered {
		steps = append(steps, ledger.Step{At: rec.FinishedAt, Text: "published " + rec.DetailType})
	}
	slices.SortStableFunc(steps, func(a, b ledger.Step) int { return a.At.Compare(b.At) })
	return steps
}

// Advice says what to do about a record that is held up, or "".
func Advice(s ledger.Summary) string {
	if s.Error == nil || s.State != ledger.Parked && s.Error.Code != collect.CodeKeyRefused {
		return ""
	}
	switch s.Error.Code {
	case collect.CodeKeyRefused:
		return "Add credits, or run scrapehook secret set " + APIKey + ". The job then goes on by itself."
	case result.ParkedNotFound:
		return "Check the id, the job type, and that the API key is of the account that submitted it. Then retry."
	case result.ParkedNotUnderstood:
		return "Read the raw body. Retry after an upgrade that understands it, or discard it."
	case result.ParkedIDTooLong, result.ParkedRowTooLarge, result.ParkedTooLarge, result.ParkedTooManyPages:
		return "It is past a limit. Fetch it from the provider yourself, then discard it."
	case result.ParkedWorkerCrashed, result.ParkedAWSError:
		return "Search the worker's log for the job id, mend the cause, and retry."
	}
	return "Retry once the provider has the whole result."
}
