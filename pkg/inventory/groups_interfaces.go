package inventory

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/pkg/provider"
)

// InterfaceObservation is an interface as it was last read, with our recent writes applied to its groups.
type InterfaceObservation struct {
	provider.NetworkInterface
	// Settling has the groups that we have attached or detached, which no read has shown yet.
	Settling []string
}

type interfaceEntry struct {
	provider.NetworkInterface
	readAt time.Time
	// foundDetachedAt is when the last read began that looked for it on no instance, and found it.
	foundDetachedAt time.Time
	// pending goes by group. These writes are applied to each read, since AWS takes back the whole list: a lagging one
	// would undo them.
	pending pendingWrites[string, provider.NetworkInterface]
	// unseen has the groups of those that no read has shown.
	unseen sets.Set[string]
}

func (e *interfaceEntry) observation() InterfaceObservation {
	return InterfaceObservation{NetworkInterface: e.NetworkInterface, Settling: slices.Sorted(maps.Keys(e.unseen))}
}

func (e *interfaceEntry) merge(read provider.NetworkInterface, began time.Time) {
	if began.Before(e.readAt) {
		return
	}
	e.pending.expire(began)
	unseen := sets.New[string]()
	for id, write := range e.pending {
		if !write.shownBy(&read) {
			read = read.With(id, !read.Has(id))
			unseen.Insert(id)
		}
	}
	e.NetworkInterface, e.readAt, e.unseen = read, began, unseen.Intersection(e.unseen)
}

// RefreshInterfaces reads the interfaces of instances, in batches shared with others.
func (inv *Inventory) RefreshInterfaces(ctx context.Context, instances ...string) error {
	return inv.security.interfaceReads.join(ctx, instances...)
}

func (inv *Inventory) readInterfaces(ctx context.Context, instances []string) error {
	began := inv.now()
	interfaces, err := inv.parts.SecurityGroups.InterfacesOf(ctx, instances)
	if err != nil {
		return err
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.mergeInterfaces(interfaces, began)
	for id, e := range inv.security.interfaces {
		if e.readAt.Before(began) && slices.Contains(instances, e.InstanceID) {
			delete(inv.security.interfaces, id)
			inv.security.departed[id] = began
		}
	}
	for _, id := range instances {
		inv.security.instancesRead[id] = began
	}
	return nil
}

// readDetached reads an interface that is on no instance, through a group that it has.
func (inv *Inventory) readDetached(ctx context.Context, id, groupID string) error {
	return inv.readPaced(ctx, func() error {
		began := inv.now()
		interfaces, err := inv.parts.SecurityGroups.InterfacesIn(ctx, []string{groupID})
		if err != nil {
			return err
		}
		inv.mu.Lock()
		defer inv.mu.Unlock()
		at := slices.IndexFunc(interfaces, func(read provider.NetworkInterface) bool { return read.ID == id })
		if at >= 0 {
			inv.mergeInterfaces(interfaces[at:at+1], began)
			inv.security.interfaces[id].foundDetachedAt = began
		} else if e := inv.security.interfaces[id]; e != nil {
			e.merge(e.With(groupID, false), began)
		}
		return nil
	})
}

func (inv *Inventory) mergeInterfaces(interfaces []provider.NetworkInterface, began time.Time) {
	for _, read := range interfaces {
		if inv.security.interfaces[read.ID] == nil {
			inv.security.interfaces[read.ID] = &interfaceEntry{}
		}
		inv.security.interfaces[read.ID].merge(read, began)
	}
}

// mergeListedInterfaces forgets the interfaces that have none of the groups, unless we have just written to them.
func (inv *Inventory) mergeListedInterfaces(interfaces []provider.NetworkInterface, groups []string, began time.Time) {
	state := &inv.security
	inv.mergeInterfaces(interfaces, began)
	for id, e := range state.interfaces {
		if !e.readAt.Before(began) {
			continue
		}
		without := e.NetworkInterface
		for _, group := range groups {
			without = without.With(group, false)
		}
		e.merge(without, began)
		if len(e.pending) == 0 {
			delete(state.interfaces, id)
		}
	}
	outdated := func(_ string, at time.Time) bool { return at.Before(began) }
	maps.DeleteFunc(state.instancesRead, outdated)
	maps.DeleteFunc(state.departed, outdated)
}
