package lifecycle

import (
	"fmt"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
)

// leave handles an address that is bound where it does not belong. It makes before it breaks: an address leaves a
// working node only for a node that is there to take it.
func leave(s situation) result {
	s.status = withArrivalRecorded(s)
	want := s.Choice
	onWorkingNode := s.Location.Name != "" || s.bindingState == bindingTakenOver
	// A named node may be a typo. The other modes name the holder itself for as long as it should stay.
	waitsForNode := s.Object.PlacementMode() == v1alpha1.PlacementNamed || s.bindingState == bindingTakenOver
	refusal := s.Backoffs.keepsOutOfSwaps(want.Node.Instance, s.Timing)

	var r result
	switch obstacle := whyItMustStay(s); {
	case obstacle.Reason != "":
		r.problem = obstacle
	case want.Node.Name == "" && onWorkingNode && waitsForNode:
		r.problem = staysFor(s, want.Problem)
	case want.Node.Name == "":
		r = disassociate(s)
	case s.Occupant != "" && onWorkingNode && refusal.Holds(s.Now):
		r = result{problem: staysFor(s, refusal.problem), blocked: true, recheck: refusal.Until}
	case s.Swap.With != "" && !s.Backoffs.needsHelp(want.Node.Instance): // The first to leave loses its way back.
		r = move(s, Step{Action: Disassociate, Swap: s.Swap})
	case s.Occupant != "" && onWorkingNode:
		r.problem = staysFor(s, problems.Occupied(want.Node.Name, s.Occupant))
	case !onWorkingNode && (s.Occupant != "" || s.Backoffs.Refused(want.Node.Instance, s.Now, s.Timing)):
		r = disassociate(s)
	case s.MovesInOneCall && want.PodIP == "" && !s.Object.OnPod(): // That record cannot tell two IPs of a node apart.
		r = move(s, Step{Action: Move})
	default:
		r = move(s, Step{Action: Disassociate})
	}
	return r.concerning(aboutBinding).with(s.status)
}

// withArrivalRecorded brings the records in line with where a bound address is.
func withArrivalRecorded(s situation) v1alpha1.ExternalIPStatus {
	status, association := s.status, s.Address.Association
	binding := records.BindingOf(&s.Object.Status)
	justArrived := binding.Phase == v1alpha1.BindingRequested
	// Until then, the first call of a move may yet land.
	if justArrived || !s.Now.Before(records.MoveOf(&status).Since.Add(s.Timing.LateCall)) {
		status.Move = nil
	}
	switch {
	case binding.LeftOn(association.InstanceID, association.InterfaceID):
		status.LastInstanceID = ""
	case !binding.Names(association.InstanceID):
		status.Binding = nil
	case justArrived:
		status.Binding.Phase, status.Binding.InterfaceID = v1alpha1.BindingBound, association.InterfaceID
		status.LastInstanceID = association.InstanceID
	}
	return status
}

// whyItMustStay says why a bound address is not ours to take off its holder, if that is so.
func whyItMustStay(s situation) problems.Problem {
	ip := s.Address.IP
	switch {
	case onAnotherInterface(s.Input):
		cause := fmt.Sprintf("%s is on interface %s of %s, and the operator put it on %s",
			ip, s.Address.Association.InterfaceID, s.holder(), s.Object.Status.Binding.InterfaceID)
		return problems.Because(v1alpha1.ReasonAssociatedElsewhere, cause).
			WithRemedy("disassociate it there, and the operator binds it by the spec")
	case s.bindingState == bindingForeign && s.Object.OnPod() && s.Location.Name != "":
		cause := fmt.Sprintf("%s is on the private IP %s of %s, where the operator did not put it",
			ip, s.Address.Association.PrivateIP, s.holder())
		return problems.Because(v1alpha1.ReasonAssociatedElsewhere, cause).WithRemedy("disassociate it there")
	case s.bindingState == bindingForeign:
		cause := fmt.Sprintf("%s is on %s, where the operator did not put it", ip, s.holder())
		return problems.Because(v1alpha1.ReasonAssociatedElsewhere, cause).
			WithRemedy(s.orNameTheHolder("disassociate it there"))
	case s.Address.ReleasedOnUnbind:
		cause := fmt.Sprintf("the cloud would release %s if it left %s, so it stays", ip, s.holder())
		return problems.Because(v1alpha1.ReasonReleasedOnUnbind, cause).
			WithRemedy("turn off the address's setting that causes this, which on Tencent Cloud is CascadeRelease")
	}
	return problems.Problem{}
}

// disassociate unbinds an address that has nowhere to go.
func disassociate(s situation) result {
	step := Step{Action: Disassociate, Address: s.Address, Priority: inventory.Bulk}
	return s.try(step, disassociating(s.holder())).showing(v1alpha1.StateDisassociating)
}

// move takes the first step towards the chosen node, unless something is known to be in the way of the rest.
func move(s situation, step Step) result {
	step.Address, step.Target = s.Address, s.Choice
	if s.Address.Unusable != "" {
		return result{problem: staysFor(s, problems.Unusable(s.Address.Address))}
	}
	instance := s.Choice.Node.Instance
	obstacles := []backoffKey{abandonedKey(instance), keyOf(Associate, instance), keyOf(Move, instance)}
	// A request is for one node, and a node that fails its probe has nothing left to interrupt.
	urgent := s.Choice.Cause == v1alpha1.CauseMoveRequested || s.Choice.Cause == v1alpha1.CauseProbeFailed
	if s.Object.PlacementMode() == v1alpha1.PlacementFloating && s.Location.Ready && !urgent {
		// Otherwise it would interrupt its node once for each of the others.
		obstacles = append(obstacles, abandonedKey(anyInstance))
	}
	for _, key := range obstacles {
		if failed := s.Backoffs[key]; key != step.key() && failed.Holds(s.Now) {
			return result{problem: staysFor(s, failed.problem), blocked: failed.likelyToRecur(), recheck: failed.Until}
		}
	}

	progress, state := disassociating(s.holder()), v1alpha1.StateDisassociating
	if step.Action == Move {
		progress, state = associating(s.Choice.Node.Name), v1alpha1.StateAssociating
	}
	r := s.tryBinding(step, progress)
	if r.blocked {
		r.problem = staysFor(s, r.problem)
		return r
	}
	return r.showing(state)
}

// staysFor adds to a problem that the address stays where it is meanwhile.
func staysFor(s situation, problem problems.Problem) problems.Problem {
	return problem.WithCause(fmt.Sprintf("%s stays on %s for now: %s", s.Address.IP, s.holder(), problem.Cause()))
}
