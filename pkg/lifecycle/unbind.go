package lifecycle

import (
	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

var beingDeleted = problems.Because(v1alpha1.ReasonDeleting, "the object is being deleted")

// unbind takes the address of a deleted object off its node.
func unbind(s situation) result {
	if s.addressState != addressOwned {
		return result{}
	}
	// The reclaim tag goes first, so that the orphan sweep spares the address whatever becomes of the object. So
	// does the name tag, which a release checks.
	retain := s.policy == v1alpha1.ReclaimRetain
	change := ownershipChange(s)
	if !change.Empty() && !s.Address.Busy && (retain || s.owner.Name != s.Object.Name) {
		return s.try(Step{Action: Tag, Address: s.Address, Tags: change}, beingDeleted).concerning(aboutBinding).last()
	}

	switch {
	case s.bindingState == bindingPending:
		return awaitCloud(s).last()
	case s.bindingState == bindingFree:
		s.status.Binding, s.status.Move = nil, nil
		return result{}.with(s.status)
	case s.NextOwner.KeepsNode:
		return result{}
	}
	s.status = withArrivalRecorded(s)
	obstacle := whyItMustStay(s)
	switch {
	case obstacle.Reason == "":
		return disassociate(s).concerning(aboutBinding).with(s.status).last()
	case retain || s.NextOwner.Name != "":
		return result{}.with(s.status)
	}
	return result{problem: orRetain(obstacle), about: aboutBinding, blocked: true}.with(s.status).last()
}

// orRetain adds the way out of a deletion that cannot release its address.
func orRetain(problem problems.Problem) problems.Problem {
	return problem.WithRemedy(
		problem.Remedy() + "; or set reclaimPolicy: Retain to finish the deletion and keep the address",
	)
}
