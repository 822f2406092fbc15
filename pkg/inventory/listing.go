package inventory

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
)

// Start lists the cloud once a resync period until ctx ends. Only the leader runs it.
func (inv *Inventory) Start(ctx context.Context) error {
	intervals := inv.options.Timing
	for failures := 0; ; {
		began := time.Now()
		period, soonest := intervals.Resync, min(intervals.Fresh, intervals.Resync)
		if err := inv.list(ctx); err == nil {
			failures = 0
			inv.confirmContradictions(ctx)
		} else if ctx.Err() == nil {
			logr.FromContextOrDiscard(ctx).Error(err, "Cannot list the cloud's addresses")
			period = timing.Backoff(intervals.Retry, intervals.Resync, failures)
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

// RequestListing brings the next listing forward. All who ask share it.
func (inv *Inventory) RequestListing() {
	select {
	case inv.listingsWanted <- struct{}{}:
	default:
	}
}

func (inv *Inventory) list(ctx context.Context) error {
	pacer := inv.pacers[provider.OpRead]
	if err := pacer.wait(ctx); err != nil {
		return err
	}
	select {
	case <-inv.listingsWanted:
	default:
	}
	began := time.Now()
	addresses, err := inv.cloud.List(ctx)
	pacer.observe(began, err)

	inv.update(func() []Change {
		first := inv.listing.At.IsZero()
		var changes []Change
		if inv.listing.Err = err; err == nil {
			changes = inv.mergeListing(addresses, began)
			inv.listing.At = began
			inv.options.Observer.Listed()
		}
		if first {
			return []Change{{Everything: true}}
		}
		return changes
	})
	return err
}

func (inv *Inventory) mergeListing(addresses []provider.Address, began time.Time) (changes []Change) {
	listed := make(map[string]bool, len(addresses))
	for i := range addresses {
		listed[addresses[i].ID] = true
		changes = append(changes, inv.merge(addresses[i].ID, read{address: &addresses[i], began: began})...)
	}
	longAgo := began.Add(-2 * inv.options.Timing.Lost)
	for id, e := range inv.entries {
		if !listed[id] {
			changes = append(changes, inv.merge(id, read{began: began})...)
		}
		if e.claim.instance != "" && began.After(e.claim.until) {
			changes = append(changes, inv.setClaim(e, claim{})...)
		}
		if !e.Exists && len(e.expected) == 0 && e.claim.instance == "" && e.PolledAt.Before(longAgo) {
			delete(inv.entries, id)
		}
	}
	maps.DeleteFunc(inv.targets, func(_ string, t target) bool { return t.readAt.Before(longAgo) })
	maps.DeleteFunc(inv.absences, func(_ string, a absence) bool { return began.Sub(a.last) > 2*absenceMemory*inv.options.Timing.Lost })
	maps.DeleteFunc(inv.anticipated, func(_ string, since time.Time) bool { return since.Before(longAgo) })
	return changes
}

// confirmContradictions reads by id whatever listings have contradicted for long enough. An object does that
// sooner for its own address, but not if it is paused or gone.
func (inv *Inventory) confirmContradictions(ctx context.Context) {
	var reads sync.WaitGroup
	defer reads.Wait()
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	for id, e := range inv.entries {
		if !e.ConfirmAt.IsZero() && e.ConfirmAt.Before(inv.listing.At) {
			reads.Go(func() { _ = inv.Refresh(ctx, id) }) // After a failure, the next listing asks again.
		}
	}
}

// Refresh reads an address by id, in one call with whoever else is asking.
func (inv *Inventory) Refresh(ctx context.Context, id string) error {
	return inv.addressReads.join(ctx, id)
}

// Verify makes sure that a write may rely on what Find says of an address.
func (inv *Inventory) Verify(ctx context.Context, id string) error {
	if inv.shareable(inv.Find(id).CheckedAt) {
		return nil
	}
	return inv.verifyAnew(ctx, id)
}

func (inv *Inventory) verifyAnew(ctx context.Context, id string) error {
	asked := time.Now()
	if err := inv.Refresh(ctx, id); err != nil {
		return err
	}
	if inv.Find(id).CheckedAt.Before(asked) {
		return ErrUnsettled
	}
	return nil
}

// shareable leaves a read enough of its life for the Kubernetes writes that come before the call.
func (inv *Inventory) shareable(readAt time.Time) bool {
	return time.Since(readAt) < inv.options.Timing.Fresh/2
}

func (inv *Inventory) readAddresses(ctx context.Context, ids []string) error {
	ids = inv.withSpares(ids)
	began := time.Now()
	addresses, err := inv.cloud.Get(ctx, ids)
	if err != nil {
		return err
	}
	found := make(map[string]*provider.Address, len(addresses))
	for i := range addresses {
		found[addresses[i].ID] = &addresses[i]
	}
	inv.update(func() (changes []Change) {
		for _, id := range ids {
			changes = append(changes, inv.merge(id, read{address: found[id], began: began, byID: true})...)
		}
		return changes
	})
	return nil
}

// withSpares fills a batch with our pools' free addresses: when one is wanted, more nodes are often on their way.
func (inv *Inventory) withSpares(ids []string) []string {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	for id, e := range inv.entries {
		if len(ids) == provider.BatchSize {
			break
		}
		if !e.Bound() && e.Tags[v1alpha1.TagPool] != "" && inv.ourName(e.Address) != "" && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}
