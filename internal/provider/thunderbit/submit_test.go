package thunderbit

import (
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/scrapehook/scrapehook/internal/local/emulator"
	"github.com/scrapehook/scrapehook/internal/provider"
	"github.com/scrapehook/scrapehook/pkg/thunderbit"
)

func TestOnlyAClearRefusalCountsAsUnpaid(t *testing.T) {
	reply := func(status int, body string) emulator.Transport {
		return func(*http.Request) (*http.Response, error) { return emulator.Reply(status, body), nil }
	}
	broken := func(op string) emulator.Transport {
		return func(*http.Request) (*http.Response, error) { return nil, &net.OpError{Op: op, Err: io.EOF} }
	}
	for name, c := range map[string]struct {
		api  emulator.Transport
		want Verdict
	}{
		"an id":            {reply(200, `{"data":{"id":"j"}}`), Accepted},
		"no id":            {reply(200, `{"data":{}}`), Unknown},
		"HTML":             {reply(200, `<html>`), Unknown},
		"a vague failure":  {reply(200, `{"success":false}`), Unknown},
		"408":              {reply(408, ""), Unknown},
		"504":              {reply(504, ""), Unknown},
		"a redirect":       {reply(304, ""), Unknown},
		"a broken read":    {broken("read"), Unknown},
		"a failed dial":    {broken("dial"), Unsent},
		"401":              {reply(401, ""), Unsent},
		"402 inside a 200": {reply(200, `{"success":false,"error":{"status":402}}`), Unsent},
		"429":              {reply(429, ""), Unsent},
		"no slot":          {reply(400, `{"error":{"code":"CONCURRENT_JOB_LIMIT"}}`), Unsent},
		"400":              {reply(400, ""), Refused},
	} {
		conn := provider.Connection{URL: "http://127.0.0.1:1", HTTP: &http.Client{Transport: c.api}, Now: time.Now}
		if got := Submit(t.Context(), conn, thunderbit.Batch{Type: thunderbit.Distill}); got.Verdict != c.want || (got.Failure == nil) != (c.want == Accepted) {
			t.Errorf("%s: got %+v, want verdict %d", name, got, c.want)
		}
	}
}
