// Package problems is how the operator says what is the matter: a reason, a cause and a remedy.
package problems

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
)

// Problem is a reason, its cause, and what to do about it. Make one with Because.
type Problem struct {
	Reason v1alpha1.Reason
	// Message is the cause and the remedy as a condition or an Event shows them.
	Message string

	cause, remedy string
}

// Because returns a Problem that has no remedy yet.
func Because(reason v1alpha1.Reason, cause string) Problem {
	return Problem{Reason: reason, Message: cause}
}

// WithRemedy returns p with something that the reader can do, in place of any remedy that it had.
func (p Problem) WithRemedy(remedy string) Problem {
	cause := p.Cause()
	if remedy == "" {
		return Because(p.Reason, cause)
	}
	return Problem{Reason: p.Reason, Message: cause + remedySeparator + remedy, cause: cause, remedy: remedy}
}

// WithCause returns p with another cause, and the same reason and remedy.
func (p Problem) WithCause(cause string) Problem {
	return Because(p.Reason, cause).WithRemedy(p.remedy)
}

// Overdue returns a wait as a warning, for when it has passed its deadline.
func (p Problem) Overdue(limit time.Duration) Problem {
	cause := "this has lasted for more than " + limit.String() + ": " + p.Cause()
	return Because(v1alpha1.ReasonOverdue, cause).WithRemedy(p.remedy)
}

// Cause says what is the matter.
func (p Problem) Cause() string {
	if p.remedy == "" {
		return p.Message
	}
	return p.cause
}

// Remedy says what the reader can do. It is empty if there is nothing to do, or if p has only a message.
func (p Problem) Remedy() string { return p.remedy }

const remedySeparator = "; "

// Stored returns the Problem behind a message that was stored together with its remedy, as in a status or
// an Event. If the remedy is not that message's, the result has none.
func Stored(reason v1alpha1.Reason, message, remedy string) Problem {
	cause, matches := strings.CutSuffix(message, remedySeparator+remedy)
	if !matches {
		return Because(reason, message)
	}
	return Because(reason, cause).WithRemedy(remedy)
}

// Routine reports whether p needs nobody's attention.
func (p Problem) Routine() bool {
	switch p.Reason {
	case "", v1alpha1.ReasonReserved, v1alpha1.ReasonAssociated, v1alpha1.ReasonReleased, v1alpha1.ReasonRetained,
		v1alpha1.ReasonServed, v1alpha1.ReasonResolves, v1alpha1.ReasonHandover, v1alpha1.ReasonAllocating,
		v1alpha1.ReasonAdopting, v1alpha1.ReasonAssociating, v1alpha1.ReasonDisassociating, v1alpha1.ReasonReleasing,
		v1alpha1.ReasonUpdating, v1alpha1.ReasonTakingOver, v1alpha1.ReasonThrottled, v1alpha1.ReasonCloudBusy,
		v1alpha1.ReasonNoNodeWanted, v1alpha1.ReasonPaused, v1alpha1.ReasonDeleting, v1alpha1.ReasonMemberPending,
		v1alpha1.ReasonNodeAddressPending, v1alpha1.ReasonNodeUninitialized, v1alpha1.ReasonDNSPending,
		v1alpha1.ReasonProbeAnswered, v1alpha1.ReasonDNSWithdrawing, v1alpha1.ReasonNodeStarting,
		v1alpha1.ReasonNodeLeaving,
		v1alpha1.ReasonNoAddress, v1alpha1.ReasonReleaseScheduled, v1alpha1.ReasonReleaseCancelled:
		return true
	case v1alpha1.ReasonPortsOpen, v1alpha1.ReasonPortsPending:
		return true
	default:
		return false
	}
}

// Event returns what an Event about p says.
func (p Problem) Event() (reason v1alpha1.Reason, message, remedy string) {
	return p.Reason, p.Message, p.remedy
}

// Condition returns a condition that gives p as its cause.
func (p Problem) Condition(kind string, isTrue bool, generation int64, now time.Time) metav1.Condition {
	status := metav1.ConditionFalse
	if isTrue {
		status = metav1.ConditionTrue
	}
	return metav1.Condition{
		Type: kind, Status: status, Reason: string(p.Reason), Message: p.Message,
		ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(now),
	}
}

// Of returns the cause that a condition gives, which is zero if it is missing.
func Of(conditions []metav1.Condition, kind string) Problem {
	for _, condition := range conditions {
		if condition.Type == kind {
			return Because(v1alpha1.Reason(condition.Reason), condition.Message)
		}
	}
	return Problem{}
}
