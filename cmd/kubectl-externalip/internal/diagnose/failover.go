package diagnose

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/poolplan"
	"externalip.dev/operator/pkg/problems"
)

// explainFailoverReady passes on the condition of an ExternalIP or a claim, if it has one.
func explainFailoverReady(e *Explanation, conditions []metav1.Condition) {
	if state := problems.Of(conditions, v1alpha1.ConditionFailoverReady); !state.Routine() {
		e.addProblem("failover", splitAtRemedy(state))
	} else if state.Reason != "" {
		e.addOK("failover", state.Message)
	}
}

// explainHolder says why an address's node gets no traffic, and what will come of that.
func (s *Snapshot) explainHolder(e *Explanation, ip *v1alpha1.ExternalIP) {
	down := splitAtRemedy(problems.Of(ip.Status.Conditions, v1alpha1.ConditionHolderDown))
	next := s.failover(ip)
	switch {
	case next.Message != "" && down.Reason != v1alpha1.ReasonNodeStarting && down.Reason != v1alpha1.ReasonProbeFailed:
		next.Reason = down.Reason
		e.addProblem("failover", next)
	case down.Reason != "":
		e.addProblem("node", down)
	}
}

// failover says when an address will leave a node or pod that is not Ready, and where it will go. It is zero if
// they are Ready.
func (s *Snapshot) failover(ip *v1alpha1.ExternalIP) problems.Problem {
	node := s.node(ip.Status.NodeName)
	if node == nil || ip.DeletionTimestamp != nil {
		return problems.Problem{}
	}
	holder := factsOf(node)
	if holder.Ready {
		// A floating address's plan is out of date by now.
		if ip.PlacementMode() != v1alpha1.PlacementFollowing || ip.Status.PlannedMove == nil {
			return problems.Problem{}
		}
		return s.plannedMove(ip, "its pod on node "+holder.Name)
	}

	unready := "node " + holder.Name
	leaving := ip.Spec.NodeName != holder.Name
	switch {
	case ip.ObserveOnly():
		return problems.Because("", unready+" is not Ready, and the operator never moves an address that it observes").
			WithRemedy("repair the node, or move the address where it is managed")
	case ip.PlacementMode() == v1alpha1.PlacementFloating, ip.PlacementMode() == v1alpha1.PlacementFollowing:
		return s.plannedMove(ip, unready)
	case leaving:
		return problems.Problem{} // The conditions say where it is going.
	case s.demand.Pool(ip.Pool()) != nil:
		return s.handover(ip, holder)
	}
	return problems.Because("", unready+" is not Ready, and an address with spec.nodeName never moves by itself").
		WithRemedy("repair the node or change spec.nodeName; for failover, use spec.nodeSelector instead")
}

// plannedMove words the failover of a floating or following address.
func (s *Snapshot) plannedMove(ip *v1alpha1.ExternalIP, unready string) problems.Problem {
	destination, provide := "Ready, schedulable and free node that matches spec.nodeSelector", "add such a node"
	if ip.PlacementMode() == v1alpha1.PlacementFollowing {
		destination, provide = "pod to follow on a Ready and free node", "start such a pod"
	}
	address, plan := ip.Status.PublicIPAddress, ip.Status.PlannedMove
	switch {
	case plan == nil:
		cause := fmt.Sprintf("%s is not Ready; %s moves once that has lasted for %s and there is another %s",
			unready, address, ip.FailoverAfter(), destination)
		return problems.Because("", cause).WithRemedy("wait, or " + provide + " if there is none")
	case plan.NodeName == "":
		cause := fmt.Sprintf("%s is not Ready; %s is due to move %s, but stays while there is no other %s",
			unready, address, s.when(plan.At.Time), destination)
		return problems.Because("", cause).WithRemedy(provide + ", or repair " + unready)
	}
	move := fmt.Sprintf("%s moves to node %s %s", address, plan.NodeName, s.when(plan.At.Time))
	return problems.Because("", fmt.Sprintf("%s is not Ready; unless it recovers, %s", unready, move)).
		WithRemedy("wait until " + move + ", or lower spec.failoverAfter to move it sooner")
}

// handover words what a pool's rules do with the address of a node that is not Ready.
func (s *Snapshot) handover(member *v1alpha1.ExternalIP, holder facts.Node) problems.Problem {
	pool := s.demand.Pool(member.Pool())
	var asking []facts.Node
	for i := range s.nodes {
		if s.demand.Winner(s.nodes[i].Labels) == pool.Name {
			asking = append(asking, factsOf(&s.nodes[i]))
		}
	}
	address, unready := member.Status.PublicIPAddress, "node "+holder.Name+" is not Ready"
	const taker = "a waiting node for which the pool has no other address"
	const freeIt = "repair the node, or delete the Node to free the address now"

	if deadline := poolplan.UnreadyDeadline(pool, member, holder, facts.OutagesAmong(asking)); !deadline.IsZero() {
		cause := fmt.Sprintf("%s; the handover.notReadyAfter of pool %s ends %s, and from then on %s goes to %s",
			unready, pool.Name, s.when(deadline), address, taker)
		return problems.Because("", cause).WithRemedy(freeIt)
	}
	cause := fmt.Sprintf("%s, and pool %s has no handover.notReadyAfter, so %s stays until the Node is deleted",
		unready, pool.Name, address)
	switch pool.HandoverPolicy() {
	case v1alpha1.HandoverWhenDraining:
		cause += ", or is cordoned while there is " + taker
	case v1alpha1.HandoverWhenDrained:
		cause += ", or is drained while there is " + taker
	default:
	}
	return problems.Because("", cause).
		WithRemedy(freeIt + "; to hand such addresses over, set the pool's spec.handover.notReadyAfter")
}

// when gives a time, and how far it is from now.
func (s *Snapshot) when(at time.Time) string {
	clock := at.UTC().Format(time.RFC3339)
	if at.After(s.now) {
		return fmt.Sprintf("at %s (in %s)", clock, duration.HumanDuration(at.Sub(s.now)))
	}
	return fmt.Sprintf("at %s (%s ago)", clock, duration.HumanDuration(s.now.Sub(at)))
}
