package lifecycle

import (
	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/provider"
)

var releasing = placement.Because(v1alpha1.ReasonReleasing, "releasing the address")

// reclaim applies the reclaim policy to the address of a deleted object.
func reclaim(s situation) result {
	switch {
	case s.addressState != addressOwned:
		return result{}
	case s.policy == v1alpha1.ReclaimDelete:
		return release(s).concerning(aboutBinding).last()
	case s.origin == v1alpha1.OriginAdopted:
		return removeOurTags(s).concerning(aboutBinding).last()
	}
	return result{} // It keeps its tags, so that an ExternalIP of the same name gets it back.
}

func release(s situation) result {
	step := Step{Action: Release, Address: s.Address, Priority: inventory.Bulk}
	r := s.try(step, releasing)
	if s.Backoffs[step.key()].lasting {
		r.problem = orRetain(r.problem)
	}
	s.status.ReleaseRequested = true
	return r.showing(v1alpha1.StateReleasing).with(s.status)
}

func removeOurTags(s situation) result {
	change := provider.TagChange(ownership.Owner{}.Change(s.Address.Tags))
	for _, key := range s.status.TagKeys {
		if _, exists := s.Address.Tags[key]; exists {
			change.Remove = append(change.Remove, key)
		}
	}
	return s.try(Step{Action: Tag, Address: s.Address, Tags: change, Priority: inventory.Bulk}, beingDeleted)
}
