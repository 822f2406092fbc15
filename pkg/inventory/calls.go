package inventory

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
)

// This file has the last step of Do for each operation: the call, and what we expect reads to show of it.

var errBehindPace = &provider.Error{
	Kind: provider.Throttled, Action: "pacing", Message: "the cloud has asked for fewer calls",
}

// callPaced makes one call, if we still lead and the reads behind it are still fresh.
func (inv *Inventory) callPaced(
	ctx context.Context, operation provider.Operation, reads []time.Time, call func() error,
) error {
	pacer := inv.pacers[operation]
	if err := inv.awaitToken(ctx, pacer, reads); err != nil {
		return err
	}
	if inv.options.Fence != nil {
		if err := inv.options.Fence(); err != nil {
			return &provider.Error{Kind: provider.Busy, Action: string(operation), Message: err.Error()}
		}
	}
	began := inv.now()
	err := call()
	pacer.observe(began, err)
	return err
}

// awaitToken takes a token only if the reads will still be fresh when it comes. Otherwise, at a slow pace, every
// token could go to a write that is then not sent, and no success would ever speed the pace up again.
func (inv *Inventory) awaitToken(ctx context.Context, pacer *pacer, reads []time.Time) error {
	deadline := inv.now().Add(inv.options.Timing.Fresh)
	for _, readAt := range reads {
		deadline = timing.Earliest(deadline, readAt.Add(inv.maxReadAge()))
	}
	patience, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := pacer.wait(patience)
	for _, readAt := range reads {
		if inv.since(readAt) > inv.maxReadAge() {
			return ErrUnsettled
		}
	}
	if err != nil {
		return errBehindPace
	}
	return nil
}

// addressEdit is a call that changes an address which exists.
type addressEdit struct {
	operation provider.Operation
	seen      Observation
	// otherReads are when the other reads that the call relies on began.
	otherReads []time.Time
	// call returns the address as it is after the call.
	call func() (provider.Address, error)
	// accepted notes the pending writes of a call that the cloud has accepted.
	accepted func(*entry)
}

func (inv *Inventory) editAddress(ctx context.Context, edit addressEdit) error {
	var edited provider.Address
	checkedAt, err := inv.reverify(ctx, edit.seen)
	if err == nil {
		err = inv.callPaced(ctx, edit.operation, append(edit.otherReads, checkedAt), func() (err error) {
			edited, err = edit.call()
			return err
		})
	}
	if provider.KindOf(err) == provider.Denied && inv.changedSince(ctx, edit.seen) {
		// A policy with conditions denies a call about something that has just gone, or changed hands.
		err = ErrUnsettled
	}
	inv.update(func() []Change {
		e := inv.entry(edit.seen.ID)
		if err != nil {
			e.CheckedAt = time.Time{} // Whatever went wrong, the next try reads first.
			return nil
		}
		edit.accepted(e)
		inv.noteAccepted(e)
		return inv.set(e, edited, true)
	})
	return err
}

// changedSince reports whether a new read shows an address otherwise than it was seen.
func (inv *Inventory) changedSince(ctx context.Context, seen Observation) bool {
	err := inv.verifyAnew(ctx, seen.ID)
	return errors.Is(err, ErrUnsettled) || err == nil && !reflect.DeepEqual(inv.Find(seen.ID).Address, seen.Address)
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

func (inv *Inventory) allocate(ctx context.Context, request provider.Allocation) (address provider.Address, err error) {
	err = inv.callPaced(ctx, provider.OpAllocate, nil, func() (err error) {
		address, err = inv.cloud.Allocate(ctx, request)
		return err
	})
	if err != nil {
		return address, err
	}
	tags := provider.TagChange{Set: request.Tags}
	if _, tracks := inv.cloud.(provider.Tracker); tracks {
		tags.Set = address.Tags // The others may take a call of their own.
	}
	inv.update(func() []Change {
		e := inv.entry(address.ID)
		// A listing that was faster knows more than this reply. But one that is Busy may be a token's replay, about
		// an address whose tags have changed since, so it stays Busy until a read has settled that.
		if e.Exists && !address.Busy {
			address = e.Address
			address.Tags = tags.Apply(e.Tags)
		}
		inv.addPendingWrite(e, allocationField, func(a *provider.Address) bool { return a != nil && a.IP != "" })
		inv.addPendingTags(e, tags)
		e.CheckedAt, e.AbsentAt = e.WrittenAt, time.Time{}
		inv.noteAccepted(e)
		return inv.set(e, address, true)
	})
	return address, nil
}

// bindCall is Provider.Associate, or Mover.Move.
type bindCall func(
	context.Context, provider.Address, provider.Instance, v1alpha1.CloudOptions,
) (provider.Address, error)

func (inv *Inventory) bind(ctx context.Context, call bindCall, seen Observation, target Target) error {
	instance, err := inv.lockTargetForCall(ctx, seen.ID, target)
	if err != nil {
		return err
	}
	var (
		bound    provider.Address
		answered bool
	)
	err = inv.editAddress(ctx, addressEdit{
		operation: provider.OpAssociate, seen: seen, otherReads: []time.Time{instance.readAt},
		call: func() (_ provider.Address, err error) {
			bound, err = call(ctx, seen.Address, instance.Instance, target.Interface)
			answered = true
			inv.noteInstanceWrite(target.InstanceID)
			return bound, err
		},
		accepted: func(e *entry) { inv.addPendingBinding(e, target.InstanceID) },
	})
	inv.update(func() (changes []Change) {
		if finished := err != nil || !bound.Busy; answered && finished {
			changes = inv.noteBindResult(seen.ID, target.InstanceID, err)
		}
		var lock instanceLock
		if provider.KindOf(err) == provider.OutcomeUnknown {
			until := inv.now().Add(inv.options.Timing.LateCall)
			lock = instanceLock{instance: target.InstanceID, until: until, callSent: true}
		}
		return append(changes, inv.setLock(inv.entry(seen.ID), lock)...)
	})
	return err
}

// lockTargetForCall checks the target for the last time, and locks it for as long as a call could have an effect.
func (inv *Inventory) lockTargetForCall(ctx context.Context, id string, target Target) (instanceRead, error) {
	if inv.aged(inv.instanceReadAt(target.InstanceID)) {
		if err := inv.instanceReads.join(ctx, target.InstanceID); err != nil {
			return instanceRead{}, unsent(err)
		}
	}
	var (
		instance instanceRead
		err      error
	)
	inv.update(func() []Change {
		err = inv.checkTarget(id, target)
		if err != nil {
			return nil
		}
		instance = inv.instances[target.InstanceID]
		inv.outdateInstance(target.InstanceID)
		until := inv.now().Add(provider.CallTimeout + inv.options.Timing.LateCall)
		return inv.setLock(inv.entry(id), instanceLock{instance: target.InstanceID, until: until, callSent: true})
	})
	return instance, err
}

func (inv *Inventory) disassociate(ctx context.Context, seen Observation) error {
	return inv.editAddress(ctx, addressEdit{
		operation: provider.OpDisassociate, seen: seen,
		call: func() (provider.Address, error) {
			defer inv.noteInstanceWrite(seen.Association.InstanceID)
			return inv.cloud.Disassociate(ctx, seen.Address)
		},
		accepted: func(e *entry) {
			inv.addPendingWrite(e, associationField, func(a *provider.Address) bool {
				return a != nil && !a.Busy && !a.Bound()
			})
		},
	})
}

func (inv *Inventory) tag(ctx context.Context, seen Observation, change provider.TagChange) error {
	return inv.editAddress(ctx, addressEdit{
		operation: provider.OpTag, seen: seen,
		call: func() (provider.Address, error) {
			tagged := seen.Address
			tagged.Tags = change.Apply(seen.Tags)
			return tagged, inv.cloud.Tag(ctx, seen.Address, change)
		},
		accepted: func(e *entry) { inv.addPendingTags(e, change) },
	})
}

func (inv *Inventory) configure(ctx context.Context, seen Observation, options v1alpha1.CloudOptions) error {
	return inv.editAddress(ctx, addressEdit{
		operation: provider.OpConfigure, seen: seen,
		call: func() (provider.Address, error) { return inv.cloud.Configure(ctx, seen.Address, options) },
		accepted: func(e *entry) {
			inv.addPendingWrite(e, configurationField, func(a *provider.Address) bool {
				return a != nil && !inv.cloud.Outdated(*a, options)
			})
		},
	})
}

func (inv *Inventory) release(ctx context.Context, seen Observation, owner string) error {
	// The caller's second decision may have seen a later read than the proof did.
	if err := inv.checkReleasable(seen.Address, owner); err != nil {
		return err
	}
	return inv.editAddress(ctx, addressEdit{
		operation: provider.OpRelease, seen: seen,
		call: func() (provider.Address, error) {
			// Some clouds release in the background and may yet fail, so it stays until a read misses it.
			leaving := seen.Address
			leaving.Busy = true
			return leaving, inv.cloud.Release(ctx, seen.Address)
		},
		accepted: func(e *entry) {
			clear(e.pending)
			inv.addPendingWrite(e, releaseField, func(a *provider.Address) bool { return a == nil })
			e.Released = true
		},
	})
}
