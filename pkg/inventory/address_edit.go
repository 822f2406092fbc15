package inventory

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"externalip.dev/operator/pkg/provider"
)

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
		err = inv.calls.write(ctx, edit.operation, append(edit.otherReads, checkedAt), func() (err error) {
			edited, err = edit.call()
			return err
		})
	}
	if provider.KindOf(err) == provider.Denied && inv.changedSince(ctx, edit.seen) {
		// A policy with conditions denies a call about something that has just gone, or changed hands.
		err = ErrUnsettled
	}
	inv.update(func() []Change {
		e := inv.addresses.entry(edit.seen.ID)
		if err != nil {
			e.CheckedAt = time.Time{} // Whatever went wrong, the next try reads first.
			return nil
		}
		edit.accepted(e)
		inv.addresses.noteAccepted(e)
		return inv.addresses.set(e, edited, true)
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
	if !inv.calls.aged(seen.CheckedAt) {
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
