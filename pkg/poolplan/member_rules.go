package poolplan

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/records"
)

// This file has what the pool may do with a member.

// movable reports whether a member could be bound to any node of its location that it is given.
func (x *index) movable(m *member) bool {
	if m.frozen() || m.remove || m.leaves {
		return false
	}
	if m.address.ID == "" {
		return m.old == nil || m.old.AddressRef() == ""
	}
	if m.address.Unusable != "" || !x.ours(m.address) && !x.beingAdopted(m) {
		return false
	}
	if !m.address.Bound() {
		return true
	}
	return m.old != nil && !m.address.ReleasedOnUnbind && (m.address.Busy || m.associationRecorded())
}

// beingAdopted reports whether a member's address is about to get our tags, for the first time or again.
func (x *index) beingAdopted(m *member) bool {
	if m.address.Tags[v1alpha1.TagCluster] != "" {
		return false
	}
	if m.old == nil || m.old.AddressID() == "" {
		return true
	}
	return m.old.Spec.Existing != nil && m.old.Status.Origin != v1alpha1.OriginAllocated && x.selected(m.address)
}

// free reports whether a member could go to any node or claim.
func (x *index) free(m *member) bool { return m.node == "" && !x.belongsToClaim(m) && x.movable(m) }

// belongsToClaim reports whether a member serves a claim or is kept for one, so that nothing else may have it.
func (x *index) belongsToClaim(m *member) bool { return m.claimed() || x.Now.Before(x.keptUntil(m)) }

// keptUntil returns when others may have the member of a deleted claim. It is zero for any other member.
func (x *index) keptUntil(m *member) time.Time {
	if m.claimRef == nil || m.claimed() {
		return time.Time{}
	}
	return cmp.Or(m.freeSince(), x.Now).Add(x.Pool.KeepsForClaim(x.ReleaseAfter))
}

// awaitsClaimUntil returns how long a member from a backup goes on serving a claim that has yet to be restored. It is
// zero for any other member. One that has been given a claim since has another generation.
func (x *index) awaitsClaimUntil(m *member) time.Time {
	switch {
	case m.old == nil || !m.claimed() || m.old.Generation > 1:
		return time.Time{}
	case m.old.Status.RestoredAt != nil:
		return m.old.Status.RestoredAt.Add(x.Claims.Restore)
	case m.restored():
		return x.Now.Add(x.Claims.Restore)
	}
	return time.Time{}
}

// locationOf returns where a member's address is or will be, or "" if it could be anywhere.
func (x *index) locationOf(m *member) string {
	if m.address.ID == "" {
		return x.Location
	}
	return m.address.Location
}

func sameLocation(a, b string) bool { return a == "" || b == "" || a == b }

// policy is the one that a member will have once the template has reached it.
func (x *index) policy(m *member) v1alpha1.ReclaimPolicy {
	policy := x.Pool.Spec.Template.Spec.ReclaimPolicy
	if m.old != nil {
		policy = cmp.Or(policy, m.old.Spec.ReclaimPolicy, m.old.Status.ReclaimPolicy)
	}
	if policy == "" && x.ours(m.address) {
		return ownership.Of(m.address.Tags).Reclaim
	}
	return policy
}

// deselected reports whether a member was adopted and no longer matches spec.existing.
func (x *index) deselected(m *member) bool {
	if m.address.ID == "" || x.selected(m.address) {
		return false
	}
	if x.ours(m.address) {
		return ownership.Of(m.address.Tags).Origin != v1alpha1.OriginAllocated
	}
	return m.old != nil && m.old.Spec.Existing != nil
}

// addressIsGone reports whether a member's address is lost or another cluster's, for which the remedy may be to
// delete the member.
func (x *index) addressIsGone(m *member) bool {
	elsewhere := m.old.AddressID() != "" && m.address.Tags[v1alpha1.TagCluster] != "" && !x.ours(m.address)
	return elsewhere || records.Lost(&m.old.Status)
}

// addressStays reports whether a member is being deleted, and will leave an address that the pool can use again.
func (x *index) addressStays(m *member) bool {
	if !m.deleting() || m.old.Spec.Paused || !slices.Contains(m.old.Finalizers, v1alpha1.Finalizer) {
		return false
	}
	if x.policy(m) != v1alpha1.ReclaimRetain && m.old.ReleaseAfter(&x.Pool.Spec, x.ReleaseAfter) == 0 {
		return false
	}
	boundByOthers := m.address.Bound() && !m.associationRecorded()
	usable := m.address.Unusable == "" && !boundByOthers && x.outsiderOf(m.address) == nil
	untagged := m.address.Tags[v1alpha1.TagCluster] == ""
	return usable && (x.taggedAsMember(m.address) && !x.deselected(m) || untagged && x.selected(m.address))
}

// mayComeBack reports whether a member's deletion is stuck while its address could be used.
func (x *index) mayComeBack(m *member) bool {
	if !m.deleting() || m.old.Spec.Paused || !x.taggedAsMember(m.address) || x.deselected(m) {
		return false
	}
	usable := !m.address.Bound() && !m.address.Busy && m.address.Unusable == "" && x.outsiderOf(m.address) == nil
	return usable && (m.blocked() || metav1.HasAnnotation(m.old.ObjectMeta, v1alpha1.AnnotationWantedBack))
}

// protects returns the spec.deletionProtection that a member should have.
func (x *index) protects(m *member) bool {
	switch {
	case m.old == nil:
		return x.Pool.Spec.DeletionProtection
	case m.deleting():
		return m.old.Spec.DeletionProtection // Setting it now would undo the pool's own shrinking.
	case !x.Pool.Spec.DeletionProtection || m.remove || m.leaves || x.addressIsGone(m):
		return false
	case m.old.AddressID() == "":
		// Each edit of its spec retries a refused allocation, which makes it look wanted for a moment. If that
		// brought the protection back, a stalled spare might never be deleted.
		return m.old.Spec.DeletionProtection
	}
	return true
}
