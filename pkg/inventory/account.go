package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/pkg/provider"
)

// ErrCloudMismatch means that the operator is not looking at the account and region that the cluster runs in.
var ErrCloudMismatch error = &provider.Error{
	Kind: provider.Denied, Action: "listing addresses", Message: "this is not the cluster's account and region",
}

// MismatchError is an ErrCloudMismatch that names what the operator is looking at.
type MismatchError struct{ provider.Identity }

func (e *MismatchError) Error() string {
	return fmt.Sprintf("account %s in region %s shows none of this cluster's addresses or instances",
		cmp.Or(e.Account, "(unknown)"), cmp.Or(e.Region, "(unknown)"))
}

func (*MismatchError) Unwrap() error { return ErrCloudMismatch }

// Expected is what the cluster knows to be in the cloud.
type Expected struct {
	// Addresses are the ids of those that ExternalIPs have, and that are not known to be lost.
	Addresses sets.Set[string]
	// Instances are those of some nodes, at most provider.BatchSize.
	Instances []string
}

// checkAccount fails if a listing cannot be of the cluster's account and region. Believing it would make every
// address Lost, and every node wait for a new one.
func (inv *Inventory) checkAccount(ctx context.Context, listed []provider.Address) error {
	if inv.options.Expected == nil {
		return nil
	}
	expected, err := inv.options.Expected(ctx)
	if err != nil {
		return err
	}
	isExpected := func(address provider.Address) bool { return expected.Addresses.Has(address.ID) }
	tooLittleToTell := expected.Addresses.Len() == 0 || len(expected.Instances) == 0
	if tooLittleToTell || slices.ContainsFunc(listed, isExpected) || inv.wroteLately(expected.Addresses) {
		return nil
	}
	if err := inv.CheckInstances(ctx, expected.Instances); err != nil {
		return err
	}
	if inv.showsCluster(expected) {
		return nil
	}
	return inv.mismatch(ctx)
}

// showsCluster reports whether the last read found one of the cluster's instances.
func (inv *Inventory) showsCluster(expected Expected) bool {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	// Where the provider cannot tell whether an instance exists, one address may simply have been released while
	// the operator was down. So may all of them, if it has seen them since it started.
	plausibleLoss := expected.Addresses.Len() == 1 || !inv.listing.At.IsZero()
	return slices.ContainsFunc(expected.Instances, func(id string) bool {
		instance := inv.instances[id]
		hasAddress := len(instance.AddressIDs) > 0 || instance.OrdinaryIP != ""
		return instance.ID != "" && (!instance.Unverified || hasAddress || plausibleLoss)
	})
}

func (inv *Inventory) mismatch(ctx context.Context) error {
	if known, ok := errors.AsType[*MismatchError](inv.Listing().Err); ok && known.Account != "" {
		return known
	}
	identity, _ := inv.cloud.Identity(ctx) // The mismatch is worth reporting without the account's id.
	return &MismatchError{identity}
}

// wroteLately reports whether the cloud has just accepted a write to one of the addresses, which reads may not show.
func (inv *Inventory) wroteLately(ids sets.Set[string]) bool {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	for id := range ids {
		if e := inv.addresses.entries[id]; e != nil && inv.timing.Since(e.WrittenAt) < inv.timing.ConsistencyWindow {
			return true
		}
	}
	return false
}

// accountMismatch returns the last listing's error, if that is ErrCloudMismatch.
func (inv *Inventory) accountMismatch() error {
	if err := inv.Listing().Err; errors.Is(err, ErrCloudMismatch) {
		return err
	}
	return nil
}
