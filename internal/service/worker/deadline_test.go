package worker_test

import (
	"context"
	"fmt"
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
	"github.com/scrapehook/scrapehook/internal/service/worker"
)

// The clock is synctest's, which needs transports with no network behind them.
func TestASlowThunderbitIsWrittenDownBeforeTheTimeout(t *testing.T) {
	for pause, want := range map[time.Duration]string{time.Hour: "PROVIDER_UNAVAILABLE", 50 * time.Second: "WORKER_CRASHED"} {
		synctest.Test(t, func(t *testing.T) {
			aws := emulator.Transport(func(r *http.Request) (*http.Response, error) {
				if err := r.Context().Err(); err != nil {
					return nil, err
				}
				return emulator.Reply(http.StatusOK, `{"SecretString":"key","Item":{"state":{"S":"awaiting"},"jobType":{"S":"batch_distill"}}}`), nil
			})
			api := emulator.Transport(func(r *http.Request) (*http.Response, error) {
				body, w := io.Pipe()
				go func() {
					for fmt.Fprint(w, `{"data":{"results":[`); r.Context().Err() == nil; {
						select {
						case <-time.After(pause):
							fmt.Fprint(w, `{"markdown":""},`)
						case <-r.Context().Done():
						}
					}
					w.CloseWithError(r.Context().Err())
				}()
				return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
			})
			var log strings.Builder
			variables := template.Load().Environment("FetcherFunction")
			fetcher, err := worker.NewFetcher(&function.Env{
				Getenv: func(name string) string { return variables[name] }, Log: slog.New(slog.NewTextHandler(&log, nil)),
				AWS: emulator.Config("http://127.0.0.1:1", aws), HTTP: &http.Client{Transport: api}, Now: time.Now, After: time.After,
			})
			if err != nil {
				t.Fatal(err)
			}

			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
			defer cancel()
			_, err = fetcher.Invoke(ctx, []byte(`{"Records":[{"body":"{\"track\":{\"provider\":\"thunderbit\",\"jobType\":\"batch_distill\",\"id\":\"1\",\"checkAfterSeconds\":0}}"}]}`))
			if err != nil || ctx.Err() != nil || !strings.Contains(log.String(), `msg="will try again"`) || !strings.Contains(log.String(), want) {
				t.Errorf("with a row each %v: %v, %v\n%s", pause, err, ctx.Err(), &log)
			}
		})
	}
}
