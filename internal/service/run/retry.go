package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scrapehook/scrapehook/internal/aws/archive"
	"github.com/scrapehook/scrapehook/internal/aws/ledger"
	tb "github.com/scrapehook/scrapehook/internal/provider/thunderbit"
	"github.com/scrapehook/scrapehook/pkg/result"
)

// prepare is the first phase of a retry. It makes a batch of the good rows in each part
// of the earlier run, and one for each batch of that run which was left unresolved.
func (a *attempt) prepare(ctx context.Context) error {
	err := a.inherit(ctx)
	if errors.Is(err, ErrExpired) || errors.Is(err, archive.ErrNotFound) { // to go on would pay for those rows again
		a.Failure, err = &result.Error{Code: "SOURCE_EXPIRED", Message: fmt.Sprintf("run %s: %v", a.Request.RetryOf, ErrExpired)}, nil
	}
	if err == nil {
		err = a.plan(ctx, 0, func(s standing) bool { return s.code() != "" && (s.batch == nil || !s.batch.Unresolved()) })
	}
	if err == nil {
		a.Phase = ledger.Sending
	}
	return err
}

func (a *attempt) inherit(ctx context.Context) error {
	manifest, err := ReadManifest(ctx, a.files, a.Request.RetryOf)
	if err != nil {
		return err
	}
	earlier, err := a.ledger.RunBatches(ctx, a.Request.RetryOf)
	if err != nil {
		return err
	}
	earlier = slices.DeleteFunc(earlier, func(b ledger.Batch) bool { return !b.Unresolved() })
	// Both runs have the same list, so they give each URL the same number.
	firstRows, next := map[int]int{}, 0
	index := 0
	if err := eachLine(ctx, a.files, listKey(a.Run), func(e entry) error {
		if e.Number != nil && *e.Number == next {
			firstRows[index], next = next, next+1
		}
		index++
		return nil
	}); err != nil {
		return err
	}

	for a.Batches < len(manifest.Parts)+len(earlier) {
		b := ledger.Batch{Run: a.Name, Number: a.Batches}
		if n := b.Number - len(manifest.Parts); n < 0 {
			err = a.keepGoodRows(ctx, b, manifest.Parts[b.Number].Key, firstRows)
		} else {
			err = a.resolve(ctx, b, earlier[n])
		}
		if err != nil {
			return err
		}
		a.Batches++
		if err := a.step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) keepGoodRows(ctx context.Context, b ledger.Batch, part string, firstRows map[int]int) error {
	err := spooled(func(spool *archive.Spool) error {
		if err := eachLine(ctx, a.files, part, func(row result.RunRow) error {
			number, first := firstRows[row.Index]
			if !first || !row.OK {
				return nil
			}
			o, err := content{true, row.JobID, row.Attempts, row.CompletedAt, row.Markdown, row.Data, nil, row.Extra}.add(spool)
			o.URL = number
			b.Outcomes = append(b.Outcomes, o)
			return err
		}); err != nil {
			return err
		}
		return a.files.Put(ctx, batchKey(a.Run, b.Number), spool.Contents())
	})
	if err == nil {
		_, err = a.freeze(ctx, b, nil)
	}
	return err
}

// resolve takes the rows of an unresolved batch whose job has been delivered since.
// Otherwise its URLs stay unresolved, unless the owner has asked for them to be sent again.
func (a *attempt) resolve(ctx context.Context, b, earlier ledger.Batch) error {
	b.Attempts, b.JobID, b.Token = earlier.Attempts, earlier.JobID, earlier.Token
	if b.JobID == "" {
		adoption, err := a.ledger.Adoptions.Get(ctx, ledger.Adoption{Token: b.Token})
		if b.JobID = adoption.JobID; err != nil {
			return err
		}
	}
	job, err := a.ledger.Get(ctx, tb.Key(b.JobID))
	if err != nil {
		return err
	}
	var targets []target // in the order that they were sent, which is that of their numbers
	if err := eachLine(ctx, a.files, targetsKey(a.Run), func(t target) error {
		if len(targets) < len(earlier.Outcomes) && t.Number == earlier.Outcomes[len(targets)].URL {
			targets = append(targets, t)
		}
		return nil
	}); err != nil {
		return err
	}
	if job.State == ledger.Delivered {
		if b.Outcomes, err = a.copyRows(ctx, b, job, targets); errors.Is(err, archive.ErrNotFound) {
			b.Outcomes = nil
		} else if err != nil {
			return err
		}
	}
	if b.Outcomes == nil && !a.Request.ResendUnknown {
		b.Error = earlier.Error
	}
	_, err = a.freeze(ctx, b, targets)
	return err
}
