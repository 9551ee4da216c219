package console

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/provider/providers"
)

// The list shows the first of the jobs that the chart counts.
const listed, charted, parkedCounted = 50, 200, 100

type jobsPage struct {
	Query     url.Values
	Providers []string
	States    []ledger.State

	Filtered bool
	Jobs     []ledger.Summary
	Older    string // the address of the next page
	Chart    chart
	Parked   string // how many, in words
}

func (c *console) jobs(w http.ResponseWriter, r *http.Request) error {
	page := jobsPage{Query: r.URL.Query(), Providers: providers.Names(), States: ledger.States}
	filter, err := readFilter(page.Query)
	if err != nil {
		return fmt.Errorf("%w: %w", errBadRequest, err)
	}
	page.Filtered = len(filter.Providers) == 1 || filter.State != "" || filter.Status != "" || filter.Run != "" || !filter.Until.IsZero()
	jobs, err := c.stack.Ledger.List(r.Context(), filter, charted)
	if err != nil {
		return err
	}
	parked, err := c.stack.Ledger.List(r.Context(), ledger.Filter{Providers: providers.Names(), State: ledger.Parked}, parkedCounted)
	if err != nil {
		return err
	}

	switch n := len(parked); {
	case n == 1:
		page.Parked = "1 job is"
	case n == parkedCounted:
		page.Parked = fmt.Sprint(n, " or more jobs are")
	case n > 0:
		page.Parked = fmt.Sprint(n, " jobs are")
	}
	page.Jobs, page.Chart = jobs[:min(len(jobs), listed)], newChart(jobs)
	if len(jobs) > listed {
		older := r.URL.Query()
		older.Set("until", jobs[listed].ReceivedAt.Format(time.RFC3339Nano))
		page.Older = "/console/?" + older.Encode()
	}
	return c.render(w, http.StatusOK, "jobs.html", page)
}

func readFilter(query url.Values) (f ledger.Filter, err error) {
	f = ledger.Filter{
		Providers: providers.Names(), State: ledger.State(query.Get("state")),
		Status: strings.TrimSpace(query.Get("status")), Run: strings.TrimSpace(query.Get("run")),
	}
	if name := query.Get("provider"); name != "" {
		f.Providers = []string{name}
		if _, err := providers.Named(name); err != nil {
			return f, err
		}
	}
	if f.State != "" && !slices.Contains(ledger.States, f.State) {
		return f, fmt.Errorf("%q is no state", f.State)
	}
	if until := query.Get("until"); until != "" {
		if f.Until, err = time.Parse(time.RFC3339, until); err != nil {
			return f, err
		}
	}
	return f, ledger.CheckRun(f.Run)
}
