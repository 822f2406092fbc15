package inventory

import (
	"context"
	"errors"
	"fmt"

	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/provider"
)

// Release gives an address up.
type Release struct {
	Address Observation
	// Owner is the ExternalIP that the address's tags must name.
	Owner string
}

func (c Release) needs() needs { return needs{turn: provider.OpRelease, lock: c.Address.ID} }

// read is the cloud's half of the proof that a release needs: a read begun now, which shows the address free and
// tagged for this cluster and owner. The other half is the API server's word, which Confirm gets.
func (c Release) read(ctx context.Context, inv *Inventory) error {
	if err := inv.verifyAnew(ctx, c.Address.ID); err != nil {
		return err
	}
	return inv.checkReleasable(inv.Find(c.Address.ID).Address, c.Owner)
}

func (c Release) send(ctx context.Context, inv *Inventory) Result {
	// The caller's second decision may have seen a later read than the proof did.
	if err := inv.checkReleasable(c.Address.Address, c.Owner); err != nil {
		return Result{Err: err}
	}
	return Result{Err: inv.editAddress(ctx, addressEdit{
		operation: provider.OpRelease, seen: c.Address,
		call: func() (provider.Address, error) {
			// Some clouds release in the background and may yet fail, so it stays until a read misses it.
			leaving := c.Address.Address
			leaving.Busy = true
			return leaving, inv.cloud.Release(ctx, c.Address.Address)
		},
		accepted: func(e *entry) {
			clear(e.pending)
			inv.addresses.addPendingWrite(e, releaseField, func(a *provider.Address) bool { return a == nil })
			e.Released = true
		},
	})}
}

func (inv *Inventory) checkReleasable(address provider.Address, name string) error {
	var obstacle error
	switch owner := ownership.Of(address.Tags); {
	case owner.Cluster != inv.options.ClusterID || owner.Name != name:
		obstacle = fmt.Errorf("its tags name %q of cluster %q", owner.Name, owner.Cluster)
	case address.Bound():
		obstacle = errors.New("it is associated")
	case address.Busy:
		obstacle = errors.New("the cloud is still working on it")
	default:
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnsettled, obstacle)
}
