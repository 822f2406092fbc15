package poolplan

import (
	"cmp"
	"fmt"
	"slices"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// needsMember reports whether a node could be bound now, and has no member that will get an address.
func (a *assigner) needsMember(node *facts.Node) bool {
	if current := a.byNode[node.Name]; current != nil && (!current.replaceable() || !a.x.seesCloud()) {
		return false
	}
	_, waits := a.waits.nodes[node.Name]
	return !waits && node.Instance != "" && a.x.onInstance[node.Instance] == nil && a.x.entitled(node) &&
		!a.x.Instances[node.Instance].refuses(a.x.Now)
}

// returnToNodes gives each node the address that its instance had last, or keeps the node waiting for it.
func (a *assigner) returnToNodes() {
	for _, node := range a.x.asking {
		o, current := a.stock.left(a.stock.byInstance[node.Instance]), a.byNode[node.Name]
		if o == nil || a.x.Instances[node.Instance].bindRefused() {
			continue
		}
		// A cordon would not have taken the address away, had its member not been deleted.
		wantsIt := a.needsMember(node) && (!node.Draining || o.source != fromFree)
		// The node needs nothing while a deleted member is still on it, but will in a moment.
		aboutToLoseIt := o.wasServing() && o.address.Bound() && current == nil
		if aboutToLoseIt || wantsIt && a.affords(current)(o.class) && sameLocation(o.location, node.Location) {
			a.giveOfferToNode(o, node)
		}
	}
}

// serveNodes finds a member for each node that needs one: oldest first, but those that have refused a binding last.
func (a *assigner) serveNodes(from supply) {
	var willing, refusing []*facts.Node
	for _, node := range a.x.asking {
		a.countHandover(node)
		if a.x.Instances[node.Instance].bindRefused() {
			refusing = append(refusing, node)
		} else {
			willing = append(willing, node)
		}
	}
	var lacking, heldBack bool
	for _, node := range slices.Concat(willing, refusing) {
		if node.Draining || !a.needsMember(node) || a.serveNode(node) || !a.mayCostOthers(node) {
			continue
		}
		lacking = true
		if a.stock.best(func(c class) bool { return c.inTurn && sameLocation(c.location, node.Location) }, "") != nil {
			a.waits.nodes[node.Name], heldBack = a.handoverLimited(), true
		}
	}

	if lacking {
		a.waits.draining = from.undecided
	}
	if heldBack {
		// The drain of any of these would let another handover begin.
		a.waits.draining = slices.Concat(a.waits.draining, a.handingOver)
		for _, o := range from.offers {
			if o.inTurn && a.stock.left(o) != nil {
				a.waits.draining = append(a.waits.draining, o.member.node)
			}
		}
	}
}

// serveNode reports whether the pool has something for a node. A free member is given at once. Whatever costs money or
// another node's address waits until the instance is known to be fit.
func (a *assigner) serveNode(node *facts.Node) bool {
	check, affords := a.x.Instances[node.Instance], a.affords(a.byNode[node.Name])
	suits := func(c class) bool {
		switch {
		case !affords(c) || !sameLocation(c.location, node.Location):
			return false
		case c.source == fromHandover:
			return a.mayCostOthers(node) && (!c.inTurn || len(a.handingOver) < a.x.Pool.MaxConcurrentHandovers())
		}
		// A trial is made with an address that the pool has anyway.
		return c.source == fromFree || !check.onlyOnTrial(a.x.Now) && (c.source != fromBlank || !check.bindRefused())
	}
	o := a.stock.best(suits, "")
	if check.bindRefused() {
		o = a.bestForTrial(node, suits)
	}
	switch {
	case o == nil:
		return false
	case check.Unread && o.source != fromFree && o.source != fromBlank:
		a.waits.unread = append(a.waits.unread, node.Instance)
		a.waits.nodes[node.Name] = cmp.Or(check.ReadFailure,
			problems.Because(v1alpha1.ReasonMemberPending, "checking instance "+node.Instance))
	default:
		a.giveOfferToNode(o, node)
	}
	return true
}

// bestForTrial picks the offer for a node that the cloud has refused a binding. The fault may have been the address's,
// so that is another one if there is a free one. It may also be the account's, so it is none that another node awaits.
func (a *assigner) bestForTrial(node *facts.Node, suits func(class) bool) *offer {
	nobodys := func(c class) bool { return !c.lastNodeWaits && suits(c) }
	free := func(c class) bool { return c.source == fromFree && nobodys(c) }
	own := a.stock.left(a.stock.byInstance[node.Instance])
	if own != nil && !suits(own.class) {
		own = nil
	}
	return cmp.Or(a.stock.best(free, a.x.Instances[node.Instance].RefusedAddressID), own, a.stock.best(nobodys, ""))
}

// mayCostOthers reports whether a node is worth a handover.
func (a *assigner) mayCostOthers(node *facts.Node) bool {
	return a.x.mode == modeServing && !a.x.ListingOutdated && !a.x.unreadyTooLong(node, nil) &&
		!a.x.Instances[node.Instance].onlyOnTrial(a.x.Now)
}

func (a *assigner) giveOfferToNode(o *offer, node *facts.Node) {
	m := a.takeInPlaceOf(a.byNode[node.Name], o)
	if m == nil {
		a.waits.nodes[node.Name] = problems.Because(v1alpha1.ReasonMemberPending,
			fmt.Sprintf("pool %s gives the node %s once a deleted member has gone", a.x.Pool.Name, o.address.IP))
		return
	}
	a.giveToNode(m, node.Name)
	if o.source == fromHandover {
		a.countHandover(a.x.nodes[o.member.node])
	}
}

// countHandover counts a node that has given up its address, or is to, and is not drained yet. Its gated pods are
// unready, and so use up a disruption budget.
func (a *assigner) countHandover(node *facts.Node) {
	if !node.Draining || a.x.Drained.Has(node.Name) || a.byNode[node.Name] != nil {
		return
	}
	hadAddress := node.Served || a.x.ours(a.x.onInstance.at(node.Instance))
	if hadAddress && !a.x.servedByOthers.Has(node.Name) {
		a.handingOver = append(a.handingOver, node.Name)
	}
}

func (a *assigner) handoverLimited() problems.Problem {
	cause := fmt.Sprintf("pool %s has reached its handover.maxConcurrent of %d, and waits for the drain of %s",
		a.x.Pool.Name, a.x.Pool.MaxConcurrentHandovers(), nameNodes(a.handingOver))
	return problems.Because(v1alpha1.ReasonHandoverLimited, cause).
		WithRemedy("if that lasts, find out what blocks the drain, or raise handover.maxConcurrent")
}
