package lifecycle

import (
	"fmt"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/problems"
)

// verifyOwner publishes a recorded address that exists, and ends the decision unless the object may act on it. An
// object that is being deleted goes on, to leave such an address as it is.
func verifyOwner(s situation) result {
	var r result
	switch s.addressState {
	case addressOwned:
		if s.Address.IP == "" && !s.deleting {
			return awaitIP(s).last()
		}
		if binding := bindingBeforeRestore(s); binding != nil {
			s.status.Binding = binding
			return result{step: Step{Action: Save}, ending: endSilently}.with(s.status)
		}
		status := publishRecorded(s)
		status.Origin, status.ReclaimPolicy = s.origin, s.policy
		return result{state: stateOf(status)}.with(status)
	case addressInUse:
		r = leaveToRival(s)
	case addressNotAsSpecified, addressToAdoptAgain, addressUntagged, addressOwnedElsewhere:
		r = leaveAlone(s)
	default:
		return result{}
	}

	switch {
	case !s.deleting:
		return r.last()
	case s.addressState == addressUntagged && s.policy == v1alpha1.ReclaimDelete:
		r.problem = orRetain(r.problem) // It may well be ours, and would leak.
		return r.last()
	}
	r.problem = problems.Problem{}
	return r
}

func publishRecorded(s situation) v1alpha1.ExternalIPStatus {
	status := publish(s, s.status)
	if status.Attempt != nil && s.owner.Cluster == s.ClusterID {
		status.Attempt = &v1alpha1.Attempt{ID: status.Attempt.ID}
	}
	return status
}

// leaveAlone reports an address that the object may not write to.
func leaveAlone(s situation) result {
	s.status = publishRecorded(s)
	binding := records.BindingOf(&s.Object.Status)
	if !bindingMayYetShow(s.Input) && s.bindingState != bindingMoved {
		s.status.Move = nil
		if !binding.Names(s.Address.Association.InstanceID) {
			s.status.Binding = nil
		}
	}

	var problem problems.Problem
	switch s.addressState {
	case addressOwnedElsewhere:
		return requestTakeOver(s).showing(stateOf(s.status))
	case addressToAdoptAgain:
		return adoptAgain(s).showing(stateOf(s.status)).with(s.status)
	case addressUntagged:
		cause := s.Address.IP + " has lost its ownership tag, so it is left alone"
		problem = problems.Because(v1alpha1.ReasonUntagged, cause).
			WithRemedy(fmt.Sprintf("if it is still this cluster's, tag it %s=%s", v1alpha1.TagCluster, s.ClusterID))
	default:
		cause := fmt.Sprintf("spec.existing.address is %s, but this object has %s",
			s.Object.Spec.Existing.Address, s.Address.IP)
		problem = problems.Because(v1alpha1.ReasonInvalidSpec, cause).
			WithRemedy("use a new ExternalIP for another address")
	}
	return result{problem: problem, state: stateOf(s.status)}.with(s.status)
}

// leaveToRival reports an address that another object has, and so does not publish it.
func leaveToRival(s situation) result {
	rival := s.Rivals[s.Address.ID].Name
	problem := problems.Because(v1alpha1.ReasonAddressInUse, s.Address.IP+" belongs to ExternalIP "+rival).
		WithRemedy(fmt.Sprintf("delete %s to pass the address on to this object, or else delete this one", rival))
	return result{problem: problem, state: v1alpha1.StatePending}.with(emptied(s.status))
}
