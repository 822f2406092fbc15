package externalip

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/provider"
)

// This file answers whether a node is taken. It is if another ExternalIP's status reserves it, which outlasts a crash,
// or if the inventory has an address on it or on its way there. Inventory.Do asks the second question again, under a
// lock and on a fresh read. A floating address also passes over the nodes that others have chosen.

// occupant names another address that has a node, or returns "".
func (g *gatherer) occupant(ctx context.Context, of subject, node facts.Node) string {
	if node.Instance == "" || of.address.Association.InstanceID == node.Instance && !of.ip.OnPod() {
		return ""
	}
	if other := g.reserver(ctx, of, node); other != nil {
		return "ExternalIP " + other.Name
	}
	beside := []string{of.address.ID}
	for _, other := range g.recordedOn(ctx, node.Instance) {
		if other.Name != g.ip.Name && other.OnPod() {
			beside = append(beside, other.AddressID())
		}
	}
	return g.Inventory.Occupant(provider.Target{InstanceID: node.Instance}, beside...)
}

// anyOccupant is occupant for a search among many nodes, to which the name does not matter. For most nodes that are
// taken it needs only the inventory, which costs far less than a look into the cache.
func (g *gatherer) anyOccupant(ctx context.Context, of subject, node facts.Node) string {
	if g.onPods == nil {
		ips, err := kube.ByTrait.IPs(ctx, g.Client, kube.OnPod)
		g.check(err)
		g.onPods = sets.New[string]()
		for i := range ips {
			g.onPods.Insert(ips[i].AddressID())
		}
	}
	other := g.Inventory.AddressOn(node.Instance).ID
	if other != "" && other != of.address.ID && !g.onPods.Has(other) &&
		of.address.Association.InstanceID != node.Instance {
		return other
	}
	return g.occupant(ctx, of, node)
}

// reserver returns another ExternalIP whose status keeps addresses off a node, or nil.
func (g *gatherer) reserver(ctx context.Context, of subject, node facts.Node) *v1alpha1.ExternalIP {
	others := g.recordedOn(ctx, node.Instance)
	for i := range others {
		other := &others[i]
		isAnother := other.Name != of.ip.Name && other.Status.AddressID != of.address.ID
		if isAnother && records.Reserves(&other.Status, node.Instance, of.ip) {
			return other
		}
	}
	return nil
}

// others returns the other ExternalIPs whose records name an instance.
func (g *gatherer) others(ctx context.Context, instance string) []v1alpha1.ExternalIP {
	ips := slices.Clone(g.recordedOn(ctx, instance))
	return slices.DeleteFunc(ips, func(ip v1alpha1.ExternalIP) bool { return ip.Name == g.ip.Name })
}

// recordedOn returns all such ExternalIPs, which the caller must not change.
func (g *gatherer) recordedOn(ctx context.Context, instance string) []v1alpha1.ExternalIP {
	ips, read := g.ipsByInstance[instance]
	if !read {
		var err error
		ips, err = kube.ByInstance.IPs(ctx, g.Client, instance)
		g.check(err)
		g.ipsByInstance[instance] = ips
	}
	return ips
}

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

func (d *destinations) isChosen(node string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.byNode[node] != ""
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
	if passedOver && (choice.Problem.Reason != "" || choice.Failover.NoStandby) {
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
		(records.Progressing(&ip.Status) || !meta.IsStatusConditionFalse(conditions, v1alpha1.ConditionReady))
}
