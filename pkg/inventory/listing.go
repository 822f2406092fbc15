package inventory

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/backoff"
	"externalip.dev/operator/pkg/provider"
)

// Start lists the cloud once a resync period until ctx ends. Only the leader runs it.
func (inv *Inventory) Start(ctx context.Context) error {
	if inv.parts.Tracker != nil {
		inv.parts.Tracker.Resume()
	}
	intervals := inv.timing
	for failures := 0; ; {
		began := time.Now()
		period, soonest := intervals.Resync, min(intervals.Fresh, intervals.Resync)
		if err := inv.ListOnce(ctx); err == nil {
			failures = 0
		} else if ctx.Err() == nil {
			logr.FromContextOrDiscard(ctx).Error(err, "Cannot list the cloud's addresses")
			period = backoff.Passing(intervals).Delay(failures)
			soonest = period
			failures++
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Until(began.Add(soonest))):
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Until(began.Add(period))):
		case <-inv.listingsWanted:
		}
	}
}

// ListOnce does what Start does once a resync period, for a caller that keeps the time itself.
func (inv *Inventory) ListOnce(ctx context.Context) error {
	if err := inv.list(ctx); err != nil {
		return err
	}
	inv.confirmContradictions(ctx)
	return nil
}

// RequestListing brings the next listing forward. All who ask share it.
func (inv *Inventory) RequestListing() {
	select {
	case inv.listingsWanted <- struct{}{}:
	default:
	}
}

func (inv *Inventory) list(ctx context.Context) error {
	pacer := inv.calls.pacers[provider.OpRead]
	if err := pacer.wait(ctx); err != nil {
		return err
	}
	select {
	case <-inv.listingsWanted:
	default:
	}
	began := inv.timing.Now()
	addresses, err := inv.cloud.List(ctx)
	pacer.observe(began, err)
	if err == nil {
		err = inv.checkAccount(ctx, addresses)
	}

	inv.update(func() []Change {
		before := inv.listing
		var changes []Change
		inv.listing.Err = err
		if err == nil {
			changes = append(inv.addresses.mergeListing(addresses, began), inv.dropExpired(began)...)
			inv.listing.At = began
			inv.options.Observer.Listed()
		}
		recovered := before.Err != nil && err == nil
		mismatchBegan := errors.Is(err, ErrCloudMismatch) && !errors.Is(before.Err, ErrCloudMismatch)
		if before.At.IsZero() || recovered || mismatchBegan {
			return []Change{{Everything: true}}
		}
		return changes
	})
	return err
}

// dropExpired ends the locks that have run their time, and forgets what nobody has asked about for long.
func (inv *Inventory) dropExpired(now time.Time) (changes []Change) {
	// An object that misses its address needs the entry until the address counts as lost. One whose allocation has
	// failed needs it to learn that, even if only a listing has shown the failure.
	longAgo := now.Add(-2 * inv.timing.Lost)
	for id, e := range inv.addresses.entries {
		if e.lock.target.InstanceID != "" && now.After(e.lock.until) {
			changes = append(changes, inv.addresses.setLock(e, targetLock{})...)
		}
		inUse := e.Exists || len(e.pending) > 0 || e.lock.target.InstanceID != ""
		if !inUse && timing.Latest(e.PolledAt, e.FailedAt).Before(longAgo) {
			delete(inv.addresses.entries, id)
		}
	}
	maps.DeleteFunc(inv.instances, func(_ string, i instanceRead) bool { return i.readAt.Before(longAgo) })
	maps.DeleteFunc(inv.upcoming, func(_ string, since time.Time) bool { return since.Before(longAgo) })
	maps.DeleteFunc(inv.instanceWrites, func(_ string, at time.Time) bool { return at.Before(longAgo) })
	inv.bindFailures.dropExpired(now)
	return changes
}

// confirmContradictions reads by id whatever listings have contradicted for long enough. An object does that
// sooner for its own address, but not if it is paused or gone.
func (inv *Inventory) confirmContradictions(ctx context.Context) {
	var reads sync.WaitGroup
	defer reads.Wait()
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	for id, e := range inv.addresses.entries {
		if !e.ConfirmAt.IsZero() && e.ConfirmAt.Before(inv.listing.At) {
			reads.Go(func() { _ = inv.Refresh(ctx, id) }) // After a failure, the next listing asks again.
		}
	}
}
