package firewall

import (
	"cmp"
	"slices"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
)

// An interface takes only so many groups, and only a refusal tells how many. The oldest firewalls get the room, so that
// they are open on all their nodes. One that is refused says so in its status, and the youngest gives way.

// waiter is an older firewall that an interface had no room for. It is zero if there is none.
type waiter struct {
	firewall *v1alpha1.ExternalIPFirewall
	fullWith int32
}

// waiters has them by interface, oldest first.
type waiters map[string][]waiter

func byAge(a, b *v1alpha1.ExternalIPFirewall) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

// competes reports whether the operator attaches and detaches a firewall's group at present.
func competes(fw *v1alpha1.ExternalIPFirewall) bool {
	return fw.Spec.ExistingGroup == "" && !fw.Spec.Paused
}

func (d *decider) olderWaiting() waiters {
	waiting := waiters{}
	for _, other := range slices.SortedFunc(slices.Values(d.Others), byAge) {
		if !competes(other) || other.DeletionTimestamp != nil || byAge(other, d.Firewall) > 0 {
			continue
		}
		for _, entry := range other.Status.Nodes {
			if entry.FullWith > 0 {
				waiting[entry.InterfaceID] = append(waiting[entry.InterfaceID], waiter{other, entry.FullWith})
			}
		}
	}
	return waiting
}

// firstAt passes over a firewall that has got its room, and has yet to say so.
func (w waiters) firstAt(nic inventory.InterfaceObservation) waiter {
	for _, older := range w[nic.ID] {
		if !nic.Has(older.firewall.Status.GroupID) {
			return older
		}
	}
	return waiter{}
}

// mustMakeRoom reports whether an interface is still full, and this firewall is the youngest on it.
func (d *decider) mustMakeRoom(nic inventory.InterfaceObservation, older waiter) bool {
	return older.firewall != nil && len(nic.GroupIDs) >= int(older.fullWith) &&
		!slices.ContainsFunc(d.Others, func(other *v1alpha1.ExternalIPFirewall) bool {
			return competes(other) && byAge(other, d.Firewall) > 0 && nic.Has(other.Status.GroupID)
		})
}

func (w waiter) hasPrecedenceOn(node Node) problems.Problem {
	return problems.Because(v1alpha1.ReasonGroupLimitExceeded,
		"node "+node.Name+" has no room for all its groups, and the older firewall "+w.firewall.Name+" goes first").
		WithRemedy(limitRemedies[v1alpha1.FirewallAttach])
}
