package work

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/scrapehook/scrapehook/internal/aws/function"
	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/aws/secrets"
	"github.com/scrapehook/scrapehook/internal/provider"
	"github.com/scrapehook/scrapehook/pkg/result"
)

// A Gate is the way to a provider's API. It makes all callers obey one hold, and keeps that up to date.
type Gate struct {
	provider string
	holds    ledger.Store[ledger.Hold]
	key      *secrets.Cache
	conn     provider.Connection // without its key
}

// NewGate returns the gate for a provider, with the settings that start with its name.
func NewGate(env *function.Env, l *ledger.Ledger, name string) *Gate {
	prefix := strings.ToUpper(name)
	return &Gate{
		provider: name,
		holds:    l.Holds,
		key:      secrets.New(env.AWS, env.String(prefix+"_API_KEY_ARN")).Cached(0, env.Log),
		conn:     provider.Connection{URL: env.String(prefix + "_URL"), HTTP: env.HTTP, Now: env.Now},
	}
}

// A Visit is one caller's way through a Gate.
type Visit struct {
	// Open says whether it may call. If Hold has a pause, it is the one that probes.
	Open bool
	Hold ledger.Hold
	gate *Gate
}

// Enter asks whether the provider may be called now.
func (g *Gate) Enter(ctx context.Context) (v *Visit, err error) {
	v, now := &Visit{gate: g}, g.conn.Now()
	v.Hold, err = g.holds.Get(ctx, ledger.Hold{Provider: g.provider})
	if v.Open = err == nil && v.Hold.Wait(now) == 0; v.Open && v.Hold.Pause != nil {
		v.Hold, v.Open, err = g.holds.Update(ctx, v.Hold, func(h *ledger.Hold) bool { return h.Probe(now) })
	}
	return v, err
}

// Connect returns a connection with the API key.
func (v *Visit) Connect(ctx context.Context) (provider.Connection, error) {
	conn, read := v.gate.conn, v.gate.key.Values
	if v.Hold.Pause != nil { // the owner may just have mended it
		read = v.gate.key.Recheck
	}
	keys, err := read(ctx, conn.Now())
	if errors.Is(err, secrets.ErrUnset) {
		return conn, provider.Failf(provider.NeedsOwner, ledger.CodeKeyRefused, "the %s API key is not set", v.gate.provider)
	} else if err != nil {
		return conn, err
	}
	conn.Key = keys[0]
	return conn, nil
}

// Report shares what a caller has learned: how its last call ended, and any time at which a used-up
// rate limit ends. Only a rate limit is taken from the provider's word. A pause is timed by us.
func (v *Visit) Report(ctx context.Context, job string, outcome error, limitEnds time.Time, log *slog.Logger) {
	f, now := &provider.Failure{}, v.gate.conn.Now()
	if outcome != nil {
		f = provider.Classify(outcome)
	}
	if f.Kind == provider.Limited {
		limitEnds = f.NotBefore
	}
	hold, _, err := v.gate.holds.Update(ctx, v.Hold, func(h *ledger.Hold) (changed bool) {
		switch {
		case f.Kind == provider.NeedsOwner:
			changed = h.Stop(f.Cause(), now)
		case f.Kind == provider.Down:
			changed = h.Fail(job, f.Cause(), now)
		case f.Code != result.ParkedAWSError: // which says nothing of the provider
			changed = h.Resume()
		}
		return h.Limit(limitEnds, now) || changed
	})
	if v.Hold = hold; err != nil {
		log.Warn("cannot share the hold", "error", err)
	}
}
