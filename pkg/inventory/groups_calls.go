package inventory

import (
	"context"
	"errors"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// GroupCall is one change to a security group, or to where it is attached.
type GroupCall struct {
	Action v1alpha1.FirewallAction
	// Group is the one to change as the decision saw it, or the one to create.
	Group provider.Group
	// Rules are those to add or remove, or the one that gets a new description.
	Rules []provider.Rule
	// InterfaceID and InstanceID say where to attach or detach. An interface on no instance can only lose a group.
	InterfaceID, InstanceID string
}

func (c GroupCall) needs() needs {
	if c.InterfaceID != "" {
		return needs{turn: provider.OpAttach, lock: c.InterfaceID}
	}
	return needs{turn: provider.OpEditGroup, lock: c.Group.ID}
}

func (c GroupCall) read(ctx context.Context, inv *Inventory) error {
	switch err := inv.Listing().Err; {
	case errors.Is(err, ErrCloudMismatch):
		return err
	case c.InterfaceID != "":
		return inv.readInterface(ctx, c)
	case c.Group.ID != "":
		return inv.RefreshGroup(ctx, c.Group.ID)
	}
	return inv.readGroups(ctx, provider.GroupQuery{ClusterID: inv.options.ClusterID, IDs: inv.knownGroups()})
}

func (c GroupCall) send(ctx context.Context, inv *Inventory) Result {
	switch {
	case c.InterfaceID != "":
		return Result{Err: inv.changeInterface(ctx, c)}
	case inv.parts.VPCRules != nil:
		return Result{Err: inv.editVPCRule(ctx, c)}
	}
	return Result{Err: inv.editGroup(ctx, c)}
}

func (inv *Inventory) readInterface(ctx context.Context, call GroupCall) error {
	if call.InstanceID == "" {
		return inv.readDetached(ctx, call.InterfaceID, call.Group.ID)
	}
	return inv.RefreshInterfaces(ctx, call.InstanceID)
}

func (inv *Inventory) knownGroups() (ids []string) {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	for id := range inv.security.groups {
		ids = append(ids, id)
	}
	return ids
}

func (inv *Inventory) editGroup(ctx context.Context, call GroupCall) error {
	group := call.Group
	err := inv.callPaced(ctx, provider.OpEditGroup, nil, func() (err error) {
		switch call.Action {
		case v1alpha1.FirewallCreateGroup:
			group.ID, err = inv.parts.SecurityGroups.CreateGroup(ctx, group)
			return err
		case v1alpha1.FirewallDeleteGroup:
			return inv.parts.SecurityGroups.DeleteGroup(ctx, group.ID)
		case v1alpha1.FirewallAddRules:
			return inv.parts.SecurityGroups.AddRules(ctx, group, call.Rules)
		case v1alpha1.FirewallRemoveRules:
			return inv.parts.SecurityGroups.RemoveRules(ctx, group, call.Rules)
		case v1alpha1.FirewallDescribeRule:
			return inv.parts.SecurityGroups.DescribeRule(ctx, group, call.Rules[0])
		default:
			return &provider.Error{Kind: provider.Rejected, Action: string(call.Action), Message: "no such change"}
		}
	})
	if err == nil {
		inv.expectGroup(group, call)
	}
	return err
}

// expectGroup notes what reads must show of a call that the cloud has accepted.
func (inv *Inventory) expectGroup(group provider.Group, call GroupCall) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	e := inv.groupEntry(group.ID)
	e.Settling, e.readAt = true, inv.now()
	switch call.Action {
	case v1alpha1.FirewallCreateGroup:
		e.Group, e.Exists, e.Listed = group, true, true
		e.pending.add(provider.Traffic{}, inv.options.Timing, func(read *provider.Group) bool {
			return read != nil && read.FirewallIn(inv.options.ClusterID) != ""
		})
	case v1alpha1.FirewallDeleteGroup:
		clear(e.pending)
		e.pending.add(provider.Traffic{}, inv.options.Timing, func(read *provider.Group) bool {
			return read == nil
		})
	}
	for _, rule := range call.Rules {
		same := func(other provider.Rule) bool {
			return other.Traffic == rule.Traffic && other.Description == rule.Description
		}
		wanted := call.Action != v1alpha1.FirewallRemoveRules
		e.pending.add(rule.Traffic, inv.options.Timing, func(read *provider.Group) bool {
			return read != nil && slices.ContainsFunc(read.Rules, same) == wanted
		})
	}
}

// changeInterface changes one group in the list that a fresh read has shown.
func (inv *Inventory) changeInterface(ctx context.Context, call GroupCall) error {
	seen, readAt := inv.interfaceForCall(call)
	if inv.aged(readAt) {
		if err := inv.readInterface(ctx, call); err != nil {
			return unsent(err)
		}
		seen, readAt = inv.interfaceForCall(call)
	}
	attach, send := call.Action == v1alpha1.FirewallAttach, inv.parts.SecurityGroups.Detach
	if attach {
		send = inv.parts.SecurityGroups.Attach
	}
	if seen.InstanceID != call.InstanceID || seen.Has(call.Group.ID) == attach {
		return ErrUnsettled // The read has shown that the decision is out of date.
	}
	if err := inv.callPaced(ctx, provider.OpAttach, []time.Time{readAt}, func() error {
		return send(ctx, seen, call.Group.ID)
	}); err != nil {
		return err
	}

	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.mergeInterfaces([]provider.NetworkInterface{seen}, readAt) // A listing may have dropped it meanwhile.
	e := inv.security.interfaces[seen.ID]
	e.NetworkInterface, e.readAt = e.With(call.Group.ID, attach), inv.now()
	e.unseen = e.unseen.Clone().Insert(call.Group.ID)
	e.pending.add(call.Group.ID, inv.options.Timing, func(read *provider.NetworkInterface) bool {
		return read.Has(call.Group.ID) == attach
	})
	return nil
}

// interfaceForCall returns an interface, and when the last read of its instance began. That is zero if a listing has
// come since, which tells nothing of other people's groups on an interface that it leaves out.
func (inv *Inventory) interfaceForCall(call GroupCall) (seen provider.NetworkInterface, readAt time.Time) {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	if e := inv.security.interfaces[call.InterfaceID]; e != nil {
		seen = e.NetworkInterface
		if call.InstanceID == "" {
			return seen, e.foundDetachedAt
		}
	}
	return seen, inv.security.instancesRead[call.InstanceID]
}
