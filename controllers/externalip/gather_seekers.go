package externalip

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/placement"
)

// seekerOf says how much the floating addresses that find no vacant node need the one that ip is on. Each needs only
// one node, so of the addresses that serve nothing, the first by name give way.
func (g *gatherer) seekerOf(
	ctx context.Context, ip *v1alpha1.ExternalIP, holder facts.Node, now time.Time,
) placement.Seeker {
	seekers, err := kube.ByTrait.IPs(ctx, g.Client, kube.WithoutVacantNode)
	g.check(err)
	seekers = slices.DeleteFunc(seekers, func(seeker v1alpha1.ExternalIP) bool {
		return !g.Scope.Has(&seeker) || g.needOf(&seeker, holder) == placement.NoSeeker ||
			g.hasVacantNodeNow(ctx, &seeker, now)
	})
	if len(seekers) == 0 {
		return placement.NoSeeker
	}
	others, err := kube.ByTrait.IPs(ctx, g.Client, kube.UnreadyOnNode)
	g.check(err)
	slices.SortFunc(others, func(a, b v1alpha1.ExternalIP) int { return cmp.Compare(a.Name, b.Name) })
	lacking := len(seekers)
	for i := 0; i < len(others) && others[i].Name < ip.Name; i++ {
		if g.givesWay(ctx, &others[i], seekers, now) {
			if lacking--; lacking == 0 {
				return placement.NoSeeker
			}
		}
	}
	return g.greatestNeed(seekers, holder)
}

func (g *gatherer) subjectOf(ctx context.Context, ip *v1alpha1.ExternalIP) subject {
	return subject{ip: ip, address: g.Inventory.Find(ip.AddressID()).Address, holder: g.node(ctx, ip.HeldNode())}
}

// hasVacantNodeNow reports whether a node has come free that a seeker's status does not show yet.
func (g *gatherer) hasVacantNodeNow(ctx context.Context, seeker *v1alpha1.ExternalIP, now time.Time) bool {
	s, err := g.surroundings(ctx, g.subjectOf(ctx, seeker), now)
	return err == nil && placement.HasVacantNode(seeker, s)
}

func (g *gatherer) needOf(seeker *v1alpha1.ExternalIP, node facts.Node) placement.Seeker {
	location := g.locationOf(subject{ip: seeker, address: g.Inventory.Find(seeker.AddressID()).Address})
	return placement.AsSeeker(seeker, location, node)
}

func (g *gatherer) greatestNeed(seekers []v1alpha1.ExternalIP, node facts.Node) (most placement.Seeker) {
	for i := range seekers {
		most = max(most, g.needOf(&seekers[i], node))
	}
	return most
}

// givesWay reports whether another address would leave its node now for one of these seekers.
func (g *gatherer) givesWay(
	ctx context.Context, ip *v1alpha1.ExternalIP, seekers []v1alpha1.ExternalIP, now time.Time,
) bool {
	other := g.subjectOf(ctx, ip)
	need := g.greatestNeed(seekers, other.holder)
	paused := meta.IsStatusConditionTrue(ip.Status.Conditions, v1alpha1.ConditionPaused)
	if need == placement.NoSeeker || paused || ip.Status.Blocked || !g.Scope.Has(ip) {
		return false
	}
	s, err := g.surroundings(ctx, other, now)
	s.Seeker = need
	return err == nil && placement.Choose(ip, s).Node.Name == ""
}
