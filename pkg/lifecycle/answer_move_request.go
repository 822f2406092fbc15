package lifecycle

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/problems"
)

// answerMoveRequest keeps the annotation externalip.dev/move-to until the address has arrived or the refusal is saved.
// An empty one first gets the name of the node that was picked, so that no crash can make it move the address twice.
func answerMoveRequest(s situation) result {
	to, requested := s.Object.RequestedMove()
	if !requested {
		return result{}
	}
	remove := result{metadata: metadataEdit{dropMoveRequest: true}, step: Step{Action: Save}, ending: endSilently}
	refusal := whyTheRequestIsRefused(s)
	saved := problems.Of(s.Object.Status.Conditions, v1alpha1.ConditionMoveRefused)
	picked := cmp.Or(records.MoveOf(&s.Object.Status).To.NodeName, s.Choice.Request.Node.Name)
	switch {
	case refusal.Message != saved.Message:
		return result{step: Step{Action: Save}, ending: endSilently} // Whoever sees the annotation go reads this next.
	case refusal.Reason != "", to != "" && to == s.Object.Status.NodeName && !s.moving():
		return remove
	case to == "" && picked != "":
		return result{metadata: metadataEdit{moveTo: picked}, step: Step{Action: Save}, ending: endSilently}
	}
	return result{}
}

func (s situation) moving() bool {
	return s.Object.Status.Move != nil || s.bindingState == bindingPending
}

// whyTheRequestIsRefused returns zero for a move that is done, under way, or not decided yet.
func whyTheRequestIsRefused(s situation) problems.Problem {
	if problem := placement.WhyNotMovable(s.Object); problem.Reason != "" {
		return problem
	}
	problem := s.Choice.Request.Refusal
	switch reserved := problems.Of(s.Object.Status.Conditions, v1alpha1.ConditionReserved); {
	case s.addressState != addressOwned && reserved.Routine():
		return problems.Problem{}
	case s.addressState != addressOwned:
		problem = reserved
	case s.moving():
		return problems.Problem{}
	case s.Choice.Undecided:
		problem = s.Choice.Problem
	case s.bindingState == bindingOutdated, s.bindingState == bindingForeign:
		problem = cmp.Or(whyItMustStay(s), problem)
	}
	if problem.Reason == "" {
		return problem
	}
	if node := s.Choice.Request.Node; node.Name != "" && s.Backoffs.Refused(node.Instance, s.Now, s.Timing) {
		failed := cmp.Or(s.Backoffs[keyOf(Move, node.Instance)], s.Backoffs[keyOf(Associate, node.Instance)]).problem
		if failed.Reason != "" {
			problem = failed.WithCause("it cannot be bound to node " + node.Name + ": " + failed.Cause())
		}
	}
	problem.Reason = v1alpha1.ReasonMoveRefused
	return problem
}

// reportMoveRequest keeps a refusal until the next request, or until the address has a new binding.
func reportMoveRequest(s situation, status *v1alpha1.ExternalIPStatus) {
	if _, requested := s.Object.RequestedMove(); requested {
		refusal := whyTheRequestIsRefused(s)
		if refusal.Message != problems.Of(status.Conditions, v1alpha1.ConditionMoveRefused).Message {
			meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionMoveRefused)
		}
		if refusal.Reason != "" {
			meta.SetStatusCondition(&status.Conditions,
				refusal.Condition(v1alpha1.ConditionMoveRefused, true, s.Object.Generation, s.Now))
		}
		return
	}
	refused := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionMoveRefused)
	// A condition's time is stored in whole seconds.
	bound := records.BindingOf(status).ActiveSince().Truncate(time.Second)
	if refused != nil && bound.After(refused.LastTransitionTime.Time) {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionMoveRefused)
	}
}
