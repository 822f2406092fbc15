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
func (g *Groups) RefreshInterfaces(ctx context.Context, instances ...string) error {
	return g.interfaceReads.join(ctx, instances...)
}

func (g *Groups) readInterfaces(ctx context.Context, instances []string) error {
	began := g.timing.Now()
	interfaces, err := g.parts.SecurityGroups.InterfacesOf(ctx, instances)
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.mergeInterfaces(interfaces, began)
	for id, e := range g.interfaces {
		if e.readAt.Before(began) && slices.Contains(instances, e.InstanceID) {
			delete(g.interfaces, id)
			g.departed[id] = began
		}
	}
	for _, id := range instances {
		g.instancesRead[id] = began
	}
	return nil
}

// readDetached reads an interface that is on no instance, through a group that it has.
func (g *Groups) readDetached(ctx context.Context, id, groupID string) error {
	return g.calls.read(ctx, provider.OpGroups, func() error {
		began := g.timing.Now()
		interfaces, err := g.parts.SecurityGroups.InterfacesIn(ctx, []string{groupID})
		if err != nil {
			return err
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		at := slices.IndexFunc(interfaces, func(read provider.NetworkInterface) bool { return read.ID == id })
		if at >= 0 {
			g.mergeInterfaces(interfaces[at:at+1], began)
			g.interfaces[id].foundDetachedAt = began
		} else if e := g.interfaces[id]; e != nil {
			e.merge(e.With(groupID, false), began)
		}
		return nil
	})
}

func (g *Groups) mergeInterfaces(interfaces []provider.NetworkInterface, began time.Time) {
	for _, read := range interfaces {
		if g.interfaces[read.ID] == nil {
			g.interfaces[read.ID] = &interfaceEntry{}
		}
		g.interfaces[read.ID].merge(read, began)
	}
}

// mergeListedInterfaces forgets the interfaces that have none of the groups, unless we have just written to them.
func (g *Groups) mergeListedInterfaces(interfaces []provider.NetworkInterface, groups []string, began time.Time) {
	g.mergeInterfaces(interfaces, began)
	for id, e := range g.interfaces {
		if !e.readAt.Before(began) {
			continue
		}
		without := e.NetworkInterface
		for _, group := range groups {
			without = without.With(group, false)
		}
		e.merge(without, began)
		if len(e.pending) == 0 {
			delete(g.interfaces, id)
		}
	}
	outdated := func(_ string, at time.Time) bool { return at.Before(began) }
	maps.DeleteFunc(g.instancesRead, outdated)
	maps.DeleteFunc(g.departed, outdated)
}
