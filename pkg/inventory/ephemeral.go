package inventory

import (
	"context"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// This file has what only a provider.Replacer needs.

// EphemeralAction is what a call does about an ephemeral IP.
type EphemeralAction string

// The actions. Each goes with provider.OpAssociate.
const (
	// RemoveEphemeral makes room on the call's target.
	RemoveEphemeral EphemeralAction = "remove"
	// ReplaceEphemeral binds the call's address where room has been made.
	ReplaceEphemeral EphemeralAction = "replace"
	// AddEphemeral needs neither an address nor a target.
	AddEphemeral EphemeralAction = "add"
)

// EphemeralCall is the part of a Call that concerns an ephemeral IP. It is zero if there is none.
type EphemeralCall struct {
	Action EphemeralAction
	v1alpha1.ReplacedIP
}

// endsGap reports whether the call is for a node that has no external IP. Such a call does not queue: its turn was
// that of the call which removed the IP.
func (c EphemeralCall) endsGap() bool {
	return c.Action == ReplaceEphemeral || c.Action == AddEphemeral
}

// InstanceObservation is the last read of an instance. Its ID is empty if the cloud did not show it.
type InstanceObservation struct {
	provider.Instance
	// ReadAt is when that read began, or zero.
	ReadAt time.Time
	// WrittenAt is when our last call about its external IP ended, or zero.
	WrittenAt time.Time
}

// Settled reports whether the read shows all that we have done to the instance.
func (o InstanceObservation) Settled() bool { return o.ReadAt.After(o.WrittenAt) && !o.Busy }

// Instance returns what is known of an instance.
func (inv *Inventory) Instance(id string) InstanceObservation {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	read := inv.instances[id]
	return InstanceObservation{Instance: read.Instance, ReadAt: read.readAt, WrittenAt: inv.instanceWrites[id]}
}

// noteInstanceWrite must follow every call that may change the external IP of an instance.
func (inv *Inventory) noteInstanceWrite(id string) {
	if _, replaces := inv.cloud.(provider.Replacer); !replaces {
		return
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.instanceWrites[id] = inv.now()
	inv.outdateInstance(id)
}

func (inv *Inventory) sendEphemeral(ctx context.Context, replacer provider.Replacer, call Call) error {
	ephemeral := call.Ephemeral
	if ephemeral.Action == ReplaceEphemeral {
		return inv.bind(ctx, func(
			ctx context.Context, address provider.Address, instance provider.Instance, options v1alpha1.CloudOptions,
		) (provider.Address, error) {
			return replacer.Replace(ctx, address, instance, options, ephemeral.Tier)
		}, call.Address, call.Target)
	}

	id := ephemeral.InstanceID
	if inv.aged(inv.instanceReadAt(id)) {
		if err := inv.instanceReads.join(ctx, id); err != nil {
			return unsent(err)
		}
	}
	instance := inv.Instance(id)
	nic := instance.InterfaceAt(ephemeral.DeviceIndex)
	asDecided := nic.Public == provider.PublicIP{}
	if ephemeral.Action == RemoveEphemeral {
		asDecided = nic.Public.EphemeralTier != "" && nic.Public.IP == ephemeral.IP
	}
	if !instance.Settled() || nic.ID == "" || !asDecided {
		return ErrUnsettled
	}
	// These calls have a rate of their own, which leaves that of bindings to the call in between.
	return inv.callPaced(ctx, provider.OpConfigure, []time.Time{instance.ReadAt}, func() error {
		defer inv.noteInstanceWrite(id)
		if ephemeral.Action == AddEphemeral {
			return replacer.AddEphemeralIP(ctx, id, nic, ephemeral.Tier)
		}
		err := replacer.RemoveEphemeralIP(ctx, id, nic)
		if err != nil {
			inv.update(func() []Change { return inv.noteBindResult(call.Address.ID, id, err) })
		}
		return err
	})
}
