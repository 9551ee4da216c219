package ledger

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/scrapehook/scrapehook/pkg/result"
)

// RunLane is the Provider in the key of a run. No provider has that name.
const RunLane = "run"

// RunKey names a run in a wake-up, and in the state index.
func RunKey(name string) Key { return Key{Provider: RunLane, JobID: name, Delivery: RunLane} }

// A RunState is how a run stands for its owner.
type RunState string

// A run is running until its result is whole.
const (
	RunRunning   RunState = "running"
	RunCompleted RunState = "completed"
	RunCancelled RunState = "cancelled"
	RunFailed    RunState = "failed"
)

// A Phase is what the engine has to do next for a run.
type Phase string

// The phases, in order. Only a retry has the first.
const (
	Preparing  Phase = "preparing"
	Sending    Phase = "sending"
	Assembling Phase = "assembling"
	Announcing Phase = "announcing"
	Cleaning   Phase = "cleaning"
	Closed     Phase = "closed"
)

// A Run is a list on its way to a table. Its item has no run attribute and a lane of its own,
// so no list of jobs shows it. It never expires, so its name is never free again.
type Run struct {
	Name      string     `dynamodbav:"-"`
	Request   RunRequest `dynamodbav:"request"`
	StartedAt time.Time  `dynamodbav:"receivedAt"`
	// CancelledAt is all that anyone but the holder of the lease may set, with Nudged.
	CancelledAt time.Time `dynamodbav:"cancelledAt,omitempty"`
	Progress

	DueAt    time.Time `dynamodbav:"dueAt,omitempty"`
	Attempts int       `dynamodbav:"attempts,omitempty"`
	Leased   bool      `dynamodbav:"leased,omitempty"`
	// Nudged says that something happened during the lease, which its holder may have missed.
	Nudged bool   `dynamodbav:"nudged,omitempty"`
	Rev    string `dynamodbav:"rev"`
}

// A RunRequest is what was asked for. It never changes, and nothing is paid for that it does not allow.
type RunRequest struct {
	JobType string `dynamodbav:"jobType"`
	// List and Schema are hashes, by which both are found in the bucket. Options is JSON.
	List    string `dynamodbav:"list"`
	Schema  string `dynamodbav:"schema,omitempty"`
	Options string `dynamodbav:"options,omitempty"`
	// Rows counts the list's. Invalid ones have no URL to send, and the others share URLs different ones.
	Rows    int `dynamodbav:"rows"`
	Invalid int `dynamodbav:"invalid,omitempty"`
	URLs    int `dynamodbav:"urls"`

	SkipBad     bool          `dynamodbav:"skipBad,omitempty"`
	AddHTTPS    bool          `dynamodbav:"addHttps,omitempty"`
	RetryFailed int           `dynamodbav:"retryFailed,omitempty"`
	MaxCredits  *int          `dynamodbav:"maxCredits,omitempty"`
	MaxDuration time.Duration `dynamodbav:"maxDuration,omitempty"`
	// RetryOf is the run whose good rows it keeps.
	RetryOf       string `dynamodbav:"retryOf,omitempty"`
	ResendUnknown bool   `dynamodbav:"resendUnknown,omitempty"`
}

// Progress belongs to the holder of the lease, which writes it whole.
type Progress struct {
	State RunState `dynamodbav:"state"`
	Phase Phase    `dynamodbav:"phase"`
	// Trouble is why the run cannot move by itself. It keeps the alarm on.
	Trouble *result.Error `dynamodbav:"error,omitempty"`
	// WaitsFor and WaitsUntil are for people.
	WaitsFor   string    `dynamodbav:"waitsFor,omitempty"`
	WaitsUntil time.Time `dynamodbav:"waitsUntil,omitempty"`
	MovedAt    time.Time `dynamodbav:"movedAt"`
	Setbacks   int       `dynamodbav:"setbacks,omitempty"` // failed attempts in a row

	// A round is a list of URLs to send: first attempts, then each wave of retries.
	Round   int      `dynamodbav:"round,omitempty"`
	Cursor  int64    `dynamodbav:"cursor,omitempty"` // the byte at which the next batch starts
	Unsent  int      `dynamodbav:"unsent,omitempty"`
	Batches int      `dynamodbav:"batches,omitempty"` // the next one's number
	Flights []Flight `dynamodbav:"flights,omitempty"`

	// SendAfter holds the next batch back, for the reason in Obstacle.
	SendAfter time.Time     `dynamodbav:"sendAfter,omitempty"`
	Obstacle  *result.Error `dynamodbav:"obstacle,omitempty"`
	// Unknowns counts the unclear submissions since the last that was accepted.
	Unknowns int  `dynamodbav:"unknowns,omitempty"`
	Accepted bool `dynamodbav:"accepted,omitempty"`
	Refusals int  `dynamodbav:"refusals,omitempty"`
	// Alone has the next batch wait until no other is running.
	Alone bool `dynamodbav:"alone,omitempty"`

	// Reserved is the documented price of all that may have been paid for. CreditsUsed is what settled batches cost.
	Reserved    int `dynamodbav:"reserved,omitempty"`
	CreditsUsed int `dynamodbav:"creditsUsed,omitempty"`
	// These count rows.
	Succeeded int            `dynamodbav:"succeeded,omitempty"`
	Failures  map[string]int `dynamodbav:"failures,omitempty"`

	// Ending is the state that the run will have. Failure is why, if that is RunFailed.
	Ending     RunState      `dynamodbav:"ending,omitempty"`
	Failure    *result.Error `dynamodbav:"failure,omitempty"`
	Parts      int           `dynamodbav:"parts,omitempty"`
	Assembled  int           `dynamodbav:"assembled,omitempty"` // rows
	FinishedAt time.Time     `dynamodbav:"finishedAt,omitempty"`
}

// A Flight is a batch that may have been paid for, and is not settled. It is written down before it is sent.
type Flight struct {
	Number int       `dynamodbav:"number"`
	Offset int64     `dynamodbav:"offset"` // of its URLs, in the round's list
	URLs   int       `dynamodbav:"urls"`
	SentAt time.Time `dynamodbav:"sentAt"`
	// Token is in its webhook's address, so that its job can be found without a reply.
	Token string `dynamodbav:"token"`
	// With none of the next three, it is being sent.
	JobID   string        `dynamodbav:"jobId,omitempty"`
	Unknown bool          `dynamodbav:"unknown,omitempty"`
	Refusal *result.Error `dynamodbav:"refusal,omitempty"`
	// Stopped says that its job has been cancelled. Stuck says that it ended long ago, and still cannot be read.
	Stopped bool `dynamodbav:"stopped,omitempty"`
	Stuck   bool `dynamodbav:"stuck,omitempty"`
}

var runKind = kind[Run]{
	version: 1,
	place: func(r *Run) place {
		if r.Phase == Closed {
			return RunKey(r.Name).place(Delivered, r.StartedAt)
		}
		return RunKey(r.Name).place(Pending, r.DueAt)
	},
	absent: func(pk, _ string) Run { return Run{Name: strings.TrimPrefix(pk, RunLane+"#")} },
	rev:    func(r *Run) *string { return &r.Rev },
}

// Exists reports whether the run has been stored.
func (r Run) Exists() bool { return r.Rev != "" }

// Claim leases an open run, whenever it is due: the run's own progress says what may be done.
func (r *Run) Claim(now time.Time) bool {
	if !r.Exists() || r.Phase == Closed || r.Leased && r.DueAt.After(now.Add(clockSlack)) {
		return false
	}
	if r.Leased {
		r.Trouble = &result.Error{Code: result.ParkedWorkerCrashed, Message: "the last attempt never reported back"}
	}
	r.Leased, r.Nudged, r.DueAt = true, false, now.Add(Lease)
	r.Attempts++
	return true
}

// Holder names the attempt that has the lease, or is 0.
func (r *Run) Holder() int {
	if !r.Leased {
		return 0
	}
	return r.Attempts
}

// Nudge asks the holder of the lease to look again.
func (r *Run) Nudge() bool {
	r.Nudged = r.Leased
	return r.Leased
}

// Release ends an attempt.
func (r *Run) Release(p Progress, due, now time.Time) {
	if r.Progress, r.Leased, r.DueAt = p, false, due; r.Nudged {
		r.DueAt = now
	}
}

// Cancel stops a run from sending more. Once its result is being built, it is too late.
func (r *Run) Cancel(now time.Time) bool {
	if !r.Exists() || r.Ending != "" || !r.CancelledAt.IsZero() {
		return false
	}
	if r.CancelledAt = now; !r.Nudge() {
		r.DueAt = now
	}
	return true
}

// ListRuns returns up to limit runs, newest first; a limit of 0 means all.
func (l *Ledger) ListRuns(ctx context.Context, limit int) ([]Run, error) {
	found, err := l.List(ctx, Filter{Providers: []string{RunLane}}, limit)
	if err != nil {
		return nil, err
	}
	runs := make([]Run, len(found))
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(8)
	for i, s := range found {
		readers.Go(func() (err error) {
			runs[i], err = l.Runs.Get(ctx, Run{Name: s.JobID})
			return err
		})
	}
	return runs, readers.Wait()
}
