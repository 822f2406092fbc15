package lifecycle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/ephemeral"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// restoreEphemeralIPs sees to it that each node in status.replacedIPs ends with an external IP: this address, another,
// or a new ephemeral one. It does so whatever has become of the address.
func restoreEphemeralIPs(s situation) (all result) {
	var kept []ephemeral.Record
	for _, record := range s.status.ReplacedIPs {
		record, r := restore(s, record)
		if record.Tier == "" {
			continue
		}
		kept = append(kept, record)
		if all.step.Action == Wait {
			all.step = r.step
		}
		all.problem, all.recheck = cmp.Or(r.problem, all.problem), timing.Earliest(all.recheck, r.recheck)
	}
	if s.forgetsRefusals() {
		all.metadata.answered, all.step = v1alpha1.AnnotationForgetRefusal, Step{Action: Save}
	}
	s.status.ReplacedIPs, all.about = kept, aboutBinding
	switch {
	case s.deleting:
		all.about = aboutAddress // It is what the object waits for, so the end of its address must not hide it.
	case s.bindingState == bindingInPlace:
		all.about = aboutSpec
	}
	return all.with(s.status)
}

// restore returns the record as it is to be kept, which is zero once nothing is owed, and the next step for it.
func restore(s situation, record ephemeral.Record) (ephemeral.Record, result) {
	if !ephemeral.Refused(record, s.Ephemeral.AddedAt) {
		record.RefusedAt = nil
	}
	replacement := ephemeral.Replacement{
		Record: record, Instance: s.Ephemeral.Instances[record.InstanceID],
		Address: s.Address.Address, Timing: s.Timing,
	}
	if !records.Lost(&s.status) {
		replacement.OwnIP = s.status.PublicIPAddress
	}
	var r result
	switch replacement.State() {
	case ephemeral.Replaced:
		// An object that has turned to observing only ends what it began, and owes nothing for others' changes.
		if s.addressState == addressObserved {
			return ephemeral.Record{}, r
		}
		record.RefusedAt = nil
	case ephemeral.Replacing:
		r = bridgeHangingBinding(s, replacement)
	case ephemeral.Unsure:
		r = s.pollInstance(record.InstanceID, record.Since.Time, problems.Problem{})
	case ephemeral.Missing:
		if !s.isAboutToReplace(record) {
			return addEphemeralIP(s, record)
		}
	case ephemeral.Ended:
		if replacement.OutlastsInstance() && !s.forgetsRefusals() {
			return record, result{problem: endedRefused(s, record)}
		}
		return ephemeral.Record{}, r
	case ephemeral.Restored:
		return ephemeral.Record{}, r
	}
	r.problem = problems.Problem{} // Whoever cannot read the cloud says so.
	if record.RefusedAt != nil {
		r.problem = noEphemeralIP(s, record)
	}
	return record, r
}

// forgetsRefusals is about instances that have ended. One that runs is still owed an external IP.
func (s situation) forgetsRefusals() bool {
	_, asked := s.Object.Annotations[v1alpha1.AnnotationForgetRefusal]
	return asked
}

func restoring(record ephemeral.Record) Step {
	node := facts.Node{Name: record.NodeName, Instance: record.InstanceID}
	return Step{Action: RestoreEphemeralIP, Target: placement.Choice{Node: node}, Replaced: record}
}

func addEphemeralIP(s situation, record ephemeral.Record) (ephemeral.Record, result) {
	r, failed := s.try(restoring(record), problems.Problem{}), s.Backoffs[restoring(record).key()]
	// An instance that is in the wrong state, or is ending, says nothing about other nodes.
	refused := failed.Lasting() || failed.likelyToRecur() && failed.kind() == provider.OutcomeUnknown
	if refused && failed.FailedAt.After(timing.Latest(s.Ephemeral.AddedAt, record.Since.Time)) {
		record.RefusedAt = stamp(failed.FailedAt)
	}
	r.problem = problems.Problem{}
	if record.RefusedAt != nil || failed.likelyToRecur() {
		r.problem = noEphemeralIP(s, record)
	}
	return record, r
}

// bridgeHangingBinding gives a node an ephemeral IP while the binding that was to end its gap is overdue. Whichever
// of the two the cloud finishes last fails, which does no harm.
func bridgeHangingBinding(s situation, replacement ephemeral.Replacement) result {
	wait, instance := records.WaitOf(&s.status), replacement.Instance
	switch {
	case wait.For != v1alpha1.WaitBinding || !wait.Overdue:
		return result{}
	case !instance.ReadAt.After(timing.Latest(instance.WrittenAt, wait.Since.Add(s.Timing.Overdue))):
		return s.pollInstance(replacement.InstanceID, wait.Since.Time, problems.Problem{})
	case instance.ID == "" || replacement.HasExternalIP() || s.Now.Before(instance.WrittenAt.Add(s.Timing.Overdue)):
		return result{}
	}
	step := restoring(replacement.Record)
	step.besideBinding = true
	return s.try(step, problems.Problem{})
}

func noEphemeralIP(s situation, record ephemeral.Record) problems.Problem {
	cause := nameOf(record.NodeName, record.InstanceID) + " has no external IP, and the cloud gives it no ephemeral one"
	if failed := s.Backoffs[restoring(record).key()]; failed.problem.Reason != "" {
		cause += ": " + failed.problem.Cause()
	}
	if record.RefusedAt != nil {
		cause += "; no other node's external IP is removed meanwhile"
	}
	return problems.Because(v1alpha1.ReasonRestoringEphemeralIP, cause).
		WithRemedy("correct that and the operator retries, or add an external IP to the instance yourself")
}

func endedRefused(s situation, record ephemeral.Record) problems.Problem {
	cause := fmt.Sprintf("the cloud refused %s an external IP until its instance ended, so no other node's is removed",
		nameOf(record.NodeName, record.InstanceID))
	return problems.Because(v1alpha1.ReasonAdditionRefused, cause).WithRemedy(fmt.Sprintf(
		"once instances may get external IPs again, run kubectl annotate externalip %s %s=true",
		s.Object.Name, v1alpha1.AnnotationForgetRefusal))
}

// isAboutToReplace reports whether the next binding goes there, with nothing known to be in its way. It asks attach,
// because if the two disagreed, one would keep removing the IP that the other restores.
func (s situation) isAboutToReplace(record ephemeral.Record) bool {
	key := keyOf(Associate, record.InstanceID)
	failed, delayed := s.Backoffs[key]
	refused := failed.likelyToRecur() && (failed.FailedAt.After(record.Since.Time) || failed.Holds(s.Now))
	attaches := s.addressState == addressOwned && !s.deleting && !s.Address.Bound() && !s.Choice.Undecided
	if refused || !attaches || s.paused() || s.Object.Spec.DeviceIndex() != record.DeviceIndex {
		return false
	}
	undelayed := s
	if delayed { // For a moment only, which is no cause to give up.
		failed.Until = time.Time{}
		undelayed.Backoffs = maps.Clone(s.Backoffs)
		undelayed.Backoffs[key] = failed
	}
	return attach(undelayed).step.Target.Node.Instance == record.InstanceID
}

// owesEphemeralIP reports whether a node may be left without an external IP if the object goes now.
func (s situation) owesEphemeralIP() bool {
	return slices.ContainsFunc(s.status.ReplacedIPs, func(record ephemeral.Record) bool {
		return !ephemeral.IsAt(record, s.Address.Association) || s.Address.Busy
	})
}

// pollInstance is poll for an instance.
func (s situation) pollInstance(id string, since time.Time, progress problems.Problem) result {
	instance := s.Ephemeral.Instances[id]
	since = timing.Latest(since, instance.WrittenAt)
	due := timing.Latest(instance.ReadAt, instance.WrittenAt).Add(s.pollInterval(since, pollsPerOperation))
	if s.Now.Before(due) {
		return result{problem: progress, recheck: due}
	}
	return s.try(Step{Action: ReadInstance, Upcoming: id}, progress)
}
