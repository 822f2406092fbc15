package inventory

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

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

// groupState is guarded by Inventory.mu.
type groupState struct {
	// listingTurn lets one listing run at a time.
	listingTurn   sync.Mutex
	listing       Listing
	firstListedAt time.Time
	groups        map[string]*groupEntry
	interfaces    map[string]*interfaceEntry
	// instancesRead has when the last read by id of each instance began.
	instancesRead map[string]time.Time
	// departed has when the read began that missed each interface on its instance.
	departed       map[string]time.Time
	interfaceReads batcher
}

type groupEntry struct {
	GroupObservation
	readAt time.Time
	// pending goes by the rule that each write changed. The zero key is for the group itself.
	pending pendingWrites[provider.Traffic, provider.Group]
}

func (inv *Inventory) initGroups() {
	inv.security.groups, inv.security.interfaces = map[string]*groupEntry{}, map[string]*interfaceEntry{}
	inv.security.instancesRead, inv.security.departed = map[string]time.Time{}, map[string]time.Time{}
	inv.security.interfaceReads = batcher{pacer: inv.pacers[provider.OpGroups], read: inv.readInterfaces}
}

// Groups returns a copy of what is known of security groups. It is empty until ListGroups has been called.
func (inv *Inventory) Groups() GroupView {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	state := &inv.security
	view := GroupView{
		Listing: state.listing, FirstListedAt: state.firstListedAt, Read: sets.KeySet(state.instancesRead),
		Groups: map[string]GroupObservation{}, Interfaces: map[string][]InterfaceObservation{},
		Departed: sets.KeySet(state.departed),
	}
	for id, e := range state.groups {
		view.Groups[id] = e.GroupObservation
	}
	for _, id := range slices.Sorted(maps.Keys(state.interfaces)) {
		e := state.interfaces[id]
		view.Interfaces[e.InstanceID] = append(view.Interfaces[e.InstanceID], e.observation())
	}
	return view
}

// ListGroups reads this cluster's groups and those with the ids, and the interfaces that have any of them. Callers
// who ask at the same time share one listing. The cloud must have provider.Firewalls.
func (inv *Inventory) ListGroups(ctx context.Context, ids []string) error {
	asked := inv.now()
	inv.security.listingTurn.Lock()
	defer inv.security.listingTurn.Unlock()
	view := inv.Groups()
	if view.At.After(asked) && !slices.ContainsFunc(ids, func(id string) bool { return !view.Groups[id].Listed }) {
		return nil
	}

	began := inv.now()
	err := inv.readGroups(ctx, provider.GroupQuery{ClusterID: inv.options.ClusterID, IDs: ids})
	var (
		existing   []string
		interfaces []provider.NetworkInterface
	)
	groups := inv.Groups().Groups
	for id, group := range groups {
		if group.Exists {
			existing = append(existing, id)
		}
	}
	if err == nil && len(existing) > 0 && inv.parts.SecurityGroups != nil {
		err = inv.readPaced(ctx, func() (err error) {
			interfaces, err = inv.parts.SecurityGroups.InterfacesIn(ctx, existing)
			return err
		})
	}
	inv.update(func() []Change {
		state := &inv.security
		state.listing.Err = err
		if err != nil {
			return []Change{{Groups: true}}
		}
		inv.mergeListedInterfaces(interfaces, existing, began)
		for id, e := range state.groups {
			_, listed := groups[id]
			e.Listed = e.Listed || listed
		}
		state.listing.At = began
		if state.firstListedAt.IsZero() {
			state.firstListedAt = began
		}
		return []Change{{Groups: true}}
	})
	return err
}

// RefreshGroup reads one group and its rules.
func (inv *Inventory) RefreshGroup(ctx context.Context, id string) error {
	return inv.readGroups(ctx, provider.GroupQuery{IDs: []string{id}})
}

func (inv *Inventory) readPaced(ctx context.Context, read func() error) error {
	pacer := inv.pacers[provider.OpGroups]
	if err := pacer.wait(ctx); err != nil {
		return err
	}
	began := inv.now()
	err := read()
	pacer.observe(began, err)
	return err
}

func (inv *Inventory) readGroups(ctx context.Context, query provider.GroupQuery) error {
	var groups []provider.Group
	began := inv.now()
	if err := inv.readPaced(ctx, func() (err error) {
		groups, err = inv.parts.Firewalls().Groups(ctx, query)
		return err
	}); err != nil {
		return err
	}
	inv.update(func() (changes []Change) {
		found := map[string]*provider.Group{}
		for _, id := range query.IDs {
			found[id] = nil
		}
		if query.ClusterID != "" {
			for id := range inv.security.groups {
				found[id] = nil
			}
		}
		for i := range groups {
			found[groups[i].ID] = &groups[i]
		}
		for id, group := range found {
			e := inv.groupEntry(id)
			if e.merge(group, began) {
				changes = []Change{{Groups: true}}
			}
			if !e.Exists && len(e.pending) == 0 && !slices.Contains(query.IDs, id) {
				delete(inv.security.groups, id)
			}
		}
		return changes
	})
	return nil
}

func (inv *Inventory) groupEntry(id string) *groupEntry {
	if inv.security.groups[id] == nil {
		inv.security.groups[id] = &groupEntry{GroupObservation: GroupObservation{Group: provider.Group{ID: id}}}
	}
	return inv.security.groups[id]
}

// merge believes a read unless it is older than what we know, and reports whether that changed the group.
func (e *groupEntry) merge(read *provider.Group, began time.Time) (changed bool) {
	if began.Before(e.readAt) {
		return false
	}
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
