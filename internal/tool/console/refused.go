package console

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/scrapehook/scrapehook/internal/provider/providers"
	"github.com/scrapehook/scrapehook/internal/tool/diagnose"
	"github.com/scrapehook/scrapehook/internal/tool/stack"
)

const keptRefusals = 20

// Refusals keeps the last requests that a local stack turned away. A deployed one keeps none, since they cause no write.
type Refusals struct {
	mu     sync.Mutex
	recent []*refusal // newest first
}

type refusal struct {
	Provider string
	At       time.Time
	Body     excerpt
	Findings []diagnose.Finding

	event     []byte // until it is explained
	explained sync.Once
}

// Add keeps a request's gateway event. It is explained when someone looks, so that a flood costs little.
func (r *Refusals) Add(provider string, event []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recent = slices.Concat([]*refusal{{Provider: provider, event: event}}, r.recent[:min(len(r.recent), keptRefusals-1)])
}

func (c *console) refused(w http.ResponseWriter, r *http.Request) error {
	c.refusals.mu.Lock()
	recent := c.refusals.recent
	c.refusals.mu.Unlock()
	for _, one := range recent {
		one.explained.Do(func() {
			if err := one.explain(context.WithoutCancel(r.Context()), c.stack); err != nil {
				one.Findings = []diagnose.Finding{{Code: "unreadable", Message: err.Error()}}
			}
			one.event = nil
		})
	}
	return c.render(w, http.StatusOK, "refused.html", recent)
}

func (r *refusal) explain(ctx context.Context, s *stack.Stack) error {
	capture, err := diagnose.Parse(r.event)
	if err != nil {
		return err
	}
	r.At, r.Body = capture.ArrivedAt, cut(string(capture.Body))
	p, _ := providers.Named(r.Provider) // it has a route
	secret, err := s.Secret(ctx, s.Routes[p.Name].Secret)
	r.Findings = diagnose.Explain(p, capture, secret)
	return err
}
