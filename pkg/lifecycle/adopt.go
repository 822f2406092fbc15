package lifecycle

import (
	"cmp"
	"fmt"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

var adopting = problems.Because(v1alpha1.ReasonAdopting, "tagging the address as this cluster's")

// adopt works towards recording the address that spec.existing names.
func adopt(s situation) result {
	switch {
	case s.addressState != addressToAdopt:
		return result{}
	case s.deleting:
		return finishAdoption(s)
	}
	return requestAdoption(s).last()
}

func requestAdoption(s situation) result {
	rival, unusable := s.Rivals[s.Address.ID], problems.Unusable(s.Address.Address)
	switch {
	case !s.Address.Exists:
		return existingNotFound(s)
	case rival.Name != "":
		return leaveToRival(s)
	case s.Address.Busy && ownership.AwaitsRelease(s.Address.Tags):
		return s.poll(s.Address, s.Address.WrittenAt, adopting) // Its release may have begun.
	case s.owner.Cluster == s.ClusterID && s.owner.Name == s.Object.Name:
		return s.try(Step{Action: Choose, Address: s.Address}, adopting)
	case s.Invalid != nil:
		return result{problem: s.invalidSpec()}
	case unusable.Reason != "":
		return result{problem: unusable}
	case s.owner.Cluster != "" && s.owner.Cluster != s.ClusterID:
		return requestTakeOver(s)
	}
	return s.try(adoption(s), adopting)
}

// adoptAgain puts back the tags that another tool has stripped, with the policy that the address had.
func adoptAgain(s situation) result {
	step := adoption(s)
	step.Tags.Set[v1alpha1.TagReclaim] = string(s.policy)
	return s.try(step, adopting)
}

// finishAdoption records an address that was tagged just before its object was deleted, so that it is untagged again.
func finishAdoption(s situation) result {
	tagged := s.owner.Cluster == s.ClusterID && s.owner.Name == s.Object.Name
	switch {
	case tagged && s.Rivals[s.Address.ID].Name == "":
		return s.try(Step{Action: Choose, Address: s.Address}, beingDeleted).last()
	case outcomeUnknown(s.Input):
		return awaitOutcome(s).last()
	}
	return result{}.with(withAttemptEnded(s.status))
}

func existingNotFound(s situation) result {
	status := emptied(s.status)
	status.Attempt, status.TakeOver = s.status.Attempt, s.status.TakeOver
	r := result{problem: problems.NotFoundIn(s.Region, s.Object.Spec.Existing.Address), state: v1alpha1.StatePending}
	// The address may be newer than the listing. Creation times are rounded down to the second.
	if s.Listing.At.Before(s.Object.CreationTimestamp.Add(time.Second)) {
		r.wantsListing, r.recheck = true, s.Now.Add(s.Timing.Fresh)
	}
	return r.with(status)
}

// adoption is the only step that writes the cluster tag of an address that we did not allocate. It removes
// no tag, as that would take a second call, and one that failed would leave the last owner's tags in part.
func adoption(s situation) Step {
	owner := ownership.Owner{
		Cluster: s.ClusterID, Name: s.Object.Name, Pool: cmp.Or(s.Object.Pool(), s.owner.Pool),
		Attempt: s.owner.Attempt, Origin: v1alpha1.OriginAdopted,
		Reclaim: cmp.Or(s.Object.Spec.ReclaimPolicy, v1alpha1.ReclaimRetain),
		Claim:   cmp.Or(s.Object.LastClaim(), s.owner.Claim),
	}
	tags := provider.TagChange(owner.Change(s.Address.Tags))
	return Step{Action: Adopt, Address: s.Address, Tags: tags, Attempt: attemptID(s)}
}

// requestTakeOver handles an address whose tags name another cluster.
func requestTakeOver(s situation) result {
	s.status.TakeOver = currentTakeOver(s.Object).DeepCopy()
	named := string(takeOverFrom(s.Object)) == s.owner.Cluster
	spent := s.status.TakeOver != nil && s.status.TakeOver.Spent
	if named && !spent && !s.deleting {
		progress := problems.Because(v1alpha1.ReasonTakingOver, "retagging the address from cluster "+s.owner.Cluster)
		return s.try(adoption(s), progress).with(s.status)
	}
	problem := problems.OwnedElsewhere(s.Address.Address)
	switch pool := s.Object.Pool(); {
	case pool != "":
		problem = problem.WithRemedy(fmt.Sprintf("delete ExternalIP %s; to let pool %s take the address, also "+
			"select it in the pool's spec.existing and set existing.takeOverFrom to %s",
			s.Object.Name, pool, s.owner.Cluster))
	case named:
		problem = problem.WithRemedy("to take it once more, unset existing.takeOverFrom and set it again")
	case s.Object.Spec.Existing == nil:
		problem = problem.WithRemedy(problem.Remedy() + " and existing.address to " + s.Address.IP)
	}
	return result{problem: problem}.with(s.status)
}
