package placement

import (
	"cmp"
	"fmt"
	"slices"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// MoveAnswer is what a Choice makes of the annotation externalip.dev/move-to. It is zero while that is not known.
type MoveAnswer struct {
	// Node is the one that was named or picked, if the spec allows it.
	Node facts.Node
	// Refusal says why the address does not go there.
	Refusal problems.Problem
}

// WhyNotMovable says why no move can be requested for an object, if that is so.
func WhyNotMovable(ip *v1alpha1.ExternalIP) problems.Problem {
	refusal := func(cause, remedy string) problems.Problem {
		return problems.Because(v1alpha1.ReasonMoveRefused, "ExternalIP "+ip.Name+" "+cause).WithRemedy(remedy)
	}
	switch {
	case ip.PicksItsNode():
		return problems.Problem{}
	case ip.ObserveOnly():
		return refusal("only observes its address", "move it with the tool that manages it")
	case ip.Pool() != "":
		return refusal("is a member of pool "+ip.Pool()+", which chooses its node",
			"to give a node an address of that pool, give it the label "+v1alpha1.LabelPool+"="+ip.Pool())
	}
	return refusal("has neither spec.nodeSelector nor spec.followPod", "set spec.nodeName to move it")
}

// withRequestedMove changes a choice to the node that the annotation asks for, or adds why it does not.
func (s switchover) withRequestedMove(choice Choice) Choice {
	name, _ := s.ip.RequestedMove()
	if name != "" && name == s.Holder.Name {
		return choice
	}
	standbys, answer := s.requestedStandbys(name)
	choice.Failover.Probes = append(choice.Failover.Probes, s.targets(standbys...)...)
	chosen, pending := s.forPlannedMove(standbys)
	unexplained := !pending && answer.Refusal.Reason == ""
	switch {
	case chosen.found():
		choice, answer.Node = choice.movedTo(chosen, v1alpha1.CauseMoveRequested), chosen.node
	case unexplained && name == "":
		answer.Refusal = s.noStandby("a move was requested", standbys)
	case unexplained:
		answer.Refusal = s.whyUnanswered(answer.Node)
	}
	if answer.Refusal.Reason != "" {
		answer.Refusal.Reason = v1alpha1.ReasonMoveRefused
	}
	choice.Request = answer
	return choice
}

// whyUnanswered says why the probe rules a node out.
func (s switchover) whyUnanswered(node facts.Node) problems.Problem {
	address := s.target(node).Address
	if !address.IsValid() {
		return s.whyNotProbed(node)
	}
	cause := fmt.Sprintf("node %s does not answer the probe on %s", node.Name, address)
	return problems.Because(v1alpha1.ReasonMoveRefused, cause).
		WithRemedy("open that port to the operator's pods, or choose another node")
}

// requestedStandbys returns the places that would satisfy a request, or why the node that it names is none.
func (s switchover) requestedStandbys(name string) ([]standby, MoveAnswer) {
	if name == "" {
		return s.standbys(s.Holder.Name), MoveAnswer{}
	}
	places := s.places()
	at := slices.IndexFunc(places, func(b standby) bool { return b.node.Name == name })
	if at < 0 {
		return nil, MoveAnswer{Refusal: s.whyNoPlace(name)}
	}
	node := places[at].node
	answer := MoveAnswer{Node: node}
	switch {
	case !s.open(node):
		answer.Refusal = cmp.Or(s.obstacle(node), problems.Occupied(name, s.Occupant(node)))
	case s.Refused(node):
		answer.Refusal = problems.Because(v1alpha1.ReasonMoveRefused, "the cloud has refused to bind it to node "+name).
			WithRemedy("choose another node")
	default:
		return places[at : at+1], answer
	}
	return nil, answer
}

// whyNoPlace says why a node is not among the places.
func (s switchover) whyNoPlace(name string) problems.Problem {
	nodes := slices.Clone(s.Nodes)
	for _, pod := range s.Pods {
		nodes = append(nodes, pod.Node)
	}
	var cause, remedy string
	switch at := slices.IndexFunc(nodes, func(node facts.Node) bool { return node.Name == name }); {
	case at < 0 && s.ip.PlacementMode() == v1alpha1.PlacementFloating:
		cause = fmt.Sprintf("no node named %.253q matches %s", name, nameNodeSelector(s.ip))
		remedy = "check the node's name and labels"
	case at < 0 && s.ip.Claimed():
		cause = fmt.Sprintf("no node named %.253q matches %s and has a pod to follow", name, nameNodeSelector(s.ip))
		remedy = "check the node's name and labels, start a pod there"
	case at < 0:
		cause = fmt.Sprintf("no node named %.253q has a pod to follow", name)
		remedy = "check the node's name, start a pod there"
	case !nodes[at].Ready:
		cause, remedy = "node "+name+" is not Ready", "repair it"
	case nodes[at].Draining:
		cause, remedy = "node "+name+" is cordoned or about to be removed", "stop its drain"
	case LacksEndpoint(s.ip, name):
		cause, remedy = "node "+name+" has no ready endpoint of Service "+s.ip.Claim().String(), "run a pod there"
	default:
		cause, remedy = "the pod on node "+name+" is not Ready", "wait for it"
	}
	return problems.Because(v1alpha1.ReasonMoveRefused, cause).WithRemedy(remedy + ", or choose another node")
}
