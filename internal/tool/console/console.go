// Package console is a local web page over a stack. It acts with the user's
// own credentials and shows scraped text, so it trusts neither other pages nor what it shows.
package console

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"io/fs"
	"net/http"
	"time"

	"github.com/scrapehook/scrapehook/internal/aws/archive"
	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/local/loopback"
	"github.com/scrapehook/scrapehook/internal/tool/stack"
)

//go:embed pages static
var assets embed.FS

// policy is the second line of defence, after escaping: no inline script, and nothing from elsewhere.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

type console struct {
	stack    *stack.Stack
	refusals *Refusals
	pages    *template.Template
}

// New returns the handler for /console/. Refusals is nil but for a stack in this process.
func New(s *stack.Stack, refusals *Refusals) http.Handler {
	c := &console{stack: s, refusals: refusals}
	c.pages = template.Must(template.New("").Funcs(template.FuncMap{
		"stack": func() *stack.Stack { return s },
		"isDev": func() bool { return refusals != nil },
		"time":  func(t time.Time) string { return t.UTC().Format(time.DateTime) },
		"outcome": func(job ledger.Summary) string {
			return stack.Listing{Summary: job, Total: job.Succeeded + job.Failed}.Outcome()
		},
		"advice": func(job ledger.Summary) string { text, _ := s.Advice(job); return text },
		"kind":   kind,
	}).ParseFS(assets, "pages/*.html"))

	mux := http.NewServeMux()
	static, _ := fs.Sub(assets, "static") // the name is valid
	mux.Handle("GET /{$}", http.RedirectHandler("/console/", http.StatusFound))
	mux.Handle("GET /console/static/{file}", http.StripPrefix("/console/static", http.FileServerFS(static)))
	mux.Handle("GET /console/{$}", c.handle(c.jobs))
	mux.Handle("GET /console/job", c.handle(c.job))
	mux.Handle("GET /console/download", c.handle(c.download))
	mux.Handle("POST /console/retry", c.handle(c.retry))
	mux.Handle("POST /console/replay", c.handle(c.replay))
	if refusals != nil {
		mux.Handle("GET /console/refused", c.handle(c.refused))
	}
	return guard(mux)
}

// guard admits only this machine, under a loopback name, and a change only from the console's own pages.
func guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-DNS-Prefetch-Control", "off")
		h.Set("Cache-Control", "no-store")
		origin, reads := r.Header.Get("Origin"), r.Method == http.MethodGet || r.Method == http.MethodHead
		switch {
		case !loopback.Is(r.RemoteAddr) || !loopback.Is(r.Host):
			http.Error(w, "The console answers only on this machine, as 127.0.0.1 or localhost.", http.StatusForbidden)
		case origin != "http://"+r.Host && (origin != "" || !reads):
			http.Error(w, "This request did not come from the console's own page.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

var errBadRequest = errors.New("bad request")

// handle shows a handler's error as a page.
func (c *console) handle(h func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err, status := h(w, r), http.StatusBadGateway
		switch {
		case err == nil:
			return
		case errors.Is(err, stack.ErrNoJob) || errors.Is(err, archive.ErrNotFound):
			status = http.StatusNotFound
		case errors.Is(err, stack.ErrWrongState):
			status = http.StatusConflict
		case errors.Is(err, errBadRequest):
			status = http.StatusBadRequest
		}
		if c.render(w, status, "error.html", map[string]string{"Title": http.StatusText(status), "Message": err.Error()}) != nil {
			http.Error(w, err.Error(), status)
		}
	}
}

func (c *console) render(w http.ResponseWriter, status int, name string, data any) error {
	var page bytes.Buffer
	if err := c.pages.ExecuteTemplate(&page, name, data); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // fails only if the browser has gone
	return nil
}
