package poolplan

import (
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/facts"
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

func (p *planner) mustGiveWay(node *facts.Node, m *member) bool {
	if p.unreadyTooLong(node, m) || p.failsTrial(node, m) {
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

func (p *planner) unreadyDeadline(node *facts.Node, m *member) time.Time {
	if m == nil {
		return UnreadyDeadline(p.Pool, nil, *node, p.Nodes)
	}
	return UnreadyDeadline(p.Pool, m.old, *node, p.Nodes)
}

// UnreadyDeadline returns when one of the nodes that ask a pool will have been unready for notReadyAfter, or zero.
// With a member, that counts from binding at the earliest, since a new node is often unready until it has its address.
func UnreadyDeadline(
	pool *v1alpha1.ExternalIPPool, member *v1alpha1.ExternalIP, node facts.Node, asking []facts.Node,
) time.Time {
	after := pool.Spec.Handover.NotReadyAfter
	if after == nil || node.Ready {
		return time.Time{}
	}
	since := facts.ClockStart(node.Since, asking)
	if member != nil {
		since = timing.Latest(since, records.BindingOf(&member.Status).ActiveSince())
	}
	return since.Add(after.Or(0))
}

func (p *planner) unreadyTooLong(node *facts.Node, m *member) bool {
	deadline := p.unreadyDeadline(node, m)
	return !deadline.IsZero() && !p.Now.Before(deadline)
}

// callsOffHandover reports whether a member that was assigned to another node has yet to leave a node that no
// longer has to give way.
func (p *planner) callsOffHandover(holder *facts.Node, m *member) bool {
	if m.old == nil || !m.associationRecorded() || p.unreadyTooLong(holder, m) {
		return false
	}
	return !holder.Draining
}

// sendBack returns a member that has just lost its destination to the node that it came from. Left free, it would
// stay unbound.
func (p *planner) sendBack() {
	for _, m := range p.members {
		if m.node != "" || m.old == nil || m.old.Spec.NodeName == "" || m.old.Status.Move == nil || !p.movable(m) {
			continue
		}
		from := m.old.Status.Move.From
		node := p.nodes[from.NodeName]
		if node != nil && node.Instance == from.InstanceID && p.assigned[node.Name] == nil && p.accepts(node, m) {
			p.assign(m, node.Name)
		}
	}
}
