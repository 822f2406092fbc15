package inventory

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
)

// GroupView is what is known of security groups at one moment.
type GroupView struct {
	Listing
	// FirstListedAt is when the first complete listing began. Writes of an earlier leader may not have shown by then.
	FirstListedAt time.Time
	// Groups has, by id, those with this cluster's tags, and those that were asked for even if they do not exist.
	Groups map[string]GroupObservation
	// Interfaces has, by instance, those that have one of the groups, and all those of the instances in Read. The key
	// of those that are on no instance is empty.
	Interfaces map[string][]InterfaceObservation
	// Read has the instances that have been read by id since the last listing began.
	Read sets.Set[string]
	// Departed has the interfaces that such a read no longer found on their instance. Only the next listing tells
	// whether they still exist, and where.
	Departed sets.Set[string]
}

// GroupObservation is a security group as we believe it to be.
type GroupObservation struct {
	provider.Group
	Exists bool
	// Listed means that the view has all of the group's interfaces.
	Listed bool
	// Settling means that no read has shown our last write yet.
	Settling bool
}

// Groups is the view of security groups or VPC rules, and of the interfaces that have them. It shares only the rate
// limits with that of addresses. The cloud must have provider.Firewalls for any method but View.
type Groups struct {
	clusterID      string
	timing         timing.Timing
	parts          provider.Parts
	calls          *caller
	subscribers    *subscribers
	interfaceReads batcher
	// listingTurn lets one listing run at a time.
	listingTurn sync.Mutex

	mu            sync.RWMutex
	listing       Listing
	firstListedAt time.Time
	groups        map[string]*groupEntry
	interfaces    map[string]*interfaceEntry
	// instancesRead has when the last read by id of each instance began.
	instancesRead map[string]time.Time
	// departed has when the read began that missed each interface on its instance.
	departed map[string]time.Time
}

func newGroups(parts provider.Parts, options Options, calls *caller, subscribers *subscribers) *Groups {
	g := &Groups{
		clusterID: options.ClusterID, timing: options.Timing, parts: parts, calls: calls, subscribers: subscribers,
		groups: map[string]*groupEntry{}, interfaces: map[string]*interfaceEntry{},
		instancesRead: map[string]time.Time{}, departed: map[string]time.Time{},
	}
	g.interfaceReads = batcher{pacer: calls.pacers[provider.OpGroups], read: g.readInterfaces}
	return g
}

type groupEntry struct {
	GroupObservation
	readAt time.Time
	// pending goes by the rule that each write changed, or wholeGroup.
	pending pendingWrites[provider.Traffic, provider.Group]
	// unfinished means that no read has shown the end of the last operation on a VPC rule.
	unfinished bool
}

var wholeGroup provider.Traffic

// View returns a copy of what is known of security groups. It is empty until List has been called.
func (g *Groups) View() GroupView {
	g.mu.RLock()
	defer g.mu.RUnlock()
	view := GroupView{
		Listing: g.listing, FirstListedAt: g.firstListedAt, Read: sets.KeySet(g.instancesRead),
		Groups:     make(map[string]GroupObservation, len(g.groups)),
		Interfaces: make(map[string][]InterfaceObservation, len(g.interfaces)),
		Departed:   sets.KeySet(g.departed),
	}
	for id, e := range g.groups {
		view.Groups[id] = e.GroupObservation
	}
	for _, id := range slices.Sorted(maps.Keys(g.interfaces)) {
		e := g.interfaces[id]
		view.Interfaces[e.InstanceID] = append(view.Interfaces[e.InstanceID], e.observation())
	}
	return view
}

// List reads this cluster's groups and those with the ids, and the interfaces that have any of them. Callers
// who ask at the same time share one listing.
func (g *Groups) List(ctx context.Context, ids []string) error {
	asked := g.timing.Now()
	g.listingTurn.Lock()
	defer g.listingTurn.Unlock()
	view := g.View()
	if view.At.After(asked) && !slices.ContainsFunc(ids, func(id string) bool { return !view.Groups[id].Listed }) {
		return nil
	}

	began := g.timing.Now()
	err := g.read(ctx, provider.GroupQuery{ClusterID: g.clusterID, IDs: ids})
	var (
		existing   []string
		interfaces []provider.NetworkInterface
	)
	groups := g.View().Groups
	for id, group := range groups {
		if group.Exists {
			existing = append(existing, id)
		}
	}
	if err == nil && len(existing) > 0 && g.parts.SecurityGroups != nil {
		err = g.calls.read(ctx, provider.OpGroups, func() (err error) {
			interfaces, err = g.parts.SecurityGroups.InterfacesIn(ctx, existing)
			return err
		})
	}
	g.subscribers.after(&g.mu, func() []Change {
		g.listing.Err = err
		if err != nil {
			return []Change{{GroupsListed: true}}
		}
		g.mergeListedInterfaces(interfaces, existing, began)
		for id, e := range g.groups {
			_, listed := groups[id]
			e.Listed = e.Listed || listed
		}
		g.listing.At = began
		if g.firstListedAt.IsZero() {
			g.firstListedAt = began
		}
		return []Change{{GroupsListed: true}}
	})
	return err
}

// Refresh reads one group and its rules.
func (g *Groups) Refresh(ctx context.Context, id string) error {
	return g.read(ctx, provider.GroupQuery{IDs: []string{id}})
}

func (g *Groups) read(ctx context.Context, query provider.GroupQuery) error {
	var groups []provider.Group
	began := g.timing.Now()
	if err := g.calls.read(ctx, provider.OpGroups, func() (err error) {
		groups, err = g.parts.Firewalls().Groups(ctx, query)
		return err
	}); err != nil {
		return err
	}
	g.subscribers.after(&g.mu, func() (changes []Change) {
		found := map[string]*provider.Group{}
		for _, id := range query.IDs {
			found[id] = nil
		}
		if query.ClusterID != "" {
			for id := range g.groups {
				found[id] = nil
			}
		}
		for i := range groups {
			found[groups[i].ID] = &groups[i]
		}
		for id, group := range found {
			e := g.entry(id)
			if old := e.Group; e.merge(group, began, g.timing) {
				changes = append(changes, Change{GroupVersions: []provider.Group{old, e.Group}})
			}
			if !e.Exists && len(e.pending) == 0 && !slices.Contains(query.IDs, id) {
				delete(g.groups, id)
			}
		}
		return changes
	})
	return nil
}

func (g *Groups) entry(id string) *groupEntry {
	if g.groups[id] == nil {
		g.groups[id] = &groupEntry{GroupObservation: GroupObservation{Group: provider.Group{ID: id}}}
	}
	return g.groups[id]
}

// merge believes a read unless it is older than what we know, and reports whether that changed the group.
func (e *groupEntry) merge(read *provider.Group, began time.Time, intervals timing.Timing) (changed bool) {
	if began.Before(e.readAt) {
		return false
	}
	e.followOperation(read, intervals)
	e.pending.expire(began)
	if !e.pending.contradictedUntil(read).IsZero() {
		return false
	}
	old := e.Group
	e.Group, e.Exists, e.Settling, e.readAt = provider.Group{ID: e.ID}, read != nil, false, began
	if read != nil {
		e.Group = *read
	}
	return !reflect.DeepEqual(old, e.Group)
}
