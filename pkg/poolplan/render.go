package poolplan

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
)

// maxWrites keeps a mass change from holding up a node that arrives meanwhile.
const maxWrites = 250

// render turns the members that differ from their objects into writes, those that serve a node or a claim first.
func (p *planner) render() {
	var serving, rest []*member
	for _, node := range p.asking {
		if m := p.assigned[node.Name]; m != nil && m.reassigned() {
			serving = append(serving, m)
		}
	}
	for _, c := range p.claims {
		if c.member != nil && c.member.newlyClaimed() {
			serving = append(serving, c.member)
		}
	}
	for _, m := range p.members {
		if !m.reassigned() && !m.newlyClaimed() {
			rest = append(rest, m)
		}
	}
	for _, m := range slices.Concat(serving, rest) {
		if write, needed := p.writeFor(m); needed {
			p.plan.Writes = append(p.plan.Writes, write)
		}
		if len(p.plan.Writes) == maxWrites {
			return
		}
	}
}

// writeFor returns a member's next write. One that is to be deleted first gets the policy that it must go under,
// and loses its protection.
func (p *planner) writeFor(m *member) (write Write, needed bool) {
	wanted := p.object(m)
	if m.old == nil {
		return Write{New: wanted.DeepCopy()}, true
	}
	outdated := !same(m.old, wanted)
	if m.remove {
		outdated = m.old.Spec.ReclaimPolicy != wanted.Spec.ReclaimPolicy ||
			m.old.Spec.DeletionProtection != wanted.Spec.DeletionProtection
	}
	if outdated {
		return Write{Old: m.old, New: wanted.DeepCopy()}, true
	}
	return Write{Old: m.old}, (m.remove || m.leaves) && !m.old.Deleting()
}

func (m *member) reassigned() bool {
	return m.node != "" && (m.old == nil || m.old.Spec.NodeName != m.node)
}

func (m *member) newlyClaimed() bool {
	return m.claim != nil && (m.old == nil || !m.old.Claimed() || m.old.Spec.ClaimRef.UID != m.claim.UID)
}

func same(a, b *v1alpha1.ExternalIP) bool {
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		reflect.DeepEqual(a.Spec, b.Spec)
}

// object returns a member's ExternalIP as it should be. It shares memory with the old one and the pool.
func (p *planner) object(m *member) *v1alpha1.ExternalIP {
	ip := &v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{Name: m.name, Finalizers: []string{v1alpha1.Finalizer}}}
	if m.old != nil {
		*ip = *m.old
	} else {
		ip.Spec.CloudOptions = p.Pool.Spec.Template.Spec.CloudOptions
	}
	ip.Spec.ReclaimPolicy = p.specPolicy(m, ip.Spec.ReclaimPolicy)
	ip.Spec.DeletionProtection = p.protects(m)
	if m.wantedBack && !metav1.HasAnnotation(ip.ObjectMeta, v1alpha1.AnnotationWantedBack) {
		ip.Annotations = copyOf(ip.Annotations)
		ip.Annotations[v1alpha1.AnnotationWantedBack] = "true"
	}
	if m.frozen() {
		return ip
	}

	ip.Spec.NodeName = m.node
	p.applyClaim(m, &ip.Spec)
	ip.Labels, ip.Annotations = copyOf(ip.Labels), copyOf(ip.Annotations)
	if p.Invalid == nil {
		applyTemplate(ip, p.Pool.Spec.Template)
		applyMemberDomain(ip, p.Pool.Spec.DNS)
		p.recordSelector(m, ip)
	}
	ip.Labels[v1alpha1.LabelPool] = p.Pool.Name
	setOrDelete(ip.Labels, v1alpha1.LabelClaimNamespace, ip.Claim().Namespace)
	setOrDelete(ip.Labels, v1alpha1.LabelClaimName, ip.Claim().Name)
	setOrDelete(ip.Labels, v1alpha1.LabelWatchFilter, p.Pool.Labels[v1alpha1.LabelWatchFilter])
	if m.inUse() && !p.onTrial(m, m.node) {
		delete(ip.Annotations, v1alpha1.AnnotationFreeSince)
	} else if m.node == "" && p.newlyFree(m) {
		ip.Annotations[v1alpha1.AnnotationFreeSince] = p.Now.UTC().Format(time.RFC3339Nano)
	}
	if p.rebuiltFromAllocation(m) {
		ip.Annotations[v1alpha1.AnnotationAddressID] = m.address.ID
	}
	ip.Spec.Existing = p.existingFor(m)
	return ip
}

// specPolicy returns the spec.reclaimPolicy that a member should have in place of current.
func (p *planner) specPolicy(m *member, current v1alpha1.ReclaimPolicy) v1alpha1.ReclaimPolicy {
	template := p.Pool.Spec.Template.Spec.ReclaimPolicy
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
func (p *planner) rebuiltFromAllocation(m *member) bool {
	owner := ownership.Of(m.address.Tags)
	return m.old == nil && owner.Cluster == p.ClusterID && owner.Name == m.name &&
		owner.Origin == v1alpha1.OriginAllocated && !ownership.AwaitsRelease(m.address.Tags)
}

// existingFor returns a member's spec.existing, which keeps one for a known address from allocating.
func (p *planner) existingFor(m *member) *v1alpha1.ExistingAddress {
	var existing v1alpha1.ExistingAddress
	if m.old != nil && m.old.Spec.Existing != nil {
		existing = *m.old.Spec.Existing
	}
	existing.TakeOverFrom = p.takeOverFor(m, existing.TakeOverFrom)
	adopts := m.old == nil && !p.rebuiltFromAllocation(m)
	if existing.Address == "" && (adopts || existing.TakeOverFrom != "") {
		existing.Address = v1alpha1.AddressRef(m.address.ID)
	}
	if existing.Address == "" {
		return nil
	}
	return new(existing)
}

// takeOverFor returns the takeOverFrom that a member should have in place of current.
func (p *planner) takeOverFor(m *member, current v1alpha1.ClusterID) v1alpha1.ClusterID {
	from := p.takeOverFrom()
	wanted := m.inUse() && p.mayTakeOver(m.address)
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
