package placement

import (
	"fmt"
	"slices"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
)

// DeletionBlocked words the state of an ExternalIP that was deleted while it was protected.
func DeletionBlocked(ip *v1alpha1.ExternalIP) Problem {
	if pool := ip.Pool(); pool != "" {
		return deletionBlocked("ExternalIP "+ip.Name, "to keep the IP, first set spec.template.spec.reclaimPolicy "+
			"of pool "+pool+" to Retain, then unset spec.deletionProtection on this member")
	}
	return deletionBlocked("ExternalIP "+ip.Name, "to keep the IP, first set spec.reclaimPolicy to Retain, "+
		"then unset spec.deletionProtection and apply the object again")
}

// PoolDeletionBlocked words the state of a pool that was deleted while it was protected.
func PoolDeletionBlocked(pool *v1alpha1.ExternalIPPool) Problem {
	return deletionBlocked("pool "+pool.Name, "to keep the IPs, first set spec.template.spec.reclaimPolicy to Retain, "+
		"then unset spec.deletionProtection and apply the pool again")
}

func deletionBlocked(object, remedy string) Problem {
	cause := object + " was deleted, and a deletion cannot be cancelled, " +
		"but it works as before for as long as spec.deletionProtection is set"
	return Because(v1alpha1.ReasonDeletionProtected, cause).WithRemedy(remedy)
}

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
	reserved := ProblemOf(m.old.Status.Conditions, v1alpha1.ConditionReserved)
	return records.Lost(&m.old.Status) || reserved.Reason == v1alpha1.ReasonOwnedElsewhere && !p.ours(m.address)
}

// noteProtectionNotCopied reports that a paused pool's spec.deletionProtection has not reached its members.
func (p *planner) noteProtectionNotCopied() {
	differs := func(m *member) bool { return m.old.Spec.DeletionProtection != p.protects(m) }
	if slices.ContainsFunc(p.members, differs) {
		cause := fmt.Sprintf("pool %s is paused, so spec.deletionProtection (%t) is not copied to its members",
			p.Pool.Name, p.Pool.Spec.DeletionProtection)
		p.note(Because(v1alpha1.ReasonPaused, cause).WithRemedy("unset spec.paused, or set the field on each member"))
	}
}
