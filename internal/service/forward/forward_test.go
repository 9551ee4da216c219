package forward_test

import (
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scrapehook/scrapehook/internal/aws/function"
	"github.com/scrapehook/scrapehook/internal/local/emulator"
	"github.com/scrapehook/scrapehook/internal/local/template"
	"github.com/scrapehook/scrapehook/internal/service/forward"
)

type endless struct{ t *testing.T }

func (e endless) Read([]byte) (int, error) {
	e.t.Error("the reply's body was read")
	return 0, io.EOF
}

// The clock is synctest's, which needs transports with no network behind them.
func TestAServiceThatHangsOrNeverEndsCostsLittle(t *testing.T) {
	for want, service := range map[string]emulator.Transport{
		`[{"itemIdentifier":"m"}]`: func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		},
		`[]`: func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(endless{t})}, nil
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			aws := emulator.Transport(func(*http.Request) (*http.Response, error) {
				return emulator.Reply(http.StatusOK, `{"SecretString":"c2VjcmV0"}`), nil
			})
			var log strings.Builder
			variables, start := template.LoadWhole().Environment("ForwarderFunction"), time.Now()
			forwarder, err := forward.New(&function.Env{
				Getenv: func(name string) string { return variables[name] }, Log: slog.New(slog.NewTextHandler(&log, nil)),
				AWS: emulator.Config("http://127.0.0.1:1", aws), HTTP: &http.Client{Transport: service}, Now: time.Now,
			})
			if err != nil {
				t.Fatal(err)
			}
			out, err := forwarder.Invoke(t.Context(), []byte(`{"Records":[{"messageId":"m","body":"{\"detail-type\":\"Job Failed\",\"detail\":{\"eventId\":\"e\"}}"}]}`))
			if err != nil || string(out) != `{"batchItemFailures":`+want+`}` || time.Since(start) > 15*time.Second || strings.Contains(log.String(), variables["FORWARD_URL"]) {
				t.Errorf("%s, %v after %v\n%s", out, err, time.Since(start), &log)
			}
		})
	}
}
