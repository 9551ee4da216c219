// Package vectors gives tests the signature cases in testdata. Python's hmac
// computed them, so they check this project's code against something else.
package vectors

import (
	_ "embed"
	"encoding/json"
	"testing"
)

//go:embed testdata/signature-vectors.json
var file []byte

// A Vector is one request and the verdict on it.
type Vector struct {
	Provider  string
	Name      string
	NowUnixMs int64
	Secrets   []string // newest first
	Headers   map[string]string
	Body      []byte `json:"bodyBase64"`
	Want      string // "ok", or the cause of refusal
}

// All returns every case.
func All(tb testing.TB) []Vector {
	tb.Helper()
	var all []Vector
	if err := json.Unmarshal(file, &all); err != nil || len(all) == 0 {
		tb.Fatalf("read %d vectors: %v", len(all), err)
	}
	return all
}
