package ledger

import "strings"

// A Probe is a function's answer to `scrapehook doctor`.
type Probe struct {
	ID       string `dynamodbav:"-"`
	Function string `dynamodbav:"-"`
	// Problem is what it could not do.
	Problem   string `dynamodbav:"problem,omitempty"`
	ExpiresAt int64  `dynamodbav:"expiresAt"` // in seconds, for the table's TTL
	Rev       string `dynamodbav:"rev"`
}

// The functions that answer a probe.
const (
	ProbeWorker  = "worker"
	ProbeFetcher = "fetcher"
)

var probeKind = kind[Probe]{
	version: 1,
	place:   func(p *Probe) place { return place{pk: "probe#" + p.ID, sk: p.Function} },
	absent:  func(pk, sk string) Probe { return Probe{ID: strings.TrimPrefix(pk, "probe#"), Function: sk} },
	rev:     func(p *Probe) *string { return &p.Rev },
}
