package poolplan

import (
	"fmt"
	"slices"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/problems"
)

// protects returns the spec.deletionProtection that a member should have.
func (p *planner) protects(m *member) bool {
	switch {
	case m.old == nil:
		return p.Pool.Spec.DeletionProtection
	case m.deleting():
		return m.old.Spec.DeletionProtection // Setting it now would undo the pool's own shrinking.
	case !p.Pool.Spec.DeletionProtection || m.remove || m.leaves || p.addressIsGone(m):
		return false
	case m.old.AddressID() == "":
		// Each edit of its spec retries a refused allocation, which makes it look wanted for a moment. If that
		// brought the protection back, a stalled spare might never be deleted.
		return m.old.Spec.DeletionProtection
	}
	return true
}

// addressIsGone reports whether a member is Lost or OwnedElsewhere, for which the remedy may be to delete it.
func (p *planner) addressIsGone(m *member) bool {
	reserved := problems.Of(m.old.Status.Conditions, v1alpha1.ConditionReserved)
	return records.Lost(&m.old.Status) || reserved.Reason == v1alpha1.ReasonOwnedElsewhere && !p.ours(m.address)
}

// noteProtectionNotCopied reports that a paused pool's spec.deletionProtection has not reached its members.
func (p *planner) noteProtectionNotCopied() {
	differs := func(m *member) bool { return m.old.Spec.DeletionProtection != p.protects(m) }
	if slices.ContainsFunc(p.members, differs) {
		cause := fmt.Sprintf("pool %s is paused, so spec.deletionProtection (%t) is not copied to its members",
			p.Pool.Name, p.Pool.Spec.DeletionProtection)
		p.note(problems.Because(v1alpha1.ReasonPaused, cause).
			WithRemedy("unset spec.paused, or set the field on each member"))
	}
}
