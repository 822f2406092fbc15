package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/ephemeral"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// Ephemeral is the input that only a cloud with ephemeral IPs has.
type Ephemeral struct {
	// Instances is nil in any other cloud. It has those of Choice, WayBack and status.replacedIPs.
	Instances map[string]ephemeral.Instance
	// AddedAt is when the last call was sent that this process has seen give any node an external IP.
	AddedAt time.Time
	// Refused is a record of any ExternalIP that forbids removals, or zero. RefusedOwner has it.
	Refused      ephemeral.Record
	RefusedOwner string
}

// withRemoval adapts a phase's step to a cloud in which a binding and an unbinding each remove a node's external IP.
// The phases decide where an address goes, and need not know that.
func withRemoval(s situation, r result) result {
	switch {
	case s.Ephemeral.Instances == nil:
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
	instance, record := s.Ephemeral.Instances[node.Instance], ephemeralIPOf(s, node)
	switch {
	case instance.Busy || !instance.Settled() && !instance.WrittenAt.IsZero():
		wait := s.pollInstance(node.Instance, time.Time{}, r.problem)
		r.step, r.problem, r.recheck = wait.step, wait.problem, timing.Earliest(r.recheck, wait.recheck)
	case record.Tier == "":
		r.step.Replaced = ephemeral.Find(slices.Concat(s.Object.Status.ReplacedIPs, instance.Owed), record)
	case s.Ephemeral.RefusedOwner != "":
		return awaitAddition(s, r, "node "+node.Name)
	case s.cutsOff(record):
		return leaveToAnotherReplica(s, r, node.Name)
	default:
		r.step.Action, r.step.Replaced, r.step.Repair = RemoveEphemeralIP, record, false
	}
	return r
}

func beforeUnbinding(s situation, r result) result {
	record, target := ephemeral.Behind(s.Address.Association, s.Location.Name), r.step.Target.Node
	// A move does not begin unless it can also be finished.
	switch {
	case s.Ephemeral.RefusedOwner != "" && (record.Tier != "" || target.Name != ""):
		return awaitAddition(s, r, s.holder())
	case s.cutsOff(record) || s.cutsOff(ephemeralIPOf(s, target)):
		return leaveToAnotherReplica(s, r, s.Location.Name, target.Name)
	case record.Tier != "":
		r.step.Replaced = record
	}
	return r
}

func ephemeralIPOf(s situation, node facts.Node) ephemeral.Record {
	place := v1alpha1.Place{NodeName: node.Name, InstanceID: node.Instance}
	return ephemeral.On(place, s.Object.Spec.DeviceIndex(), s.Ephemeral.Instances[node.Instance])
}

// awaitAddition leaves a node its external IP, since it might get none back.
func awaitAddition(s situation, r result, node string) result {
	refused, owner := s.Ephemeral.Refused, s.Ephemeral.RefusedOwner
	cause := fmt.Sprintf("%s keeps its external IP, because the cloud has refused to give %s one back",
		node, nameOf(refused.NodeName, refused.InstanceID))
	r.step, r.state = Step{}, ""
	r.problem = problems.Because(v1alpha1.ReasonAdditionRefused, cause).
		WithRemedy("do what kubectl externalip why " + owner + " says, and this goes on once an addition has worked")
	return r
}

// cutsOff reports whether removing an IP would leave this replica unable to make the call that adds another.
func (s situation) cutsOff(record ephemeral.Record) bool {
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

// withHolderRecorded returns the records with one for a public node on which the address was found, as after an
// adoption. Otherwise that node would pass for private once somebody else took the address off it.
func withHolderRecorded(s situation) []ephemeral.Record {
	record := ephemeral.Behind(s.Address.Association, s.Location.Name)
	if record.Tier == "" || ephemeral.Find(s.status.ReplacedIPs, record).Tier != "" {
		return s.status.ReplacedIPs
	}
	record.Since = *stamp(s.Now)
	return ephemeral.With(s.status.ReplacedIPs, record)
}

// withReplacedIP returns the records that must be saved before a step's call.
func withReplacedIP(records []ephemeral.Record, step Step, now time.Time) []ephemeral.Record {
	record := step.Replaced
	if record.Tier == "" || step.Action == RestoreEphemeralIP {
		return records
	}
	if step.Action != Associate {
		record.Since = *stamp(now)
	}
	return ephemeral.With(records, record)
}
