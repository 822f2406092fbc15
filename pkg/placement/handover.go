package placement

import (
	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
)

// donors returns the members whose nodes must give way to one that waits. It is never nil.
func (p *planner) donors() []*member {
	donors := []*member{}
	policy := p.Pool.HandoverPolicy()
	for _, node := range p.asking {
		m := p.byNode[node.Name]
		if m == nil || m.address.ID == "" || !p.movable(m) || p.deselected(m) {
			continue
		}
		switch {
		case p.overdue(node, m),
			node.Draining && policy == v1alpha1.HandoverWhenDraining,
			node.Draining && policy == v1alpha1.HandoverWhenDrained && p.Drained.Has(node.Name):
			donors = append(donors, m)
		case node.Draining && policy == v1alpha1.HandoverWhenDrained:
			p.plan.Draining = append(p.plan.Draining, node.Name)
		}
	}
	return donors
}

// overdue reports whether a node has been unready for notReadyAfter. For its member, if one is given, that
// counts from binding at the earliest, since a new node is often unready until it has its address.
func (p *planner) overdue(node *Node, m *member) bool {
	after := p.Pool.Spec.Handover.NotReadyAfter
	if after == nil || node.Ready {
		return false
	}
	since := node.Since
	if m != nil && m.old != nil {
		since = timing.Latest(since, boundSince(m.old))
	}
	due := since.Add(after.Or(0))
	if p.Now.Before(due) {
		p.recheck(due)
		return false
	}
	return true
}
