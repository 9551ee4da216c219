package run

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/scrapehook/scrapehook/internal/aws/archive"
	"github.com/scrapehook/scrapehook/internal/aws/function"
	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/aws/queue"
	"github.com/scrapehook/scrapehook/internal/loose"
	"github.com/scrapehook/scrapehook/pkg/result"
)

// An api is the run function. It stores requests, and never calls Thunderbit.
type api struct {
	ledger *ledger.Ledger
	files  *archive.Archive
	queue  *queue.Queue
	log    *slog.Logger
	now    func() time.Time
}

// NewAPI returns the handler of the run function.
func NewAPI(env *function.Env) (lambda.Handler, error) {
	a := &api{
		ledger: ledger.New(env.AWS, env.String("TABLE_NAME")),
		files:  archive.New(env.AWS, env.String("BUCKET_NAME")),
		queue:  queue.New(env.AWS, env.String("FETCH_QUEUE_URL")),
		log:    env.Log,
		now:    env.Now,
	}
	return a, env.Err()
}

// Invoke answers a Request with a Status. Any error sets off an alarm, since a schedule reads no answer.
func (a *api) Invoke(ctx context.Context, event []byte) ([]byte, error) {
	r, joined, err := a.handle(ctx, event)
	if err != nil {
		a.log.Error("request failed", function.RequestID(ctx), "error", err)
		return nil, err
	}
	status := Describe(r, a.files.Bucket())
	status.Joined = joined
	return loose.Marshal(status)
}

func (a *api) handle(ctx context.Context, event []byte) (r ledger.Run, joined bool, err error) {
	var req Request
	if err := strictly(event, &req); err != nil {
		return r, false, err
	}
	switch asked := slices.DeleteFunc([]bool{req.Start != nil, req.Get != nil, req.Cancel != nil, req.Retry != nil}, func(set bool) bool { return !set }); {
	case len(asked) != 1:
		return r, false, errors.New("a request has exactly one of start, get, cancel and retry")
	case req.Get != nil:
		r, err = Get(ctx, a.ledger, req.Get.Name)
		return r, false, err
	case req.Cancel != nil:
		if r, err = Get(ctx, a.ledger, req.Cancel.Name); err == nil {
			r, _, err = a.ledger.Runs.Update(ctx, r, func(r *ledger.Run) bool { return r.Cancel(a.now()) })
		}
	case req.Start != nil:
		r, joined, err = a.start(ctx, *req.Start)
	default:
		r, joined, err = a.retry(ctx, *req.Retry)
	}
	if err == nil && r.Phase != ledger.Closed {
		if err := a.queue.Send(ctx, queue.Message{Wake: new(ledger.RunKey(r.Name))}); err != nil {
			a.log.Warn("left to the sweeper", "run", r.Name, "error", err)
		}
	}
	return r, joined, err
}

func (a *api) start(ctx context.Context, s Start) (ledger.Run, bool, error) {
	if err := s.Check(); err != nil {
		return ledger.Run{}, false, err
	}
	rows := inline(s.Rows)
	if s.RowsKey != "" {
		file, err := a.files.Open(ctx, s.RowsKey, 0)
		if err != nil {
			return ledger.Run{}, false, fmt.Errorf("rowsKey: %w", err)
		}
		defer file.Close()
		rows = uploaded(file)
	}
	return a.create(ctx, ledger.Run{Name: s.Name, Request: s.request()}, rows, s.Schema)
}

func (a *api) retry(ctx context.Context, req Retry) (ledger.Run, bool, error) {
	source, err := Get(ctx, a.ledger, req.Name)
	if err != nil {
		return source, false, err
	}
	if err := CheckName(req.As); err != nil {
		return source, false, fmt.Errorf("as: %w", err)
	}
	want := ledger.Run{Name: req.As, Request: source.Request}
	want.Request.RetryOf, want.Request.ResendUnknown = source.Name, req.ResendUnknown
	// First, since the source may have expired by the time that someone asks again.
	if r, err := a.ledger.Runs.Get(ctx, want); err != nil || r.Exists() {
		return r, true, cmp.Or(err, sameRequest(r, want))
	}
	if source.State == ledger.RunRunning {
		return source, false, fmt.Errorf("name: run %s has not finished: wait for it, or cancel it", source.Name)
	}
	list, err := a.files.Open(ctx, keptListKey(source.Name), 0)
	if errors.Is(err, archive.ErrNotFound) {
		err = fmt.Errorf("name: run %s: %w", source.Name, ErrExpired)
	}
	if err != nil {
		return source, false, err
	}
	defer list.Close()
	return a.create(ctx, want, loose.Lines[Row](list), nil)
}

// create stores the files of a run and then its record, whose conditional put makes a name start one run.
func (a *api) create(ctx context.Context, want ledger.Run, rows iter.Seq2[Row, error], schema []byte) (r ledger.Run, joined bool, _ error) {
	err := spooled(func(list *archive.Spool) error {
		shares, err := survey(&want.Request, rows, func(e entry) error { return list.Add(e) })
		if err != nil {
			return err
		}
		if r, err = a.ledger.Runs.Get(ctx, want); err != nil || r.Exists() {
			return err
		}
		if schema != nil && want.Request.Schema != "" {
			if err := a.files.Put(ctx, schemaKey(want.Request.Schema), bytes.NewReader(schema)); err != nil {
				return err
			}
		}
		return spooled(func(targets *archive.Spool) error {
			if err := writeTargets(list.Contents(), want.Request.AddHTTPS, shares, targets); err != nil {
				return err
			}
			return cmp.Or(a.files.Put(ctx, listKey(want), list.Contents()), a.files.Put(ctx, targetsKey(want), targets.Contents()))
		})
	})
	if err != nil {
		return r, false, err
	}

	now := a.now()
	want.StartedAt, want.DueAt = now, now
	want.Progress = ledger.Progress{State: ledger.RunRunning, Phase: ledger.Sending, Unsent: want.Request.URLs, MovedAt: now, WaitsFor: "a worker"}
	if count(&want.Progress, result.CodeInvalidURL, want.Request.Invalid); want.Request.RetryOf != "" {
		want.Phase, want.Unsent = ledger.Preparing, 0
	}
	r, created, err := a.ledger.Runs.Update(ctx, r, func(r *ledger.Run) bool {
		absent := !r.Exists()
		*r = want
		return absent
	})
	if created {
		a.log.Info("run started", "run", r.Name, "rows", r.Request.Rows)
	}
	return r, !created, cmp.Or(err, sameRequest(r, want))
}

func sameRequest(have, want ledger.Run) error {
	if fields := differences(have.Request, want.Request); fields != nil {
		return fmt.Errorf("name: run %s exists, with another request: it differs in %s", have.Name, strings.Join(fields, ", "))
	}
	return nil
}
