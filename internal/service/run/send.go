package run

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/aws/metrics"
	"github.com/scrapehook/scrapehook/internal/loose"
	"github.com/scrapehook/scrapehook/internal/provider"
	tb "github.com/scrapehook/scrapehook/internal/provider/thunderbit"
	"github.com/scrapehook/scrapehook/internal/service/work"
	"github.com/scrapehook/scrapehook/pkg/result"
	"github.com/scrapehook/scrapehook/pkg/thunderbit"
)

const (
	// After an unknown outcome the next batch waits this long, and twice as long each time.
	// So an outage of an hour costs four batches.
	firstCaution, maxCaution = 5 * time.Minute, time.Hour
	// unsentPause is the wait after a batch that could not be sent. It is below a minute, so that each sweep tries.
	unsentPause = 30 * time.Second
	// maxRefusals ends a run of which no batch has been accepted: the fault is then the request's.
	maxRefusals = 5
	// maxStuck bounds the batches that are paid for beyond the slots, and cannot be read.
	maxStuck = 8
)

// send is the phase in which credits are spent. It settles what has ended, and sends what it may.
func (a *attempt) send(ctx context.Context) error {
	err := a.review(ctx)
	for err == nil && a.Unsent > 0 && !a.stopping() {
		err = a.sendNext(ctx)
	}
	if a.Unsent == 0 || a.stopping() {
		a.wants, a.Obstacle = false, nil
	}
	if reportErr := a.updateLine(ctx, (*ledger.Line).Report); reportErr != nil && (err == nil || errors.Is(err, errWait)) {
		err = reportErr
	}
	switch {
	case err != nil:
		return err
	case len(a.Flights) > 0:
		return a.waitForFlights()
	}
	return a.endRound(ctx)
}

func (a *attempt) stopping() bool { return a.cancelled() || a.Failure != nil }

// running counts the batches that hold a slot.
func (a *attempt) running() (n int) {
	for _, f := range a.Flights {
		if f.JobID != "" && !f.Stuck {
			n++
		}
	}
	return n
}

func (a *attempt) updateLine(ctx context.Context, change func(*ledger.Line, ledger.Turn) bool) error {
	// Read first, since an update that changes nothing would not find out that its guess is stale.
	line, err := a.ledger.Line.Get(ctx, ledger.Line{})
	if err == nil {
		turn := ledger.Turn{Run: a.Name, Running: a.running(), Wants: a.wants, Expects: len(a.Flights) > 0}
		line, _, err = a.ledger.Line.Update(ctx, line, func(l *ledger.Line) bool { return change(l, turn) })
		a.line = &line
	}
	return err
}

// sendNext sends one batch, or says what it waits for.
func (a *attempt) sendNext(ctx context.Context) error {
	a.wants = false
	switch {
	case a.SendAfter.After(a.now()):
		return a.wait(cmp.Or(waits[loose.Value(a.Obstacle).Code], "Thunderbit to answer"), a.SendAfter)
	case a.Alone && a.running() > 0, len(a.Flights) >= a.slots+maxStuck && a.Unknowns == 0:
		return a.waitForFlights()
	case a.now().Sub(a.began) >= timeSlice:
		return a.step(ctx)
	}
	a.wants = true
	visit, conn, err := a.enter(ctx, a.Unknowns > 0)
	if err != nil {
		return err
	}
	var taken bool
	if err := a.updateLine(ctx, func(l *ledger.Line, t ledger.Turn) bool {
		taken = l.Take(t, a.slots)
		return taken
	}); err != nil {
		return err
	}
	if !taken {
		if a.Unknowns == 0 {
			a.Obstacle = nil
		}
		if a.running() > 0 {
			return a.waitForFlights()
		}
		return a.wait("its turn, behind other runs", time.Time{})
	}
	return a.pay(ctx, visit, conn)
}

var waits = map[string]string{
	tb.CodeNoCredits: "credits", tb.CodeBusy: "a free slot at Thunderbit",
	ledger.CodeKeyRefused: "a valid API key", ledger.CodeRateLimited: "Thunderbit's rate limit",
}

// enter passes the gate. When in doubt it first makes a call that is free, so that an outage does not burn the list.
func (a *attempt) enter(ctx context.Context, doubt bool) (*work.Visit, provider.Connection, error) {
	visit, err := a.gate.Enter(ctx)
	if err != nil {
		return nil, provider.Connection{}, err
	}
	if visit.Open {
		conn, err := visit.Connect(ctx)
		if err == nil && !doubt && visit.Hold.Pause == nil {
			return visit, conn, nil
		}
		if err == nil {
			err = tb.Provider.Fetcher().Ping(ctx, conn)
		}
		if visit.Report(ctx, a.Name, err, time.Time{}, a.log); err == nil {
			return visit, conn, nil
		}
		a.obstruct(provider.Classify(err))
	}
	a.held = true
	cause := cmp.Or(visit.Hold.Cause(a.now()), a.Obstacle, &result.Error{})
	if visit.Hold.Pause != nil {
		a.Obstacle = cause
	}
	return nil, provider.Connection{}, a.wait(cmp.Or(waits[cause.Code], "Thunderbit to answer"), a.now().Add(cmp.Or(visit.Hold.Wait(a.now()), unsentPause)))
}

// obstruct holds the next batch back after a call that failed and cost nothing.
func (a *attempt) obstruct(f *provider.Failure) {
	if f.Kind == provider.Limited { // the shared hold has that
		if a.Unknowns == 0 {
			a.Obstacle = nil
		}
		return
	}
	now := a.now()
	a.Obstacle, a.SendAfter = new(f.Cause()), now.Add(unsentPause)
	attrs := []any{"code", f.Code, "error", a.Obstacle.Message}
	if f.Kind == provider.NeedsOwner || f.Code == tb.CodeNoCredits {
		attrs = append(attrs, metrics.APIKeyRefused.Count(now))
	}
	a.log.Warn("cannot send", attrs...)
}

// pay is the one place where credits are spent. The flight is stored first: whatever
// happens after that, the batch is sent again only if Thunderbit has clearly not taken it.
func (a *attempt) pay(ctx context.Context, visit *work.Visit, conn provider.Connection) error {
	flight := ledger.Flight{
		Number: a.Batches, Offset: a.Cursor, URLs: min(a.Unsent, thunderbit.JobType(a.Request.JobType).MaxURLs()), SentAt: a.now(), Token: rand.Text(),
	}
	targets, size, err := a.targets(ctx, flight)
	if err != nil {
		return err
	}
	batch, err := a.batch(ctx, targets, flight.Token)
	if err != nil {
		return err
	}

	sending := a.Progress
	sending.Flights = append(slices.Clone(a.Flights), flight)
	sending.Batches, sending.Cursor, sending.Unsent = a.Batches+1, a.Cursor+size, a.Unsent-flight.URLs
	sending.Reserved += price(a.Request, flight.URLs)
	if err := a.lease.Write(ctx, func(r *ledger.Run) {
		if a.CancelledAt = r.CancelledAt; a.CancelledAt.IsZero() {
			r.Progress = sending
		}
	}); err != nil || !a.CancelledAt.IsZero() {
		return err
	}

	sent := tb.Submit(ctx, conn, batch)
	var outcome error
	if sent.Failure != nil {
		outcome = sent.Failure
	}
	// A refusal beside a running batch may only mean that the plan has no slot, so it is tried once more alone.
	if alone := sent.Verdict == tb.Refused && a.running() > 0; alone || sent.Verdict == tb.Unsent {
		if a.Alone = a.Alone || alone; !alone {
			a.obstruct(sent.Failure)
		}
		err = a.save(ctx)
	} else {
		a.Progress = sending
		err = a.land(ctx, &a.Flights[len(a.Flights)-1], sent)
	}
	visit.Report(ctx, a.Name, outcome, time.Time{}, a.log)
	return err
}

// land writes down the fate of a batch that will not be sent again.
func (a *attempt) land(ctx context.Context, f *ledger.Flight, sent tb.Submission) error {
	a.Alone, a.MovedAt = false, a.now()
	switch sent.Verdict {
	case tb.Accepted:
		a.accept(f, sent.JobID)
		err := a.save(ctx)
		if err != nil { // a later attempt would take it for unknown, and look here
			err = errors.Join(err, a.ledger.Adopt(ctx, f.Token, f.JobID, a.now()))
		}
		return errors.Join(err, a.track(ctx, f.JobID, a.firstPoll()))
	case tb.Refused:
		f.Refusal = &result.Error{Code: result.CodeNotSubmitted, Message: sent.Failure.Cause().Message}
		a.Reserved -= price(a.Request, f.URLs)
		a.Refusals, a.Obstacle = a.Refusals+1, nil
		if !a.Accepted && a.Reserved == 0 && (a.Refusals >= maxRefusals || a.Unsent == 0) {
			a.Failure = &result.Error{Code: result.ParkedRejected, Message: f.Refusal.Message}
		}
		if err := a.save(ctx); err != nil {
			return err
		}
		return a.review(ctx)
	}
	a.doubt(f, sent.Failure.Error())
	return a.save(ctx)
}

func (a *attempt) accept(f *ledger.Flight, jobID string) {
	f.JobID, f.Unknown = jobID, false
	a.Accepted, a.Unknowns, a.Obstacle, a.SendAfter = true, 0, nil, time.Time{}
	a.log.Info("batch sent", "batch", f.Number, "job", jobID)
}

func (a *attempt) doubt(f *ledger.Flight, why string) {
	f.Unknown = true
	a.Obstacle = &result.Error{Code: result.CodeSubmissionUnknown, Message: loose.Cut("a batch got no clear reply, and may have been paid for: "+why, 500)}
	a.SendAfter = a.now().Add(min(firstCaution<<min(a.Unknowns, 10), maxCaution))
	a.Unknowns++
	a.log.Error("batch unknown", "batch", f.Number, "error", why)
}

// batch makes the request for some targets.
func (a *attempt) batch(ctx context.Context, targets []target, token string) (b thunderbit.Batch, err error) {
	b.Type = thunderbit.JobType(a.Request.JobType)
	for _, t := range targets {
		b.URLs = append(b.URLs, t.URL)
	}
	if a.Request.Options != "" {
		err = loose.Unmarshal([]byte(a.Request.Options), &b.Options)
	}
	if err == nil && a.Request.Schema != "" {
		b.Schema, err = a.files.Read(ctx, schemaKey(a.Request.Schema))
	}
	if err != nil || a.webhookURL == "" {
		return b, err
	}
	values, err := a.webhookSecret.Values(ctx, a.now())
	if err != nil {
		return b, fmt.Errorf("webhook secret: %w", err)
	}
	b.Webhook = thunderbit.Webhook{URL: a.webhookURL + "?" + url.Values{"run": {Label(a.Name)}, ledger.TokenParam: {token}}.Encode(), Secret: values[0]}
	return b, nil
}

// targets reads a flight's lines of the round's list, and returns their size in bytes too.
func (a *attempt) targets(ctx context.Context, f ledger.Flight) (targets []target, size int64, _ error) {
	file, err := a.files.OpenRange(ctx, roundKey(a.Run, a.Round), f.Offset, int64(f.URLs)*maxTargetBytes)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	for lines := bufio.NewReader(file); len(targets) < f.URLs; {
		var t target
		line, err := lines.ReadBytes('\n')
		if err := cmp.Or(err, loose.Unmarshal(line, &t)); err != nil {
			return nil, 0, fmt.Errorf("read targets: %w", err)
		}
		targets, size = append(targets, t), size+int64(len(line))
	}
	return targets, size, nil
}
