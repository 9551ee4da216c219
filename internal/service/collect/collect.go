// Package collect is the worker: it claims a record, gets its result into S3,
// publishes its event, and writes down how that went.
package collect

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"

	"github.com/scrapehook/scrapehook/internal/aws/archive"
	"github.com/scrapehook/scrapehook/internal/aws/bus"
	"github.com/scrapehook/scrapehook/internal/aws/function"
	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/aws/queue"
	"github.com/scrapehook/scrapehook/internal/aws/secrets"
	"github.com/scrapehook/scrapehook/internal/provider"
	"github.com/scrapehook/scrapehook/pkg/thunderbit"
)

type worker struct {
	ledger     *ledger.Ledger
	archive    *archive.Archive
	bus        *bus.Bus
	queue      *queue.Queue
	apiKey     *secrets.Cache
	thunderbit thunderbit.Client // without its key
	retention  time.Duration
	// maxResultBytes follows the size of the function's disk, so the template sets it.
	maxResultBytes int64
	log            *slog.Logger
	now            func() time.Time
	after          func(time.Duration) <-chan time.Time
}

// New returns the handler for the queue.
func New(env *function.Env) (lambda.Handler, error) {
	w := &worker{
		ledger:         ledger.New(env.AWS, env.String("TABLE_NAME")),
		archive:        archive.New(env.AWS, env.String("BUCKET_NAME")),
		bus:            bus.New(env.AWS, env.String("EVENT_BUS_NAME")),
		queue:          queue.New(env.AWS, env.String("QUEUE_URL")),
		apiKey:         secrets.New(env.AWS, env.String("API_KEY_SECRET_ARN")).Cached(0, env.Log),
		thunderbit:     thunderbit.Client{BaseURL: env.String("THUNDERBIT_URL"), HTTPClient: env.HTTP, Now: env.Now},
		retention:      env.Duration("RETENTION_DAYS", 24*time.Hour),
		maxResultBytes: int64(env.Int("MAX_RESULT_MIB")) << 20,
		log:            env.Log,
		now:            env.Now,
		after:          env.After,
	}
	return w, env.Err()
}

// Invoke handles one SQS event.
func (w *worker) Invoke(ctx context.Context, event []byte) ([]byte, error) {
	var batch events.SQSEvent
	if err := json.Unmarshal(event, &batch); err != nil {
		return nil, fmt.Errorf("read SQS event: %w", err)
	}
	return json.Marshal(w.handle(ctx, batch))
}

// handle fails a message only if it is unreadable or the ledger is out of
// reach. Every other failure is written to the record, for the sweeper to retry.
func (w *worker) handle(ctx context.Context, batch events.SQSEvent) events.SQSEventResponse {
	response := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
	for _, received := range batch.Records {
		log := w.log.With(function.RequestID(ctx))
		wait := unreadableRedelivery
		m, err := queue.Parse(received.Body)
		if err == nil {
			log = log.With("provider", m.Key().Provider, "jobId", m.Key().JobID, "delivery", m.Key().Delivery)
			receives, _ := strconv.Atoi(received.Attributes["ApproximateReceiveCount"])
			wait, err = redelivery(receives), w.act(ctx, m, log)
		}
		if err == nil {
			continue
		}
		log.Error("message failed", "messageId", received.MessageId, "error", err)
		response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: received.MessageId})
		if err := w.queue.Return(ctx, received.ReceiptHandle, wait); err != nil {
			log.Warn("the message will wait out its visibility timeout", "error", err)
		}
	}
	return response
}

func (w *worker) act(ctx context.Context, m queue.Message, log *slog.Logger) (err error) {
	var rec ledger.Record
	if m.Track != nil {
		rec, err = w.track(ctx, *m.Track, log)
	} else {
		rec, err = w.ledger.Get(ctx, *m.Wake)
	}
	for again := true; err == nil && again; {
		rec, again, err = w.work(ctx, rec, log)
	}
	return err
}

func (w *worker) track(ctx context.Context, t queue.Track, log *slog.Logger) (ledger.Record, error) {
	if err := ledger.CheckRun(t.Run); err != nil {
		log.Warn("label ignored", "error", err)
		t.Run = ""
	}
	now := w.now()
	rec, tracked, err := w.ledger.Update(ctx, ledger.Absent(t.Key()), func(r *ledger.Record) bool {
		return r.Track(t.JobType, t.Run, now.Add(t.CheckAfter()), now)
	})
	if tracked {
		log.Info("tracking", "dueAt", rec.DueAt)
	}
	return rec, err
}

// work makes one attempt at a record, if it is due and the provider may be
// called. It reports whether to make another at once.
func (w *worker) work(ctx context.Context, rec ledger.Record, log *slog.Logger) (_ ledger.Record, again bool, _ error) {
	if !rec.Due(w.now()) {
		return rec, false, nil
	}
	p, err := provider.Named(rec.Provider)
	if err != nil {
		return rec, false, err
	}
	if p.Fetched() {
		// The record stays due and keeps its place. The sweeper wakes it when the limit ends.
		if notBefore, err := w.ledger.NotBefore(ctx, p.Name); err != nil || notBefore.After(w.now()) {
			return rec, false, err
		}
	}
	held, claimed, err := w.ledger.Update(ctx, rec, func(r *ledger.Record) bool { return r.Claim(w.now()) })
	if !claimed {
		return rec, false, err
	}

	a := &attempt{worker: w, provider: p, rec: held, log: log}
	ending := a.run(ctx)

	rec, written, err := w.ledger.Update(ctx, held, func(r *ledger.Record) bool {
		if !r.HeldBy(held.Attempts) {
			return false
		}
		ending.apply(r)
		// A webhook that came during a fruitless poll could not wake anyone.
		if again = r.Notified && !held.Notified && r.State != ledger.Delivered; again {
			r.Reopen(w.now())
		}
		return true
	})
	switch {
	case written:
		log.LogAttrs(ctx, ending.level, ending.message, ending.attrs...)
	case err == nil:
		log.Warn("lease lost")
	}
	return rec, written && again, err
}
