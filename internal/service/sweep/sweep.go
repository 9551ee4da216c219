// Package sweep is the one retry mechanism. It wakes the worker for every
// record that falls due, whatever became of earlier messages.
package sweep

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/scrapehook/scrapehook/internal/aws/function"
	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/aws/metrics"
	"github.com/scrapehook/scrapehook/internal/aws/queue"
	"github.com/scrapehook/scrapehook/internal/provider"
	"github.com/scrapehook/scrapehook/pkg/result"
)

const (
	// maxWakes bounds a sweep, for each provider.
	maxWakes = 1000
	// maxLimitedWakes applies under a rate limit, where most wake-ups would come to
	// nothing and stand in the other provider's way. It covers a minute of the Pro plan.
	maxLimitedWakes = 120
	// maxParked is where counting stops. The alarm only needs to know of one.
	maxParked = 100
)

type sweeper struct {
	ledger *ledger.Ledger
	queue  *queue.Queue
	every  time.Duration
	log    *slog.Logger
	now    func() time.Time
}

// New returns the handler for a schedule with the given period.
func New(env *function.Env, every time.Duration) (lambda.Handler, error) {
	s := &sweeper{
		ledger: ledger.New(env.AWS, env.String("TABLE_NAME")),
		queue:  queue.New(env.AWS, env.String("QUEUE_URL")),
		every:  every,
		log:    env.Log,
		now:    env.Now,
	}
	return s, env.Err()
}

// Invoke sweeps once, whatever the event.
func (s *sweeper) Invoke(ctx context.Context, _ []byte) ([]byte, error) {
	r, err := s.sweep(ctx)
	if err != nil {
		return nil, err
	}
	return json.Marshal(r)
}

// A report is what a sweep found.
type report struct {
	Woken             int `json:"woken"`
	BacklogAgeSeconds int `json:"backlogAgeSeconds"`
	Parked            int `json:"parked"`
}

// sweep publishes its metrics only if it all went well, so a broken sweeper sets off the alarm for a silent one.
func (s *sweeper) sweep(ctx context.Context) (r report, err error) {
	for _, p := range provider.All {
		err = errors.Join(err, s.wake(ctx, p, &r))
	}
	parked, listErr := s.ledger.List(ctx, ledger.Filter{Providers: provider.Names(), State: ledger.Parked}, maxParked)
	r.Parked = len(parked)

	log, now := s.log.With(function.RequestID(ctx)), s.now()
	if err = errors.Join(err, listErr); err != nil {
		log.Error("sweep failed", "error", err)
		return r, err
	}
	log.Info("swept", "woken", r.Woken, metrics.BacklogAge.Value(now, float64(r.BacklogAgeSeconds)))
	log.Info("counted parked jobs", metrics.ParkedJobs.Value(now, float64(r.Parked)))
	return r, nil
}

// wake sends, oldest first, a wake-up for each record that falls due before the next sweep.
func (s *sweeper) wake(ctx context.Context, p provider.Provider, r *report) error {
	backlog, err := s.ledger.Backlog(ctx, p.Name, maxWakes)
	if err != nil || len(backlog) == 0 {
		return err
	}
	var notBefore time.Time
	if p.Fetched() {
		if notBefore, err = s.ledger.NotBefore(ctx, p.Name); err != nil {
			return err
		}
	}
	now, limit := s.now(), maxWakes
	if notBefore.After(now) {
		limit = maxLimitedWakes
	}
	var wakes []queue.Wake
	for _, rec := range backlog {
		r.BacklogAgeSeconds = max(r.BacklogAgeSeconds, int(Waiting(rec, now).Seconds()))
		if delay := max(rec.DueAt.Sub(now), notBefore.Sub(now)); delay < s.every && len(wakes) < limit {
			wakes = append(wakes, queue.Wake{Key: rec.Key, Delay: delay})
		}
	}
	r.Woken += len(wakes)
	return s.queue.WakeAll(ctx, wakes)
}

// Waiting is how long an open record has been held up. A tracked job that is
// still running at the provider is held up only once its poll is overdue.
func Waiting(rec ledger.Summary, now time.Time) time.Duration {
	if rec.Status == "" && (rec.Error == nil || rec.Error.Code == result.ParkedStillRunning) {
		return max(now.Sub(rec.DueAt), 0)
	}
	return now.Sub(rec.ReceivedAt)
}
