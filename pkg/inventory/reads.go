package inventory

import (
	"context"
	"errors"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// Refresh reads an address by id, in one call with whoever else is asking.
func (inv *Inventory) Refresh(ctx context.Context, id string) error {
	if err := inv.Listing().Err; errors.Is(err, ErrCloudMismatch) {
		return err // Another account would only say that it does not have the address.
	}
	return inv.addressReads.join(ctx, id)
}

// verify makes sure that a write may rely on what Find says of an address.
func (inv *Inventory) verify(ctx context.Context, id string) error {
	if id == "" || inv.shareable(inv.Find(id).CheckedAt) {
		return nil
	}
	return inv.verifyAnew(ctx, id)
}

// verifyAnew does the same with a read that begins now.
func (inv *Inventory) verifyAnew(ctx context.Context, id string) error {
	asked := inv.now()
	if err := inv.Refresh(ctx, id); err != nil {
		return err
	}
	if inv.Find(id).CheckedAt.Before(asked) && inv.dropBindingToEndedInstance(ctx, id) {
		if err := inv.Refresh(ctx, id); err != nil {
			return err
		}
	}
	if inv.Find(id).CheckedAt.Before(asked) {
		return ErrUnsettled
	}
	return nil
}

// dropBindingToEndedInstance stops waiting for reads to show a binding whose instance has ended since, because they
// never will. It returns whether there was one.
func (inv *Inventory) dropBindingToEndedInstance(ctx context.Context, id string) (dropped bool) {
	inv.mu.Lock()
	instance := inv.entry(id).pendingBinding()
	inv.mu.Unlock()
	if instance == "" || inv.instanceReads.join(ctx, instance) != nil {
		return false
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	e := inv.entry(id)
	if inv.instances[instance].ID != "" || e.pendingBinding() != instance {
		return false
	}
	delete(e.pending, associationField)
	e.EndedInstance = instance
	return true
}

// maxReadAge is how old the reads behind a write may be. Where the cloud answers slowly no read could be as fresh as
// Timing.Fresh, so the limit leaves room for one read to queue behind another, twice over.
func (inv *Inventory) maxReadAge() time.Duration {
	const readsInARow = 4
	latency := time.Duration(max(inv.addressReads.latency.Load(), inv.instanceReads.latency.Load()))
	return max(inv.options.Timing.Fresh, readsInARow*latency)
}

// shareable leaves a read half of its life for the Kubernetes writes that come before the call.
func (inv *Inventory) shareable(readAt time.Time) bool {
	return inv.since(readAt) < inv.maxReadAge()/2
}

// aged reports whether a read may not last until the call. The Kubernetes writes between the two can take any
// time, and starting over would only load a slow API server further, so such a read is repeated on its own.
func (inv *Inventory) aged(readAt time.Time) bool { return inv.since(readAt) > inv.maxReadAge()*3/4 }

func (inv *Inventory) readAddresses(ctx context.Context, ids []string) error {
	ids = inv.withSpares(ids)
	began := inv.now()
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
		spare := !e.Bound() && e.Tags[v1alpha1.TagPool] != "" && inv.ourName(e.Address) != ""
		if spare && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}
