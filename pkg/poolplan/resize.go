package poolplan

import (
	"slices"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// spareBatch bounds the objects that a pool creates before it learns that the cloud refuses them.
const spareBatch = 25

// addSpares allocates towards spec.spareAddresses. A batch begins only when the one before has its addresses.
func (p *planner) addSpares() {
	free := p.free()
	missing := p.reuseAsSpares(int(p.Pool.Spec.SpareAddresses) - len(free))
	unfinished := slices.ContainsFunc(free, func(m *member) bool { return m.address.ID == "" })
	if !p.mayAllocate() || unfinished || slices.ContainsFunc(p.members, (*member).stalled) {
		return
	}
	for missing = min(missing, spareBatch); missing > 0 && p.hasRoom(); missing-- {
		p.add(provider.Address{})
	}
}

// deleteStalledSpares keeps one of the spares that the cloud refuses, whose retries show when that ends.
func (p *planner) deleteStalledSpares() {
	kept := false
	for _, m := range p.members {
		if !m.inUse() && m.stalled() && p.movable(m) {
			m.remove = kept
			kept = true
		}
	}
}

// deleteSurplus removes the free members beyond the spares: blank ones at once, others after the idle timeout.
func (p *planner) deleteSurplus() {
	free := p.free()
	spares := min(int(p.Pool.Spec.SpareAddresses), len(free))
	for _, m := range free[spares:] {
		if m.old == nil || p.namedByOthers.Has(m.address.ID) {
			continue
		}
		if m.blank() && m.old.Spec.Existing == nil {
			m.remove = true
			continue
		}
		if m.freeSince().IsZero() || m.old.Spec.NodeName != "" || p.policy(m) != v1alpha1.ReclaimDelete {
			continue
		}
		deadline := m.freeSince().Add(p.Pool.IdleTimeout())
		m.remove = !p.Now.Before(deadline)
		p.recheck(deadline)
	}
}

// deleteAll removes the members of a pool that is being deleted.
func (p *planner) deleteAll() {
	if !p.seesCloud() {
		return
	}
	for _, m := range p.members {
		m.remove = true
		m.leaves = p.deselected(m)
	}
}
