package poolplan

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"externalip.dev/operator/api/v1alpha1"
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
	claim    *v1alpha1.ExternalIPClaim
	// address is noAddress until the cloud shows one.
	address *provider.Address
	// remove deletes it under its reclaim policy.
	remove bool
	// leaves deletes it under the policy Retain.
	leaves bool
	// awaited means that a node or a claim waits to have its address.
	awaited bool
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

// blocked members will not get further by themselves.
func (m *member) blocked() bool { return m.old != nil && m.old.Status.Blocked }

// hangsElsewhere reports whether the cloud is long overdue in taking the member's address off a node, or in binding it
// to any instance but this one.
func (m *member) hangsElsewhere(instance string) bool {
	if m.old == nil {
		return false
	}
	wait, binding := records.WaitOf(&m.old.Status), records.BindingOf(&m.old.Status)
	boundForAnother := wait.For == v1alpha1.WaitBinding && binding.Active() && !binding.Names(instance)
	return wait.Overdue && (wait.For == v1alpha1.WaitUnbinding || boundForAnother)
}

// stalled members are blank because the cloud will not give them an address.
func (m *member) stalled() bool { return m.blocked() && m.blank() && m.address.ID == "" && !m.frozen() }

// allocationHangs reports whether the cloud is long overdue in giving the member an IP, and may yet.
func (m *member) allocationHangs() bool {
	overdue := m.old != nil && m.old.AddressID() == "" && records.WaitOf(&m.old.Status).Overdue
	return overdue && m.address.IP == "" && !m.frozen() && !m.stalled()
}

// replaceable members keep their node or claim waiting for an address that is not in sight.
func (m *member) replaceable() bool { return m.stalled() || m.allocationHangs() }

// restored reports whether a member has an address and no status to go with it. A backup keeps only the annotations.
func (m *member) restored() bool {
	return m.old != nil && m.old.Annotations[v1alpha1.AnnotationAddressID] != "" && m.old.Status.Origin == ""
}

// missesIP reports whether a member has, or would allocate, another IP than the one that a claim names, if any.
func (m *member) missesIP(named string) bool {
	allocates := m.blank() && m.old != nil && m.old.Spec.Existing == nil
	return named != "" && m.address.IP != named && (m.address.IP != "" || allocates)
}

func (m *member) claimed() bool { return m.claimRef != nil && m.claimRef.UID != "" }

// inUse reports whether a member has a node or a claim.
func (m *member) inUse() bool { return m.node != "" || m.claimed() }

// lastClaim returns the claim that a member serves or served last, or zero.
func (m *member) lastClaim() types.NamespacedName {
	if m.claimRef == nil {
		return types.NamespacedName{}
	}
	return types.NamespacedName{Namespace: m.claimRef.Namespace, Name: m.claimRef.Name}
}

// keptFor returns the claimRef of a member whose claim does not exist. It is nil for no claim.
func keptFor(claim types.NamespacedName) *v1alpha1.ClaimReference {
	if claim.Name == "" {
		return nil
	}
	return &v1alpha1.ClaimReference{Namespace: claim.Namespace, Name: claim.Name}
}

func (m *member) on(node *facts.Node) bool {
	return node.Instance != "" && m.address.Association.InstanceID == node.Instance && !m.onPod()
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
	var recorded string
	if m.old != nil {
		recorded = m.old.Status.LastInstanceID
	}
	return cmp.Or(m.address.Association.InstanceID, recorded, m.address.Tags[v1alpha1.TagLastInstance])
}

// offItsNode reports whether a free member has left its last node.
func (m *member) offItsNode() bool {
	if m.old == nil {
		return !m.address.Bound()
	}
	placed := m.old.PlacementMode() != v1alpha1.PlacementNone
	return !placed && !m.address.Bound() && !records.BindingOf(&m.old.Status).Active()
}

// associationRecorded reports whether the member's status makes the address's association ours to end.
func (m *member) associationRecorded() bool {
	return records.NameAssociation(&m.old.Status, m.address.Association.InstanceID, m.address.Association.InterfaceID)
}

func (m *member) reassigned() bool {
	return m.node != "" && (m.old == nil || m.old.Spec.NodeName != m.node)
}

func (m *member) newlyClaimed() bool {
	return m.claim != nil && (m.old == nil || !m.old.Claimed() || m.old.Spec.ClaimRef.UID != m.claim.UID)
}

// readyProblem returns what a member's Ready condition says.
func (m *member) readyProblem() problems.Problem {
	ready := problems.Of(m.old.Status.Conditions, v1alpha1.ConditionReady)
	return problems.Stored(ready.Reason, ready.Message, m.old.Status.Remedy)
}

func (m *member) onPod() bool { return m.old != nil && m.old.OnPod() }
