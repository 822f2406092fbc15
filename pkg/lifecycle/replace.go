package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
)

// withReplacement adapts a phase's step to a cloud in which an address replaces a node's ephemeral IP, in two calls.
// The phases decide where an address goes, and need not know that.
func withReplacement(s situation, r result) result {
	switch {
	case s.Instances == nil:
		return r
	case r.step.Action == Associate:
		return beforeBinding(s, r)
	case r.step.Action == Disassociate:
		return beforeUnbinding(s, r)
	}
	return r
}

func beforeBinding(s situation, r result) result {
	node := r.step.Target.Node
	instance, record := s.Instances[node.Instance], ephemeralIPOf(s, node)
	switch {
	case instance.Busy || !instance.Settled() && !instance.WrittenAt.IsZero():
		wait := s.pollInstance(node.Instance, time.Time{}, r.problem)
		r.step, r.problem, r.recheck = wait.step, wait.problem, timing.Earliest(r.recheck, wait.recheck)
	case record.Tier == "":
		records := slices.Concat(s.Object.Status.ReplacedIPs, instance.Owed)
		if at := slices.IndexFunc(records, sameInterface(record)); at >= 0 {
			r.step.Replaced = records[at]
		}
	case s.cutsOff(record):
		return leaveToAnotherReplica(s, r, node.Name)
	default:
		r.step.Action, r.step.Replaced, r.step.Repair = RemoveEphemeralIP, record, false
	}
	return r
}

func beforeUnbinding(s situation, r result) result {
	record := owedToHolder(s)
	// A move does not begin unless this replica can also finish it.
	if target := r.step.Target.Node; s.cutsOff(record) || s.cutsOff(ephemeralIPOf(s, target)) {
		return leaveToAnotherReplica(s, r, s.Location.Name, target.Name)
	}
	if record.Tier != "" {
		r.step.Replaced = record
	}
	return r
}

// owedToHolder returns what the address's node needs once the address leaves. It has no tier if that is nothing.
func owedToHolder(s situation) v1alpha1.ReplacedIP {
	at := s.Address.Association
	return v1alpha1.ReplacedIP{
		Place:       v1alpha1.Place{NodeName: s.Location.Name, InstanceID: at.InstanceID},
		DeviceIndex: at.DeviceIndex, Tier: at.ReplacedTier,
	}
}

// withHolderRecorded returns the records with one for a public node on which the address was found, as after an
// adoption. Otherwise that node would pass for private once somebody else took the address off it.
func withHolderRecorded(s situation) []v1alpha1.ReplacedIP {
	records, record := s.status.ReplacedIPs, owedToHolder(s)
	if record.Tier == "" || slices.ContainsFunc(records, sameInterface(record)) {
		return records
	}
	record.Since = *stamp(s.Now)
	return append(slices.Clip(records), record)
}

// ephemeralIPOf returns what binding to a node would replace. It has no tier if the last read showed nothing.
func ephemeralIPOf(s situation, node facts.Node) v1alpha1.ReplacedIP {
	index := s.Object.Spec.DeviceIndex()
	public := s.Instances[node.Instance].InterfaceAt(index).Public
	return v1alpha1.ReplacedIP{
		Place:       v1alpha1.Place{NodeName: node.Name, InstanceID: node.Instance},
		DeviceIndex: index, Tier: public.EphemeralTier, IP: public.IP,
	}
}

func sameInterface(a v1alpha1.ReplacedIP) func(v1alpha1.ReplacedIP) bool {
	return func(b v1alpha1.ReplacedIP) bool {
		return a.InstanceID == b.InstanceID && a.DeviceIndex == b.DeviceIndex
	}
}

// cutsOff reports whether removing an IP would leave this replica unable to make the call that adds another.
func (s situation) cutsOff(record v1alpha1.ReplacedIP) bool {
	return s.OwnNode != "" && record.NodeName == s.OwnNode && record.Tier != "" && record.DeviceIndex == 0
}

func leaveToAnotherReplica(s situation, r result, nodes ...string) result {
	r.step, r.state = Step{}, ""
	r.leaderAvoids = slices.DeleteFunc(nodes, func(node string) bool { return node == "" })
	r.problem = problems.Because(v1alpha1.ReasonOperatorOnNode,
		"the operator runs on node "+s.OwnNode+", and would lose the cloud's API while it changes that node's "+
			"external IP, so it waits for a replica on a node that "+s.Address.IP+" neither leaves nor goes to").
		WithRemedy("run such a replica, or set --cloud-api-private if the node reaches the API without an external IP")
	return r
}

// withReplacedIP returns the records that must be saved before a step's call.
func withReplacedIP(records []v1alpha1.ReplacedIP, step Step, now time.Time) []v1alpha1.ReplacedIP {
	record := step.Replaced
	if record.Tier == "" || step.Action == RestoreEphemeralIP {
		return records
	}
	if step.Action != Associate {
		record.Since = *stamp(now)
	}
	return append(slices.DeleteFunc(records, sameInterface(record)), record)
}

// Interrupted notes that a node is getting an ephemeral IP again. If that is because the cloud has refused the address,
// each further try would cost the node its IP, so the delay grows fourfold.
func (b Backoffs) Interrupted(step Step, intervals timing.Timing) {
	key := keyOf(Associate, step.Replaced.InstanceID)
	if failed := b[key]; failed.likelyToRecur() && failed.failedAt.After(step.Replaced.Since.Time) {
		if !failed.interruptedAt.Equal(step.Replaced.Since.Time) {
			failed.interruptions, failed.interruptedAt = failed.interruptions+1, step.Replaced.Since.Time
		}
		delay := timing.Backoff(intervals.SlowRetry, maxReturnDelay*intervals.SlowRetry, 2*(failed.interruptions-1))
		failed.until = timing.Latest(failed.until, failed.failedAt.Add(delay))
		b[key] = failed
	}
}

// StepOf returns the step that an operation belongs to, for one that this process has not seen accepted.
func StepOf(ip *v1alpha1.ExternalIP, address inventory.Observation) Step {
	step := Step{Object: ip, Address: address}
	for _, action := range []Action{Allocate, Associate, Disassociate, Tag, Release} {
		if action.Operation() == address.Failure.Operation {
			step.Action = action
		}
	}
	if binding := cmp.Or(ip.Status.Binding, &v1alpha1.Binding{}); step.Action == Associate {
		step.Target.Node = facts.Node{Name: binding.NodeName, Instance: binding.InstanceID}
	}
	return step
}
