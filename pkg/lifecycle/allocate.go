package lifecycle

import (
	"cmp"
	"maps"
	"slices"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

var allocating = problems.Because(v1alpha1.ReasonAllocating, "the cloud is allocating an address")

// allocate gets an address for an object that has none, and first looks for the result of any earlier call. For an
// object that is being deleted it only looks, so that what it finds is cleaned up as usual.
func allocate(s situation) result {
	switch s.addressState {
	case addressPromised:
		return awaitDelivery(s).last()
	case addressFoundByName:
		return recordFound(s).last()
	case addressRequested:
		return awaitOutcome(s).last()
	case addressNone:
		status := withAttemptEnded(s.status)
		if s.deleting {
			return result{}.with(status)
		}
		return requestAllocation(s).with(status).last()
	default:
		return result{}
	}
}

func requestAllocation(s situation) result {
	if s.Invalid != nil {
		return result{problem: s.invalidSpec(), blocked: true}
	}
	if s.Listing.Err != nil {
		// It may have an address already that we cannot see.
		return result{problem: Explain(s.Listing.Err), blocked: true}
	}
	if s.ClusterIDChange.Reason != "" {
		return result{problem: s.ClusterIDChange, blocked: true, recheck: s.Now.Add(s.Timing.Resync)}
	}
	step := Step{
		Action: Allocate, Tags: firstTags(s), Attempt: attemptID(s),
		Upcoming: s.Choice.Node.Instance, Location: s.Choice.Node.Location,
	}
	if s.Choice.Node.Name == "" && !s.Object.Claimed() {
		step.Priority = inventory.Bulk // Spares go behind the addresses that a node or a claim waits for.
	}
	r := s.try(step, allocating)
	r.problem = explainQuota(s, r.problem)
	return r
}

// foundByName returns the addresses that an earlier call made, or that an earlier object of this name left. An
// object that asks for a particular IP finds no other.
func foundByName(in Input) (found []inventory.Observation) {
	requested := in.Object.RequestedIP()
	for _, address := range in.Named {
		if !in.Rivals[address.ID].Recorded && (requested == "" || address.IP == requested) {
			found = append(found, address)
		}
	}
	return found
}

func recordFound(s situation) result {
	// One that is bound comes first, and among marked ones that which was given up last.
	found := slices.MinFunc(foundByName(s.Input), func(a, b inventory.Observation) int {
		dueA, dueB := ownership.MarkOf(a.Tags).Due, ownership.MarkOf(b.Tags).Due
		return cmp.Or(cmp.Compare(b.Association.ID, a.Association.ID), dueB.Compare(dueA), cmp.Compare(a.ID, b.ID))
	})
	if found.Busy {
		return s.poll(found, found.WrittenAt, allocating)
	}
	return s.try(Step{Action: Choose, Address: found}, allocating)
}

// awaitDelivery follows an address that the cloud has promised.
func awaitDelivery(s situation) result {
	address, sentAt := s.Address, s.status.Attempt.SentAt.Time
	untagged := s.owner.Cluster == ""
	r := s.poll(address, sentAt, allocating)
	failed := s.Backoffs[keyOf(Allocate, "")]
	if failed.Lasting() && (address.Unfinished || address.Failure.Err != nil) {
		// So that the status does not flicker with each retry.
		r.problem, r.blocked = explainQuota(s, WithRegion(failed.problem, s.Region)), true
	}
	switch {
	case address.AbsentAt.After(sentAt.Add(s.Timing.Outcome)), address.Failure.Operation == provider.OpAllocate:
		s.status.Attempt = &v1alpha1.Attempt{ID: nextAttemptID(s.status.Attempt.ID)}
		if provider.KindOf(address.Failure.Err) == provider.OutcomeUnknown {
			s.status.Attempt.SentAt = stamp(s.Now) // There may be an address all the same, which is looked for first.
		}
		return result{step: Step{Action: Save}, problem: r.problem, blocked: r.blocked}.with(s.status)
	case !address.Exists || address.Busy, untagged && s.Now.Before(sentAt.Add(s.Timing.ConsistencyWindow)):
		return r
	case untagged:
		// Its tags never arrived, but the cloud's reply proves that it is ours.
		return s.try(Step{Action: Tag, Address: address, Tags: firstTags(s)}, allocating)
	}
	return s.try(Step{Action: Choose, Address: address}, allocating)
}

func firstTags(s situation) provider.TagChange {
	spec := s.Object.Spec
	owner := ownership.Owner{
		Cluster: s.ClusterID, Name: s.Object.Name, Pool: s.Object.Pool(), Attempt: attemptID(s),
		Origin: v1alpha1.OriginAllocated, Reclaim: cmp.Or(spec.ReclaimPolicy, v1alpha1.ReclaimDelete),
		Claim: s.Object.LastClaim(),
	}
	change := provider.TagChange(owner.Change(nil))
	maps.Copy(change.Set, s.DefaultTags)
	maps.Copy(change.Set, spec.Tags)
	return change
}
