package poolplan

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/compare"
)

// maxWrites keeps a mass change from holding up a node that arrives meanwhile.
const maxWrites = 250

// render turns the members that differ from their objects into writes, the most urgent first.
func render(x *index, members []member) (writes []Write) {
	if x.mode == modePaused {
		return nil
	}
	for _, m := range byUrgency(x, members) {
		if m.claim != nil && x.Claims.Refused.Has(m.claim.UID) {
			continue
		}
		if write, needed := writeFor(x, m); needed {
			writes = append(writes, write)
		}
		if len(writes) == maxWrites {
			break
		}
	}
	return writes
}

// byUrgency puts first the members that go to a node, then those that serve a claim already, whose edit may be a
// failover, and then those that go to a claim. Namespaces take turns, so that a busy one holds up no other.
func byUrgency(x *index, members []member) []*member {
	r := newRoster(x, members)
	var toNodes, serving, toClaims []*member
	for _, node := range x.asking {
		if m := r.byNode[node.Name]; m != nil && m.reassigned() {
			toNodes = append(toNodes, m)
		}
	}
	for _, claim := range x.claims {
		if m := r.byClaim[claim.UID]; m != nil && m.newlyClaimed() {
			toClaims = append(toClaims, m)
		} else if m != nil {
			serving = append(serving, m)
		}
	}
	namespace := func(m *member) string { return m.claimRef.Namespace }
	urgent := slices.Concat(toNodes, compare.InTurns(serving, namespace), compare.InTurns(toClaims, namespace))
	return slices.Concat(urgent, slices.DeleteFunc(r.members, sets.New(urgent...).Has))
}

// writeFor returns a member's next write. One that is to be deleted first gets the policy that it must go under,
// and loses its protection.
func writeFor(x *index, m *member) (write Write, needed bool) {
	wanted := objectFor(x, m)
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

func same(a, b *v1alpha1.ExternalIP) bool {
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		reflect.DeepEqual(a.Spec, b.Spec)
}
