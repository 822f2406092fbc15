package placement

import (
	"reflect"
	"slices"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/provider"
)

func (p *planner) assign(m *member, node string) {
	if p.byNode[m.node] == m {
		delete(p.byNode, m.node)
	}
	if displaced := p.byNode[node]; displaced != nil {
		displaced.node = ""
	}
	if m.node = node; node != "" {
		p.byNode[node] = m
	}
}

// review frees the members whose node no longer asks or may have them, and marks those that must go.
func (p *planner) review() {
	for _, m := range p.members {
		node, asks := p.nodes[m.node]
		holder := p.byNode[m.node]
		switch {
		case m.frozen():
			if m.node != "" && m.old.DeletionTimestamp == nil {
				p.assign(m, m.node)
			}
		case p.futile(m):
			m.remove, m.node = true, ""
		case !asks, holder != nil && (holder.frozen() || !m.on(node)):
			m.node = ""
		case !m.on(node) && (node.TimedOut || p.spokenFor[node.Name] != ""):
			m.node = ""
		default:
			p.assign(m, m.node)
		}
	}
}

// futile reports whether a blank member could only ever get an address that the pool does not want.
func (p *planner) futile(m *member) bool {
	switch {
	case m.old == nil || !m.blank():
		return false
	case m.old.Spec.Existing != nil:
		return m.address.ID == "" || Unusable(m.address).Reason != "" ||
			ProblemOf(m.old.Status.Conditions, v1alpha1.ConditionReserved).Reason == v1alpha1.ReasonAddressInUse
	case !p.Pool.MayAllocate():
		return true
	}
	template := p.Pool.Spec.Template.Spec.CloudOptions
	return p.Invalid == nil && !reflect.DeepEqual(m.old.Spec.WithMutable(template), template.WithMutable(template))
}

// keepInPlace gives each node the member that is already on it, and lets free members that no longer match go.
func (p *planner) keepInPlace() {
	onInstance := map[string]*member{}
	for _, m := range p.members {
		if m.node == "" && !m.frozen() && !m.remove && m.address.Association.InstanceID != "" {
			onInstance[m.address.Association.InstanceID] = m
		}
	}
	for _, node := range p.asking {
		if m, current := onInstance[node.Instance], p.byNode[node.Name]; m != nil && m.node == "" && (current == nil || !current.frozen()) {
			p.assign(m, node.Name)
		}
	}
	for _, m := range p.members {
		m.leaves = m.node == "" && !m.frozen() && p.deselected(m)
	}
}

// deselected reports whether a member was adopted and no longer matches existing.
func (p *planner) deselected(m *member) bool {
	owner := ownership.Of(m.address.Tags)
	adopted := owner.Cluster == p.ClusterID && owner.Origin != v1alpha1.OriginAllocated ||
		owner.Cluster != p.ClusterID && m.old != nil && m.old.Spec.Existing != nil
	return adopted && m.address.ID != "" && !p.selected(m.address)
}

// waits reports whether a node is this pool's to serve. One that has its address is no exception.
func (p *planner) waits(node *Node) bool {
	return p.wins(node) && p.spokenFor[node.Name] == "" && !node.TimedOut && !node.Draining && (!node.Served || !p.overdue(node, nil))
}

// serve finds an address for each node that waits, oldest first.
func (p *planner) serve() {
	free := p.free()
	var donors []*member
	for _, node := range p.asking {
		current := p.byNode[node.Name]
		if current != nil && !current.stalled() || node.Instance == "" || p.onInstance[node.Instance] != nil || !p.waits(node) {
			continue
		}
		found := p.supply(&free, current != nil)
		if found == nil && !p.overdue(node, nil) {
			if donors == nil {
				donors = p.donors()
			}
			if len(donors) > 0 {
				found, donors = donors[0], donors[1:]
			}
		}
		if found != nil {
			p.assign(found, node.Name)
		}
	}
}

func (p *planner) free() (free []*member) {
	for _, m := range p.members {
		if m.node == "" && p.movable(m) {
			free = append(free, m)
		}
	}
	slices.SortFunc(free, p.preferred)
	return free
}

// supply returns a member that no node has, or nil. In place of a stalled one, only a real address will do.
func (p *planner) supply(free *[]*member, replacing bool) *member {
	if !replacing && !p.below(len(p.byNode)) {
		return nil
	}
	if len(*free) > 0 && (!replacing || (*free)[0].address.ID != "") {
		found := (*free)[0]
		*free = (*free)[1:]
		return found
	}
	if at := slices.IndexFunc(p.members, p.retakeable); at >= 0 {
		return p.members[at]
	}
	switch {
	case p.Invalid != nil || !p.below(len(p.members)):
		return nil
	case len(p.foreign) > 0:
		address := p.foreign[0]
		p.foreign = p.foreign[1:]
		return p.add(address)
	case p.Pool.MayAllocate() && !replacing:
		return p.add(provider.Address{})
	}
	return nil
}

// retakeable reports whether a free member may take its address back from another cluster.
func (p *planner) retakeable(m *member) bool {
	if m.node != "" || m.old == nil || m.frozen() || m.remove || !p.takeable(m.address) {
		return false
	}
	record := m.old.Status.TakeOver
	return record == nil || !record.Spent || record.From != p.Pool.Spec.Existing.TakeOverFrom
}

// trim keeps the spares, and lets other free members go once they have been idle for long enough.
func (p *planner) trim() {
	free, spares := p.free(), int(p.Pool.Spec.SpareAddresses)
	for n := len(free); n < spares && p.Pool.MayAllocate() && p.Invalid == nil && p.below(len(p.members)); n++ {
		p.add(provider.Address{})
	}
	for _, m := range free[min(spares, len(free)):] {
		switch since := m.freeSince(); {
		case m.old == nil:
		case m.blank() && m.old.Spec.Existing == nil:
			m.remove = true
		case since.IsZero() || m.old.Spec.NodeName != "" || p.policy(m) != v1alpha1.ReclaimDelete:
		case p.Now.Before(since.Add(p.Pool.IdleTimeout())):
			p.recheck(since.Add(p.Pool.IdleTimeout()))
		default:
			m.remove = true
		}
	}
}

func (p *planner) dissolve() {
	for _, m := range p.members {
		m.remove, m.leaves = true, p.deselected(m)
	}
}
