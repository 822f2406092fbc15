package firewall

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/problems"
)

// decider builds a Decision.
type decider struct {
	Input
	Decision
	deleting bool
	// problems are in the order in which they were found.
	problems []problems.Problem
}

// Decide changes nothing of its input.
func Decide(in Input) Decision {
	fw := in.Firewall
	d := &decider{Input: in, deleting: fw.DeletionTimestamp != nil}
	d.Status, d.Finalizer = *fw.Status.DeepCopy(), slices.Contains(fw.Finalizers, v1alpha1.Finalizer)
	d.Status.ObservedGeneration = fw.Generation
	switch {
	case d.deleting && (in.Uninstalling || !d.Finalizer):
		d.Finalizer = false
	case fw.Spec.Paused:
		d.pause()
	default:
		meta.RemoveStatusCondition(&d.Status.Conditions, v1alpha1.ConditionPaused)
		if fw.Status.ObservedGeneration != fw.Generation { // What was open were the ports of another spec.
			d.closeAll()
		}
		d.recordNamedMembers()
		d.decide()
		d.noteReassigned()
		d.report()
	}
	return d.Decision
}

// pause keeps the status of Ready, but not its claim about where the ports are open, since addresses may move.
func (d *decider) pause() {
	d.Problem = problems.Because(v1alpha1.ReasonPaused,
		"the operator changes nothing for this firewall, so its ports do not follow the addresses").
		WithRemedy("unset spec.paused")
	d.Status.Remedy = d.Problem.Remedy()
	d.setCondition(v1alpha1.ConditionPaused, true)
	if ready := meta.FindStatusCondition(d.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		d.setCondition(v1alpha1.ConditionReady, ready.Status == metav1.ConditionTrue)
	}
}

func (d *decider) decide() {
	if d.Obstacle.Reason != "" {
		d.note(d.Obstacle)
		return
	}
	if d.VPCRules && !d.ownsGroup() {
		d.note(problems.Because(v1alpha1.ReasonInvalidSpec,
			"existingGroup is "+d.Firewall.Spec.ExistingGroup+", but this cloud has no security groups").
			WithRemedy("create the firewall again without existingGroup"))
		return
	}
	if !d.listed() {
		d.Reads.Listing = true
		d.pending("reading the cloud's firewall rules")
		return
	}
	// Not before now, so that a firewall which the operator may not even read can be deleted.
	d.Finalizer = true
	if d.VPCRules {
		vpcRules{d}.sync()
		return
	}
	group, duplicates := d.findGroup()
	d.settleSentCall(group.Settling)

	switch refusal := d.whyNotEditable(group); {
	case refusal.Reason != "":
		d.note(refusal)
		d.closeAll()
	case d.deleting:
		d.remove(group, duplicates)
	case !group.Exists:
		d.closeAll()
		d.create()
	default:
		d.Status.GroupID = group.ID
		rules, refused := d.withoutWidened(d.wantedRules())
		if refused.Reason != "" {
			d.note(refused)
		}
		diff := d.diff(group.Group, rules)
		d.syncRules(group, diff)
		d.syncNodes(group, diff.letsAllIn() && refused.Reason == "")
		d.deleteGroups(duplicates)
	}
}

// listed reports whether a listing has covered every group that may be this firewall's.
func (d *decider) listed() bool {
	unlisted := func(group inventory.GroupObservation) bool { return !group.Listed }
	return !d.Cloud.At.IsZero() && !slices.ContainsFunc(d.tagged(), unlisted) &&
		!slices.ContainsFunc(GroupIDs(d.Firewall), func(id string) bool { return unlisted(d.Cloud.Groups[id]) })
}

// lateCall is how long after a call went out its effect may first show.
func (d *decider) lateCall() time.Duration { return d.Timing.LateCall + d.Timing.ConsistencyWindow }

// listAfter arranges for a listing that begins after a time.
func (d *decider) listAfter(at time.Time) {
	if d.Now.After(at) {
		d.Reads.Listing = true
	} else {
		d.Recheck = timing.Earliest(d.Recheck, at)
	}
}

// settleSentCall drops the record of a call once the view must show its effect, if it had any.
func (d *decider) settleSentCall(settling bool) {
	if d.Status.SentAt == nil {
		return
	}
	if d.Answered {
		if !settling {
			d.Status.SentAt = nil
		}
		return
	}
	if shownBy := d.Status.SentAt.Add(d.lateCall()); d.Cloud.At.After(shownBy) {
		d.Status.SentAt = nil
	} else {
		d.listAfter(shownBy)
	}
}

// lastLeaderShownBy is when reads show what another leader wrote just before this one began.
func (d *decider) lastLeaderShownBy() time.Time {
	return d.Cloud.FirstListedAt.Add(d.Timing.ConsistencyWindow)
}

// absenceIsCertain reports whether a group or rule that the view lacks can no longer turn up.
func (d *decider) absenceIsCertain() bool {
	return d.Status.SentAt == nil && (d.Status.GroupID == "" || d.Cloud.At.After(d.lastLeaderShownBy()))
}

// awaitCertainty says why an absence is not certain yet.
func (d *decider) awaitCertainty() {
	if d.Status.SentAt != nil {
		d.note(problems.Because(v1alpha1.ReasonOutcomeUnknown,
			"the cloud did not answer the last call, so the operator waits to see whether it took effect").
			WithRemedy("no action is needed"))
		return
	}
	d.listAfter(d.lastLeaderShownBy())
	d.pending("reading " + d.Status.GroupID + " again, because the operator has just started")
}

// finishDeletion removes the finalizer once nothing is left to do, and nothing more can turn up.
func (d *decider) finishDeletion() {
	if len(d.problems) > 0 {
		return
	}
	if d.absenceIsCertain() {
		d.Finalizer = false
	} else {
		d.awaitCertainty()
	}
}

// want adds a step, and says what it is for or why it has failed.
func (d *decider) want(step Step) {
	d.Steps = append(d.Steps, step)
	if refusal := d.Delays[step.Key()].refusal; refusal != nil {
		d.note(step.explain(refusal))
	} else {
		d.pending(step.progress())
	}
}

func (d *decider) note(problem problems.Problem) { d.problems = append(d.problems, problem) }

func (d *decider) pending(cause string) {
	reason := v1alpha1.ReasonPortsPending
	if d.deleting {
		reason = v1alpha1.ReasonDeleting
	}
	d.note(problems.Because(reason, cause))
}

// report gives the first problem that needs somebody's attention, or else the first of all.
func (d *decider) report() {
	// One failed listing is not reported if the one before it found nothing to do.
	if d.ReadErr != nil && (d.Reads.Any() || d.Now.Sub(d.Cloud.At) > d.Timing.Lost) {
		d.problems = slices.Insert(d.problems, 0, explain(d.ReadErr))
	}
	urgent := slices.DeleteFunc(slices.Clone(d.problems), problems.Problem.Routine)
	switch {
	case len(urgent) > 1:
		d.Problem = urgent[0].WithCause(fmt.Sprintf("%s (further problems: %d)", urgent[0].Cause(), len(urgent)-1))
	case len(urgent) == 1:
		d.Problem = urgent[0]
	case len(d.problems) > 0:
		d.Problem = d.problems[0]
	case d.deleting:
		d.Problem = problems.Because(v1alpha1.ReasonDeleting, "nothing of this firewall is left in the cloud")
	case d.Selected == 0:
		d.Problem = problems.Because(v1alpha1.ReasonNothingSelected,
			"no ExternalIP has the labels in spec.externalIPSelector ("+
				metav1.FormatLabelSelector(&d.Firewall.Spec.ExternalIPSelector)+"), and those of nodes do not count").
			WithRemedy("select labels that kubectl get extip --show-labels prints")
	case d.VPCRules:
		d.Problem = d.withAdviceOnNames(problems.Because(v1alpha1.ReasonPortsOpen,
			"every node that holds a selected address is in the VPC rules whose names start with "+d.Status.GroupID))
	default:
		d.Problem = d.withAdviceOnNames(problems.Because(v1alpha1.ReasonPortsOpen,
			"the rules are in "+d.Status.GroupID+", which is on every node that holds a selected address"))
	}
	d.Status.Remedy = d.Problem.Remedy()
	d.setCondition(v1alpha1.ConditionReady, len(d.problems) == 0 && !d.deleting && d.Selected > 0)
}

func (d *decider) setCondition(kind string, isTrue bool) {
	meta.SetStatusCondition(&d.Status.Conditions, d.Problem.Condition(kind, isTrue, d.Firewall.Generation, d.Now))
}

// explain words a failed call.
func explain(err error) problems.Problem {
	problem := lifecycle.Explain(err)
	if problem.Reason == v1alpha1.ReasonPermissionDenied {
		return problem.WithRemedy("add the manual's statements for firewalls to the operator's policy, and test " +
			"them with `externalip-operator check --firewalls`")
	}
	return problem
}
