package lifecycle

import (
	"fmt"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
)

// bind brings an address of ours one step nearer to the node where it belongs.
func bind(s situation) result {
	var r result
	switch {
	case s.bindingState == bindingPending:
		r = awaitCloud(s)
	case s.bindingState == bindingInPlace:
		r = stay(s)
	case s.Choice.Undecided:
		r = result{problem: s.Choice.Problem, about: aboutBinding}
	case s.bindingState == bindingFree:
		r = attach(s)
	default:
		r = leave(s, s.Choice)
	}
	r.recheck = timing.Earliest(r.recheck, s.Choice.Recheck)
	if s.Choice.Provisional {
		r.recheck = timing.Earliest(r.recheck, s.Now.Add(s.Timing.Resync))
	}
	return r
}

func awaitCloud(s situation) result {
	var r result
	switch binding := records.BindingOf(&s.Object.Status); {
	case binding.Active():
		r = s.poll(s.Address, binding.ActiveSince(), associating(binding.NodeName)).showing(v1alpha1.StateAssociating)
	case binding.Exists():
		r = s.poll(s.Address, s.Address.WrittenAt, disassociating(binding.InstanceID)).
			showing(v1alpha1.StateDisassociating)
	default:
		busy := placement.Because(v1alpha1.ReasonCloudBusy, "the cloud is working on the address")
		r = s.poll(s.Address, s.Address.WrittenAt, busy.WithRemedy(noActionNeeded))
	}
	return r.concerning(aboutBinding)
}

func associating(node string) placement.Problem {
	return placement.Because(v1alpha1.ReasonAssociating, "binding the address to node "+node)
}

func disassociating(instance string) placement.Problem {
	return placement.Because(v1alpha1.ReasonDisassociating, "taking the address off instance "+instance)
}

// stay records that the address is in place. Its time there starts anew with each pod that it follows.
func stay(s situation) result {
	want, recorded := s.Choice, records.BindingOf(&s.Object.Status)
	samePod := want.Pod == "" || want.Pod == recorded.PodUID
	if !recorded.Active() || recorded.InstanceID != want.Node.Instance || !samePod {
		s.status.Binding = bindingTo(want, s.Now)
	}
	binding := s.status.Binding
	binding.NodeName, binding.InterfaceID = want.Node.Name, s.Address.Association.InterfaceID
	binding.Phase = v1alpha1.BindingBound
	return result{problem: want.Problem, about: aboutSpec}.with(s.status)
}

// leave takes a bound address off its holder, if that association is ours to end.
func leave(s situation, want placement.Choice) result {
	address, takenOver := s.Address, s.bindingState == bindingTakenOver
	if !records.BindingOf(&s.Object.Status).Names(address.Association.InstanceID) {
		s.status.Binding = nil
	}
	step := Step{Action: Disassociate, Address: address, Priority: inventory.Bulk}
	if want.Node.Name != "" {
		step.Priority = inventory.Urgent
		// An address that picks its own node only leaves for one that will take it.
		if takenOver || s.Object.PlacementMode() != v1alpha1.PlacementNamed {
			step.Target = want
		}
	}

	var r result
	switch {
	case s.bindingState == bindingForeign:
		cause := fmt.Sprintf("%s is on %s, where the operator did not put it", address.IP, s.holder())
		r.problem = placement.Because(v1alpha1.ReasonAssociatedElsewhere, cause).
			WithRemedy("disassociate it there, or name that node in the spec")
	case address.ReleasedOnUnbind:
		cause := fmt.Sprintf("the cloud would release %s if it left %s, so it stays", address.IP, s.holder())
		r.problem = placement.Because(v1alpha1.ReasonReleasedOnUnbind, cause).
			WithRemedy("turn that setting off in the cloud's console")
	case takenOver && want.Node.Name == "":
		r.problem = staysFor(s, want.Problem)
	case step.Target.Node.Name != "" && s.Occupant != "":
		r.problem = placement.Occupied(want.Node.Name, s.Occupant)
	default:
		r = s.try(step, disassociating(address.Association.InstanceID)).showing(v1alpha1.StateDisassociating)
	}
	return r.concerning(aboutBinding).with(s.status)
}

// staysFor adds to a problem that the address stays where it is meanwhile.
func staysFor(s situation, problem placement.Problem) placement.Problem {
	return problem.WithCause(fmt.Sprintf("%s stays on %s for now: %s", s.Address.IP, s.holder(), problem.Cause()))
}

// attach binds a free address.
func attach(s situation) result {
	want, previous := s.Choice, records.BindingOf(&s.Object.Status)
	repair := previous.Active() && previous.InstanceID == want.Node.Instance
	keepRecord := false
	var r result
	switch {
	case want.Node.Name == "":
		r.problem = want.Problem
	case s.Invalid != nil && !previous.Exists():
		r.problem = s.invalidSpec()
	case s.Address.Unusable != "":
		r.problem = placement.Unusable(s.Address.Address)
	case s.Occupant != "":
		r.problem = placement.Occupied(want.Node.Name, s.Occupant)
	default:
		step := Step{Action: Associate, Address: s.Address, Target: want, Repair: repair}
		r = s.try(step, associating(want.Node.Name)).showing(v1alpha1.StateAssociating)
		keepRecord = repair && !s.Backoffs.Refused(want.Node.Instance, s.Now, s.Timing)
	}
	if !keepRecord {
		s.status.Binding = nil
	}
	return r.concerning(aboutBinding).with(s.status)
}
