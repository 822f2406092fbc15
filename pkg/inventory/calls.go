package inventory

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
)

// This file has what the last step of Do is made of, for every kind of Call.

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
