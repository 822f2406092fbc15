package lifecycle

import (
	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// removeFinalizer lets a deleted object go, once no earlier phase has anything left to do.
func removeFinalizer(s situation) result {
	if s.owesEphemeralIP() {
		return result{problem: beingDeleted, about: aboutBinding}
	}
	leavesAddress := recordedID(s.Object) != "" && s.Address.Exists
	if !leavesAddress {
		return s.try(Step{Action: RemoveFinalizer}, beingDeleted).concerning(aboutBinding)
	}
	// Once the object is gone, the tags are the only record, so reads must show our last write.
	if s.Address.ReadAt.Before(s.Address.WrittenAt) {
		return s.poll(s.Address, s.Address.WrittenAt, beingDeleted).concerning(aboutBinding)
	}
	step := Step{Action: RemoveFinalizer, Address: s.Address, News: whatIsLeft(s)}
	return s.try(step, beingDeleted).concerning(aboutBinding)
}

// whatIsLeft says what becomes of an address that outlives its object.
func whatIsLeft(s situation) problems.Problem {
	if s.addressState == addressOwned && s.NextOwner.Name == "" && s.markedForThisDeletion() {
		return releaseScheduled(s)
	}
	cause := s.Address.IP + " stays allocated, and the cloud goes on billing for it"
	if s.NextOwner.Name != "" {
		cause = s.Address.IP + " stays allocated, because " + s.NextOwner.Name + " names it"
	}
	return problems.Because(v1alpha1.ReasonRetained, cause)
}
