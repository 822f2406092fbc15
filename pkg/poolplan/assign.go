package poolplan

import (
	"k8s.io/apimachinery/pkg/types"

	"externalip.dev/operator/pkg/problems"
)

// waits is what assign found out about those to whom it gave no member.
type waits struct {
	// nodes has only the causes that cannot be told afterwards.
	nodes  map[string]problems.Problem
	claims map[types.UID]claimWait
	// draining and unread are for the Plan.
	draining, unread []string
}

type assigner struct {
	*roster
	stock *stock
	waits waits
	// handingOver names the nodes that count towards handover.maxConcurrent.
	handingOver []string
	// served and kept count, by namespace, the claims that have or await an address and the addresses of deleted ones.
	served, kept map[string]int
}

// assign gives the supply to the nodes and claims that have no member. Each gets back the address that it had, before
// anybody gets another. Nodes come before claims, and older ones before younger.
func assign(x *index, members []member, from supply) ([]member, waits) {
	a := &assigner{
		roster: newRoster(x, members), stock: newStock(from), served: map[string]int{}, kept: map[string]int{},
		waits: waits{nodes: map[string]problems.Problem{}, claims: map[types.UID]claimWait{}},
	}
	switch x.mode {
	case modeServing:
		a.returnToNodes()
		a.countNamespaces(from)
		a.returnToClaims()
		a.serveNodes(from)
		a.serveClaims()
	case modeBlind:
		a.returnToNodes()
		a.serveNodes(from)
	default:
	}
	return a.result(), a.waits
}

// affords returns the test of whether maxAddresses lets somebody who has this member, or nil, take from a class. A
// stalled member is only worth replacing by an address that exists, and one whose call may yet land by a free one.
func (a *assigner) affords(current *member) func(class) bool {
	if current != nil && current.allocationHangs() {
		return func(c class) bool { return c.source == fromFree }
	}
	if current != nil {
		return func(c class) bool { return !c.source.allocates() }
	}
	return func(c class) bool {
		return c.source == fromHandover || a.mayServeOneMore() && (a.hasRoom() || !c.source.addsMember())
	}
}

// takeInPlaceOf is stock.take for somebody who has this member, or nil. In a full pool that has to go first.
func (a *assigner) takeInPlaceOf(current *member, o *offer) *member {
	if current != nil && !a.hasRoomFor(o) {
		a.stock.remove(o)
		a.takeAway(current)
		current.remove = true
		return nil
	}
	return a.stock.take(o, a.roster)
}
