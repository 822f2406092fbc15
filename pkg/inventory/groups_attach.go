package inventory

import (
	"context"
	"time"

	"externalip.dev/operator/pkg/provider"
)

// SetAttachment attaches a security group to an interface, or detaches it.
type SetAttachment struct {
	GroupID, InterfaceID string
	// InstanceID is empty for an interface on no instance, which can only lose a group.
	InstanceID string
	Attached   bool
}

func (c SetAttachment) needs() needs { return needs{turn: provider.OpAttach, lock: c.InterfaceID} }

func (c SetAttachment) read(ctx context.Context, inv *Inventory) error {
	switch err := inv.accountMismatch(); {
	case err != nil:
		return err
	case c.InstanceID == "":
		return inv.Groups.readDetached(ctx, c.InterfaceID, c.GroupID)
	}
	return inv.Groups.RefreshInterfaces(ctx, c.InstanceID)
}

// send changes one group in the list that a fresh read has shown.
func (c SetAttachment) send(ctx context.Context, inv *Inventory) Result {
	seen, readAt := inv.Groups.interfaceFor(c)
	if inv.calls.aged(readAt) {
		if err := c.read(ctx, inv); err != nil {
			return Result{Err: unsent(err)}
		}
		seen, readAt = inv.Groups.interfaceFor(c)
	}
	if seen.InstanceID != c.InstanceID || seen.Has(c.GroupID) == c.Attached {
		return Result{Err: ErrUnsettled} // The read has shown that the decision is out of date.
	}
	call := inv.parts.SecurityGroups.Detach
	if c.Attached {
		call = inv.parts.SecurityGroups.Attach
	}
	err := inv.calls.write(ctx, provider.OpAttach, []time.Time{readAt}, func() error {
		return call(ctx, seen, c.GroupID)
	})
	if err == nil {
		inv.Groups.expectAttachment(c, seen)
	}
	return Result{Err: err}
}

// interfaceFor returns a call's interface, and when the last read of its instance began. That is zero if a listing has
// come since, which tells nothing of other people's groups on an interface that it leaves out.
func (g *Groups) interfaceFor(call SetAttachment) (seen provider.NetworkInterface, readAt time.Time) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if e := g.interfaces[call.InterfaceID]; e != nil {
		seen = e.NetworkInterface
		if call.InstanceID == "" {
			return seen, e.foundDetachedAt
		}
	}
	return seen, g.instancesRead[call.InstanceID]
}

func (g *Groups) expectAttachment(call SetAttachment, seen provider.NetworkInterface) {
	g.mu.Lock()
	defer g.mu.Unlock()
	// seen has our earlier writes applied, so it must not be merged as if a read had shown them.
	e := g.interfaces[seen.ID]
	if e == nil { // A listing has dropped it meanwhile.
		e = &interfaceEntry{NetworkInterface: seen}
		g.interfaces[seen.ID] = e
	}
	e.NetworkInterface, e.readAt = e.With(call.GroupID, call.Attached), g.timing.Now()
	e.unseen = e.unseen.Clone().Insert(call.GroupID)
	e.pending.add(call.GroupID, g.timing, func(read *provider.NetworkInterface) bool {
		return read.Has(call.GroupID) == call.Attached
	})
}
