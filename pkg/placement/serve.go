package placement

import (
	"slices"

	"externalip.dev/operator/pkg/provider"
)

// entitled reports whether a node is this pool's to serve, whether or not it has its address yet.
func (p *planner) entitled(node *Node) bool {
	gaveWay := node.Served && p.unreadyTooLong(node, nil)
	return p.responsibleFor(node) && !p.servedByOthers.Has(node.Name) && !node.TimedOut && !node.Draining && !gaveWay
}

// needsMember reports whether a node could be bound now, and has no member that will get an address.
func (p *planner) needsMember(node *Node) bool {
	if current := p.assigned[node.Name]; current != nil && !current.stalled() {
		return false
	}
	return node.Instance != "" && p.onInstance[node.Instance] == nil && p.entitled(node)
}

// serve finds a member for each node that needs one, oldest first.
func (p *planner) serve() {
	free := p.free()
	candidates, undecided := p.handoverCandidates()
	for _, node := range p.asking {
		if !p.needsMember(node) {
			continue
		}
		found := p.supply(&free, p.assigned[node.Name] != nil)
		if found == nil && !p.unreadyTooLong(node, nil) {
			p.plan.Draining = undecided
			if len(candidates) > 0 {
				found, candidates = candidates[0], candidates[1:]
			}
		}
		if found != nil {
			p.assign(found, node.Name)
		}
	}
}

// free returns the members that could go to a node, best first.
func (p *planner) free() (free []*member) {
	for _, m := range p.members {
		if m.node == "" && p.movable(m) {
			free = append(free, m)
		}
	}
	slices.SortFunc(free, p.preferred)
	return free
}

// supply takes a free member or adds one, or returns nil. In place of a stalled one, only a real address will do.
func (p *planner) supply(free *[]*member, replacing bool) *member {
	if !replacing && !p.belowMaximum(len(p.assigned)) {
		return nil
	}
	if len(*free) > 0 && (!replacing || (*free)[0].address.ID != "") {
		found := (*free)[0]
		*free = (*free)[1:]
		return found
	}
	if at := slices.IndexFunc(p.members, p.mayTakeBack); at >= 0 {
		return p.members[at]
	}
	switch {
	case p.Invalid != nil || !p.hasRoom():
		return nil
	case len(p.canTakeOver) > 0:
		address := p.canTakeOver[0]
		p.canTakeOver = p.canTakeOver[1:]
		return p.add(address)
	case p.Pool.MayAllocate() && !replacing:
		return p.add(provider.Address{})
	}
	return nil
}

// mayTakeBack reports whether a free member may take its address back from another cluster.
func (p *planner) mayTakeBack(m *member) bool {
	if m.node != "" || m.old == nil || m.frozen() || m.remove || !p.mayTakeOver(m.address) {
		return false
	}
	record := m.old.Status.TakeOver
	return record == nil || !record.Spent || record.From != p.takeOverFrom()
}
