package placement

import (
	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// addSpares allocates until there are as many free members as spec.spareAddresses asks for.
func (p *planner) addSpares() {
	if !p.Pool.MayAllocate() || p.Invalid != nil {
		return
	}
	missing := int(p.Pool.Spec.SpareAddresses) - len(p.free())
	for ; missing > 0 && p.hasRoom(); missing-- {
		p.add(provider.Address{})
	}
}

// deleteSurplus removes the free members beyond the spares: blank ones at once, others after the idle timeout.
func (p *planner) deleteSurplus() {
	free := p.free()
	spares := min(int(p.Pool.Spec.SpareAddresses), len(free))
	for _, m := range free[spares:] {
		if m.old == nil {
			continue
		}
		if m.blank() && m.old.Spec.Existing == nil {
			m.remove = true
			continue
		}
		if m.newlyFree() || p.policy(m) != v1alpha1.ReclaimDelete {
			continue
		}
		deadline := m.freeSince().Add(p.Pool.IdleTimeout())
		m.remove = !p.Now.Before(deadline)
		p.recheck(deadline)
	}
}

// deleteAll removes the members of a pool that is being deleted.
func (p *planner) deleteAll() {
	for _, m := range p.members {
		m.remove = true
		m.leaves = p.deselected(m)
	}
}
