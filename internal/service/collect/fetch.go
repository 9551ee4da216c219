package collect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/scrapehook/scrapehook/internal/aws/archive"
	"github.com/scrapehook/scrapehook/internal/aws/secrets"
	"github.com/scrapehook/scrapehook/internal/loose"
	"github.com/scrapehook/scrapehook/pkg/result"
	"github.com/scrapehook/scrapehook/pkg/thunderbit"
)

// stallTimeout is how long Thunderbit may take over its next row.
const stallTimeout = time.Minute

// fetch reads every page of a Thunderbit job into the spool.
func (a *attempt) fetch(ctx context.Context, spool *archive.Spool) (archive.Tally, error) {
	keys, err := a.apiKey.Values(ctx, a.now())
	if errors.Is(err, secrets.ErrUnset) {
		return archive.Tally{}, failf(needsOwner, CodeKeyRefused, "the Thunderbit API key is not set")
	} else if err != nil {
		return archive.Tally{}, err
	}
	client := a.thunderbit
	client.APIKey = keys[0]

	p := a.resume(ctx, spool)
	for {
		notBefore, f := a.nextPage(ctx, &client, spool, &p)
		if notBefore.After(a.now()) {
			if err := a.ledger.HoldUntil(ctx, a.provider.Name, notBefore); err != nil {
				a.log.Warn("cannot share the rate limit", "error", err)
			}
			if f == nil && !p.Done {
				f = failf(limited, codeRateLimited, "Thunderbit's rate limit is used up until %s", notBefore.UTC().Format(time.RFC3339))
			}
		}
		switch {
		case f == nil && p.Done:
			return p.tally()
		case f == nil:
			continue
		case f.kind == limited:
			f.resume = a.suspend(ctx, spool, p)
		case f.kind == needsOwner:
			_, _ = a.apiKey.Recheck(ctx, a.now()) // for the next attempt; a failure is logged there
		}
		return archive.Tally{}, f
	}
}

// nextPage adds a page to the spool and to p, or leaves both as they were.
// Either way it returns the time before which Thunderbit wants no call.
func (a *attempt) nextPage(ctx context.Context, client *thunderbit.Client, spool *archive.Spool, p *progress) (time.Time, *failure) {
	before, size := *p, spool.Size()
	for try := 1; ; try++ {
		page, err := a.readPage(ctx, client, spool, p)
		if err == nil {
			if p.Rows == 0 {
				spool.Rewind(0) // endPage may have asked to start over
			}
			return page.NotBefore, nil
		}
		*p = before
		spool.Rewind(size)
		f := classifyCall(err, a.now())
		if notBefore := cmp.Or(f.notBefore, page.NotBefore); try == quickTries || !f.worthAQuickTry() || !notBefore.IsZero() {
			return notBefore, f
		}
		select {
		case <-a.after(quickPause * time.Duration(try)):
		case <-ctx.Done():
			return time.Time{}, f
		}
	}
}

func (a *attempt) readPage(ctx context.Context, client *thunderbit.Client, spool *archive.Spool, p *progress) (thunderbit.Page, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(stallTimeout, cancel)
	defer watchdog.Stop()

	request := thunderbit.PageRequest{Type: thunderbit.JobType(a.rec.JobType), ID: a.rec.JobID, Page: len(p.Pages), Size: p.PageSize}
	page, err := client.ReadPage(ctx, request, func(job thunderbit.Job, row thunderbit.Row) error {
		watchdog.Reset(stallTimeout)
		line, err := p.addRow(job, row)
		if err != nil {
			return err
		}
		if err := spool.Add(a.stamp(line)); err != nil {
			return classify(err)
		}
		if spool.Size() > a.maxResultBytes {
			return failf(hopeless, result.ParkedTooLarge, "the result is larger than %d MiB", a.maxResultBytes>>20)
		}
		return nil
	})
	if err != nil {
		return page, err
	}
	return page, p.endPage(page)
}

// suspend keeps the pages so far for the next attempt. Without that, a job with
// more pages than the rate limit allows at a time would start over for ever.
func (a *attempt) suspend(ctx context.Context, spool *archive.Spool, p progress) string {
	if p.SuspendedRows != p.Rows {
		key, err := a.archive.Suspend(ctx, spool)
		if err != nil {
			a.log.Warn("the next attempt will start over", "error", err)
			return ""
		}
		p.SuspendedKey, p.SuspendedRows = key, p.Rows
	}
	if p.Rows == 0 {
		return ""
	}
	text, _ := json.Marshal(p) // plain fields always encode
	return string(text)
}

// resume takes up a suspended fetch, or begins one with what the webhook said.
func (a *attempt) resume(ctx context.Context, spool *archive.Spool) (p progress) {
	if saved := loose.Value(a.rec.Tries).Resume; saved != "" {
		err := json.Unmarshal([]byte(saved), &p)
		if err == nil {
			err = a.archive.Resume(ctx, p.SuspendedKey, spool)
		}
		if err == nil {
			return p
		}
		a.log.Warn("starting over", "error", err)
		spool.Rewind(0)
	}
	notified, _ := thunderbit.ParseNotification(a.body) // a tracked job has none
	return progress{Job: notified.Job}
}
