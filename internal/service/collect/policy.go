package collect

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/loose"
	"github.com/scrapehook/scrapehook/pkg/result"
	"github.com/scrapehook/scrapehook/pkg/thunderbit"
)

// The whole retry policy is in this file.
const (
	quickTries, quickPause = 3, 250 * time.Millisecond // for one page, within an attempt

	firstBackoff = 5 * time.Second
	maxBackoff   = 10 * time.Minute
	patience     = 24 * time.Hour  // of backoff, before parking
	ownerBackoff = 2 * time.Minute // at most, so that a repaired key is noticed soon
	limitPause   = 15 * time.Second

	maxRefusals = 4 // in a row, which is up to three sweeps of grace
	maxCrashes  = 5

	unreadableRedelivery = time.Second // no use waiting: it belongs in the dead-letter queue
)

// Limits on a result, each far above a real batch of 100 pages.
const maxRows, maxPages = 10_000, 500

// The codes of the two waits that never park a job.
const (
	CodeKeyRefused  = "API_KEY_REFUSED"
	codeRateLimited = "RATE_LIMITED"
)

type kind int

const (
	passing    kind = iota // back off; park when patience runs out
	refused                // park after a short grace period
	needsOwner             // wait for as long as it takes
	limited                // wait until the given time, as often as it takes
	outOfTime              // counts as a crash
	hopeless               // park now
)

// A failure is an error that says what to do about it.
type failure struct {
	kind      kind
	code      string
	err       error
	notBefore time.Time // the provider's wish, if it had one
	resume    string    // where the next attempt can take up the fetch
}

func (f *failure) Error() string { return f.err.Error() }

func failf(k kind, code, format string, args ...any) *failure {
	return &failure{kind: k, code: code, err: fmt.Errorf(format, args...)}
}

var (
	errOutOfTime     = failf(outOfTime, result.ParkedWorkerCrashed, "the attempt ran out of time")
	errKeepsCrashing = failf(hopeless, result.ParkedWorkerCrashed, "%d attempts in a row crashed or ran out of time", maxCrashes)
)

// classify takes an error that nobody has explained for a passing one of AWS's.
func classify(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	return &failure{kind: passing, code: result.ParkedAWSError, err: err}
}

// classifyCall explains an error from a call to Thunderbit.
func classifyCall(err error, now time.Time) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if errors.Is(err, thunderbit.ErrRowTooLarge) {
		return &failure{kind: hopeless, code: result.ParkedRowTooLarge, err: err}
	}
	f := &failure{kind: passing, code: result.ParkedUnavailable, err: err}
	answer, ok := errors.AsType[*thunderbit.APIError](err)
	if !ok {
		return f
	}
	f.notBefore = answer.NotBefore
	switch answer.StatusCode {
	case http.StatusTooManyRequests:
		f.kind, f.code = limited, codeRateLimited
		if f.notBefore.IsZero() {
			f.notBefore = now.Add(limitPause)
		}
	case http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden:
		f.kind, f.code = needsOwner, CodeKeyRefused
	case http.StatusNotFound:
		f.kind, f.code = refused, result.ParkedNotFound
	default:
		if answer.Refused() {
			f.kind, f.code = refused, result.ParkedRejected
		}
	}
	return f
}

// worthAQuickTry reports whether the same call might work a moment later.
func (f *failure) worthAQuickTry() bool {
	return f.code == result.ParkedUnavailable && f.notBefore.IsZero()
}

// next returns the counts to carry on, when to try again, and whether to park instead.
//
// Patience is spent by the backoffs themselves and not by the clock, so that
// time lost to a rate limit, a refused key or an outage of ours parks nothing.
func (f *failure) next(rec ledger.Record, now time.Time) (_ ledger.Tries, due time.Time, giveUp bool) {
	t := loose.Value(rec.Tries)
	next := ledger.Tries{Failures: t.Failures + 1, Waited: t.Waited, Resume: f.resume}
	wait := backoff(rec, t.Failures, maxBackoff)
	switch f.kind {
	case passing:
		next.Waited += wait
		giveUp = t.Waited >= patience
	case refused:
		next.Refusals, wait = t.Refusals+1, backoff(rec, t.Refusals, maxBackoff)
		next.Waited += wait
		giveUp = next.Refusals >= maxRefusals
	case needsOwner:
		wait = backoff(rec, t.Failures, ownerBackoff)
	case limited:
		// Due at once: the shared not-before time holds it back, and it keeps its place in line.
		t.Resume, t.Crashes = f.resume, 0
		return t, now, false
	case outOfTime:
		next.Crashes = t.Crashes + 1
	case hopeless:
		next.Crashes, giveUp = t.Crashes, true
	}
	return next, now.Add(wait), giveUp
}

// backoff doubles from firstBackoff up to limit, and adds up to half as jitter.
// Seeding that from the record spreads jobs apart, yet makes a history repeatable.
func backoff(rec ledger.Record, failures int, limit time.Duration) time.Duration {
	base := min(firstBackoff<<min(failures, 10), limit*2/3)
	jitter := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(rec.JobID))), uint64(rec.Attempts)))
	return base + time.Duration(jitter.Int64N(int64(base/2)))
}

// redelivery is the wait before SQS offers a message again, when the ledger was out of reach.
func redelivery(receives int) time.Duration {
	return min(15*time.Second<<min(max(receives, 1)-1, 10), time.Hour)
}
