package poolplan

import (
	"cmp"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
)

// objectFor returns a member's ExternalIP as it should be. It shares memory with the old one and the pool.
func objectFor(x *index, m *member) *v1alpha1.ExternalIP {
	if m.claim == nil && !m.remove && !m.leaves && x.Now.Before(x.awaitsClaimUntil(m)) {
		return m.old // An edit would end that wait.
	}
	ip := &v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{Name: m.name, Finalizers: []string{v1alpha1.Finalizer}}}
	if m.old != nil {
		*ip = *m.old
	} else {
		ip.Spec.CloudOptions = x.Pool.Spec.Template.Spec.CloudOptions
	}
	ip.Labels, ip.Annotations = copyOf(ip.Labels), copyOf(ip.Annotations)
	ip.Spec.ReclaimPolicy = specPolicy(x, m, ip.Spec.ReclaimPolicy)
	ip.Spec.DeletionProtection = x.protects(m)
	if m.awaited && x.mayComeBack(m) {
		// The object then goes and leaves its tags, from which a later plan has the address again.
		ip.Annotations[v1alpha1.AnnotationWantedBack] = "true"
	}
	if m.frozen() {
		return ip
	}

	ip.Spec.NodeName = m.node
	applyClaim(x, m, &ip.Spec)
	ip.Labels[v1alpha1.LabelPool] = x.Pool.Name
	if x.Invalid == nil {
		applyTemplate(ip, x.Pool.Spec.Template)
		applyMemberDomain(ip, x.Pool.Spec.DNS)
		recordSelector(x, m, ip)
	}
	setOrDelete(ip.Labels, v1alpha1.LabelClaimNamespace, ip.Claim().Namespace)
	setOrDelete(ip.Labels, v1alpha1.LabelClaimName, ip.Claim().Name)
	setOrDelete(ip.Labels, v1alpha1.LabelWatchFilter, x.Pool.Labels[v1alpha1.LabelWatchFilter])
	if m.inUse() && !x.onTrial(m, m.node) {
		delete(ip.Annotations, v1alpha1.AnnotationFreeSince)
	} else if m.node == "" && newlyFree(x, m) {
		ip.Annotations[v1alpha1.AnnotationFreeSince] = x.Now.UTC().Format(time.RFC3339Nano)
	}
	if rebuiltFromAllocation(x, m) {
		ip.Annotations[v1alpha1.AnnotationAddressID] = m.address.ID
	}
	ip.Spec.Existing = existingFor(x, m)
	return ip
}

// newlyFree reports whether the idle time of a free member begins with this plan.
func newlyFree(x *index, m *member) bool {
	return m.freeSince().IsZero() || m.old.Spec.NodeName != "" && !x.onTrial(m, m.old.Spec.NodeName)
}

// applyClaim writes into a member's spec which claim it belongs to, and where that wants the address.
func applyClaim(x *index, m *member, spec *v1alpha1.ExternalIPSpec) {
	neverClaimed := spec.ClaimRef == nil && m.claimRef == nil
	claimUnknown := m.claimed() && m.claim == nil
	if neverClaimed || claimUnknown {
		return
	}
	spec.ClaimRef = m.claimRef
	spec.FollowPod, spec.NodeSelector, spec.FailoverAfter, spec.Failover = nil, nil, nil, nil
	if m.claim == nil {
		return
	}
	// This is all that a claim's author can put into a member.
	spec.FailoverAfter, spec.Failover = m.claim.Spec.FailoverAfter, m.claim.Spec.Failover
	if !placeForServices(x, m, spec) {
		spec.FollowPod = &v1alpha1.FollowPod{Namespace: m.claim.Namespace, Name: m.claim.Spec.PodName}
		if rules := x.Pool.Spec.Claims; rules != nil {
			spec.FollowPod.PodBinding = rules.PodBinding
		} else if m.old != nil && m.old.Spec.FollowPod != nil {
			spec.FollowPod.PodBinding = m.old.Spec.FollowPod.PodBinding
		}
	}
}

// specPolicy returns the spec.reclaimPolicy that a member should have in place of current.
func specPolicy(x *index, m *member, current v1alpha1.ReclaimPolicy) v1alpha1.ReclaimPolicy {
	template := x.Pool.Spec.Template.Spec.ReclaimPolicy
	switch {
	case template == v1alpha1.ReclaimRetain:
		return template // This must reach even a member whose release is stuck.
	case m.deleting():
		return current
	case m.leaves:
		return v1alpha1.ReclaimRetain
	case m.frozen() && !m.remove:
		return current
	}
	return cmp.Or(template, current)
}

// rebuiltFromAllocation reports whether a new member stands for an address that was allocated under its name. A
// marked one may be released before its member exists, which would leave that Lost, so it goes in spec.existing.
func rebuiltFromAllocation(x *index, m *member) bool {
	owner := ownership.Of(m.address.Tags)
	return m.old == nil && owner.Cluster == x.ClusterID && owner.Name == m.name &&
		owner.Origin == v1alpha1.OriginAllocated && !ownership.AwaitsRelease(m.address.Tags)
}

// existingFor returns a member's spec.existing, which keeps one for a known address from allocating.
func existingFor(x *index, m *member) *v1alpha1.ExistingAddress {
	var existing v1alpha1.ExistingAddress
	if m.old != nil && m.old.Spec.Existing != nil {
		existing = *m.old.Spec.Existing
	}
	existing.TakeOverFrom = takeOverFor(x, m, existing.TakeOverFrom)
	adopts := m.old == nil && !rebuiltFromAllocation(x, m)
	if existing.Address == "" && (adopts || existing.TakeOverFrom != "") {
		existing.Address = v1alpha1.AddressRef(m.address.ID)
	}
	if existing.Address == "" {
		return nil
	}
	return new(existing)
}

// takeOverFor returns the takeOverFrom that a member should have in place of current.
func takeOverFor(x *index, m *member, current v1alpha1.ClusterID) v1alpha1.ClusterID {
	from := x.takeOverFrom()
	wanted := m.inUse() && x.mayTakeOver(m.address)
	if current == from || wanted {
		return from
	}
	return ""
}

func copyOf(from map[string]string) map[string]string {
	copied := make(map[string]string, len(from))
	maps.Copy(copied, from)
	return copied
}

func setOrDelete(in map[string]string, key, value string) {
	if value == "" {
		delete(in, key)
	} else {
		in[key] = value
	}
}
