package inventory

import (
	"cmp"
	"context"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// Associate binds an address to a destination, which must be vacant.
type Associate struct {
	Address Observation
	To      Destination
	// Move takes the address from where it was seen, in a cloud that moves in one call.
	Move bool
	// ReplacedTier is that of an ephemeral IP which the destination has given up.
	ReplacedTier string
	AccessConfig v1alpha1.AccessConfig
}

func (c Associate) needs() needs {
	n := needs{lock: c.Address.ID, hasTarget: true}
	// Otherwise the node has no external IP. Its turn was that of the call which removed the last.
	if c.ReplacedTier == "" {
		n.turn = provider.OpAssociate
	}
	return n
}

func (c Associate) read(ctx context.Context, inv *Inventory) error {
	return inv.verifyBeside(ctx, c.Address.ID, func() error { return inv.lockTarget(ctx, c.Address.ID, c.To) })
}

func (c Associate) send(ctx context.Context, inv *Inventory) Result {
	id := c.Address.ID
	instance, err := inv.lockTargetForCall(ctx, id, c.To)
	if err != nil {
		return Result{Err: err}
	}
	target, _ := inv.resolve(instance.Instance, c.To) // It has just passed that check.
	var (
		bound    provider.Address
		answered bool
	)
	err = inv.editAddress(ctx, addressEdit{
		operation: provider.OpAssociate, seen: c.Address, otherReads: []time.Time{instance.readAt},
		call: func() (_ provider.Address, err error) {
			bound, err = inv.cloud.Associate(ctx, provider.Binding{
				Address: c.Address.Address, Target: target, Move: c.Move,
				OrdinaryIP: instance.OrdinaryIP, ReplacedTier: c.ReplacedTier, AccessConfig: c.AccessConfig,
			})
			answered = true
			inv.noteInstanceWrite(target.InstanceID)
			return bound, err
		},
		accepted: func(e *entry) {
			e.boundTo, e.EndedInstance = c.To.Target, ""
			inv.addresses.addPendingWrite(e, associationField, func(a *provider.Address) bool {
				return a != nil && !a.Busy && a.Association.InstanceID == target.InstanceID &&
					(c.To.PrivateIP == "" || a.Association.PrivateIP == c.To.PrivateIP)
			})
		},
	})
	inv.update(func() (changes []Change) {
		// What happens at a pod's IP says nothing about the node's own address.
		if finished := err != nil || !bound.Busy; answered && finished && c.To.PrivateIP == "" {
			changes = inv.bindFailures.note(id, target.InstanceID, err)
		}
		var lock targetLock
		if provider.KindOf(err) == provider.OutcomeUnknown {
			lock = targetLock{target: c.To.Target, until: inv.timing.Now().Add(inv.timing.LateCall), callSent: true}
		}
		return append(changes, inv.addresses.setLock(inv.addresses.entry(id), lock)...)
	})
	return Result{Err: err}
}

// lockTargetForCall checks the target for the last time, and locks it for as long as a call could have an effect.
func (inv *Inventory) lockTargetForCall(ctx context.Context, id string, to Destination) (instanceRead, error) {
	err := inv.rereadIfAged(ctx, to.InstanceID)
	if err != nil {
		return instanceRead{}, err
	}
	var instance instanceRead
	inv.update(func() []Change {
		if err = inv.checkTarget(id, to); err != nil {
			return nil
		}
		instance = inv.instances[to.InstanceID]
		if to.PrivateIP == "" { // The pods of a node share one read.
			inv.outdateInstance(to.InstanceID)
		}
		until := inv.timing.Now().Add(provider.CallTimeout + inv.timing.LateCall)
		lock := targetLock{target: to.Target, until: until, callSent: true}
		return inv.addresses.setLock(inv.addresses.entry(id), lock)
	})
	return instance, err
}

// Disassociate ends the association that was seen. At most one of Next and Swap is set.
type Disassociate struct {
	Address Observation
	// Next is where the address goes afterwards. It must be vacant, and stays locked until the address is bound there.
	Next Destination
	// Swap has the destinations of addresses that wait for each other's instances, of which this is the first to leave.
	// Each must be able to take an address, though it is not vacant yet.
	Swap []Destination
}

func (c Disassociate) needs() needs {
	hasTarget := c.Next.InstanceID != ""
	return needs{
		turn: provider.OpDisassociate, beginsMove: hasTarget || len(c.Swap) > 0,
		lock: c.Address.ID, hasTarget: hasTarget, keepsTarget: true,
	}
}

func (c Disassociate) read(ctx context.Context, inv *Inventory) error {
	return inv.verifyBeside(ctx, c.Address.ID, func() error {
		if c.Next.InstanceID != "" {
			return inv.lockTarget(ctx, c.Address.ID, c.Next)
		}
		return inv.checkSwap(ctx, c.Swap)
	})
}

func (c Disassociate) send(ctx context.Context, inv *Inventory) Result {
	return Result{Err: inv.editAddress(ctx, addressEdit{
		operation: provider.OpDisassociate, seen: c.Address,
		call: func() (provider.Address, error) {
			defer inv.noteInstanceWrite(c.Address.Association.InstanceID)
			return inv.cloud.Disassociate(ctx, c.Address.Address)
		},
		accepted: func(e *entry) {
			e.boundTo = provider.Target{}
			inv.addresses.addPendingWrite(e, associationField, func(a *provider.Address) bool {
				return a != nil && !a.Busy && !a.Bound()
			})
		},
	})}
}

// verifyBeside verifies an address while another read runs.
func (inv *Inventory) verifyBeside(ctx context.Context, id string, other func() error) error {
	verified := make(chan error, 1)
	go func() { verified <- inv.verify(ctx, id) }()
	err := other()
	return cmp.Or(<-verified, err)
}
