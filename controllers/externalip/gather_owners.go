package externalip

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/wanted"
)

// This file finds who else an address may belong to.

// named returns the addresses that the object may take without an allocation.
func (g *gatherer) named() []inventory.Observation {
	named := g.Inventory.Named(g.ip.Name)
	if g.ip.AddressID() != "" || g.ip.Deleting() {
		return named
	}
	// The cloud would refuse to allocate an IP that the account still has.
	requested := g.Inventory.Find(g.ip.RequestedIP())
	owner := ownership.Of(requested.Tags)
	if requested.Exists && owner.Cluster == g.ClusterID && owner.Name != g.ip.Name {
		named = append(named, requested)
	}
	return named
}

// rival finds another object that has an address's id, or else one that its tag names and that has no other.
func (g *gatherer) rival(ctx context.Context, address inventory.Observation) lifecycle.Rival {
	if !address.Exists {
		return lifecycle.Rival{}
	}
	others, err := kube.ByAddress.IPs(ctx, g.Client, address.ID)
	g.check(err)
	var recorded []string
	for i := range others {
		other := &others[i]
		hasID := other.Annotations[v1alpha1.AnnotationAddressID] == address.ID
		if hasID && other.Name != g.ip.Name && !other.ObserveOnly() && g.Scope.Has(other) {
			recorded = append(recorded, other.Name)
		}
	}
	if len(recorded) > 0 {
		return lifecycle.Rival{Name: slices.Min(recorded), Recorded: true}
	}

	owner := ownership.Of(address.Tags)
	if owner.Cluster != g.ClusterID || owner.Name == g.ip.Name {
		return lifecycle.Rival{}
	}
	named, err := kube.Find[v1alpha1.ExternalIP](ctx, g.reader(), owner.Name)
	g.check(err)
	if named == nil || named.ObserveOnly() {
		return lifecycle.Rival{}
	}
	ref := cmp.Or(named.AddressRef(), v1alpha1.AddressRef(named.RequestedIP()))
	if ref != "" && !address.Is(ref) {
		return lifecycle.Rival{}
	}
	return lifecycle.Rival{Name: named.Name, Recorded: named.AddressID() != ""}
}

// nextOwner finds another object whose spec names the address of one that is being deleted.
func (g *gatherer) nextOwner(ctx context.Context, in lifecycle.Input) lifecycle.NextOwner {
	address := in.Address.Address
	if !in.Address.Exists {
		return lifecycle.NextOwner{}
	}
	index, found := g.wanted(ctx, address), lifecycle.NextOwner{}
	for _, other := range index.Naming(address) {
		if other.Name == g.ip.Name || other.Deleting() {
			continue
		}
		if found.Name == "" || !found.KeepsNode && !other.ObserveOnly() {
			found = lifecycle.NextOwner{
				Name: "ExternalIP " + other.Name, Observes: other.ObserveOnly(), KeepsNode: g.keepsNode(ctx, other, in),
			}
		}
	}
	if found.Name != "" && !found.Observes {
		return found
	}
	for _, pool := range index.Listing(address) {
		if pool.Name != g.ip.Pool() && !pool.Deleting() {
			demand, err := lookup.Demand(ctx, g.reader())
			g.check(err)
			keepsNode := in.Location.Name != "" && demand.MustServe(pool.Name, in.Location.Labels)
			return lifecycle.NextOwner{Name: "pool " + pool.Name, KeepsNode: keepsNode}
		}
	}
	return found
}

// wanted has the objects that may want an address. For a release that is the API server's word.
func (g *gatherer) wanted(ctx context.Context, address provider.Address) (index wanted.Index) {
	var err error
	if g.confirming != nil && g.confirming.Action == lifecycle.Release {
		index, err = lookup.ConfirmedWanted(ctx, g.Cluster, address)
	} else {
		index, err = lookup.Wanted(ctx, g.Client, g.reader(), address)
	}
	g.check(err)
	return index
}

// keepsNode reports whether another object would leave the address on the node that it is on.
func (g *gatherer) keepsNode(ctx context.Context, other *v1alpha1.ExternalIP, in lifecycle.Input) bool {
	if in.Location.Name == "" {
		return false
	}
	s, err := g.surroundings(ctx, subject{ip: other, address: in.Address.Address, holder: in.Location}, in.Now)
	if err != nil {
		return false
	}
	choice := placement.Choose(other, s)
	return choice.Node.Name == in.Location.Name && choice.PodIP == records.BindingOf(&g.ip.Status).PodIP
}

// sharedIDCheck keeps the last answer of lookup.BoundByOtherCluster, which reads every address and so would make the
// cost of a mass deletion grow with the square of its size.
type sharedIDCheck struct {
	mu  sync.Mutex
	at  time.Time
	ips []string
}

func (g *gatherer) boundByOtherCluster(ctx context.Context) []string {
	g.sharedID.mu.Lock()
	defer g.sharedID.mu.Unlock()
	if g.Timing.Since(g.sharedID.at) > g.Timing.Poll || g.sharedID.at.Before(g.Inventory.Listing().At) {
		listed := !g.Inventory.Listing().At.IsZero()
		ips, err := lookup.BoundByOtherCluster(ctx, g.Client, g.ClusterID, g.Inventory.Addresses())
		g.check(err)
		g.sharedID.ips = ips
		if err == nil && listed {
			g.sharedID.at = g.Timing.Now()
		}
	}
	return g.sharedID.ips
}
