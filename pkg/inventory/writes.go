package inventory

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/provider"
)

// ErrUnsettled means that no call was made, because what we know is too old or the cloud does not show our last
// write yet. It passes by itself.
var ErrUnsettled error = &provider.Error{Kind: provider.Busy, Action: "checking the cloud", Message: "waiting for a current read"}

var errBehindPace = &provider.Error{Kind: provider.Throttled, Action: "pacing", Message: "the cloud has asked for fewer calls"}

var (
	association = aspect{operation: provider.OpAssociate}
	release     = aspect{operation: provider.OpRelease}
)

// write makes one paced call if we still lead and the reads behind it are still fresh.
func (inv *Inventory) write(ctx context.Context, operation provider.Operation, call func() error, reads ...time.Time) error {
	pacer := inv.pacers[operation]
	patience, cancel := context.WithTimeout(ctx, inv.options.Timing.Fresh)
	defer cancel()
	if pacer.wait(patience) != nil {
		return errBehindPace
	}
	for _, readAt := range reads {
		if time.Since(readAt) > inv.options.Timing.Fresh {
			return ErrUnsettled
		}
	}
	if inv.options.Fence != nil {
		if err := inv.options.Fence(); err != nil {
			return &provider.Error{Kind: provider.Busy, Action: string(operation), Message: err.Error()}
		}
	}
	began := time.Now()
	err := call()
	pacer.observe(began, err)
	return err
}

// edit makes a write to a verified address. On success, record notes it and returns the address as it now is.
func (inv *Inventory) edit(ctx context.Context, operation provider.Operation, seen Observation,
	call func() error, record func(*entry) provider.Address, reads ...time.Time,
) error {
	checkedAt, err := inv.reverify(ctx, seen)
	if err == nil {
		err = inv.write(ctx, operation, call, append(reads, checkedAt)...)
	}
	inv.update(func() []Change {
		e := inv.entry(seen.ID)
		if err != nil {
			e.CheckedAt = time.Time{} // Whatever went wrong, the next try reads first.
			return nil
		}
		return inv.set(e, record(e), true)
	})
	return err
}

// aged reports whether a read may not last until the call. The Kubernetes writes between the two can take any
// time, and starting over would only load a slow API server further, so such a read is repeated on its own.
func (inv *Inventory) aged(readAt time.Time) bool {
	return time.Since(readAt) > inv.options.Timing.Fresh*3/4
}

// reverify returns when the address was last read and found as it was seen.
func (inv *Inventory) reverify(ctx context.Context, seen Observation) (time.Time, error) {
	if !inv.aged(seen.CheckedAt) {
		return seen.CheckedAt, nil
	}
	if err := inv.verifyAnew(ctx, seen.ID); err != nil {
		return time.Time{}, unsent(err)
	}
	current := inv.Find(seen.ID)
	if !reflect.DeepEqual(current.Address, seen.Address) {
		return time.Time{}, ErrUnsettled
	}
	return current.CheckedAt, nil
}

// unsent keeps a read's unknown outcome from passing for that of the write which it stopped.
func unsent(err error) error {
	if provider.KindOf(err) == provider.OutcomeUnknown {
		return fmt.Errorf("%w: %w", ErrUnsettled, err)
	}
	return err
}

// Allocate creates an address.
func (inv *Inventory) Allocate(ctx context.Context, request provider.Allocation) (address provider.Address, err error) {
	err = inv.write(ctx, provider.OpAllocate, func() (err error) {
		address, err = inv.cloud.Allocate(ctx, request)
		return err
	})
	if err != nil {
		return address, err
	}
	inv.update(func() []Change {
		e := inv.entry(address.ID)
		// A listing that was faster knows more than this reply. But one that is Busy may be a token's replay, about
		// an address whose tags have changed since, so it stays Busy until a read has settled that.
		if e.Exists && !address.Busy {
			address = e.Address
			address.Tags = provider.TagChange{Set: request.Tags}.Apply(e.Tags)
		}
		inv.expect(e, aspect{operation: provider.OpAllocate}, func(a *provider.Address) bool { return a != nil && a.IP != "" })
		inv.expectTags(e, provider.TagChange{Set: request.Tags})
		e.CheckedAt, e.AbsentAt = e.WrittenAt, time.Time{}
		return inv.set(e, address, true)
	})
	return address, nil
}

// Associate binds an address to the instance that it has claimed.
func (inv *Inventory) Associate(ctx context.Context, seen Observation, instance string, options v1alpha1.CloudOptions) error {
	var (
		t     target
		err   error
		bound provider.Address
	)
	hold := func(sent bool, lasting time.Duration) []Change {
		return inv.setClaim(inv.entry(seen.ID), claim{instance: instance, until: time.Now().Add(lasting), sent: sent})
	}
	if inv.aged(inv.targetReadAt(instance)) {
		if err := inv.instanceReads.join(ctx, instance); err != nil {
			return unsent(err)
		}
	}
	inv.update(func() []Change {
		if t, err = inv.vacantTarget(seen.ID, instance, options); err != nil {
			return nil
		}
		delete(inv.targets, instance)
		return hold(true, provider.CallTimeout+inv.options.Timing.ConsistencyWindow)
	})
	if err != nil {
		return err
	}
	err = inv.edit(ctx, provider.OpAssociate, seen, func() (err error) {
		bound, err = inv.cloud.Associate(ctx, seen.Address, t.Instance, options)
		return err
	}, func(e *entry) provider.Address {
		inv.expect(e, association, func(a *provider.Address) bool {
			return a != nil && !a.Busy && a.Association.InstanceID == instance
		})
		return bound
	}, t.readAt)
	inv.update(func() []Change {
		inv.noteAbsence(instance, err)
		if provider.KindOf(err) == provider.OutcomeUnknown {
			return hold(true, inv.options.Timing.ConsistencyWindow)
		}
		return inv.setClaim(inv.entry(seen.ID), claim{})
	})
	return err
}

// Disassociate ends the association that was seen.
func (inv *Inventory) Disassociate(ctx context.Context, seen Observation) error {
	var freed provider.Address
	return inv.edit(ctx, provider.OpDisassociate, seen, func() (err error) {
		freed, err = inv.cloud.Disassociate(ctx, seen.Address)
		return err
	}, func(e *entry) provider.Address {
		inv.expect(e, association, func(a *provider.Address) bool { return a != nil && !a.Busy && !a.Bound() })
		return freed
	})
}

// Tag edits an address's tags.
func (inv *Inventory) Tag(ctx context.Context, seen Observation, change provider.TagChange) error {
	return inv.edit(ctx, provider.OpTag, seen, func() error {
		return inv.cloud.Tag(ctx, seen.Address, change)
	}, func(e *entry) provider.Address {
		inv.expectTags(e, change)
		tagged := seen.Address
		tagged.Tags = change.Apply(seen.Tags)
		return tagged
	})
}

// Configure applies the options that may change after allocation.
func (inv *Inventory) Configure(ctx context.Context, seen Observation, options v1alpha1.CloudOptions) error {
	var configured provider.Address
	return inv.edit(ctx, provider.OpConfigure, seen, func() (err error) {
		configured, err = inv.cloud.Configure(ctx, seen.Address, options)
		return err
	}, func(e *entry) provider.Address {
		inv.expect(e, aspect{operation: provider.OpConfigure}, func(a *provider.Address) bool {
			return a != nil && !inv.cloud.Outdated(*a, options)
		})
		return configured
	})
}

// Release is the only way to give an address up. It needs a read begun now that shows the address free and
// tagged for this cluster and name, and then the consent of unwanted, which must ask the API server.
func (inv *Inventory) Release(ctx context.Context, id, name string, unwanted func(provider.Address) error) error {
	if err := inv.verifyAnew(ctx, id); err != nil {
		return err
	}
	seen := inv.Find(id)
	if err := releasable(seen.Address, inv.options.ClusterID, name); err != nil {
		return fmt.Errorf("%w: %w", ErrUnsettled, err)
	}
	if err := unwanted(seen.Address); err != nil {
		return err
	}
	return inv.edit(ctx, provider.OpRelease, seen, func() error {
		return inv.cloud.Release(ctx, seen.Address)
	}, func(e *entry) provider.Address {
		// Some clouds release in the background and may yet fail, so it stays until a read misses it.
		clear(e.expected)
		inv.expect(e, release, func(a *provider.Address) bool { return a == nil })
		e.Released = true
		leaving := seen.Address
		leaving.Busy = true
		return leaving
	})
}

// releasable is the cloud's half of the proof that a release needs: our tags, and no association.
func releasable(address provider.Address, cluster, name string) error {
	switch owner := ownership.Of(address.Tags); {
	case owner.Cluster != cluster || owner.Name != name:
		return fmt.Errorf("its tags name %q of cluster %q", owner.Name, owner.Cluster)
	case address.Bound():
		return errors.New("it is associated")
	case address.Busy:
		return errors.New("the cloud is still working on it")
	}
	return nil
}
