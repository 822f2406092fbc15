package poolplan

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/compare"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// member is a pool's ExternalIP as the plan would have it.
type member struct {
	// old is nil for one that is to be created.
	old  *v1alpha1.ExternalIP
	name string
	node string
	// claimRef is its spec.claimRef, and claim is the claim that it serves, if that is known.
	claimRef *v1alpha1.ClaimReference
	claim    *claim
	// address is zero until the cloud shows one.
	address provider.Address
	// remove deletes it under its reclaim policy.
	remove bool
	// leaves deletes it under the policy Retain.
	leaves bool
	// wantedBack calls off a deletion that is stuck.
	wantedBack bool
}

// frozen members are left as they are.
func (m *member) frozen() bool {
	return m.deleting() || m.old != nil && m.old.Spec.Paused
}

func (m *member) deleting() bool { return m.old != nil && m.old.Deleting() }

// blank members have no address and no call in flight, so nothing is lost with them.
func (m *member) blank() bool {
	if m.old == nil {
		return m.address.ID == ""
	}
	attempt := m.old.Status.Attempt
	return m.old.AddressID() == "" && (attempt == nil || attempt.SentAt == nil)
}

// stalled members are blank because the cloud will not give them an address.
func (m *member) stalled() bool {
	return m.old != nil && m.blank() && m.address.ID == "" && !m.frozen() &&
		!problems.Of(m.old.Status.Conditions, v1alpha1.ConditionReserved).Routine()
}

func (m *member) on(node *facts.Node) bool {
	return node.Instance != "" && m.address.Association.InstanceID == node.Instance
}

func (m *member) reserved() bool {
	return m.old != nil && meta.IsStatusConditionTrue(m.old.Status.Conditions, v1alpha1.ConditionReserved)
}

// freeSince is zero for a member that is only now being freed.
func (m *member) freeSince() time.Time {
	if m.old == nil {
		return time.Time{}
	}
	since, _ := time.Parse(time.RFC3339Nano, m.old.Annotations[v1alpha1.AnnotationFreeSince])
	return since
}

// lastInstance returns the instance that the address is on or was last on, or "".
func (m *member) lastInstance() string {
	if m.old == nil {
		return m.address.Association.InstanceID
	}
	return cmp.Or(m.address.Association.InstanceID, m.old.Status.LastInstanceID)
}

// newlyFree reports whether the idle time of a free member begins with this plan.
func (p *planner) newlyFree(m *member) bool {
	if m.freeSince().IsZero() {
		return true
	}
	return m.old.Spec.NodeName != "" && !p.onTrial(m, m.old.Spec.NodeName)
}

// fits reports whether a member's address is, or will be, where the node can use it.
func (p *planner) fits(m *member, node *facts.Node) bool {
	if m.address.ID == "" {
		return sameLocation(p.Location, node.Location)
	}
	return sameLocation(m.address.Location, node.Location)
}

func sameLocation(a, b string) bool { return a == "" || b == "" || a == b }

// readyProblem returns what a member's Ready condition says.
func (m *member) readyProblem() problems.Problem {
	ready := problems.Of(m.old.Status.Conditions, v1alpha1.ConditionReady)
	return problems.Stored(ready.Reason, ready.Message, m.old.Status.Remedy)
}

// movable reports whether a member could be bound to any node of its location that it is given.
func (p *planner) movable(m *member) bool {
	if m.frozen() || m.remove || m.leaves {
		return false
	}
	if m.address.ID == "" {
		return m.old == nil || m.old.AddressRef() == ""
	}
	if !p.ours(m.address) && !p.beingAdopted(m) {
		return false
	}
	if !m.address.Bound() {
		return m.address.Unusable == ""
	}
	if m.old == nil || m.address.ReleasedOnUnbind || m.address.Unusable != "" {
		return false
	}
	return m.address.Busy || m.associationRecorded()
}

// beingAdopted reports whether a member's address is about to get our tags, for the first time or again.
func (p *planner) beingAdopted(m *member) bool {
	if m.address.Tags[v1alpha1.TagCluster] != "" {
		return false
	}
	if m.old == nil || m.old.AddressID() == "" {
		return true
	}
	return m.old.Spec.Existing != nil && m.old.Status.Origin != v1alpha1.OriginAllocated && p.selected(m.address)
}

// associationRecorded reports whether the member's status makes the address's association ours to end.
func (m *member) associationRecorded() bool {
	status, association := &m.old.Status, m.address.Association
	binding := records.BindingOf(status)
	if association.InstanceID == "" {
		// An interface can outlive its instance, and keep the address.
		return association.InterfaceID != "" && association.InterfaceID == binding.InterfaceID
	}
	takenOver := status.TakeOver != nil && status.TakeOver.InstanceID == association.InstanceID
	move := records.MoveOf(status)
	movedInOneCall := move.SingleCall && move.To.InstanceID == association.InstanceID
	return takenOver || movedInOneCall || binding.Names(association.InstanceID)
}

// policy is the one that a member will have once the template has reached it.
func (p *planner) policy(m *member) v1alpha1.ReclaimPolicy {
	policy := p.Pool.Spec.Template.Spec.ReclaimPolicy
	if m.old != nil {
		policy = cmp.Or(policy, m.old.Spec.ReclaimPolicy, m.old.Status.ReclaimPolicy)
	}
	return policy
}

// preferred orders the free members to keep: those that can be bound at once, then those that are kept anyway, so
// that the others can be released, then those that no claim may want back, then the one that was in use last.
func (p *planner) preferred(a, b *member) int {
	since := func(m *member) time.Time { return cmp.Or(m.freeSince(), p.Now) }
	return cmp.Or(
		compare.TrueFirst(a.address.ID != "", b.address.ID != ""),
		compare.TrueFirst(p.policy(a) != v1alpha1.ReclaimDelete, p.policy(b) != v1alpha1.ReclaimDelete),
		compare.TrueFirst(a.claimRef == nil, b.claimRef == nil),
		since(b).Compare(since(a)),
		cmp.Compare(a.name, b.name))
}
