package inventory

import (
	"context"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// Refresh reads an address by id, in one call with whoever else is asking.
func (inv *Inventory) Refresh(ctx context.Context, id string) error {
	if err := inv.accountMismatch(); err != nil {
		return err // Another account would only say that it does not have the address.
	}
	return inv.addressReads.join(ctx, id)
}

// verify makes sure that a write may rely on what Find says of an address.
func (inv *Inventory) verify(ctx context.Context, id string) error {
	if id == "" || inv.calls.shareable(inv.Find(id).CheckedAt) {
		return nil
	}
	return inv.verifyAnew(ctx, id)
}

// verifyAnew does the same with a read that begins now.
func (inv *Inventory) verifyAnew(ctx context.Context, id string) error {
	asked := inv.timing.Now()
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
	instance := inv.addresses.entry(id).pendingBinding()
	inv.mu.Unlock()
	if instance == "" || inv.instanceReads.join(ctx, instance) != nil {
		return false
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	e := inv.addresses.entry(id)
	if inv.instances[instance].ID != "" || e.pendingBinding() != instance {
		return false
	}
	delete(e.pending, associationField)
	e.EndedInstance = instance
	return true
}

func (inv *Inventory) readAddresses(ctx context.Context, ids []string) error {
	began := inv.timing.Now()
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
			changes = append(changes, inv.addresses.merge(id, read{address: found[id], began: began, byID: true})...)
		}
		return changes
	})
	return nil
}

// likelyAddresses returns those whose operations run, and then our pools' free addresses: when one is wanted, more
// nodes are often on their way.
func (inv *Inventory) likelyAddresses() []string {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	var running, spares []string
	for id, e := range inv.addresses.entries {
		if e.Unfinished {
			running = append(running, id)
		} else if !e.Bound() && e.Tags[v1alpha1.TagPool] != "" && inv.addresses.ourName(e.Address) != "" {
			spares = append(spares, id)
		}
	}
	return append(running, spares...)
}
