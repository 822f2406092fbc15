package externalip

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/placement"
)

// findSwap looks for addresses that each wait for the next one's node, and the last for that of the address being
// reconciled. None of them can move unless one leaves first. It returns where this one would go, and the swap.
func (g *gatherer) findSwap(ctx context.Context, own subject, now time.Time) (placement.Choice, lifecycle.Swap) {
	if !own.isWhereWePutIt() || own.ip.SpecMet() {
		return placement.Choice{}, lifecycle.Swap{}
	}
	if choice, swap := g.joinSwap(ctx, own, now); swap.With != "" {
		return choice, swap
	}
	waiting, err := kube.ByTrait.IPs(ctx, g.Client, kube.WaitsOnNode)
	g.check(err)
	search := swapSearch{now: now, instances: sets.New(own.holder.Instance), visited: sets.New[string]()}
	for i := range waiting {
		search.instances.Insert(records.BindingOf(&waiting[i].Status).InstanceID)
	}
	return g.followWaits(ctx, own, search)
}

// swapSearch is the state of one search for a cycle.
type swapSearch struct {
	now time.Time
	// instances are the only ones that a cycle can pass through: our own, and those whose addresses wait.
	instances sets.Set[string]
	// visited has the wishesKey of each address that has been followed.
	visited sets.Set[string]
}

// joinSwap lets the address leave at once if one that has already left waits for its node. Where a move takes two
// calls, that one would otherwise be on no node until all the others had moved, one after another.
func (g *gatherer) joinSwap(ctx context.Context, own subject, now time.Time) (placement.Choice, lifecycle.Swap) {
	others := g.others(ctx, own.holder.Instance)
	at := slices.IndexFunc(others, func(other v1alpha1.ExternalIP) bool {
		move := records.MoveOf(&other.Status)
		return move.To.InstanceID == own.holder.Instance && move.SwapWith != "" && !move.GoingBack
	})
	if at < 0 || g.Cloud.Capabilities().MovesInOneCall {
		return placement.Choice{}, lifecycle.Swap{}
	}
	for _, wish := range g.blockedWishes(ctx, own, now, func(string) bool { return true }) {
		if g.waitsForANode(wish.occupant) || isLeaving(wish.occupant.ip, wish.choice.Node.Instance) {
			target := inventory.OnInstance(wish.choice.Node.Instance, own.ip.Spec.CloudOptions)
			return wish.choice, lifecycle.Swap{With: others[at].Name, Targets: []inventory.Destination{target}}
		}
	}
	return placement.Choice{}, lifecycle.Swap{}
}

// isLeaving is also true once the move is recorded as a binding, until the status shows the new place.
func isLeaving(ip *v1alpha1.ExternalIP, instance string) bool {
	move, binding := records.MoveOf(&ip.Status), records.BindingOf(&ip.Status)
	hasJustMoved := ip.Status.InstanceID == instance && binding.Active() && !binding.Names(instance)
	return (move.From.InstanceID == instance || hasJustMoved) && !move.GoingBack
}

func isRefused(ip *v1alpha1.ExternalIP) bool { return ip.Status.Blocked && ip.Status.Wait == nil }

// gatherSwapUndo finds out whether the others of a swap have failed, or are going back.
func (g *gatherer) gatherSwapUndo(ctx context.Context, in *lifecycle.Input) {
	own := records.MoveOf(&g.ip.Status)
	instance := cmp.Or(in.Location.Instance, own.To.InstanceID)
	for _, other := range g.others(ctx, instance) {
		move, current := records.MoveOf(&other.Status), records.History(other.Status.History).Current()
		isBack := own.To.InstanceID == instance && current != nil && current.InstanceID == instance &&
			current.Cause == v1alpha1.CauseMovedBack && current.From != nil && current.From.After(own.Since.Time)
		if isBack || move.GoingBack && move.From.InstanceID == instance {
			in.TakenBackBy = other.Name
		}
		in.PartnerRefused = in.PartnerRefused || other.Status.InstanceID == instance && isRefused(&other)
		in.OccupantLeaves = in.OccupantLeaves || isLeaving(&other, instance)
	}
	if own.SwapWith != "" {
		partner, err := kube.Find[v1alpha1.ExternalIP](ctx, g.Client, own.SwapWith)
		g.check(err)
		in.PartnerRefused = in.PartnerRefused || partner != nil && partner.Status.NodeName != "" &&
			partner.Status.InstanceID != own.From.InstanceID && isRefused(partner)
	}
	if in.TakenBackBy == "" {
		return
	}
	for _, entry := range slices.Backward(g.ip.Status.History) {
		if entry.InstanceID != instance {
			if node := g.nodeOn(ctx, entry.InstanceID); node.Ready {
				in.CameFrom = node
			}
			return
		}
	}
}

// followWaits goes from an address to the occupants that it waits for, until one is the address being reconciled.
func (g *gatherer) followWaits(
	ctx context.Context, from subject, search swapSearch,
) (placement.Choice, lifecycle.Swap) {
	for _, wish := range g.blockedWishes(ctx, from, search.now, search.instances.Has) {
		target := inventory.OnInstance(wish.choice.Node.Instance, from.ip.Spec.CloudOptions)
		if wish.occupant.ip.Name == g.ip.Name {
			return wish.choice, lifecycle.Swap{With: from.ip.Name, Targets: []inventory.Destination{target}}
		}
		if search.visited.Has(wish.occupant.wishesKey()) || !g.waitsForANode(wish.occupant) {
			continue
		}
		search.visited.Insert(wish.occupant.wishesKey())
		if _, swap := g.followWaits(ctx, wish.occupant, search); swap.With != "" {
			swap.Targets = append(swap.Targets, target)
			return wish.choice, swap
		}
	}
	return placement.Choice{}, lifecycle.Swap{}
}

// wishesKey is the same for addresses that choose among the same nodes, so that a search follows only one of them.
func (s subject) wishesKey() string {
	spec := s.ip.Spec
	if spec.NodeSelector == nil || spec.ClaimRef != nil && spec.ClaimRef.EndpointNodes != nil {
		return s.ip.Name
	}
	return s.address.Location + " " + metav1.FormatLabelSelector(spec.NodeSelector)
}

// wish is a node that an address would move to if its occupant left.
type wish struct {
	choice   placement.Choice
	occupant subject
}

// blockedWishes returns those for the instances that matter, and none for an address that can move as things are.
func (g *gatherer) blockedWishes(
	ctx context.Context, of subject, now time.Time, matters func(instance string) bool,
) (wishes []wish) {
	s, err := g.surroundings(ctx, of, now)
	if err != nil {
		return nil
	}
	current := placement.Choose(of.ip, s)
	if current.Problem.Reason == "" && s.Occupant(current.Node) == "" {
		return nil
	}
	candidates := slices.Clip(s.Nodes)
	for _, pod := range s.Pods {
		candidates = append(candidates, pod.Node)
	}
	var holder []facts.Node
	if slices.ContainsFunc(s.Nodes, func(node facts.Node) bool { return node.Name == s.Holder.Name }) {
		holder = []facts.Node{s.Holder}
	}
	for _, node := range candidates {
		if !matters(node.Instance) {
			continue
		}
		occupant := g.reserver(ctx, of, node)
		if occupant == nil {
			continue
		}
		// One that is Ready is where it belongs, and the object being reconciled may have a newer status.
		if occupant.Name != g.ip.Name && !unready(occupant) {
			continue
		}
		vacated := s
		if len(s.Nodes) > 0 {
			vacated.Nodes = append([]facts.Node{node}, holder...) // None of the others is to be had.
		}
		vacated.Occupant = func(other facts.Node) string {
			if other.Name == node.Name {
				return ""
			}
			return s.Occupant(other)
		}
		if choice := placement.Choose(of.ip, vacated); choice.Node.Name == node.Name {
			address := g.Inventory.Find(occupant.AddressID()).Address
			wishes = append(wishes, wish{choice, subject{ip: occupant, address: address, holder: node}})
		}
	}
	return wishes
}

// isWhereWePutIt reports whether an address is on a node, and may be taken off it.
func (s subject) isWhereWePutIt() bool {
	return s.holder.Name != "" && s.address.Association.InstanceID == s.holder.Instance &&
		records.BindingOf(&s.ip.Status).Names(s.holder.Instance) &&
		!s.address.Busy && !s.address.ReleasedOnUnbind && s.address.Unusable == ""
}

// waitsForANode reports whether another ExternalIP has said, for its current spec, that only an occupant keeps it
// from moving.
func (g *gatherer) waitsForANode(other subject) bool {
	ip := other.ip
	return other.isWhereWePutIt() && g.Scope.Has(ip) && !ip.Deleting() &&
		ip.Status.ObservedGeneration == ip.Generation &&
		!meta.IsStatusConditionTrue(ip.Status.Conditions, v1alpha1.ConditionPaused) &&
		records.WaitOf(&ip.Status).For == v1alpha1.WaitVacantNode
}
