package externalip

import (
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/problems"
)

// destinations are the nodes that floating addresses have chosen and not reached yet. Without them, all that look
// for a node at once would choose the same one. They only save work: the inventory's locks keep addresses apart.
type destinations struct {
	mu sync.Mutex
	// byIP and byNode are each other's inverse.
	byIP, byNode map[string]string
}

func (d *destinations) nodeOf(ip string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.byIP[ip]
}

// reserve picks a node that no other address has chosen, and keeps it for this one.
func (d *destinations) reserve(
	ip *v1alpha1.ExternalIP, s placement.Surroundings, intervals timing.Timing,
) placement.Choice {
	d.mu.Lock()
	defer d.mu.Unlock()
	occupant, passedOver := s.Occupant, false
	s.Occupant = func(node facts.Node) string {
		if other := d.byNode[node.Name]; other != "" && other != ip.Name {
			passedOver = true
			return "ExternalIP " + other
		}
		return occupant(node)
	}
	choice := placement.Choose(ip, s)

	d.forget(ip.Name)
	if passedOver && (choice.Problem.Reason != "" || choice.Failover.State.Reason == v1alpha1.ReasonNoStandby) {
		choice.RetryAt = s.Now.Add(intervals.Fresh) // No event tells when another address gives its choice up.
	}
	if node := choice.Node.Name; node != "" && node != s.Holder.Name {
		if d.byIP == nil {
			d.byIP, d.byNode = map[string]string{}, map[string]string{}
		}
		d.byIP[ip.Name], d.byNode[node] = node, ip.Name
	}
	return choice
}

func (d *destinations) release(ip string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.forget(ip)
}

func (d *destinations) forget(ip string) {
	delete(d.byNode, d.byIP[ip])
	delete(d.byIP, ip)
}

// isOnItsWay reports whether nothing but ordinary progress stands between an object and its node.
func isOnItsWay(ip *v1alpha1.ExternalIP) bool {
	conditions := ip.Status.Conditions
	return !ip.Deleting() && !ip.ObserveOnly() &&
		!meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionPaused) &&
		!meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionAssociated) &&
		problems.Of(conditions, v1alpha1.ConditionReady).Routine()
}
