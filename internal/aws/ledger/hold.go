package ledger

import (
	"slices"
	"time"

	"github.com/scrapehook/scrapehook/pkg/result"
)

// The codes of the two waits that never park a job.
const (
	CodeKeyRefused  = "API_KEY_REFUSED"
	CodeRateLimited = "RATE_LIMITED"
)

const (
	// MaxHold caps any hold. Rate limits count by the minute, so a longer one is a mistake.
	MaxHold = 5 * time.Minute
	// probePause is below a minute, so that every sweep has a probe.
	probePause = 30 * time.Second
	// outageJobs is how many different jobs must fail in a row for the fault to be the provider's.
	outageJobs = 3
)

// A Hold keeps everyone from calling a provider: under its rate limit, or while it is down or refuses the key.
type Hold struct {
	Provider  string    `dynamodbav:"-"`
	NotBefore time.Time `dynamodbav:"notBefore,omitempty"`
	// Pause is why calls are paused, if they are. Each time NotBefore passes, one call probes.
	Pause *result.Error `dynamodbav:"pause,omitempty"`
	// Failing names the jobs whose calls have failed since the last good answer.
	Failing []string `dynamodbav:"failing,omitempty"`
	Rev     string   `dynamodbav:"rev"`
}

var holdKind = kind[Hold]{
	version: 1,
	place:   func(h *Hold) place { return place{pk: "rate-limit", sk: h.Provider} },
	absent:  func(_, sk string) Hold { return Hold{Provider: sk} },
	rev:     func(h *Hold) *string { return &h.Rev },
}

// Wait is how long it is until anyone may call.
func (h Hold) Wait(now time.Time) time.Duration {
	if wait := h.NotBefore.Sub(now); wait > 0 && wait <= MaxHold+time.Minute { // the minute is for clocks that differ
		return wait
	}
	return 0
}

// Cause says why work is held back, or is nil.
func (h Hold) Cause(now time.Time) *result.Error {
	if h.Pause == nil && h.Wait(now) > 0 {
		return &result.Error{Code: CodeRateLimited, Message: "the rate limit is used up until " + h.NotBefore.UTC().Format(time.RFC3339)}
	}
	return h.Pause
}

// Limit moves the not-before time, but only ever forward.
func (h *Hold) Limit(until, now time.Time) bool {
	wait := min(until.Sub(now), MaxHold)
	if wait <= h.Wait(now) {
		return false
	}
	h.NotBefore = now.Add(wait)
	return true
}

// Fail notes a call that got no usable answer. One job can fail by itself, so it takes several to pause all.
func (h *Hold) Fail(job string, cause result.Error, now time.Time) bool {
	switch {
	case h.Pause != nil || len(h.Failing) >= outageJobs-1 && !slices.Contains(h.Failing, job):
		return h.Stop(cause, now)
	case slices.Contains(h.Failing, job):
		return false
	}
	h.Failing = append(slices.Clone(h.Failing), job)
	return true
}

// Stop pauses all calls.
func (h *Hold) Stop(cause result.Error, now time.Time) bool {
	h.Pause = &cause
	h.Limit(now.Add(probePause), now)
	return true
}

// Probe takes the one call that a pause allows.
func (h *Hold) Probe(now time.Time) bool {
	return h.Wait(now) == 0 && h.Limit(now.Add(probePause), now)
}

// Resume forgets the failures, after a good answer.
func (h *Hold) Resume() bool {
	if h.Pause != nil {
		h.NotBefore = time.Time{}
	}
	changed := h.Pause != nil || h.Failing != nil
	h.Pause, h.Failing = nil, nil
	return changed
}
