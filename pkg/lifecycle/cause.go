package lifecycle

import (
	"cmp"

	"k8s.io/apimachinery/pkg/labels"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
)

// withCause adds to a step that binds or unbinds why it does, and which node had the address last.
func withCause(s situation, step Step) Step {
	status := &step.Object.Status
	history := records.HistoryOf(status)
	switch step.Action {
	case Associate, RemoveEphemeralIP:
		step.Cause = whyItComes(history, records.MoveOf(status), step.Target.Node.Instance)
	case Move, Disassociate:
		step.Cause = whyItLeaves(s)
	default:
		return step
	}
	if last := history.Last(); last != nil && last.IP == step.Address.IP {
		step.OldNode = cmp.Or(last.NodeName, last.InstanceID)
	}
	if step.Priority == inventory.Urgent && restoresService(step) {
		step.Priority = inventory.Failover
	}
	return step
}

// restoresService reports whether a step is for an address that was serving, and no longer does.
func restoresService(step Step) bool {
	switch step.Cause {
	case v1alpha1.CauseNodeNotReady, v1alpha1.CauseNodeDeleted, v1alpha1.CauseProbeFailed,
		v1alpha1.CausePodUnavailable, v1alpha1.CauseRepaired, v1alpha1.CauseMovedBack:
		return true
	case v1alpha1.CauseAssigned:
		// A pool's member goes from node to node as they come and go, like any other that a new node waits for.
		servesNodes := step.Object.Pool() != "" && !step.Object.Claimed()
		return step.Object.Status.Move != nil || step.OldNode != "" && !servesNodes
	default:
		return false
	}
}

// whyItComes says why the operator binds the address to an instance.
func whyItComes(history records.History, move v1alpha1.Move, instance string) v1alpha1.Cause {
	last := history.Last()
	switch {
	case move.From.InstanceID == instance:
		return v1alpha1.CauseMovedBack
	case last != nil && last.InstanceID == instance && last.EndCause == v1alpha1.CauseDetached:
		return v1alpha1.CauseRepaired
	}
	return v1alpha1.CauseAssigned
}

// whyItLeaves says why the operator takes the address off its instance.
func whyItLeaves(s situation) v1alpha1.Cause {
	mode, holder := s.Object.PlacementMode(), s.Location
	switch {
	case s.deleting:
		return v1alpha1.CauseObjectDeleted
	case s.podHasLeft():
		return v1alpha1.CausePodUnavailable
	case mustMakeRoom(s):
		return v1alpha1.CauseMovedBack
	case s.bindingState == bindingTakenOver:
		return v1alpha1.CauseTakenOver
	case holder.Name == "":
		return v1alpha1.CauseNodeDeleted
	case s.Choice.Cause != "":
		return s.Choice.Cause
	case s.Object.Pool() != "" && !s.Object.Claimed():
		return whyAMemberLeaves(s)
	case mode == v1alpha1.PlacementNamed, mode == v1alpha1.PlacementNone:
		return v1alpha1.CauseSpecChanged
	case mode == v1alpha1.PlacementFloating && !selects(s.Object, holder):
		return v1alpha1.CauseNodeDeselected
	case holder.Ready && (mode == v1alpha1.PlacementFollowing || placement.LacksEndpoint(s.Object, holder.Name)):
		return v1alpha1.CausePodUnavailable
	}
	return v1alpha1.CauseNodeNotReady
}

// whyAMemberLeaves names the handover rule that applies to the holder, if the pool has chosen another node.
func whyAMemberLeaves(s situation) v1alpha1.Cause {
	handover, handedOver := s.Pool.Handover, s.Object.Spec.NodeName != ""
	whenGone := cmp.Or(handover.Policy, v1alpha1.HandoverWhenGone) == v1alpha1.HandoverWhenGone
	switch {
	case handedOver && s.Location.Draining && !whenGone:
		return v1alpha1.CauseNodeDraining
	case handedOver && !s.Location.Ready && handover.NotReadyAfter != nil:
		return v1alpha1.CauseNodeNotReady
	}
	return v1alpha1.CauseUnassigned
}

func selects(ip *v1alpha1.ExternalIP, node facts.Node) bool {
	selector, err := facts.Selector(ip.Spec.NodeSelector)
	return err == nil && selector.Matches(labels.Set(node.Labels))
}

// Why puts into words what a step's cloud write is for.
func (s Step) Why() string {
	switch {
	case s.Cause != "":
		return s.Cause.Describe()
	case s.Action == RestoreEphemeralIP:
		return "the node had no external IP"
	case s.Action == Allocate:
		return "the ExternalIP had no address"
	case s.Action == Adopt:
		return "spec.existing names the address"
	case s.Action == Release && s.Address.ID != s.Object.AddressID():
		return "it was a duplicate from a call that was answered late"
	case s.Object.DeletionTimestamp != nil:
		return v1alpha1.CauseObjectDeleted.Describe()
	case s.Action == Configure:
		return "its options differed from the spec"
	}
	return "its tags differed from the spec"
}
