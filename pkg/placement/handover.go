package placement

import (
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
)

// handoverCandidates returns the members whose nodes must give way to one that waits, and the draining nodes
// whose pods would decide that.
func (p *planner) handoverCandidates() (candidates []*member, undecided []string) {
	for _, node := range p.asking {
		m := p.assigned[node.Name]
		if m == nil || m.address.ID == "" || !p.movable(m) || p.deselected(m) {
			continue
		}
		if p.mustGiveWay(node, m) {
			candidates = append(candidates, m)
		} else if node.Draining && p.Pool.HandoverPolicy() == v1alpha1.HandoverWhenDrained {
			undecided = append(undecided, node.Name)
		}
	}
	return candidates, undecided
}

func (p *planner) mustGiveWay(node *Node, m *member) bool {
	if p.unreadyTooLong(node, m) {
		return true
	}
	switch p.Pool.HandoverPolicy() {
	case v1alpha1.HandoverWhenDraining:
		return node.Draining
	case v1alpha1.HandoverWhenDrained:
		return node.Draining && p.Drained.Has(node.Name)
	default:
		return false
	}
}

// unreadyDeadline returns when a node will have been unready for notReadyAfter, or zero. For its member, if one is
// given, that counts from binding at the earliest, since a new node is often unready until it has its address.
func (p *planner) unreadyDeadline(node *Node, m *member) time.Time {
	after := p.Pool.Spec.Handover.NotReadyAfter
	if after == nil || node.Ready {
		return time.Time{}
	}
	since := node.Since
	if m != nil && m.old != nil {
		since = timing.Latest(since, boundSince(m.old))
	}
	return since.Add(after.Or(0))
}

func (p *planner) unreadyTooLong(node *Node, m *member) bool {
	deadline := p.unreadyDeadline(node, m)
	return !deadline.IsZero() && !p.Now.Before(deadline)
}

// recheckUnreadyNodes asks for another plan when an unready node stops waiting or must give way.
func (p *planner) recheckUnreadyNodes() {
	for _, node := range p.asking {
		p.recheck(p.unreadyDeadline(node, nil))
		p.recheck(p.unreadyDeadline(node, p.assigned[node.Name]))
	}
}
