package placement

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/provider"
)

// member is a pool's ExternalIP as the plan would have it.
type member struct {
	// old is nil for one that is to be created.
	old  *v1alpha1.ExternalIP
	name string
	node string
	// address is zero until the cloud shows one.
	address provider.Address
	// remove deletes it. leaves first makes sure that its address is kept.
	remove, leaves bool
}

// frozen members are left as they are.
func (m *member) frozen() bool {
	return m.old != nil && (m.old.DeletionTimestamp != nil || m.old.Spec.Paused)
}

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
		!ProblemOf(m.old.Status.Conditions, v1alpha1.ConditionReserved).Routine()
}

func (m *member) on(node *Node) bool {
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

// movable reports whether a member could be bound to any node that it is given.
func (p *planner) movable(m *member) bool {
	if m.frozen() || m.remove || m.leaves {
		return false
	}
	if m.address.ID == "" {
		return m.old == nil || m.old.AddressRef() == ""
	}
	if cluster := ownership.Of(m.address.Tags).Cluster; cluster != p.ClusterID && (cluster != "" || m.old != nil && m.old.AddressID() != "") {
		return false
	}
	if Unusable(m.address).Reason != "" {
		return false
	}
	if !m.address.Bound() {
		return true
	}
	if m.old == nil || m.address.ReleasedOnUnbind {
		return false
	}
	status, at := m.old.Status, m.address.Association.InstanceID
	return m.address.Busy || status.Binding != nil && status.Binding.InstanceID == at || status.TakeOver != nil && status.TakeOver.InstanceID == at
}

// policy is the one that a member will have once the template has reached it.
func (p *planner) policy(m *member) v1alpha1.ReclaimPolicy {
	policy := p.Pool.Spec.Template.Spec.ReclaimPolicy
	if m.old != nil {
		policy = cmp.Or(policy, m.old.Spec.ReclaimPolicy, m.old.Status.ReclaimPolicy)
	}
	return policy
}

// preferred orders free members: those that can be bound at once, then those that are kept anyway, so that
// the others can be released, then the one that was in use last.
func (p *planner) preferred(a, b *member) int {
	since := func(m *member) time.Time { return cmp.Or(m.freeSince(), p.Now) }
	return cmp.Or(
		trueFirst(a.address.ID != "", b.address.ID != ""),
		trueFirst(p.policy(a) != v1alpha1.ReclaimDelete, p.policy(b) != v1alpha1.ReclaimDelete),
		since(b).Compare(since(a)),
		cmp.Compare(a.name, b.name))
}
