package inventory

import (
	"context"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// Lane is another name for Priority. It is the declared one, since apidiff follows no alias into another package.
//
// Deprecated: use Priority.
type Lane int

// Priority says how urgent a write is. It is not deprecated.
type Priority = Lane

// Probe is another name for Retrial.
//
// Deprecated: use Retrial.
const Probe = Retrial

// Admit returns zero if key may prepare a write now, or else when to ask again.
//
// Deprecated: use Do, which takes all the steps of a write in their order.
func (inv *Inventory) Admit(operation provider.Operation, key string, priority Priority) time.Time {
	return inv.pacers[operation].takeTurn(key, priority, inv.now())
}

// Lock gives the caller an address from its reads to its write, unless somebody else has it.
//
// Deprecated: use Do.
func (inv *Inventory) Lock(id string) (unlock func(), ok bool) { return inv.lockAddress(id) }

// Verify makes sure that a write may rely on what Find says of an address.
//
// Deprecated: use Do.
func (inv *Inventory) Verify(ctx context.Context, id string) error { return inv.verify(ctx, id) }

// ClaimTarget reads an instance, and locks it for an address if that may be bound there.
//
// Deprecated: use Do.
func (inv *Inventory) ClaimTarget(ctx context.Context, id, instance string, options v1alpha1.CloudOptions) error {
	return inv.lockTarget(ctx, id, Target{InstanceID: instance, Interface: options})
}

// DropClaim frees the instance that an address has locked, unless a call for it may yet land.
//
// Deprecated: use Do.
func (inv *Inventory) DropClaim(id string) { inv.unlockInstance(id) }

// Allocate creates an address.
//
// Deprecated: use Do.
func (inv *Inventory) Allocate(ctx context.Context, request provider.Allocation) (provider.Address, error) {
	return inv.allocate(ctx, request)
}

// Associate binds an address to the instance that it has locked.
//
// Deprecated: use Do.
func (inv *Inventory) Associate(
	ctx context.Context, seen Observation, instance string, options v1alpha1.CloudOptions,
) error {
	return inv.bind(ctx, inv.cloud.Associate, seen, Target{InstanceID: instance, Interface: options})
}

// Disassociate ends the association that was seen.
//
// Deprecated: use Do.
func (inv *Inventory) Disassociate(ctx context.Context, seen Observation) error {
	return inv.disassociate(ctx, seen)
}

// Tag edits an address's tags.
//
// Deprecated: use Do.
func (inv *Inventory) Tag(ctx context.Context, seen Observation, change provider.TagChange) error {
	return inv.tag(ctx, seen, change)
}

// Configure applies the options that may change after allocation.
//
// Deprecated: use Do.
func (inv *Inventory) Configure(ctx context.Context, seen Observation, options v1alpha1.CloudOptions) error {
	return inv.configure(ctx, seen, options)
}

// Release gives an address up, if a read begun now shows it free and tagged for this cluster and name, and if
// unwanted, which must ask the API server, then consents.
//
// Deprecated: use Do.
func (inv *Inventory) Release(ctx context.Context, id, name string, unwanted func(provider.Address) error) error {
	if err := inv.proveReleasable(ctx, id, name); err != nil {
		return err
	}
	seen := inv.Find(id)
	if err := unwanted(seen.Address); err != nil {
		return err
	}
	return inv.release(ctx, seen, name)
}
