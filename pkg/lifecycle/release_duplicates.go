package lifecycle

import (
	"slices"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
)

// releaseDuplicates releases a second address that a call of ours made, and that was never published.
func releaseDuplicates(s situation) result {
	if s.addressState != addressOwned && s.addressState != addressReleased {
		return result{}
	}
	at := slices.IndexFunc(s.Named, s.isDuplicate)
	if at < 0 {
		return result{}
	}
	duplicate := s.Named[at]
	progress := problems.Because(v1alpha1.ReasonReleasing,
		"releasing "+duplicate.ID+", a duplicate from a call that was answered late")
	released := problems.Because(v1alpha1.ReasonReleased, "the duplicate "+duplicate.IP+" is released")
	r := s.try(Step{Action: Release, Address: duplicate, Priority: inventory.Bulk, News: released}, progress)
	if duplicate.Busy {
		r = s.poll(duplicate, duplicate.WrittenAt, progress)
	}
	if s.deleting && s.addressState == addressOwned {
		return r.concerning(aboutBinding).last()
	}
	return r.concerning(aboutSpec).last()
}

func (s situation) isDuplicate(other inventory.Observation) bool {
	attempt := s.status.Attempt
	fromOurCall := attempt != nil && inSeries(ownership.Of(other.Tags).Attempt, attempt)
	return fromOurCall && other.ID != s.Address.ID && !other.Bound() && !s.Rivals[other.ID].Recorded
}
