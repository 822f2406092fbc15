package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// Instance is what a decision needs to know of an instance in a cloud that has ephemeral IPs.
type Instance struct {
	inventory.InstanceObservation
	// Occupied means that another address is on it, or on its way there.
	Occupied bool
	// Owed are the records that other objects have of it.
	Owed []v1alpha1.ReplacedIP
}

// restoreEphemeralIPs sees to it that each node in status.replacedIPs ends with an external IP: this address, another,
// or a new ephemeral one. It does so whatever has become of the address.
func restoreEphemeralIPs(s situation) (all result) {
	if len(s.status.ReplacedIPs) == 0 {
		return all
	}
	var kept []v1alpha1.ReplacedIP
	for _, record := range s.status.ReplacedIPs {
		r, done := restore(s, record)
		if done {
			continue
		}
		kept = append(kept, record)
		if all.step.Action == Wait {
			all.step = r.step
		}
		if r.problem.Reason != "" {
			all.problem = r.problem
		}
		all.recheck = timing.Earliest(all.recheck, r.recheck)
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

func restore(s situation, record v1alpha1.ReplacedIP) (r result, done bool) {
	if s.standsInFor(record) {
		// An object that has turned to observing only ends what it began, and owes nothing for others' changes.
		return r, s.addressState == addressObserved && !s.Address.Busy
	}
	instance := s.Instances[record.InstanceID]
	nic := instance.InterfaceAt(record.DeviceIndex)
	wait := s.pollInstance(record.InstanceID, record.Since.Time, problems.Problem{})
	wait.problem = problems.Problem{} // Whoever cannot read the cloud says so.

	switch {
	case !instance.Settled():
		return wait, false
	case nic.ID == "":
		return r, true // The instance has ended.
	case nic.Public != provider.PublicIP{}:
		// A read may lag behind the address, and a removal that went unanswered may yet take effect.
		ours := nic.Public.IP == s.status.PublicIPAddress && nic.Public.IP != "" && !records.Lost(&s.status)
		mayYetGo := nic.Public.IP == record.IP && instance.ReadAt.Before(record.Since.Add(s.Timing.LateCall))
		return wait, !ours && !mayYetGo
	case instance.Occupied && len(instance.AddressIDs) == 0:
		return wait, false // An address is on its way. One that the instance already shows is on another interface.
	case s.isAboutToReplace(record):
		return r, false
	}

	node := facts.Node{Name: record.NodeName, Instance: record.InstanceID}
	step := Step{Action: RestoreEphemeralIP, Target: placement.Choice{Node: node}, Replaced: record}
	r = s.try(step, problems.Problem{})
	failed := s.Backoffs[step.key()]
	r.problem = problems.Problem{}
	if failed.likelyToRecur() {
		cause := fmt.Sprintf("%s has no external IP, and the cloud gives it no ephemeral one: %s",
			nameOf(node.Name, node.Instance), failed.problem.Cause())
		r.problem = problems.Because(v1alpha1.ReasonRestoringEphemeralIP, cause).
			WithRemedy("correct that and the operator retries, or add an external IP to the instance yourself")
	}
	return r, false
}

// standsInFor reports whether the address is where the ephemeral IP was, or the cloud is putting it there.
func (s situation) standsInFor(record v1alpha1.ReplacedIP) bool {
	at := s.Address.Association
	return at.InstanceID == record.InstanceID && (at.InterfaceID == "" || at.DeviceIndex == record.DeviceIndex)
}

// isAboutToReplace reports whether the next binding goes there, with nothing known to be in its way. It asks attach,
// because if the two disagreed, one would keep removing the IP that the other restores.
func (s situation) isAboutToReplace(record v1alpha1.ReplacedIP) bool {
	key := keyOf(Associate, record.InstanceID)
	failed, delayed := s.Backoffs[key]
	refused := failed.likelyToRecur() && (failed.failedAt.After(record.Since.Time) || s.Now.Before(failed.until))
	attaches := s.addressState == addressOwned && !s.deleting && !s.Address.Bound() && !s.Choice.Undecided
	if refused || !attaches || s.Object.Spec.DeviceIndex() != record.DeviceIndex {
		return false
	}
	undelayed := s
	if delayed { // For a moment only, which is no cause to give up.
		failed.until = time.Time{}
		undelayed.Backoffs = maps.Clone(s.Backoffs)
		undelayed.Backoffs[key] = failed
	}
	return attach(undelayed).step.Target.Node.Instance == record.InstanceID
}

// owesEphemeralIP reports whether a node may be left without an external IP if the object goes now.
func (s situation) owesEphemeralIP() bool {
	return slices.ContainsFunc(s.status.ReplacedIPs, func(record v1alpha1.ReplacedIP) bool {
		return !s.standsInFor(record) || s.Address.Busy
	})
}

// pollInstance is poll for an instance.
func (s situation) pollInstance(id string, since time.Time, progress problems.Problem) result {
	instance := s.Instances[id]
	since = timing.Latest(since, instance.WrittenAt)
	due := timing.Latest(instance.ReadAt, instance.WrittenAt).Add(s.pollInterval(since, pollsPerOperation))
	if s.Now.Before(due) {
		return result{problem: progress, recheck: due}
	}
	return s.try(Step{Action: ReadInstance, Upcoming: id}, progress)
}
