package console

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/loose"
	"github.com/scrapehook/scrapehook/internal/tool/stack"
)

type jobPage struct {
	ID, Notice string
	// Open says that something may still change.
	Open       bool
	Deliveries []delivery
}

type delivery struct {
	ledger.Record
	Timeline    []ledger.Step
	Raw, Detail excerpt
	Rows        rowsPage
	// Problem is why a part could not be read. The rest is still worth showing.
	Problem error
}

var notices = map[string]string{"retry": "The job has a fresh start.", "replay": "The event was published again."}

func (c *console) job(w http.ResponseWriter, r *http.Request) error {
	records, err := c.stack.Job(r.Context(), r.FormValue("id"))
	if typed := strings.TrimSpace(r.FormValue("id")); errors.Is(err, stack.ErrNoJob) && typed != r.FormValue("id") {
		records, err = c.stack.Job(r.Context(), typed)
	}
	if err != nil {
		return err
	}
	offset, err := strconv.ParseUint(cmp.Or(r.FormValue("offset"), "0"), 10, 63)
	if err != nil {
		return fmt.Errorf("%w: the offset is not a number", errBadRequest)
	}

	page := jobPage{ID: records[0].JobID, Notice: notices[r.FormValue("did")]}
	for _, rec := range slices.Backward(records) {
		d := delivery{Record: rec, Timeline: stack.Timeline(rec), Detail: cut(loose.Indent([]byte(rec.Event)))}
		body, err := c.stack.Archive.Body(r.Context(), rec)
		d.Raw, d.Problem = cut(string(body)), err
		if rec.Published().Results != nil {
			d.Rows, err = c.readRows(r.Context(), rec, int64(offset))
			d.Problem = errors.Join(d.Problem, err)
		}
		page.Open, page.Deliveries = page.Open || rec.State.Open(), append(page.Deliveries, d)
	}
	return c.render(w, http.StatusOK, "job.html", page)
}

// record returns the one delivery that a form or link names.
func (c *console) record(r *http.Request) (ledger.Record, error) {
	// The id is in the address, where it keeps its line ends. A form field would not.
	records, err := c.stack.Job(r.Context(), r.FormValue("id"))
	for _, rec := range records {
		if rec.Provider == r.FormValue("provider") && rec.Delivery == r.FormValue("delivery") {
			return rec, nil
		}
	}
	return ledger.Record{}, cmp.Or(err, stack.ErrNoJob)
}

func (c *console) retry(w http.ResponseWriter, r *http.Request) error {
	return c.act(w, r, "retry", func(rec ledger.Record) error { return c.stack.Retry(r.Context(), rec, false) })
}

func (c *console) replay(w http.ResponseWriter, r *http.Request) error {
	return c.act(w, r, "replay", func(rec ledger.Record) error { return c.stack.Replay(r.Context(), rec, rand.Text()) })
}

func (c *console) act(w http.ResponseWriter, r *http.Request, name string, do func(ledger.Record) error) error {
	rec, err := c.record(r)
	if err == nil {
		err = do(rec)
	}
	if err == nil {
		http.Redirect(w, r, "/console/job?"+url.Values{"id": {rec.JobID}, "did": {name}}.Encode(), http.StatusSeeOther)
	}
	return err
}
