package run

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/scrapehook/scrapehook/internal/aws/archive"
	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	"github.com/scrapehook/scrapehook/internal/loose"
	"github.com/scrapehook/scrapehook/pkg/result"
)

// The keys of a run's files. The result is under runs/, and the list that a retry needs is under
// lists/: both expire. What is under work/ never does, and is deleted when the run has ended.

// Prefix is the folder of a run's result.
func Prefix(name string) string { return "runs/" + url.QueryEscape(name) + "/" }

func manifestKey(name string) string { return Prefix(name) + "manifest.json" }

func partKey(name string, n int) string { return fmt.Sprintf("%spart-%05d.jsonl", Prefix(name), n) }

func keptListKey(name string) string { return "lists/" + url.QueryEscape(name) + ".jsonl" }

func schemaKey(hash string) string { return "schemas/" + hash + ".json" }

// workKey holds what decides a file's content, so that two starts which race never write different bytes to one key.
func workKey(r ledger.Run, file string) string {
	return fmt.Sprintf("work/%s/%.32s-%t/%s.jsonl", url.QueryEscape(r.Name), r.Request.List, r.Request.AddHTTPS, file)
}

func listKey(r ledger.Run) string { return workKey(r, "list") }

func targetsKey(r ledger.Run) string { return workKey(r, "targets") }

// roundKey is the list of a round's targets. First attempts are all of them, except in a retry.
func roundKey(r ledger.Run, round int) string {
	if round == 0 && r.Request.RetryOf == "" {
		return targetsKey(r)
	}
	return workKey(r, fmt.Sprint("round-", round))
}

func batchKey(r ledger.Run, n int) string { return workKey(r, fmt.Sprintf("batch-%06d", n)) }

// ErrExpired is the error for a run whose files are gone.
var ErrExpired = errors.New("its result has passed its retention, or been deleted")

// ReadManifest returns the manifest of a finished run, or ErrExpired.
func ReadManifest(ctx context.Context, files *archive.Archive, name string) (m result.Manifest, _ error) {
	text, err := files.Read(ctx, manifestKey(name))
	if errors.Is(err, archive.ErrNotFound) {
		return m, fmt.Errorf("run %s: %w", name, ErrExpired)
	}
	if err == nil {
		err = loose.Unmarshal(text, &m)
	}
	return m, err
}

// eachLine calls do for every line of a file.
func eachLine[T any](ctx context.Context, files *archive.Archive, key string, do func(T) error) error {
	file, err := files.Open(ctx, key, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	for line, err := range loose.Lines[T](file) {
		if err == nil {
			err = do(line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// spooled gives fill an empty spool, which lasts until it returns.
func spooled(fill func(*archive.Spool) error) error {
	spool, err := archive.NewSpool()
	if err != nil {
		return err
	}
	defer spool.Close()
	return fill(spool)
}
