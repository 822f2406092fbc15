package poolplan

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/compare"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/provider"
)

// source is where an address for a node, a claim or a spare comes from.
type source int

// The sources, in the order in which they are used.
const (
	// fromFree is a member that has an address.
	fromFree source = iota
	fromMarked
	// fromDeletion is an address that can be had once its member has gone.
	fromDeletion
	// fromBlank is a free member that has yet to get an address.
	fromBlank
	// fromTakeBack is a member whose address another cluster has taken.
	fromTakeBack
	fromTakeOver
	fromAllocation
	// fromStuckRelease is a deleted member that the cloud refuses to release.
	fromStuckRelease
	// fromHandover is the member of a node that must give way.
	fromHandover
)

// addsMember reports whether maxAddresses must have room.
func (s source) addsMember() bool { return s == fromMarked || s == fromTakeOver || s == fromAllocation }

// allocates reports whether the address is yet to be made.
func (s source) allocates() bool { return s == fromBlank || s == fromAllocation }

// class is all that decides whether an offer suits a node or a claim. A pool's offers fall into few classes, which
// keeps the search for one short.
type class struct {
	source   source
	location string
	// onNode means that a free member has yet to leave its last node, and stuck that it cannot.
	onNode, stuck bool
	// inTurn means that a handover counts towards handover.maxConcurrent.
	inTurn bool
	// named means that a claim asks for this very IP.
	named bool
	// lastNodeWaits means that the node which had the address last asks, and has none.
	lastNodeWaits bool
}

// offer is one address that the pool could give out.
type offer struct {
	class
	// member is nil if the address has none.
	member  *member
	address *provider.Address
	// open means that anybody may have it. Otherwise only claim or instance may.
	open bool
	// claim and instance had it last, and get it back before others do. Either may be empty.
	claim    types.NamespacedName
	instance string
	// keptUntil is set if the claim was deleted, and is when that no longer keeps others from the address.
	keptUntil time.Time
	// rank is its place among the open offers.
	rank int
}

// supply is what a pool has to give, to nodes, claims and spares alike.
type supply struct {
	// offers has the best first.
	offers []*offer
	// undecided names the draining nodes whose pods would decide whether they give way.
	undecided []string
}

func supplyOf(x *index, members []member) supply {
	var s supply
	if x.mode != modeServing && x.mode != modeBlind {
		return s
	}
	var unused []*member
	for _, m := range pointersTo(members) {
		if !m.inUse() && !m.remove && !m.leaves && !m.awaited {
			unused = append(unused, m)
		}
	}
	slices.SortFunc(unused, func(a, b *member) int {
		// A member is kept for its last instance for as long as others are free.
		return cmp.Or(compare.TrueFirst(a.lastInstance() == "", b.lastInstance() == ""), worthKeeping(x, a, b))
	})
	for _, m := range unused {
		if o := offerOfMember(x, m); x.mode == modeServing || x.free(m) {
			s.offers = append(s.offers, o)
		}
	}
	if x.mode == modeServing {
		var handovers []*offer
		handovers, s.undecided = offersOfNodes(x, members)
		s.offers = slices.Concat(s.offers, offersWithoutMember(x, members), handovers)
	}
	unserved := sets.New[string]()
	for _, node := range x.asking {
		if node.Instance != "" && x.onInstance[node.Instance] == nil {
			unserved.Insert(node.Instance)
		}
	}
	for _, o := range s.offers {
		o.lastNodeWaits = unserved.Has(o.instance)
		o.named = o.source != fromHandover && x.namedByClaims.Has(o.address.IP)
	}
	slices.SortStableFunc(s.offers, func(a, b *offer) int {
		// An IP that a claim names goes to others only to spare a node a handover.
		return cmp.Or(compare.TrueFirst(a.source != fromHandover, b.source != fromHandover),
			compare.TrueFirst(!a.named, !b.named), cmp.Compare(a.source, b.source))
	})
	for rank, o := range s.offers {
		o.rank = rank
	}
	return s
}

// worthKeeping orders free members: those that can be bound at once, then those that are kept anyway, so that the
// others can be released, then those that no claim may want back, then the one that was in use last.
func worthKeeping(x *index, a, b *member) int {
	since := func(m *member) time.Time { return cmp.Or(m.freeSince(), x.Now) }
	return cmp.Or(
		compare.TrueFirst(a.address.ID != "", b.address.ID != ""),
		compare.TrueFirst(x.policy(a) != v1alpha1.ReclaimDelete, x.policy(b) != v1alpha1.ReclaimDelete),
		compare.TrueFirst(a.claimRef == nil, b.claimRef == nil),
		since(b).Compare(since(a)),
		cmp.Compare(a.name, b.name))
}

// offerOfMember takes a member that has no node or claim. Its offer may be for nobody.
func offerOfMember(x *index, m *member) *offer {
	o := &offer{class: class{location: x.locationOf(m)}, member: m, address: m.address}
	kept := x.belongsToClaim(m)
	switch {
	case m.frozen():
		o.source = fromDeletion
		stays, stuck := x.addressStays(m), x.mayComeBack(m) && m.claimRef == nil
		o.open = stuck || stays && !m.blocked() && !kept
		if stuck {
			o.source = fromStuckRelease
		}
		if stays && o.open {
			o.instance = instanceOfDeleted(x, m)
		}
		kept = kept && (stays || !m.deleting())
	case x.movable(m):
		o.open, o.instance = !kept, m.lastInstance()
		if m.address.ID == "" {
			o.source = fromBlank
		}
		o.onNode = !m.offItsNode()
		o.stuck = o.onNode && m.blocked() && m.old.PlacementMode() == v1alpha1.PlacementNone
		o.open = o.open && !m.hangsElsewhere("") && !m.allocationHangs()
	case m.old != nil && x.mayTakeOver(m.address):
		o.source, o.open = fromTakeBack, !kept && ownership.Of(m.address.Tags).Claim.Name == ""
	}

	gone := m.deleting() && m.address.ID == "" || m.old != nil && x.addressIsGone(m) && !x.mayTakeOver(m.address)
	if m.claimRef != nil && !gone {
		o.claim, o.instance = m.lastClaim(), ""
		if kept {
			o.keptUntil = x.keptUntil(m)
		}
	}
	return o
}

// instanceOfDeleted returns the instance that a deleted member was serving, or had served last.
func instanceOfDeleted(x *index, m *member) string {
	if node := x.nodes[m.old.Spec.NodeName]; node != nil {
		return node.Instance
	}
	return m.lastInstance()
}

// offersWithoutMember returns the marked addresses, those of another cluster, and a new one.
func offersWithoutMember(x *index, members []member) []*offer {
	names, ids := sets.New[string](), sets.New[string]()
	for i := range members {
		if m := &members[i]; m.old == nil {
			names.Insert(m.name)
			ids.Insert(m.address.ID)
		}
	}
	var marked, others []*offer
	for _, address := range x.withoutObject {
		owner := ownership.Of(address.Tags)
		o := &offer{class: class{location: address.Location}, address: address, claim: owner.Claim}
		switch when, _ := x.adoptionOf(address); {
		case ids.Has(address.ID):
		case x.reusable(address) && !names.Has(owner.Name):
			names.Insert(owner.Name)
			mark := ownership.MarkOf(address.Tags)
			o.source, o.open = fromMarked, !markedForClaim(address)
			if !o.open {
				o.keptUntil = mark.Due
			} else if owner.Claim.Name == "" {
				o.instance = mark.LastInstance
			}
			marked = append(marked, o)
		case when == takenOverOnDemand:
			o.source, o.open = fromTakeOver, owner.Claim.Name == ""
			others = append(others, o)
		case address.Busy && owner.Claim.Name != "":
			o.source = fromDeletion // Its claim waits to see whether that is a release.
			others = append(others, o)
		}
	}
	// One that no instance or claim may want back comes first, and then the one that was in use last.
	slices.SortStableFunc(marked, func(a, b *offer) int {
		return cmp.Or(compare.TrueFirst(a.instance == "", b.instance == ""),
			compare.TrueFirst(a.claim.Name == "", b.claim.Name == ""),
			ownership.MarkOf(b.address.Tags).Due.Compare(ownership.MarkOf(a.address.Tags).Due))
	})
	slices.SortStableFunc(others, func(a, b *offer) int {
		return compare.TrueFirst(!a.address.Bound(), !b.address.Bound())
	})
	if x.mayAllocate() {
		others = append(others, &offer{class: class{source: fromAllocation, location: x.Location}, address: noAddress,
			open: true})
	}
	return slices.Concat(marked, others)
}

// offersOfNodes returns the members of the nodes that must give way, oldest node first.
func offersOfNodes(x *index, members []member) (offers []*offer, undecided []string) {
	byNode := make(map[string]*member, len(members))
	for _, m := range pointersTo(members) {
		byNode[m.node] = m
	}
	for _, node := range x.asking {
		m := byNode[node.Name]
		if m == nil || m.address.ID == "" {
			continue
		}
		when := x.givesWay(node, m)
		if when == keepsIt || !x.movable(m) || x.deselected(m) {
			continue
		}
		if when == givesWayIfDrained {
			undecided = append(undecided, node.Name)
			continue
		}
		handover := class{source: fromHandover, location: m.address.Location, inTurn: when == givesWayInTurn}
		offers = append(offers, &offer{class: handover, member: m, address: m.address, open: true})
	}
	return offers, undecided
}

// kept returns what is kept for deleted claims.
func (s supply) kept() []*offer {
	return slices.DeleteFunc(slices.Clone(s.offers), func(o *offer) bool { return o.keptUntil.IsZero() })
}
