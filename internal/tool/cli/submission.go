package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/scrapehook/scrapehook/internal/provider"
	tb "github.com/scrapehook/scrapehook/internal/provider/thunderbit"
	"github.com/scrapehook/scrapehook/internal/tool/safe"
	"github.com/scrapehook/scrapehook/internal/tool/stack"
	"github.com/scrapehook/scrapehook/internal/tool/urllist"
	"github.com/scrapehook/scrapehook/internal/tool/words"
	"github.com/scrapehook/scrapehook/pkg/thunderbit"
)

// A submission spends credits, so it never sends a batch twice. Before each
// one it writes down what is left, and that survives even a kill.
type submission struct {
	*app
	flags submitFlags
	stack *stack.Stack
	conn  provider.Connection
	batch thunderbit.Batch // without its URLs
	run   string
	// The two files hold the URLs that were never sent, and those of the batch under way.
	remaining, unknown string

	jobs []submitted
}

type submitted struct {
	Provider string             `json:"provider"`
	JobID    string             `json:"jobId"`
	JobType  thunderbit.JobType `json:"jobType"`
	Run      string             `json:"run"`
	URLs     int                `json:"urls"`
}

func (a *app) newSubmission(ctx context.Context, s *stack.Stack, batch thunderbit.Batch, f submitFlags) (*submission, error) {
	conn, err := s.Connect(ctx, tb.Provider)
	if err != nil {
		return nil, err
	}
	name := a.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])
	route, run, files := s.Routes[tb.Provider.Name], cmp.Or(f.run, name), filepath.Join(f.resumeDir, "scrapehook-"+name)
	batch.Webhook.URL = route.URL + "?run=" + run
	batch.Webhook.Secret, err = s.Secret(ctx, route.Secret)
	return &submission{
		app: a, flags: f, stack: s, conn: conn, batch: batch, run: run,
		remaining: files + "-remaining.txt", unknown: files + "-unknown.txt",
	}, err
}

func (s *submission) send(ctx context.Context, batches [][]string) error {
	for i := 0; i < len(batches); {
		if ctx.Err() != nil {
			return s.stop(ctx.Err(), nil, batches[i:])
		}
		if err := s.save(batches[i], batches[i+1:]); err != nil {
			return s.stop(fmt.Errorf("%w: pass --resume-dir with a folder that can be written", err), nil, batches[i:])
		}
		// An interruption waits for the reply, so that the outcome is known.
		s.batch.URLs = batches[i]
		sent := tb.Submit(ctx, s.conn, s.batch)
		switch {
		case sent.Verdict == tb.Accepted:
			s.jobs = append(s.jobs, submitted{tb.Provider.Name, sent.JobID, s.batch.Type, s.run, len(batches[i])})
			i++
			s.say("Submitted %s (%d of %d).", sent.JobID, i, len(batches))
			if err := errors.Join(s.save(nil, batches[i:]), s.track(context.WithoutCancel(ctx), sent.JobID)); err != nil {
				return s.stop(err, nil, batches[i:])
			}
		case sent.Failure.Kind == provider.Limited:
			pause := max(sent.Failure.NotBefore.Sub(s.Now()), time.Second)
			s.say("Waiting %v for Thunderbit's rate limit.", pause.Round(time.Second))
			if err := cmp.Or(s.save(nil, batches[i:]), s.sleep(ctx, pause)); err != nil {
				return s.stop(err, nil, batches[i:])
			}
		case sent.Verdict == tb.Unknown:
			return s.stop(sent.Failure, batches[i], batches[i+1:])
		default:
			return s.stop(sent.Failure, nil, batches[i:])
		}
	}
	return nil
}

func (s *submission) track(ctx context.Context, id string) error {
	if err := s.stack.Track(ctx, s.batch.Type, id, s.run, s.flags.checkAfter); err != nil {
		return fmt.Errorf("%w\nThe job was submitted but is not tracked. Run: scrapehook track %s %s --run %s %s",
			err, shortType(s.batch.Type), safe.Word(id), s.run, s.stack.Flags)
	}
	return nil
}

// save writes the two files, or removes one that would be empty. A batch enters
// one before it leaves the other, so a kill in between loses no URL.
func (s *submission) save(unknown []string, remaining [][]string) error {
	write := func(path string, urls []string) error {
		if len(urls) == 0 {
			return os.RemoveAll(path)
		}
		if err := os.WriteFile(path+".new", []byte(urllist.Format(urls)), 0o666); err != nil {
			return err
		}
		return os.Rename(path+".new", path)
	}
	if unknown != nil {
		return errors.Join(write(s.unknown, unknown), write(s.remaining, slices.Concat(remaining...)))
	}
	return errors.Join(write(s.remaining, slices.Concat(remaining...)), write(s.unknown, nil))
}

// stop says how far the submission came, and how to go on.
func (s *submission) stop(cause error, unknown []string, remaining [][]string) error {
	if err := s.save(unknown, remaining); err != nil {
		s.say("Stopped after %s. The rest could not be saved: they are the last %s of --dry-run.", words.Count(len(s.jobs), "batch"), words.Count(len(slices.Concat(remaining...)), "URL"))
		return cause
	}
	s.say("Stopped after %s.", words.Count(len(s.jobs), "batch"))
	if unknown != nil {
		s.say("Thunderbit may have started the batch in %s. If so, it will appear in run %s once it ends: send it again only if it does not.", s.unknown, s.run)
	}
	if len(remaining) > 0 {
		options := "--run " + s.run
		if s.flags.schema != "" {
			options += " --schema " + safe.Word(s.flags.schema)
		}
		if s.flags.timeout != 0 {
			options += " --timeout " + s.flags.timeout.String()
		}
		s.say("To submit the other %s, run: scrapehook submit %s %s %s %s",
			words.Count(len(slices.Concat(remaining...)), "URL"), shortType(s.batch.Type), safe.Word(s.remaining), options, s.stack.Flags)
	}
	return cause
}

func (s *submission) print() error {
	t := s.table("JOB", "URLS", "RUN")
	for _, job := range s.jobs {
		t.add(job, job.JobID, job.URLs, job.Run)
	}
	return t.flush()
}
