package placement

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
)

// maxWrites keeps a mass change from holding up a node that arrives meanwhile.
const maxWrites = 250

// render turns the members that differ from their objects into writes.
func (p *planner) render() {
	var serving, rest []*member
	for _, node := range p.asking {
		if m := p.byNode[node.Name]; m != nil && m.reassigned() {
			serving = append(serving, m)
		}
	}
	for _, m := range p.members {
		if !m.reassigned() {
			rest = append(rest, m)
		}
	}
	for _, m := range slices.Concat(serving, rest) {
		switch wanted := p.object(m); {
		case m.old == nil || !same(m.old, wanted) && (!m.remove || m.old.Spec.ReclaimPolicy != wanted.Spec.ReclaimPolicy):
			p.plan.Writes = append(p.plan.Writes, Write{m.old, wanted.DeepCopy()})
		case (m.remove || m.leaves) && m.old.DeletionTimestamp == nil:
			p.plan.Writes = append(p.plan.Writes, Write{Old: m.old})
		}
		if len(p.plan.Writes) == maxWrites {
			return
		}
	}
}

func (m *member) reassigned() bool {
	return m.node != "" && (m.old == nil || m.old.Spec.NodeName != m.node)
}

func same(a, b *v1alpha1.ExternalIP) bool {
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) && reflect.DeepEqual(a.Spec, b.Spec)
}

// object returns a member's ExternalIP as it should be. It shares memory with the old one and the pool.
func (p *planner) object(m *member) *v1alpha1.ExternalIP {
	template := p.Pool.Spec.Template.Spec
	ip := &v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{Name: m.name, Finalizers: []string{v1alpha1.Finalizer}}}
	if m.old != nil {
		*ip = *m.old
	} else if p.Invalid == nil {
		ip.Spec.CloudOptions = template.CloudOptions
	}
	if m.frozen() {
		// Switching a pool to Retain must reach a member whose release is stuck.
		if template.ReclaimPolicy == v1alpha1.ReclaimRetain || m.remove && ip.DeletionTimestamp == nil {
			ip.Spec.ReclaimPolicy = cmp.Or(template.ReclaimPolicy, ip.Spec.ReclaimPolicy)
		}
		if m.leaves && ip.DeletionTimestamp == nil {
			ip.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain
		}
		return ip
	}

	ip.Labels, ip.Annotations = copyOf(ip.Labels), copyOf(ip.Annotations)
	ip.Spec.NodeName, ip.Spec.ReclaimPolicy = m.node, cmp.Or(template.ReclaimPolicy, ip.Spec.ReclaimPolicy)
	if m.leaves {
		ip.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain
	}
	if p.Invalid == nil {
		p.applyTemplate(ip)
	}
	ip.Labels[v1alpha1.LabelPool] = p.Pool.Name
	setOrDelete(ip.Labels, v1alpha1.LabelWatchFilter, p.Pool.Labels[v1alpha1.LabelWatchFilter])
	if m.node != "" {
		delete(ip.Annotations, v1alpha1.AnnotationFreeSince)
	} else if m.freeSince().IsZero() || m.old.Spec.NodeName != "" {
		ip.Annotations[v1alpha1.AnnotationFreeSince] = p.Now.UTC().Format(time.RFC3339Nano)
	}
	p.pointAtAddress(m, ip)
	return ip
}

// pointAtAddress makes sure that a member for a known address never allocates, and may take it over if need be.
func (p *planner) pointAtAddress(m *member, ip *v1alpha1.ExternalIP) {
	owner := ownership.Of(m.address.Tags)
	ours := owner.Cluster == p.ClusterID
	var existing v1alpha1.ExistingAddress
	switch {
	case ip.Spec.Existing != nil:
		existing = *ip.Spec.Existing
	case m.old != nil || m.address.ID == "":
	case ours && owner.Name == m.name && owner.Origin == v1alpha1.OriginAllocated:
		ip.Annotations[v1alpha1.AnnotationAddressID] = m.address.ID
	default:
		existing.Address = v1alpha1.AddressRef(m.address.ID)
	}

	// A member that is ours gets the field too, which uses it up: two pools that name each other do not fight.
	var from v1alpha1.ClusterID
	if p.Pool.Spec.Existing != nil {
		from = p.Pool.Spec.Existing.TakeOverFrom
	}
	if existing.TakeOverFrom != from {
		existing.TakeOverFrom = ""
		if from != "" && p.selected(m.address) && (ours || m.node != "") {
			existing.Address, existing.TakeOverFrom = cmp.Or(existing.Address, v1alpha1.AddressRef(m.address.ID)), from
		}
	}
	if existing.Address != "" {
		ip.Spec.Existing = &existing
	}
}

func (p *planner) applyTemplate(ip *v1alpha1.ExternalIP) {
	template := p.Pool.Spec.Template
	if !maps.Equal(ip.Spec.Tags, template.Spec.Tags) {
		ip.Spec.Tags = template.Spec.Tags
	}
	if options := ip.Spec.WithMutable(template.Spec.CloudOptions); !reflect.DeepEqual(options, ip.Spec.WithMutable(ip.Spec.CloudOptions)) {
		ip.Spec.CloudOptions = options
	}

	// The keys are recorded so that one which leaves the template can be told from one that a user added.
	previous := strings.Fields(ip.Annotations[v1alpha1.AnnotationTemplateKeys])
	var current []string
	for _, part := range []struct {
		prefix   string
		from, to map[string]string
	}{{"label:", template.Metadata.Labels, ip.Labels}, {"annotation:", template.Metadata.Annotations, ip.Annotations}} {
		for _, entry := range previous {
			if key, ok := strings.CutPrefix(entry, part.prefix); ok {
				delete(part.to, key)
			}
		}
		for key, value := range part.from {
			part.to[key] = value
			current = append(current, part.prefix+key)
		}
	}
	slices.Sort(current)
	setOrDelete(ip.Annotations, v1alpha1.AnnotationTemplateKeys, strings.Join(current, " "))
}

func copyOf(from map[string]string) map[string]string {
	copied := make(map[string]string, len(from)+2)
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
