package lifecycle

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/provider"
)

// Intend returns the object that must be saved, by a conditional write, before a step's call goes out.
func Intend(step Step, clusterID string, now time.Time) *v1alpha1.ExternalIP {
	ip := step.Object.DeepCopy()
	status := &ip.Status
	status.ReplacedIPs = withReplacedIP(status.ReplacedIPs, step, now)
	switch step.Action {
	case Choose:
		metadataEdit{recordID: step.Address.ID}.applyTo(ip)
	case RemoveFinalizer:
		metadataEdit{removeFinalizer: true}.applyTo(ip)
	case Allocate:
		status.Attempt = &v1alpha1.Attempt{ID: step.Attempt, SentAt: stamp(now)}
		status.TagKeys = slices.Sorted(maps.Keys(ip.Spec.Tags))
	case Adopt:
		status.Attempt = &v1alpha1.Attempt{ID: step.Attempt, SentAt: stamp(now)}
		if from := ownership.Of(step.Address.Tags).Cluster; from != "" && from != clusterID {
			status.TakeOver = &v1alpha1.TakeOver{
				From: v1alpha1.ClusterID(from), InstanceID: step.Address.Association.InstanceID, Since: stamp(now),
			}
		}
	case Associate:
		status.Binding = bindingTo(step.Target, now)
	case Move:
		status.Move, status.History = moveOf(step, now), withEndCause(status, step.Cause)
	case Disassociate:
		status.Move, status.History = moveOf(step, now), withEndCause(status, step.Cause)
		if records.BindingOf(status).Active() {
			status.Binding.Phase = v1alpha1.BindingUnbinding
		}
	default:
	}
	return ip
}

// moveOf returns the record of the move that a step begins, or nil if it has no target or no way back.
func moveOf(step Step, now time.Time) *v1alpha1.Move {
	here := v1alpha1.Place{NodeName: step.Object.Status.NodeName, InstanceID: step.Address.Association.InstanceID}
	if back := step.turnsBack; back.Name != "" {
		return &v1alpha1.Move{
			From: v1alpha1.Place{NodeName: back.Name, InstanceID: back.Instance},
			To:   here, Since: *stamp(now), GoingBack: true,
		}
	}
	to := step.Target.Node
	if to.Instance == "" || step.Object.OnPod() { // Going back would take the node's own IP, which it never had.
		return nil
	}
	return &v1alpha1.Move{
		From: here, To: v1alpha1.Place{NodeName: to.Name, InstanceID: to.Instance},
		PodUID: step.Target.Pod, PodIP: step.Target.PodIP,
		Since: *stamp(now), SingleCall: step.Action == Move, SwapWith: step.Swap.With,
	}
}

// Record returns the object with the outcome of a step's call. allocated is what Allocate returned.
func Record(
	saved *v1alpha1.ExternalIP, step Step, allocated provider.Address, err error, now time.Time,
) *v1alpha1.ExternalIP {
	ip := saved.DeepCopy()
	switch provider.KindOf(err) {
	case "":
		recordSuccess(ip, step.Action, allocated)
	case provider.OutcomeUnknown:
		recordUnknownOutcome(&ip.Status, step.Action, now)
	default:
		recordRefusal(&ip.Status, step, provider.KindOf(err))
	}
	return ip
}

func recordSuccess(ip *v1alpha1.ExternalIP, action Action, allocated provider.Address) {
	switch {
	case action == Allocate && allocated.Busy:
		ip.Status.Attempt.AddressID = allocated.ID
	case action == Allocate:
		metadataEdit{recordID: allocated.ID}.applyTo(ip)
	case action == Disassociate:
		endBinding(&ip.Status, v1alpha1.BindingLeaving)
	case action == Move:
		ip.Status = withMoveFinished(ip.Status)
	}
}

// recordUnknownOutcome starts the wait for the call's effect anew, since a timeout has used up part of it.
func recordUnknownOutcome(status *v1alpha1.ExternalIPStatus, action Action, now time.Time) {
	switch action {
	case Allocate, Adopt:
		status.Attempt.SentAt = stamp(now)
	case Associate:
		status.Binding.Since = stamp(now)
	case RemoveEphemeralIP:
		status.ReplacedIPs[len(status.ReplacedIPs)-1].Since = *stamp(now) // Intend has put it last.
	case Move:
		status.Move.Since = *stamp(now)
	default:
	}
}

func recordRefusal(status *v1alpha1.ExternalIPStatus, step Step, kind provider.Kind) {
	switch action := step.Action; {
	case action == Allocate && (kind == provider.TokenSpent || kind == provider.Rejected):
		status.Attempt = &v1alpha1.Attempt{ID: nextAttemptID(status.Attempt.ID)}
	case action == Allocate || action == Adopt:
		status.Attempt.SentAt = nil
	case action == Associate:
		endBinding(status, v1alpha1.BindingRefused)
	case action == Move || action == Disassociate:
		status.Move = nil
		// After these refusals the call is soon repeated, and an earlier one that went unanswered may yet show.
		passing := slices.Contains(
			[]provider.Kind{provider.NotFound, provider.Busy, provider.Unsettled, provider.Throttled}, kind)
		if !passing {
			status.History = withEndCause(status, "")
		}
		earlierMayShow := passing && records.BindingOf(&step.Object.Status).Phase == v1alpha1.BindingUnbinding
		if records.BindingOf(status).Phase == v1alpha1.BindingUnbinding && !earlierMayShow {
			status.Binding.Phase = v1alpha1.BindingBound
		}
	}
}

func endBinding(status *v1alpha1.ExternalIPStatus, phase v1alpha1.BindingPhase) {
	if status.Binding != nil {
		status.Binding.Phase, status.Binding.Since = phase, nil
	}
}

// SameIntent reports whether two versions of an object record the same call, so that its outcome fits both.
func SameIntent(a, b *v1alpha1.ExternalIP) bool {
	return a.UID == b.UID && a.AddressID() == b.AddressID() &&
		equality.Semantic.DeepEqual(a.Status.Attempt, b.Status.Attempt) &&
		equality.Semantic.DeepEqual(a.Status.ReplacedIPs, b.Status.ReplacedIPs) &&
		equality.Semantic.DeepEqual(a.Status.Binding, b.Status.Binding) &&
		equality.Semantic.DeepEqual(a.Status.Move, b.Status.Move)
}

func bindingTo(choice placement.Choice, now time.Time) *v1alpha1.Binding {
	return &v1alpha1.Binding{
		NodeName: choice.Node.Name, InstanceID: choice.Node.Instance, PodUID: choice.Pod, PodIP: choice.PodIP,
		Phase: v1alpha1.BindingRequested, Since: stamp(now),
	}
}
