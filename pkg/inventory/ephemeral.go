package inventory

import (
	"context"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// This file has what only a cloud with provider.EphemeralIPs needs.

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
	if inv.parts.EphemeralIPs == nil {
		return
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.instanceWrites[id] = inv.timing.Now()
	inv.outdateInstance(id)
}

// RemoveEphemeralIP makes room for an address. Its destination stays locked until the address is bound there.
type RemoveEphemeralIP struct {
	Address Observation
	From    Destination
	// IP is the ephemeral one, as the decision saw it.
	IP string
}

func (c RemoveEphemeralIP) needs() needs {
	return needs{turn: provider.OpAssociate, lock: c.Address.ID, hasTarget: true, keepsTarget: true}
}

func (c RemoveEphemeralIP) read(ctx context.Context, inv *Inventory) error {
	return Associate{Address: c.Address, To: c.From}.read(ctx, inv)
}

func (c RemoveEphemeralIP) send(ctx context.Context, inv *Inventory) Result {
	id := c.From.InstanceID
	asDecided := func(public provider.PublicIP, busy bool) bool {
		return !busy && public.EphemeralTier != "" && public.IP == c.IP
	}
	return inv.changeEphemeralIP(ctx, id, c.From.Options.DeviceIndex(), asDecided, func(nic provider.Interface) error {
		err := inv.parts.EphemeralIPs.RemoveEphemeralIP(ctx, id, nic)
		if err != nil {
			inv.update(func() []Change { return inv.bindFailures.note(c.Address.ID, id, err) })
		}
		return err
	})
}

// AddEphemeralIP gives a new one to the interface that a record names.
type AddEphemeralIP struct {
	To v1alpha1.ReplacedIP
	// BesideBinding lets the call go out although the instance is Busy.
	BesideBinding bool
}

// needs has no turn, since the node has no external IP. Its turn was that of the call which removed the last.
func (AddEphemeralIP) needs() needs { return needs{} }

func (c AddEphemeralIP) read(ctx context.Context, inv *Inventory) error {
	return inv.verifyInstance(ctx, c.To.InstanceID)
}

func (c AddEphemeralIP) send(ctx context.Context, inv *Inventory) Result {
	asDecided := func(public provider.PublicIP, busy bool) bool {
		return (!busy || c.BesideBinding) && public == provider.PublicIP{}
	}
	return inv.changeEphemeralIP(ctx, c.To.InstanceID, c.To.DeviceIndex, asDecided, func(nic provider.Interface) error {
		like := provider.PublicIP{EphemeralTier: c.To.Tier, SecurityPolicy: c.To.SecurityPolicy}
		return inv.parts.EphemeralIPs.AddEphemeralIP(ctx, c.To.InstanceID, nic, like)
	})
}

// changeEphemeralIP makes a call about an interface, if a fresh read shows its external IP as the decision saw it.
func (inv *Inventory) changeEphemeralIP(
	ctx context.Context, id string, deviceIndex int32, asDecided func(public provider.PublicIP, busy bool) bool,
	call func(provider.Interface) error,
) Result {
	if err := inv.rereadIfAged(ctx, id); err != nil {
		return Result{Err: err}
	}
	instance := inv.Instance(id)
	nic := instance.InterfaceAt(deviceIndex)
	if !instance.ReadAt.After(instance.WrittenAt) || nic.ID == "" || !asDecided(nic.Public, instance.Busy) {
		return Result{Err: ErrUnsettled}
	}
	// These calls have a rate of their own, which leaves that of bindings to the call in between.
	return Result{Err: inv.calls.write(ctx, provider.OpConfigure, []time.Time{instance.ReadAt}, func() error {
		defer inv.noteInstanceWrite(id)
		return call(nic)
	})}
}
