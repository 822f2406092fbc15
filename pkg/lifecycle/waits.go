package lifecycle

import (
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/problems"
)

// wait is a state in which an object waits. Once it has passed its deadline, the object shows the reason Overdue,
// which is a warning. One about the address or its binding then counts as blocked, so its pool goes on without it.
type wait struct {
	kind v1alpha1.WaitKind
	// limit is the deadline, as a multiple of Timing.Overdue. Zero is for a wait that is a warning from its start.
	limit time.Duration
	// remedy is what to do after that.
	remedy string
}

func (w wait) deadline(intervals timing.Timing) time.Duration {
	if w.kind == v1alpha1.WaitTakeOver || w.kind == v1alpha1.WaitOutcome {
		return w.limit*intervals.Overdue + intervals.Resync // These wait for a listing.
	}
	return w.limit * intervals.Overdue
}

const lookAtTheCloud = "look at the cloud's status page, and at its operations on this address"

// waits has a row for each reason that means waiting. docs/design/promises.md lists them, with what follows each.
var waits = map[v1alpha1.Reason]wait{
	v1alpha1.ReasonAllocating:     {v1alpha1.WaitAllocation, 2, lookAtTheCloud},
	v1alpha1.ReasonAdopting:       {v1alpha1.WaitAdoption, 2, lookAtTheCloud},
	v1alpha1.ReasonAssociating:    {v1alpha1.WaitBinding, 1, lookAtTheCloud},
	v1alpha1.ReasonDisassociating: {v1alpha1.WaitUnbinding, 1, lookAtTheCloud},
	v1alpha1.ReasonReleasing:      {v1alpha1.WaitRelease, 2, lookAtTheCloud},
	v1alpha1.ReasonUpdating:       {v1alpha1.WaitUpdate, 2, lookAtTheCloud},
	v1alpha1.ReasonCloudBusy:      {v1alpha1.WaitCloud, 2, lookAtTheCloud},
	v1alpha1.ReasonOutcomeUnknown: {v1alpha1.WaitOutcome, 2, lookAtTheCloud},
	v1alpha1.ReasonDeleting:       {v1alpha1.WaitDeletion, 2, lookAtTheCloud},
	v1alpha1.ReasonTakingOver:     {v1alpha1.WaitTakeOver, 2, lookAtTheCloud},
	v1alpha1.ReasonThrottled: {v1alpha1.WaitTurn, 30,
		"ask the cloud for a higher rate limit, and then raise --rate-limits"},
	v1alpha1.ReasonDNSWithdrawing: {v1alpha1.WaitWithdrawal, 1,
		"check that the operator may read and change the DNSEndpoint, and that it has no finalizer"},
	v1alpha1.ReasonNodeUninitialized: {v1alpha1.WaitNodeIdentity, 5,
		"check the cloud controller manager, which sets the node's providerID"},
	v1alpha1.ReasonNodeOccupied:   {kind: v1alpha1.WaitVacantNode},
	v1alpha1.ReasonNoEligibleNode: {kind: v1alpha1.WaitVacantNode},
}

// noteWait records what keeps the object from being Ready or from leaving a draining node, if that is a wait,
// and reports one that is overdue.
func (d *decision) noteWait(s situation) {
	status, stored := &d.object.Status, records.WaitOf(&s.Object.Status)
	status.Wait = nil
	about := slices.IndexFunc(d.problems[:], func(problem problems.Problem) bool {
		return problem.Reason != "" && !s.wantsNoNode(problem)
	})
	var problem problems.Problem
	if about >= 0 {
		problem = d.problems[about]
	}
	row, waiting := waits[problem.Reason]
	if !waiting {
		failover := s.Choice.Failover
		lacksStandby := failover.NoStandby || failover.Pending && stored.For == v1alpha1.WaitStandby
		mustLeave := d.problems[aboutHolder].Reason != "" || s.Object.LeavesDrainingNode() && s.Location.Draining
		if !lacksStandby || !mustLeave {
			return
		}
		row = wait{kind: v1alpha1.WaitStandby}
	}
	status.Wait = &v1alpha1.Wait{For: row.kind, Since: *stamp(s.Now)}
	if stored.For == row.kind {
		status.Wait.Since = stored.Since
	}
	limit := row.deadline(s.Timing)
	switch deadline := status.Wait.Since.Add(limit); {
	case limit == 0:
	case s.Now.Before(deadline):
		d.recheck = timing.Earliest(d.recheck, deadline)
	default:
		status.Wait.Overdue, d.blocked = true, d.blocked || concern(about) != aboutSpec
		d.problems[about] = problem.Overdue(limit).WithRemedy(row.remedy)
	}
}
