package thunderbittest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/scrapehook/scrapehook/pkg/thunderbit"
)

// ServeHTTP checks the key and the rate limit, then answers the call.
func (s *Simulator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.Header.Get("Authorization") {
	case "Bearer " + s.cfg.APIKey:
	case "":
		fail(w, http.StatusUnauthorized, "API_KEY_MISSING", "Send the API key as a bearer token.")
		return
	default:
		fail(w, http.StatusUnauthorized, "API_KEY_INVALID", "The API key is not known.")
		return
	}
	if !s.admit(w.Header()) {
		fail(w, http.StatusTooManyRequests, "RATE_LIMIT_EXCEEDED", "Too many requests.")
		return
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.active--
	}()
	s.mux.ServeHTTP(w, r)
}

// admit counts a request against a window that opens with its first request.
func (s *Simulator) admit(h http.Header) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := s.now(); !now.Before(s.window) {
		s.window, s.used = now.Add(time.Minute), 0
	}
	s.stats.Requests++
	limited := s.cfg.PerMinute > 0 && s.used >= s.cfg.PerMinute || s.cfg.AtOnce > 0 && s.active >= s.cfg.AtOnce
	if limited {
		s.stats.Limited++
	} else {
		s.used++
		s.active++
	}
	if s.cfg.PerMinute > 0 {
		h.Set("X-RateLimit-Limit", strconv.Itoa(s.cfg.PerMinute))
		h.Set("X-RateLimit-Remaining", strconv.Itoa(s.cfg.PerMinute-s.used))
		h.Set("X-RateLimit-Reset", strconv.FormatInt(s.window.Unix(), 10))
	}
	return !limited
}

func (s *Simulator) submit(w http.ResponseWriter, r *http.Request) {
	batch := thunderbit.Batch{Type: jobType(r)}
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&batch)
	switch {
	case !batch.Type.Valid():
		fail(w, http.StatusNotFound, "NOT_FOUND", "There is no such call.")
	case err != nil:
		fail(w, http.StatusBadRequest, "INVALID_PARAMETER", "The body is not a batch.")
	case len(batch.URLs) < 1 || len(batch.URLs) > 100:
		fail(w, http.StatusBadRequest, "INVALID_PARAMETER", "A batch has 1 to 100 URLs.")
	case batch.Type == thunderbit.Extract && batch.Schema == nil:
		fail(w, http.StatusBadRequest, "INVALID_PARAMETER", "An extraction needs a schema.")
	default:
		job, _ := s.job(s.Add(Job{Batch: batch, Unfinished: len(batch.URLs)}))
		s.mu.Lock()
		s.stats.Credits += len(batch.URLs) * batch.Type.CreditsPerURL()
		s.mu.Unlock()
		if !s.cfg.Manual {
			s.Finish(job.ID, thunderbit.Completed)
		}
		succeed(w, job, nil)
	}
}

func (s *Simulator) page(w http.ResponseWriter, r *http.Request) {
	job, ok := s.find(w, r)
	if !ok {
		return
	}
	page, pageErr := strconv.ParseUint(cmp.Or(r.FormValue("page"), "0"), 10, 20)
	size, sizeErr := strconv.Atoi(cmp.Or(r.FormValue("pageSize"), "20"))
	if pageErr != nil || sizeErr != nil || size < 1 || size > 100 {
		fail(w, http.StatusBadRequest, "INVALID_PARAMETER", "page starts at 0, and pageSize is 1 to 100.")
		return
	}
	size = min(size, s.cfg.MaxPageSize)
	first, rows := int(page)*size, []object{}
	for i := first; i < min(first+size, len(job.URLs)); i++ {
		rows = append(rows, s.row(job, i))
	}
	succeed(w, job, rows)
}

func (s *Simulator) cancelJob(w http.ResponseWriter, r *http.Request) {
	if job, ok := s.find(w, r); ok {
		s.Finish(job.ID, thunderbit.Cancelled)
		job, _ = s.job(job.ID)
		succeed(w, job, nil)
	}
}

func (s *Simulator) find(w http.ResponseWriter, r *http.Request) (Job, bool) {
	job, ok := s.job(r.PathValue("id"))
	if !ok || job.Type != jobType(r) {
		fail(w, http.StatusNotFound, "JOB_NOT_FOUND", "There is no such job.")
		return Job{}, false
	}
	return job, true
}

func jobType(r *http.Request) thunderbit.JobType {
	return thunderbit.JobType("batch_" + r.PathValue("type"))
}

type object = map[string]any

func succeed(w http.ResponseWriter, job Job, rows []object) {
	summary := job.summary()
	summary.Status = thunderbit.Status(strings.ToLower(string(job.Status))) // as the OpenAPI file spells it
	write(w, http.StatusOK, object{"success": true, "data": struct {
		thunderbit.Job
		Results []object `json:"results,omitzero"`
	}{summary, rows}})
}

func fail(w http.ResponseWriter, status int, code, message string) {
	write(w, status, object{"success": false, "error": object{"code": code, "status": status, "message": message}})
}

func write(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the caller has gone
}
