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

// answerMoveRequest keeps the annotation externalip.dev/move-to until the address has arrived or the move is refused.
// An empty one first gets the name of the node that was picked, so that no crash can make it move the address twice.
func answerMoveRequest(s situation) result {
	to, requested := s.Object.RequestedMove()
	refused := meta.FindStatusCondition(s.status.Conditions, v1alpha1.ConditionMoveRefused)
	// A refusal stays until the next request or binding. A condition's time is stored in whole seconds.
	bound := records.BindingOf(&s.status).ActiveSince().Truncate(time.Second)
	if refused != nil && (requested || bound.After(refused.LastTransitionTime.Time)) {
		meta.RemoveStatusCondition(&s.status.Conditions, v1alpha1.ConditionMoveRefused)
	}
	if !requested {
		return result{}.with(s.status)
	}
	r := result{step: Step{Action: Save}, ending: endSilently}
	picked := cmp.Or(records.MoveOf(&s.status).To.NodeName, s.Choice.Request.Node.Name)
	switch refusal := whyTheRequestIsRefused(s); {
	case refusal.Reason != "":
		meta.SetStatusCondition(&s.status.Conditions,
			refusal.Condition(v1alpha1.ConditionMoveRefused, true, s.Object.Generation, s.Now))
		r.metadata.answered = v1alpha1.AnnotationMoveTo
	case to != "" && to == s.status.NodeName && !s.moving():
		r.metadata.answered = v1alpha1.AnnotationMoveTo
	case to == "" && picked != "":
		r.metadata.moveTo = picked
	default:
		r = result{}
	}
	return r.with(s.status)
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
	isReserved := !meta.IsStatusConditionFalse(s.status.Conditions, v1alpha1.ConditionReserved) // Or not judged yet.
	switch reserved := problems.Of(s.Object.Status.Conditions, v1alpha1.ConditionReserved); {
	case s.addressState != addressOwned && (isReserved || records.Progressing(&s.status)):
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
