package poolplan

import (
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
)

// firstSpareBatch bounds the objects that a pool creates before it learns that the cloud refuses them. A later batch is
// as large as all before it.
const firstSpareBatch = 25

// resize brings the number of free members to spec.spareAddresses. It also returns when the next one is idle for long
// enough to go.
func resize(x *index, members []member, from supply) ([]member, time.Time) {
	if x.mode != modeServing {
		return members, time.Time{}
	}
	r := resizer{newRoster(x, members)}
	r.addSpares(from)
	r.deleteStalledSpares()
	idleUntil := r.deleteSurplus()
	return r.result(), idleUntil
}

type resizer struct{ *roster }

// free returns the members that nobody has or waits for, those most worth keeping first.
func (r resizer) free() []*member {
	free := slices.DeleteFunc(slices.Clone(r.members), func(m *member) bool { return !r.x.free(m) || m.awaited })
	slices.SortFunc(free, func(a, b *member) int { return worthKeeping(r.x, a, b) })
	return free
}

// addSpares takes back marked addresses, and then allocates. A batch begins only when the one before has its addresses.
func (r resizer) addSpares(from supply) {
	free := r.free()
	missing := int(r.x.Pool.Spec.SpareAddresses) - len(free)
	stalled := slices.DeleteFunc(slices.Clone(free), func(m *member) bool { return !m.stalled() })
	for _, o := range from.offers {
		if !o.open || o.source != fromMarked && o.source != fromDeletion {
			continue
		}
		if missing <= 0 && len(stalled) > 0 {
			stalled[0].remove, stalled = true, stalled[1:]
			missing++
		}
		if missing <= 0 {
			break
		}
		if o.source == fromMarked && r.hasRoom() {
			r.addTagged(o.address).claimRef = nil // It has been kept for its last claim long enough.
		}
		missing--
	}

	unfinished := slices.ContainsFunc(free, func(m *member) bool { return m.address.ID == "" })
	if !r.x.mayAllocate() || unfinished || slices.ContainsFunc(r.members, (*member).stalled) {
		return
	}
	for missing = min(missing, max(firstSpareBatch, len(free))); missing > 0 && r.hasRoom(); missing-- {
		r.add(noAddress)
	}
}

// deleteStalledSpares keeps one of the spares that the cloud refuses, whose retries show when that ends.
func (r resizer) deleteStalledSpares() {
	kept := false
	for _, m := range r.members {
		if !m.inUse() && m.stalled() && r.x.movable(m) {
			m.remove, kept = kept, true
		}
	}
}

// deleteSurplus removes the free members beyond the spares: blank ones at once, others after the idle timeout.
func (r resizer) deleteSurplus() (next time.Time) {
	free := r.free()
	spares := min(int(r.x.Pool.Spec.SpareAddresses), len(free))
	for _, m := range free[spares:] {
		if m.old == nil || r.x.outsiderOf(m.address) != nil {
			continue
		}
		if m.blank() && m.old.Spec.Existing == nil {
			m.remove = true
			continue
		}
		if m.freeSince().IsZero() || m.old.Spec.NodeName != "" || r.x.policy(m) != v1alpha1.ReclaimDelete {
			continue
		}
		deadline := m.freeSince().Add(r.x.Pool.IdleTimeout())
		if m.remove = !r.x.Now.Before(deadline); !m.remove {
			next = timing.Earliest(next, deadline)
		}
	}
	return next
}
