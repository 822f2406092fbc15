package externalip

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/podaddress"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// subject is an ExternalIP that a node is chosen for: the one being reconciled, or one whose wishes matter to it.
type subject struct {
	ip      *v1alpha1.ExternalIP
	address provider.Address
	// holder is the node that the address is on, or zero.
	holder facts.Node
}

// choose picks the node for the object that is being reconciled.
func (g *gatherer) choose(ctx context.Context, own subject, now time.Time) placement.Choice {
	s, err := g.surroundings(ctx, own, now)
	if err != nil {
		problem := problems.Because(v1alpha1.ReasonInvalidSpec, "spec.nodeSelector: "+err.Error())
		return placement.Choice{Undecided: true, Problem: problem.WithRemedy("correct the selector")}
	}
	if own.ip.BindsToPod() && g.Cloud.Parts().PodNetwork == nil {
		problem := problems.Because(v1alpha1.ReasonInvalidSpec, provider.ErrCannotBindToPods.Error())
		return placement.Choice{Undecided: true, Problem: problem.WithRemedy("set bindTo: Node")}
	}
	if s.Holder.Name != "" && placement.MayServeNothing(own.ip, s) {
		s.Seeker = g.seekerOf(ctx, own.ip, s.Holder, now)
	}
	if own.ip.PlacementMode() == v1alpha1.PlacementFloating {
		return g.destinations.reserve(own.ip, s, g.Timing)
	}
	return placement.Choose(own.ip, s)
}

// surroundings fails only for a selector that is not valid.
func (g *gatherer) surroundings(ctx context.Context, of subject, now time.Time) (placement.Surroundings, error) {
	s := placement.Surroundings{
		Now: now, Holder: of.holder, Location: g.locationOf(of), Unbound: !of.address.Bound(),
		ProbeResult: g.prober.Result, ProbeGrace: g.Timing.ProbeGrace,
		Occupant: func(node facts.Node) string { return g.occupant(ctx, of, node) },
		Refused: func(node facts.Node) bool {
			return of.ip == g.ip && g.backoffs.Refused(node.Instance, now, g.Timing)
		},
	}
	// An address that is detached, or whose binding failed for a passing cause, still belongs to that node.
	binding := records.BindingOf(&of.ip.Status)
	if !of.address.Bound() && binding.Exists() && binding.Phase != v1alpha1.BindingLeaving {
		if last := g.nodeOn(ctx, binding.InstanceID); !s.Refused(last) && s.Occupant(last) == "" {
			s.Holder = last
		}
	}

	switch of.ip.PlacementMode() {
	case v1alpha1.PlacementNamed:
		if node := g.node(ctx, of.ip.Spec.NodeName); node.Name != "" {
			s.Nodes = []facts.Node{node}
		} else {
			s.FreedByPool = g.poolOf(ctx, of.ip) != nil
		}
	case v1alpha1.PlacementFloating:
		selector, err := facts.Selector(of.ip.Spec.NodeSelector)
		if err != nil {
			return s, err
		}
		if _, mayRefuseMove := of.ip.RequestedMove(); !mayRefuseMove { // Only a refusal names the occupant.
			s.Occupant = func(node facts.Node) string { return g.anyOccupant(ctx, of, node) }
		}
		s.Nodes = g.matching(ctx, of.ip, selector, s)
		s.Needed = func(node facts.Node) bool { return g.needed(ctx, of.ip, node.Name) }
		if placement.LacksEndpoint(of.ip, s.Holder.Name) {
			s.Contested = g.contested(ctx, of.ip, s.Holder.Name)
		}
	case v1alpha1.PlacementFollowing:
		if network := g.Cloud.Parts().PodNetwork; network != nil {
			s.HowToUseOwnIP = network.HowToKeepSource()
		}
		if pod := g.boundPod(ctx, of.ip); pod != nil {
			s.PodKeepsIP, s.PodUsesOwnIP = true, g.keepsSource(ctx, pod)
		}
		s.Pods, s.MissingPod = g.pods(ctx, of.ip)
		s.Contested = g.contested(ctx, of.ip, s.Holder.Name)
	default:
	}
	return s, nil
}

// locationOf returns the part of the region that an address is in, or is going to be allocated in.
func (g *gatherer) locationOf(of subject) string {
	locations := g.Cloud.Parts().Locations
	if locations == nil {
		return ""
	}
	return cmp.Or(of.address.Location, locations.RequestedLocation(of.ip.Spec.CloudOptions))
}

// matching returns the nodes that a floating address chooses among. It reads them all only if it has to.
func (g *gatherer) matching(
	ctx context.Context, ip *v1alpha1.ExternalIP, selector labels.Selector, s placement.Surroundings,
) (nodes []facts.Node) {
	matches := func(node facts.Node) bool { return node.Name != "" && selector.Matches(labels.Set(node.Labels)) }
	if matches(s.Holder) {
		nodes = append(nodes, s.Holder)
		if s.Holder.Ready && !placement.LacksEndpoint(ip, s.Holder.Name) && !placement.SeeksStandby(ip, s) {
			s.Nodes = nodes
			if standby := g.node(ctx, ip.Status.StandbyNodeName); matches(standby) {
				s.Nodes = []facts.Node{s.Holder, standby}
			}
			if !placement.LacksStandby(ip, s) {
				return s.Nodes
			}
		}
	}
	// The node that it is on its way to will do, unless that has itself been unready since the holder has. Then
	// only the others can tell whether there was an outage.
	chosen := g.node(ctx, g.destinations.nodeOf(ip.Name))
	_, requested := ip.RequestedMove()
	stillGood := matches(chosen) && chosen.Ready && !chosen.Draining && chosen.Obstacle().Reason == "" &&
		!s.Refused(chosen) && s.Occupant(chosen) == "" && !placement.LacksEndpoint(ip, chosen.Name) &&
		!requested && !placement.FailsProbe(ip, s, chosen)
	if stillGood && (len(nodes) == 0 || s.Holder.Ready || !chosen.Since.After(s.Holder.Since)) {
		return append(nodes, chosen)
	}

	all := g.allMatching(ctx, selector)
	if len(nodes) == 0 || slices.ContainsFunc(all, func(node facts.Node) bool { return node.Name == s.Holder.Name }) {
		return all
	}
	return append(nodes, all...) // The API server has shown labels on the holder that the cache lacks.
}

// allMatching returns the nodes that a selector matches, which the caller must not change.
func (g *gatherer) allMatching(ctx context.Context, selector labels.Selector) []facts.Node {
	nodes, read := g.nodesBySelector[selector.String()]
	if read {
		return nodes
	}
	var list corev1.NodeList
	g.check(g.Client.List(ctx, &list, client.MatchingLabelsSelector{Selector: selector}, client.UnsafeDisableDeepCopy))
	nodes = make([]facts.Node, 0, len(list.Items))
	for i := range list.Items {
		name := list.Items[i].Name
		if _, read := g.nodes[name]; !read && !g.confirmsNode(name) {
			nodes = append(nodes, lookup.NodeOf(&list.Items[i], g.Cloud))
		} else if node := g.node(ctx, name); node.Name != "" && selector.Matches(labels.Set(node.Labels)) {
			nodes = append(nodes, node)
		}
	}
	g.nodesBySelector[selector.String()] = nodes
	return nodes
}

func (g *gatherer) pods(ctx context.Context, ip *v1alpha1.ExternalIP) (pods []facts.Pod, missing problems.Problem) {
	candidates, err := lookup.PodsThatMayMean(ctx, g.reader(), ip)
	g.check(err)
	var first *corev1.Pod
	for i := range candidates {
		pod := &candidates[i]
		node, attracted := g.node(ctx, pod.Spec.NodeName), g.attractedBy(ctx, pod)
		if node.Name != "" && attracted != nil && attracted.Name == ip.Name {
			summary := facts.PodOf(pod, node)
			summary.UsesOwnIP = ip.BindsToPod() && g.keepsSource(ctx, pod)
			pods = append(pods, summary)
		}
		if pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil && (first == nil || pod.Name < first.Name) {
			first, missing = pod, podaddress.Unscheduled(pod)
		}
	}
	if len(pods) == 0 && len(candidates) > 0 && g.claimAwaitsPool(ctx, ip) {
		missing = problems.NoSuchPool(ip.Pool())
	}
	return pods, missing
}

// claimAwaitsPool reports whether a member's claim has been made again, and no pool is there to give it the member.
func (g *gatherer) claimAwaitsPool(ctx context.Context, ip *v1alpha1.ExternalIP) bool {
	if !ip.Claimed() || g.poolOf(ctx, ip) != nil {
		return false
	}
	claim, err := kube.FindIn[v1alpha1.ExternalIPClaim](ctx, g.Client, ip.Claim())
	g.check(err)
	return claim != nil && claim.UID != ip.Spec.ClaimRef.UID
}

// attractedBy returns the ExternalIP that would follow a pod, or nil.
func (g *gatherer) attractedBy(ctx context.Context, pod *corev1.Pod) *v1alpha1.ExternalIP {
	use, err := lookup.UseOf(ctx, g.Cluster, pod)
	g.check(err)
	if !facts.Running(pod) || !use.Attracts(pod) {
		return nil
	}
	return use.IP
}

// contested reports whether another ExternalIP names a node, or follows a pod on it. A claim's address also gives
// way to the node's pool.
func (g *gatherer) contested(ctx context.Context, ip *v1alpha1.ExternalIP, node string) bool {
	return g.drawsAnother(ctx, ip, node) || ip.Claimed() && g.asksAPool(ctx, node)
}

// needed also counts an address that waits with an endpoint of its Service on the node.
func (g *gatherer) needed(ctx context.Context, ip *v1alpha1.ExternalIP, node string) bool {
	waiting, err := kube.ByTrait.IPs(ctx, g.Client, kube.WaitsWithEndpointOn(node))
	g.check(err)
	hasFewerNodes := func(other v1alpha1.ExternalIP) bool { return placement.HasFewerEndpointNodes(&other, ip) }
	return slices.ContainsFunc(waiting, hasFewerNodes) || g.drawsAnother(ctx, ip, node)
}

func (g *gatherer) drawsAnother(ctx context.Context, ip *v1alpha1.ExternalIP, node string) bool {
	ips, ipsErr := kube.ByNode.IPs(ctx, g.Client, node)
	pods, podsErr := kube.ByNode.Pods(ctx, g.Client, node)
	g.check(errors.Join(ipsErr, podsErr))
	namesIt := func(other v1alpha1.ExternalIP) bool { return other.Spec.NodeName == node }
	isFollowed := func(pod corev1.Pod) bool {
		other := g.attractedBy(ctx, &pod)
		return other != nil && other.Name != ip.Name && !other.BindsToPod() &&
			placement.MayGoTo(other, g.node(ctx, node))
	}
	return slices.ContainsFunc(ips, namesIt) || slices.ContainsFunc(pods, isFollowed)
}

func (g *gatherer) asksAPool(ctx context.Context, node string) bool {
	demand, err := lookup.Demand(ctx, g.Client)
	g.check(err)
	return node != "" && demand.Winner(g.node(ctx, node).Labels) != ""
}
