package poolplan

import (
	"reflect"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// reviewAssignments keeps the assignments that are still right, frees the other members, and removes obsolete ones.
func (p *planner) reviewAssignments() {
	for _, m := range p.members {
		switch {
		case m.frozen():
			if m.node != "" && !m.deleting() {
				p.assign(m, m.node)
			}
		case p.obsolete(m):
			m.remove = true
			m.node = ""
		case p.keepsNode(m):
			p.assign(m, m.node)
		default:
			m.node = ""
		}
	}
}

// keepAssignments takes every member's node as it is, for a pool that must not act on what it sees.
func (p *planner) keepAssignments() {
	for _, m := range p.members {
		if m.node != "" && !m.deleting() {
			p.assigned[m.node] = m
		}
	}
}

// keepsNode reports whether a member's node still asks for it and may have it.
func (p *planner) keepsNode(m *member) bool {
	node, asks := p.nodes[m.node]
	if !asks {
		return false
	}
	other := p.assigned[node.Name]
	if m.on(node) {
		return other == nil || !other.frozen()
	}
	return other == nil && p.accepts(node, m)
}

// accepts reports whether nothing is known that would keep a member from being bound to a node now.
func (p *planner) accepts(node *facts.Node, m *member) bool {
	return !node.TimedOut && !p.servedByOthers.Has(node.Name) && !p.Instances[node.Instance].refuses(p.Now) &&
		p.fits(m, node) && p.admits(node, m)
}

// obsolete reports whether a blank member could only ever get an address that the pool does not want.
func (p *planner) obsolete(m *member) bool {
	if m.old == nil || !m.blank() {
		return false
	}
	if m.old.Spec.Existing != nil {
		reserved := problems.Of(m.old.Status.Conditions, v1alpha1.ConditionReserved)
		return m.address.ID == "" || problems.Unusable(m.address).Reason != "" ||
			reserved.Reason == v1alpha1.ReasonAddressInUse
	}
	if !p.Pool.MayAllocate() {
		return true
	}
	template := p.Pool.Spec.Template.Spec.CloudOptions
	sameImmutableOptions := reflect.DeepEqual(m.old.Spec.WithMutable(template), template.WithMutable(template))
	return !sameImmutableOptions
}

// keepInPlace gives each node the member that is already on it, unless that is being handed over.
func (p *planner) keepInPlace() {
	onInstance := map[string]*member{}
	for _, m := range p.members {
		if !m.frozen() && !m.remove && !p.belongsToClaim(m) && m.address.Association.InstanceID != "" {
			onInstance[m.address.Association.InstanceID] = m
		}
	}
	for _, node := range p.asking {
		m, current := onInstance[node.Instance], p.assigned[node.Name]
		if m == nil || m == current || current != nil && current.frozen() || !p.admits(node, m) {
			continue
		}
		if m.node == "" || !m.on(p.nodes[m.node]) && p.callsOffHandover(node, m) {
			p.assign(m, node.Name)
		}
	}
}

// markDeselected lets the free members that no longer match spec.existing leave the pool.
func (p *planner) markDeselected() {
	for _, m := range p.members {
		m.leaves = !m.inUse() && !m.frozen() && p.deselected(m)
		if m.leaves {
			m.claimRef = nil
		}
	}
}

// deselected reports whether a member was adopted and no longer matches spec.existing.
func (p *planner) deselected(m *member) bool {
	if m.address.ID == "" || p.selected(m.address) {
		return false
	}
	if p.ours(m.address) {
		return ownership.Of(m.address.Tags).Origin != v1alpha1.OriginAllocated
	}
	return m.old != nil && m.old.Spec.Existing != nil
}
