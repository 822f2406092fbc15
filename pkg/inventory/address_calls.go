package inventory

import (
	"context"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// Verify calls nothing. It is for a change to Kubernetes alone that needs the lock on an address, and a fresh read.
type Verify struct{ Address Observation }

func (c Verify) needs() needs { return needs{lock: c.Address.ID} }

func (c Verify) read(ctx context.Context, inv *Inventory) error { return inv.verify(ctx, c.Address.ID) }

func (Verify) send(context.Context, *Inventory) Result { return Result{} }

// Allocate creates an address.
type Allocate provider.Allocation

func (Allocate) needs() needs { return needs{turn: provider.OpAllocate} }

func (Allocate) read(context.Context, *Inventory) error { return nil }

func (c Allocate) send(ctx context.Context, inv *Inventory) Result {
	var address provider.Address
	if err := inv.calls.write(ctx, provider.OpAllocate, nil, func() (err error) {
		address, err = inv.cloud.Allocate(ctx, provider.Allocation(c))
		return err
	}); err != nil {
		return Result{Err: err}
	}
	tags := provider.TagChange{Set: c.Tags}
	if inv.parts.Tracker != nil {
		tags.Set = address.Tags // The others may take a call of their own.
	}
	inv.update(func() []Change {
		e := inv.addresses.entry(address.ID)
		// A listing that was faster knows more than this reply. But one that is Busy may be a token's replay, about
		// an address whose tags have changed since, so it stays Busy until a read has settled that.
		if e.Exists && !address.Busy {
			address = e.Address
			address.Tags = tags.Apply(e.Tags)
		}
		inv.addresses.addPendingWrite(e, allocationField, func(a *provider.Address) bool {
			return a != nil && a.IP != ""
		})
		inv.addresses.addPendingTags(e, tags)
		e.CheckedAt, e.AbsentAt = e.WrittenAt, time.Time{}
		inv.addresses.noteAccepted(e)
		return inv.addresses.set(e, address, true)
	})
	return Result{Allocated: address}
}

// Tag edits an address's tags.
type Tag struct {
	Address Observation
	Change  provider.TagChange
}

func (c Tag) needs() needs { return needs{turn: provider.OpTag, lock: c.Address.ID} }

func (c Tag) read(ctx context.Context, inv *Inventory) error { return inv.verify(ctx, c.Address.ID) }

func (c Tag) send(ctx context.Context, inv *Inventory) Result {
	return Result{Err: inv.editAddress(ctx, addressEdit{
		operation: provider.OpTag, seen: c.Address,
		call: func() (provider.Address, error) {
			tagged := c.Address.Address
			tagged.Tags = c.Change.Apply(tagged.Tags)
			return tagged, inv.cloud.Tag(ctx, c.Address.Address, c.Change)
		},
		accepted: func(e *entry) { inv.addresses.addPendingTags(e, c.Change) },
	})}
}

// Configure applies the options that may change after allocation.
type Configure struct {
	Address Observation
	Options v1alpha1.CloudOptions
}

func (c Configure) needs() needs { return needs{turn: provider.OpConfigure, lock: c.Address.ID} }

func (c Configure) read(ctx context.Context, inv *Inventory) error {
	return inv.verify(ctx, c.Address.ID)
}

func (c Configure) send(ctx context.Context, inv *Inventory) Result {
	return Result{Err: inv.editAddress(ctx, addressEdit{
		operation: provider.OpConfigure, seen: c.Address,
		call: func() (provider.Address, error) { return inv.cloud.Configure(ctx, c.Address.Address, c.Options) },
		accepted: func(e *entry) {
			inv.addresses.addPendingWrite(e, configurationField, func(a *provider.Address) bool {
				return a != nil && !inv.cloud.Outdated(*a, c.Options)
			})
		},
	})}
}
