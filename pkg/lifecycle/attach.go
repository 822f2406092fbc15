package lifecycle

import (
	"fmt"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/problems"
)

// attach binds a free address: to the node where it belongs, or back to where it was if a move has failed.
func attach(s situation) result {
	previous := records.BindingOf(&s.Object.Status)
	if previous.Phase == v1alpha1.BindingBound {
		s.status.LastInstanceID = "" // We did not unbind it.
	}
	if swapFailed(s) {
		move := *s.status.Move // isAboutToReplace asks this function, on a status that it shares.
		move.GoingBack, move.Since = true, *stamp(s.Now)
		s.status.Move, s.status.Binding = &move, nil
		return result{step: Step{Action: Save}, ending: endSilently}.with(s.status)
	}
	// Without a way back, the record of a move still keeps the destination of a swap free.
	if s.WayBack.Name == "" && !awaitsSwap(s) || s.Object.PlacementMode() == v1alpha1.PlacementNone {
		s.status.Move = nil
	}
	// The record keeps an address that picks its own node on that node, through failures that pass.
	sameNode := previous.Names(s.Choice.Node.Instance) && previous.Phase != v1alpha1.BindingLeaving &&
		previous.PodIP == s.Choice.PodIP && !s.podHasLeft()
	if !sameNode || s.Occupant != "" || s.Backoffs.Refused(previous.InstanceID, s.Now, s.Timing) {
		s.status.Binding = nil
	}

	r := associate(s, sameNode && previous.Phase == v1alpha1.BindingBound)
	if failure := whyTheMoveFailed(s); failure.Reason != "" && s.WayBack.Name != "" {
		r = goBack(s, failure, r)
	} else if records.MoveOf(&s.status).GoingBack {
		r = result{problem: goingBack(s, s.status.Move.From.NodeName, failure), recheck: swapDeadline(s)}
	} else if records.MoveOf(&s.status).SwapWith != "" && s.Now.Before(swapDeadline(s)) {
		r.recheck = timing.Earliest(r.recheck, swapDeadline(s))
	}
	return r.concerning(aboutBinding).with(s.status)
}

func associate(s situation, repair bool) result {
	want := s.Choice
	switch {
	case want.Node.Name == "":
		return result{problem: want.Problem}
	case s.Address.Unusable != "":
		return result{problem: problems.Unusable(s.Address.Address)}
	case s.Occupant != "":
		return result{problem: problems.Occupied(want.Node.Name, s.Occupant)}
	}
	step := Step{Action: Associate, Address: s.Address, Target: want, Repair: repair}
	return s.tryBinding(step, associating(want.Node.Name)).showing(v1alpha1.StateAssociating)
}

// whyTheMoveFailed says why an address that has left its node cannot be bound where it belongs, if that is so.
func whyTheMoveFailed(s situation) problems.Problem {
	move, want := s.status.Move, s.Choice
	if move == nil || want.Node.Instance == move.From.InstanceID && !move.GoingBack {
		return problems.Problem{}
	}
	blocked := want.Node.Name == "" || s.Occupant != ""
	failed := s.Backoffs[keyOf(Associate, want.Node.Instance)]
	switch {
	case move.GoingBack && failed.likelyToRecur():
		return failed.problem
	case move.GoingBack:
		return swapUndone
	case blocked && awaitsSwap(s):
		return problems.Problem{}
	case want.Node.Name == "":
		return want.Problem
	case s.Occupant != "":
		return problems.Occupied(want.Node.Name, s.Occupant)
	case failed.likelyToRecur() && !failed.FailedAt.Before(move.Since.Time):
		return failed.problem
	}
	return s.Backoffs.refusedEverywhere(s.Now).problem
}

// goBack binds the address to the node that it left. While that fails too, onwards is tried instead.
func goBack(s situation, failure problems.Problem, onwards result) result {
	destination := placement.Choice{Problem: failure, Node: s.Choice.Node}
	if destination.Node.Name == "" {
		destination.Node = facts.Node{Name: s.status.Move.To.NodeName, Instance: s.status.Move.To.InstanceID}
	}
	back := placement.Choice{Node: s.WayBack}
	step := Step{Action: Associate, Address: s.Address, Target: back, Abandons: destination}
	if delayed := s.Backoffs[step.key()]; delayed.likelyToRecur() && delayed.Holds(s.Now) {
		onwards.recheck = timing.Earliest(onwards.recheck, delayed.Until)
		return onwards
	}
	r := s.try(step, problems.Problem{}).showing(v1alpha1.StateAssociating)
	r.problem = goingBack(s, s.WayBack.Name, failure)
	return r
}

func goingBack(s situation, node string, failure problems.Problem) problems.Problem {
	return failure.WithCause(fmt.Sprintf("%s goes back to node %s: %s", s.Address.IP, node, failure.Cause()))
}
