package lifecycle

import (
	"cmp"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/problems"
)

// nodeTransition is how long a new node may take to become Ready, and a retired one to be deleted.
const nodeTransition = 10 * time.Minute

// watchHolder reports a node that cannot take the address's traffic. It wants no step: where the address goes is up
// to the rules of placement.
func watchHolder(s situation) result {
	var before v1alpha1.Reason
	if s.Object.Status.NodeName == s.Location.Name {
		before = problems.Of(s.Object.Status.Conditions, v1alpha1.ConditionHolderDown).Reason
	}
	switch failover := s.Choice.Failover; {
	case s.Location.Name == "":
		return result{}
	case !s.Location.Ready:
		return holderNotReady(s, before)
	case s.Object.Probe() == nil || failover.HolderAnswers:
		return result{}
	case before == v1alpha1.ReasonProbeFailed: // Only an answer ends that, so a new leader does not.
		return result{problem: probeFailed(s), about: aboutHolder}
	case failover.HolderSilentSince.IsZero():
		return result{}
	default:
		return s.afterWobble(failover.HolderSilentSince, probeFailed(s))
	}
}

// afterWobble reports a problem once it has lasted, or at once if a clock that is ahead of ours has dated it.
func (s situation) afterWobble(since time.Time, problem problems.Problem) result {
	if due := since.Add(s.Timing.Wobble); s.Now.Before(due) && since.Before(s.Now.Add(s.Timing.Wobble)) {
		return result{recheck: due}
	}
	return result{problem: problem, about: aboutHolder}
}

func holderNotReady(s situation, before v1alpha1.Reason) result {
	node := s.Location
	where := s.Address.IP + " is on node " + node.Name
	neverReady := s.Object.Status.NodeName != node.Name || before == v1alpha1.ReasonNodeStarting
	if overdue := node.Created.Add(nodeTransition); neverReady && s.Now.Before(overdue) {
		starting := problems.Because(v1alpha1.ReasonNodeStarting, where+", which is not Ready yet")
		return result{problem: starting, about: aboutHolder, recheck: overdue}
	}

	problem := problems.Because(v1alpha1.ReasonNodeNotReady, where+", which is not Ready").WithRemedy(unreadyRemedy(s))
	overdue := node.Since.Add(nodeTransition)
	leaving := node.Draining && s.Object.Pool() != "" && !s.Object.Claimed() && s.Now.Before(overdue)
	if leaving {
		problem = problems.Because(v1alpha1.ReasonNodeLeaving, where+", which is draining and no longer Ready")
	}
	r := result{problem: problem, about: aboutHolder}
	if before == "" && !neverReady {
		r = s.afterWobble(node.Since, problem)
	}
	if leaving {
		r.recheck = timing.Earliest(r.recheck, overdue)
	}
	return r
}

func unreadyRemedy(s situation) string {
	repair := "repair node " + s.Location.Name
	switch ip := s.Object; {
	case ip.ObserveOnly():
		return repair + ", or move the address where it is managed"
	case s.Choice.Next != "":
		return "wait for the failover to node " + s.Choice.Next + ", or " + repair
	case ip.PlacementMode() == v1alpha1.PlacementFollowing:
		return "run another pod that uses the address on a Ready node, or " + repair
	case ip.PlacementMode() == v1alpha1.PlacementFloating:
		return "add a node that the address can fail over to, or " + repair
	case ip.Pool() != "":
		return repair + ", or delete the Node to free the address"
	}
	return repair + ", or change spec.nodeName"
}

func probeFailed(s situation) problems.Problem {
	remedy := "repair node " + s.Location.Name
	cause := s.Address.IP + " is on node " + s.Location.Name + ", which has stopped answering the probe"
	return problems.Because(v1alpha1.ReasonProbeFailed, cause).
		WithRemedy(cmp.Or(s.Choice.Failover.State.Remedy(), remedy))
}
