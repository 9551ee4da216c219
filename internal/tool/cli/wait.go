package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/tool/stack"
	"github.com/scrapehook/scrapehook/internal/tool/submit"
	"github.com/scrapehook/scrapehook/internal/tool/words"
	"github.com/scrapehook/scrapehook/pkg/result"
)

// await shows progress until no job of a submission is open, and then writes their results.
func (a *app) await(ctx context.Context, s *stack.Stack, sub *submit.Submission, out output) error {
	records, err := a.follow(ctx, s, sub.Jobs)
	if err == nil {
		err = a.writeResults(ctx, s, records, out, false)
	}
	if err == nil && len(sub.Journal.Unknown) > 0 {
		err = errors.New("these results lack the URLs whose fate is unknown")
	}
	if err != nil {
		a.say("For the results later, run: scrapehook results --run %s %s", sub.Run, s.Flags)
		return err
	}
	failed := 0
	for i, rec := range records {
		if total := rec.Published().Total; total < sub.Jobs[i].URLs {
			err = errors.Join(err, fmt.Errorf("job %q was given %s, but Thunderbit counts only %d", rec.JobID, words.Count(sub.Jobs[i].URLs, "URL"), total))
		}
		if failed += rec.Failed; rec.DetailType != result.JobCompleted {
			err = errors.Join(err, fmt.Errorf("job %q ended as %s, with the rows that it had", rec.JobID, rec.Status))
		}
	}
	if failed > 0 {
		a.say("%s failed. To list them, run: scrapehook results --run %s --failed %s", words.Count(failed, "URL"), sub.Run, s.Flags)
	}
	return err
}

func (a *app) follow(ctx context.Context, s *stack.Stack, jobs []submit.Job) (_ []ledger.Record, err error) {
	records, shown := make([]ledger.Record, len(jobs)), ""
	open := func(rec ledger.Record) bool { return !rec.Exists() || rec.State.Open() }
	for {
		done, parked, rows, trouble := 0, 0, 0, ""
		for i, job := range jobs {
			if open(records[i]) {
				if records[i], err = s.Ledger.Get(ctx, ledger.Key{Provider: job.Provider, JobID: job.JobID, Delivery: ledger.OnlyDelivery}); err != nil {
					return nil, err
				}
			}
			if rec := records[i]; rec.State == ledger.Delivered {
				done, rows = done+1, rows+rec.Succeeded+rec.Failed
			} else if !open(rec) {
				parked++
			} else if rec.Error != nil && rec.Error.Code != result.ParkedStillRunning {
				trouble = " Held up by " + rec.Error.Code + "."
			}
		}
		if parked > 0 {
			trouble += fmt.Sprintf(" %d parked.", parked)
		}
		if progress := fmt.Sprintf("%d of %s done, with %s.%s", done, words.Count(len(jobs), "job"), words.Count(rows, "row"), trouble); progress != shown {
			a.say("%s", progress)
			shown = progress
		}
		if done+parked == len(jobs) {
			return records, nil
		}
		if err := a.sleep(ctx, pollEvery); err != nil {
			return nil, err
		}
	}
}
