package lifecycle

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/problems"
)

// condition is one that is to be written.
type condition struct {
	kind   string
	isTrue bool
	why    problems.Problem
}

// report writes the state, and the conditions but MoveRefused. It returns the finished step.
func (d *decision) report(s situation) Step {
	status := &d.object.Status
	status.State = d.state
	if d.ending == endUnlisted {
		status.State = cmp.Or(d.state, v1alpha1.StatePending)
	}
	if d.ending != endPaused {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionPaused)
	}
	if d.ending != endSilently && d.ending != endUnlisted {
		status.ObservedGeneration = d.object.Generation
		status.ObservedUID = cmp.Or(status.ObservedUID, d.object.UID) // Only dropCopiedRecords replaces another's.
	}
	if d.ending == notEnded || d.ending == endAndReport {
		d.noteWait(s)
		status.Blocked = d.blocked
	}
	if s.Object.DeletionBlocked() {
		blocked := problems.DeletionBlocked(s.Object)
		meta.SetStatusCondition(&status.Conditions,
			blocked.Condition(v1alpha1.ConditionDeletionBlocked, true, d.object.Generation, s.Now))
	} else {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionDeletionBlocked)
	}
	for _, c := range d.conditions(s) {
		meta.SetStatusCondition(&status.Conditions, c.why.Condition(c.kind, c.isTrue, d.object.Generation, s.Now))
		if c.kind != v1alpha1.ConditionReady {
			continue
		}
		status.Remedy, status.OnlyHolderDown = c.why.Remedy(), !c.isTrue && c.why == d.problems[aboutHolder]
		if !c.isTrue && d.ending != endUnlisted { // The first listing wakes every object.
			d.recheck = timing.Earliest(d.recheck, s.Timing.InCaseOfMissedChange(s.Now))
		}
	}

	d.reportHolder(s)
	d.reportFailover(s)

	step := d.step
	step.LeaderAvoids = d.leaderAvoids
	step.Object, step.Recheck, step.WantsListing = d.object, d.recheck, d.wantsListing
	return step
}

// reportHolder writes the condition HolderDown, whenever Ready is decided in full.
func (d *decision) reportHolder(s situation) {
	conditions := &d.object.Status.Conditions
	switch down := d.problems[aboutHolder]; {
	case d.ending != notEnded && d.ending != endAndReport:
	case down.Reason == "":
		meta.RemoveStatusCondition(conditions, v1alpha1.ConditionHolderDown)
	default:
		meta.SetStatusCondition(conditions,
			down.Condition(v1alpha1.ConditionHolderDown, true, d.object.Generation, s.Now))
	}
}

func (d *decision) conditions(s situation) []condition {
	switch d.ending {
	case endSilently:
		return nil
	case endPaused:
		return []condition{{v1alpha1.ConditionPaused, true, d.problems[aboutSpec]}}
	case endUnlisted:
		return []condition{{v1alpha1.ConditionReady, false, d.problems[aboutSpec]}}
	default:
	}

	ip := d.object.Status.PublicIPAddress
	reserved := problems.Because(v1alpha1.ReasonReserved, ip+" is reserved")
	associated := problems.Because(v1alpha1.ReasonAssociated, fmt.Sprintf("%s is on %s", ip, s.holder()))
	if podIP := records.BindingOf(&d.object.Status).PodIP; podIP != "" {
		associated = associated.WithCause(fmt.Sprintf("%s is on the pod IP %s of %s", ip, podIP, s.holder()))
	}
	notReserved := d.problems[aboutAddress]
	notAssociated := cmp.Or(d.problems[aboutBinding], notReserved)

	achieved, notReady := associated, cmp.Or(notReserved, notAssociated, d.problems[aboutSpec])
	if s.wantsNoNode(notAssociated) {
		achieved, notReady = reserved, cmp.Or(notReserved, d.problems[aboutSpec])
	}
	notReady = cmp.Or(notReady, d.problems[aboutHolder])
	return []condition{
		unless(v1alpha1.ConditionReserved, notReserved, reserved),
		unless(v1alpha1.ConditionAssociated, notAssociated, associated),
		unless(v1alpha1.ConditionReady, notReady, achieved),
	}
}

// wantsNoNode reports whether a problem only says that the spec names no node, which meets the spec.
func (s situation) wantsNoNode(problem problems.Problem) bool {
	return s.Object.PlacementMode() == v1alpha1.PlacementNone && problem.Reason != "" && problem == s.Choice.Problem
}

// unless returns a condition that is true unless there is a problem.
func unless(kind string, problem, success problems.Problem) condition {
	if problem.Reason != "" {
		return condition{kind, false, problem}
	}
	return condition{kind, true, success}
}
