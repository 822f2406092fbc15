package poolplan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// holders names the nodes that a member's address is on.
func (r reporter) holders() sets.Set[string] {
	holders := sets.New[string]()
	for _, m := range r.x.stored {
		holders.Insert(m.old.HeldNode())
	}
	return holders
}

// waitingNodes is the one place that says why a node waits. The node's Events, the pool's status and the plugin all
// show its answer.
func (r reporter) waitingNodes() (waiting []Wait) {
	holders, advice := r.holders(), r.newAdvice()
	for _, node := range r.x.asking {
		hasMember := r.byNode[node.Name] != nil
		if !holders.Has(node.Name) && !node.Draining && (hasMember || r.x.entitled(node)) {
			waiting = append(waiting, Wait{node.Name, node.UID, hasMember, r.whyWaiting(node, advice)})
		}
	}
	return waiting
}

// advice is what decides which steps a waiting node's reader can really take.
type advice struct {
	// assigned are members that their nodes could give up, and free are some that no node has: one for each location.
	assigned, free []*member
	// useless is a member that counts against the maximum and can go to no node, or nil.
	useless *member
	// more means that only maxAddresses keeps an existing address out of the pool.
	more bool
}

func (r reporter) newAdvice() (found advice) {
	withLocation := func(members []*member, m *member) []*member {
		if slices.ContainsFunc(members,
			func(other *member) bool { return other.address.Location == m.address.Location }) {
			return members
		}
		return append(members, m)
	}
	had := sets.New[string]()
	for _, m := range r.members {
		had.Insert(m.address.ID)
		switch movable := r.x.movable(m); {
		case r.x.belongsToClaim(m):
		case movable && m.address.ID != "" && m.node == "":
			found.free = withLocation(found.free, m)
		case movable && m.address.ID != "" && !r.x.deselected(m):
			found.assigned = withLocation(found.assigned, m)
		case !movable && m.old != nil && m.node == "" && !m.frozen() && !m.remove && !m.leaves:
			found.useless = cmp.Or(found.useless, m)
		}
	}
	found.more = slices.ContainsFunc(r.x.withoutObject, func(address *provider.Address) bool {
		when, _ := r.x.adoptionOf(address)
		return when != notAdopted && !had.Has(address.ID)
	})
	return found
}

// fitting returns the first of some members that a node could use, or nil.
func fitting(members []*member, node *facts.Node) *member {
	for _, m := range members {
		if sameLocation(m.address.Location, node.Location) {
			return m
		}
	}
	return nil
}

func (r reporter) whyWaiting(node *facts.Node, advice advice) problems.Problem {
	x, m := r.x, r.byNode[node.Name]
	check, occupant := x.Instances[node.Instance], x.onInstance.at(node.Instance)
	switch {
	case x.mode == modePaused:
		return problems.Because(v1alpha1.ReasonPaused, "pool "+x.Pool.Name+" is paused").
			WithRemedy("unset its spec.paused")
	case x.mode == modeDeleting:
		return problems.Because(v1alpha1.ReasonDeleting, "pool "+x.Pool.Name+" is being deleted").
			WithRemedy("give the node another pool, or create this one again once it has gone")
	case check.Unfit.Reason != "":
		return check.Unfit
	case check.bindRefused():
		return r.whyRefused(node, advice)
	case m != nil:
		return r.whyNotBound(m)
	case x.mode == modeInvalid:
		return invalidSpec(x)
	case node.Obstacle().Reason != "":
		return node.Obstacle()
	case r.waits.nodes[node.Name].Reason != "":
		return r.waits.nodes[node.Name]
	case occupant.ID != "":
		return problems.Occupied(node.Name, occupant.IP)
	case x.mode == modeBlind:
		return x.ListingProblem
	case stoppedByRestore(x):
		return whyStoppedByRestore(x)
	case x.ListingOutdated:
		return lookingForExisting(x)
	}
	return r.whyNoMember(node, advice)
}

func lookingForExisting(x *index) problems.Problem {
	return problems.Because(v1alpha1.ReasonAdopting, "pool "+x.Pool.Name+" is looking for existing addresses")
}

// whyNotBound passes on the problem of a member that has not reached its node.
func (r reporter) whyNotBound(m *member) problems.Problem {
	if m.reassigned() || m.readyProblem().Routine() {
		return memberPending(m.name).WithRemedy("no action is needed")
	}
	problem := m.readyProblem()
	problem = problem.WithCause("ExternalIP " + m.name + ": " + problem.Cause())
	if m.stalled() {
		return withKept(problem, r.kept)
	}
	return problem
}

// whyRefused passes on the cloud's refusal, and says how long the node must wait if there is nothing to try it with.
func (r reporter) whyRefused(node *facts.Node, advice advice) problems.Problem {
	check := r.x.Instances[node.Instance]
	if r.byNode[node.Name] != nil || fitting(advice.free, node) != nil {
		return check.Refusal
	}
	if !check.onlyOnTrial(r.x.Now) {
		return r.whyNoMember(node, advice)
	}
	cause := fmt.Sprintf("%s, and until %s the node is only tried again when pool %s has a free address",
		check.Refusal.Cause(), check.forgivenAt().UTC().Format(time.RFC3339), r.x.Pool.Name)
	return check.Refusal.WithCause(cause)
}

// whyNoMember says why the pool has nothing for a node that could take an address.
func (r reporter) whyNoMember(node *facts.Node, advice advice) problems.Problem {
	pool, handover := r.x.Pool, ""
	if m := fitting(advice.assigned, node); m != nil {
		handover = fmt.Sprintf("%s a node that should give up its address, such as %s (handover policy %s)",
			causesHandover[pool.HandoverPolicy()], m.node, pool.HandoverPolicy())
	}
	if pool.MayAllocate() && !sameLocation(r.x.Location, node.Location) {
		cause := fmt.Sprintf("node %s needs an address in %s, but the template of pool %s asks for one in %s",
			node.Name, node.Location, pool.Name, r.x.Location)
		return problems.Because(v1alpha1.ReasonOtherLocation, cause).
			WithRemedy("remove that location from the template, or give the node another pool")
	}

	where, unwanted := "", advice.useless
	if len(advice.free) > 0 && fitting(advice.free, node) == nil {
		where, unwanted = " in "+node.Location, cmp.Or(unwanted, advice.free[0])
	}
	if r.hasRoom() {
		cause, mend := "pool "+pool.Name+" has no free address"+where+" and may not allocate", ""
		if len(r.notAdopted) > 0 {
			cause, mend = cause+", and "+r.notAdopted[0].Cause(), r.notAdopted[0].Remedy()
		}
		return withKept(problems.Because(v1alpha1.ReasonPoolExhausted, cause).WithRemedy(anyOf(
			mend, "add an address that the pool's spec.existing selects", "set existing.allowAllocation", handover)),
			r.kept)
	}

	raise, makeRoom := "raise maxAddresses", ""
	if !pool.MayAllocate() && !advice.more {
		raise += " and add an address to existing"
	} else if unwanted != nil && pool.MayAllocate() && r.x.belowMaximum(len(r.members)-1) {
		makeRoom = "delete ExternalIP " + unwanted.name + ", which this node cannot use"
		if r.x.protects(unwanted) {
			makeRoom += ", after unsetting the pool's deletionProtection"
		}
	}
	problem := poolAtMaximum(pool).WithRemedy(anyOf(raise, makeRoom, handover))
	if where != "" {
		problem = problem.WithCause(problem.Cause() + ", and has no free one" + where)
	}
	return withKept(problem, r.kept)
}

func poolAtMaximum(pool *v1alpha1.ExternalIPPool) problems.Problem {
	return problems.Because(v1alpha1.ReasonPoolAtMaximum,
		fmt.Sprintf("pool %s is at its maximum of %d addresses", pool.Name, *pool.Spec.MaxAddresses))
}

// causesHandover has the kubectl verb that makes a node give up its address under each policy.
var causesHandover = map[v1alpha1.HandoverPolicy]string{
	v1alpha1.HandoverWhenGone:     "delete",
	v1alpha1.HandoverWhenDrained:  "drain",
	v1alpha1.HandoverWhenDraining: "cordon",
}
