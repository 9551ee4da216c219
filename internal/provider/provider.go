// Package provider holds all that differs between the senders of webhooks:
// how each signs, and how its bodies are read.
package provider

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/pkg/result"
	"github.com/scrapehook/scrapehook/pkg/signature"
)

// All lists the providers.
var All = []Provider{Thunderbit, ExtentAPI}

// A Provider is a sender of webhooks.
type Provider struct {
	Name   string
	Scheme signature.Scheme
	// VersionHeader is expected to say Version. It is unsigned, so it is only ever logged.
	VersionHeader, Version string
	// Read returns all that a body reports. It is nil if the results have to be fetched.
	Read func(body []byte) Report

	// identify reads the identity fields and no others, so that an odd date
	// never costs a result. With an error it still returns the id, if it found one.
	identify func(body []byte) (identity, error)
}

type identity struct{ jobID, delivery, jobType, status string }

// A Report is the content of a webhook that needs no fetch.
type Report struct {
	DetailType string
	Event      result.Event // the fields that only the provider knows
	Row        *result.Row  // likewise; nil if there is no result
}

// Named returns the provider with the given name.
func Named(name string) (Provider, error) {
	for _, p := range All {
		if p.Name == name {
			return p, nil
		}
	}
	return Provider{}, fmt.Errorf("unknown provider %.40q: use one of %v", name, Names())
}

// Names returns the names of All.
func Names() (names []string) {
	for _, p := range All {
		names = append(names, p.Name)
	}
	return names
}

// Fetched reports whether results come from the provider's API. Such a job can be tracked.
func (p Provider) Fetched() bool { return p.Read == nil }

// Sign returns the headers that the provider would send with a body.
func (p Provider) Sign(body []byte, at time.Time, secret string) http.Header {
	h := p.Scheme.Sign(body, at, secret)
	h.Set("Content-Type", "application/json")
	if p.VersionHeader != "" {
		h.Set(p.VersionHeader, p.Version)
	}
	return h
}

// Identify says which delivery an authentic body is. A body that it cannot
// place gets a key made from its hash, which no real delivery can have.
func (p Provider) Identify(body []byte) ledger.Delivery {
	id, err := p.identify(body)
	d := ledger.Delivery{Key: ledger.Key{Provider: p.Name, JobID: id.jobID, Delivery: id.delivery}, Body: body}
	switch {
	case len(id.jobID) > ledger.MaxIDBytes:
		d.Problem = &result.Error{
			Code:    result.ParkedIDTooLong,
			Message: fmt.Sprintf("the id %.40q… has %d bytes, and the limit is %d", id.jobID, len(id.jobID), ledger.MaxIDBytes),
		}
	case err != nil && id.jobID != "":
		d.Problem = &result.Error{Code: result.ParkedNotUnderstood, Message: fmt.Sprintf("%v in job %q", err, id.jobID)}
	case err != nil:
		d.Problem = &result.Error{Code: result.ParkedNotUnderstood, Message: err.Error()}
	default:
		d.JobType, d.Status = id.jobType, id.status
		return d
	}
	sum := sha256.Sum256(body)
	d.JobID, d.Delivery = fmt.Sprintf("sha256-%x", sum[:16]), ledger.Unreadable
	return d
}

// JobID returns the id in a body, even one that Identify cannot place, or "".
func (p Provider) JobID(body []byte) string {
	id, _ := p.identify(body)
	return id.jobID
}
