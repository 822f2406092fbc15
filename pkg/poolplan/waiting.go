package poolplan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// advice is what decides which steps a waiting node's reader can really take.
type advice struct {
	// assigned are the members that their nodes could give up, and free are those that no node has.
	assigned, free []*member
	// useless is a member that counts against the maximum and can go to no node, or nil.
	useless *member
}

func (p *planner) newAdvice() advice {
	var found advice
	for _, m := range p.membersThat(func(m *member) bool { return !p.belongsToClaim(m) }) {
		switch {
		case m.address.ID != "" && p.movable(m) && m.node == "":
			found.free = append(found.free, m)
		case m.address.ID != "" && p.movable(m) && !p.deselected(m):
			found.assigned = append(found.assigned, m)
		case m.old != nil && m.node == "" && !m.frozen() && !m.remove && !m.leaves && !p.movable(m):
			found.useless = cmp.Or(found.useless, m)
		}
	}
	return found
}

func (p *planner) whyWaiting(node *facts.Node, advice advice) problems.Problem {
	pool, m := p.Pool, p.assigned[node.Name]
	check, occupant := p.Instances[node.Instance], p.onInstance.at(node.Instance)
	switch {
	case pool.Spec.Paused:
		return problems.Because(v1alpha1.ReasonPaused, "pool "+pool.Name+" is paused").
			WithRemedy("unset its spec.paused")
	case pool.Deleting():
		return problems.Because(v1alpha1.ReasonDeleting, "pool "+pool.Name+" is being deleted").
			WithRemedy("give the node another pool, or create this one again once it has gone")
	case check.Unfit.Reason != "":
		return check.Unfit
	case check.bindRefused():
		return p.whyRefused(node, advice)
	case m != nil:
		return whyNotBound(m)
	case p.Invalid != nil:
		return p.invalidSpec()
	case node.Obstacle().Reason != "":
		return node.Obstacle()
	case occupant.ID != "":
		return problems.Occupied(node.Name, occupant.IP)
	case !p.seesCloud():
		return p.ListingProblem
	case p.comingBack[node.Name] != nil:
		return problems.Because(v1alpha1.ReasonMemberPending,
			"the release of ExternalIP "+p.comingBack[node.Name].name+" is cancelled, so that this node can have it")
	case slices.Contains(p.plan.Unread, node.Instance):
		return cmp.Or(check.ReadFailure, problems.Because(v1alpha1.ReasonMemberPending,
			"checking instance "+node.Instance))
	case p.restored.Reason != "":
		return p.restored
	case p.ListingOutdated:
		return problems.Because(v1alpha1.ReasonAdopting, "pool "+pool.Name+" is looking for existing addresses")
	case p.handoverLimited[node.Name].Reason != "":
		return p.handoverLimited[node.Name]
	}
	return p.whyNoMember(node, advice)
}

// whyNotBound passes on the problem of a member that has not reached its node.
func whyNotBound(m *member) problems.Problem {
	if !m.reassigned() {
		if problem := m.readyProblem(); !problem.Routine() {
			return problem.WithCause("ExternalIP " + m.name + ": " + problem.Cause())
		}
	}
	return problems.Because(v1alpha1.ReasonMemberPending, "ExternalIP "+m.name+" is on its way").
		WithRemedy("no action is needed")
}

// whyRefused passes on the cloud's refusal, and says how long the node must wait if there is nothing to try it with.
func (p *planner) whyRefused(node *facts.Node, advice advice) problems.Problem {
	check := p.Instances[node.Instance]
	if p.assigned[node.Name] != nil || slices.ContainsFunc(advice.free, p.fitting(node)) {
		return check.Refusal
	}
	if !p.Now.Before(check.forgivenAt()) {
		return p.whyNoMember(node, advice)
	}
	cause := fmt.Sprintf("%s, and until %s the node is only tried again when pool %s has a free address",
		check.Refusal.Cause(), check.forgivenAt().UTC().Format(time.RFC3339), p.Pool.Name)
	return check.Refusal.WithCause(cause)
}

// whyNoMember says why the pool has nothing for a node that could take an address.
func (p *planner) whyNoMember(node *facts.Node, advice advice) problems.Problem {
	pool, handover := p.Pool, ""
	if at := slices.IndexFunc(advice.assigned, p.fitting(node)); at >= 0 {
		handover = fmt.Sprintf("%s a node that should give up its address, such as %s (handover policy %s)",
			causesHandover[pool.HandoverPolicy()], advice.assigned[at].node, pool.HandoverPolicy())
	}
	if pool.MayAllocate() && !sameLocation(p.Location, node.Location) {
		cause := fmt.Sprintf("node %s needs an address in %s, but the template of pool %s asks for one in %s",
			node.Name, node.Location, pool.Name, p.Location)
		return problems.Because(v1alpha1.ReasonOtherLocation, cause).
			WithRemedy("remove that location from the template, or give the node another pool")
	}

	where, unwanted := "", advice.useless
	if len(advice.free) > 0 && !slices.ContainsFunc(advice.free, p.fitting(node)) {
		where, unwanted = " in "+node.Location, cmp.Or(unwanted, advice.free[0])
	}
	if p.hasRoom() {
		cause := "pool " + pool.Name + " has no free address" + where + " and may not allocate"
		return problems.Because(v1alpha1.ReasonPoolExhausted, cause).
			WithRemedy(anyOf("add an address that the pool's spec.existing selects", "set existing.allowAllocation",
				handover))
	}

	raise, makeRoom := "raise maxAddresses", ""
	if !pool.MayAllocate() && !p.adoptsMore && len(p.canTakeOver) == 0 {
		raise += " and add an address to existing"
	} else if unwanted != nil && pool.MayAllocate() && p.belowMaximum(len(p.members)-1) {
		makeRoom = "delete ExternalIP " + unwanted.name + ", which this node cannot use"
		if p.protects(unwanted) {
			makeRoom += ", after unsetting the pool's deletionProtection"
		}
	}
	cause := fmt.Sprintf("pool %s is at its maximum of %d addresses", pool.Name, *pool.Spec.MaxAddresses)
	if where != "" {
		cause += ", and has no free one" + where
	}
	return problems.Because(v1alpha1.ReasonPoolAtMaximum, cause).WithRemedy(anyOf(raise, makeRoom, handover))
}

// causesHandover has the kubectl verb that makes a node give up its address under each policy.
var causesHandover = map[v1alpha1.HandoverPolicy]string{
	v1alpha1.HandoverWhenGone:     "delete",
	v1alpha1.HandoverWhenDrained:  "drain",
	v1alpha1.HandoverWhenDraining: "cordon",
}
