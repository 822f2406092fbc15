package lifecycle

import (
	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/problems"
)

// bind brings an address of ours one step nearer to the node where it belongs.
func bind(s situation) result {
	var r result
	switch {
	case s.bindingState == bindingPending:
		r = awaitCloud(s)
	case mustMakeRoom(s):
		r = makeRoom(s)
	case s.bindingState == bindingInPlace && (mayShowFormerPod(s) || unbindingMayYetShow(s)):
		r = s.poll(s.Address, s.EditSeenAt, associating(s.Choice.Node.Name)).
			showing(v1alpha1.StateAssociating).concerning(aboutBinding)
	case s.bindingState == bindingInPlace:
		r = stay(s)
	case s.Choice.Undecided:
		r = result{problem: s.Choice.Problem, about: aboutBinding}
	case s.bindingState == bindingFree:
		r = attach(s)
	default:
		r = leave(s)
	}
	r.recheck = timing.Earliest(r.recheck, timing.Earliest(s.Choice.Recheck, s.Choice.RetryAt))
	if s.Choice.Provisional {
		r.recheck = timing.Earliest(r.recheck, s.Timing.InCaseOfMissedChange(s.Now))
	}
	return r
}

// unbindingMayYetShow reports whether reads may lag behind an unbinding that went unanswered, or that an earlier leader
// began. The address may have left although it is wanted there again.
func unbindingMayYetShow(s situation) bool {
	sentBy := timing.Latest(s.EditSeenAt, s.Backoffs.lastFailure(Disassociate))
	return records.BindingOf(&s.Object.Status).Phase == v1alpha1.BindingUnbinding &&
		s.Address.ReadAt.Before(sentBy.Add(s.Timing.LateCall))
}

func awaitCloud(s situation) result {
	var r result
	binding, move := records.BindingOf(&s.Object.Status), records.MoveOf(&s.Object.Status)
	switch {
	case move.SingleCall:
		r = s.poll(s.Address, move.Since.Time, associating(move.To.NodeName)).showing(v1alpha1.StateAssociating)
	case binding.Active() && binding.Phase != v1alpha1.BindingUnbinding:
		r = s.poll(s.Address, binding.ActiveSince(), associating(binding.NodeName)).showing(v1alpha1.StateAssociating)
	case binding.Exists():
		r = s.poll(s.Address, s.Address.WrittenAt, disassociating(nameOf(binding.NodeName, binding.InstanceID))).
			showing(v1alpha1.StateDisassociating)
	default:
		busy := problems.Because(v1alpha1.ReasonCloudBusy, "the cloud is working on the address")
		r = s.poll(s.Address, s.Address.WrittenAt, busy.WithRemedy(noActionNeeded))
	}
	return r.concerning(aboutBinding)
}

func associating(node string) problems.Problem {
	return problems.Because(v1alpha1.ReasonAssociating, "binding the address to node "+node)
}

func disassociating(holder string) problems.Problem {
	return problems.Because(v1alpha1.ReasonDisassociating, "taking the address off "+holder)
}

// stay records that the address is in place. Its time there starts anew with each pod that it follows.
func stay(s situation) result {
	want, recorded := s.Choice, records.BindingOf(&s.Object.Status)
	samePod := (want.Pod == "" || want.Pod == recorded.PodUID) && want.PodIP == recorded.PodIP
	if !recorded.Active() || recorded.InstanceID != want.Node.Instance || !samePod {
		s.status.Binding = bindingTo(want, s.Now)
	}
	binding := s.status.Binding
	binding.NodeName, binding.InterfaceID = want.Node.Name, s.Address.Association.InterfaceID
	binding.Phase, binding.ProbeAnswer = v1alpha1.BindingBound, probeAnswer(s, binding.ProbeAnswer)
	s.status.Move, s.status.LastInstanceID = nil, want.Node.Instance
	s.status.ReplacedIPs, s.status.Directions = withHolderRecorded(s), directions(s)
	r := result{problem: want.Problem, about: aboutSpec}
	if want.PodIP != "" {
		r.recheck = s.Now.Add(s.Timing.Resync) // Nothing watches the CNI's settings.
	}
	if want.Recheck.After(s.Now) {
		s.status.PlannedMove = &v1alpha1.PlannedMove{At: *stamp(want.Recheck), NodeName: want.Next}
		r.recheck = s.Now.Add(s.Timing.Resync) // A change to another node can alter the plan, and wakes nobody.
	}
	return r.with(s.status)
}

// tryBinding is try for a step that takes the address towards a node.
func (s situation) tryBinding(step Step, progress problems.Problem) result {
	if everywhere := s.Backoffs.refusedEverywhere(s.Now); !everywhere.Until.IsZero() {
		return result{problem: everywhere.problem, blocked: true, recheck: everywhere.Until}
	}
	return s.try(step, progress)
}
