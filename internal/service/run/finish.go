package run

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/scrapehook/scrapehook/internal/aws/ledger"
)

// announce publishes the event, after a write that fixes all that it says.
func (a *attempt) announce(ctx context.Context) error {
	if err := a.save(ctx); err != nil {
		return err
	}
	detailType, event := Event(a.Run, a.files.Bucket())
	if err := a.bus.PublishRun(ctx, detailType, event); err != nil {
		return err
	}
	a.log.Info("run ended", "state", a.State, "succeeded", event.Succeeded, "failed", event.Failed, "creditsUsed", event.CreditsUsed)
	a.Phase = ledger.Cleaning
	return a.save(ctx)
}

// clean removes the run's working copies. Unresolved batches stay, for a retry.
func (a *attempt) clean(ctx context.Context) error {
	batches, err := a.ledger.RunBatches(ctx, a.Name)
	if err != nil {
		return err
	}
	cleaners, cleaning := errgroup.WithContext(ctx)
	cleaners.SetLimit(8)
	for _, b := range batches {
		if b.ExpiresAt != 0 || b.Unresolved() {
			continue
		}
		cleaners.Go(func() error {
			err := a.files.Delete(cleaning, batchKey(a.Run, b.Number))
			if err == nil {
				_, _, err = a.ledger.Batches.Update(cleaning, b, func(b *ledger.Batch) bool {
					b.Outcomes, b.ExpiresAt = nil, a.now().Unix()
					return true
				})
			}
			return err
		})
	}
	keys := []string{listKey(a.Run), targetsKey(a.Run)}
	for round := range a.Round + 1 {
		keys = append(keys, roundKey(a.Run, round))
	}
	for _, key := range slices.Compact(keys) {
		cleaners.Go(func() error { return a.files.Delete(cleaning, key) })
	}
	if err := cleaners.Wait(); err != nil {
		return err
	}
	a.Phase = ledger.Closed
	return nil
}
