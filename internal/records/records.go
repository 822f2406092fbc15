// Package records reads the records of intent in an ExternalIP's status, whichever release wrote them.
//
// Release 0.1 had no binding.phase, lostAt or releaseRequested. Where one is missing, it is worked out here from what
// that release stored, so that no other package has to know.
package records

import (
	"time"

	"k8s.io/utils/ptr"

	"externalip.dev/operator/api/v1alpha1"
)

// Binding is status.binding with its phase always set. It is zero if there is none.
type Binding struct {
	v1alpha1.Binding
}

// BindingOf returns the binding that a status records.
func BindingOf(status *v1alpha1.ExternalIPStatus) Binding {
	if status.Binding == nil {
		return Binding{}
	}
	binding := Binding{*status.Binding}
	if binding.Phase == "" || binding.Active() != (binding.Since != nil) {
		binding.Phase = inferredPhase(status)
	}
	return binding
}

func inferredPhase(status *v1alpha1.ExternalIPStatus) v1alpha1.BindingPhase {
	switch {
	case status.Binding.Since == nil:
		return v1alpha1.BindingLeaving // Or refused. Either way the address is not expected there.
	case status.Binding.InstanceID == status.InstanceID:
		return v1alpha1.BindingBound
	}
	return v1alpha1.BindingRequested
}

// Exists reports whether there is a binding, in any phase.
func (b Binding) Exists() bool { return b.Phase != "" }

// Active reports whether the address is on the binding's instance or is expected there.
func (b Binding) Active() bool {
	return b.Exists() && b.Phase != v1alpha1.BindingRefused && b.Phase != v1alpha1.BindingLeaving
}

// Names reports whether there is a binding, in any phase, and it is to this instance.
func (b Binding) Names(instance string) bool { return b.Exists() && b.InstanceID == instance }

// LeftOn reports whether an association is the binding's own, left on its interface after the instance has ended.
func (b Binding) LeftOn(instance, networkInterface string) bool {
	return instance == "" && b.InterfaceID != "" && b.InterfaceID == networkInterface
}

// ActiveSince returns when an active binding began, and otherwise zero.
func (b Binding) ActiveSince() time.Time {
	if !b.Active() {
		return time.Time{}
	}
	return b.Since.Time
}

// Lost reports whether the operator has concluded that the address no longer exists.
func Lost(status *v1alpha1.ExternalIPStatus) bool {
	return status.LostAt != nil || status.State == v1alpha1.StateLost
}

// ReleaseRequested reports whether the operator has decided to release the address.
func ReleaseRequested(status *v1alpha1.ExternalIPStatus) bool {
	return status.ReleaseRequested || status.State == v1alpha1.StateReleasing
}

// MoveOf returns the move that a status records. It is zero if there is none.
func MoveOf(status *v1alpha1.ExternalIPStatus) v1alpha1.Move {
	return ptr.Deref(status.Move, v1alpha1.Move{})
}

// WaitOf returns the wait that a status records. It is zero if there is none.
func WaitOf(status *v1alpha1.ExternalIPStatus) v1alpha1.Wait {
	return ptr.Deref(status.Wait, v1alpha1.Wait{})
}

// Progressing reports whether nothing but the operator's or the cloud's ordinary work stands in an object's way.
func Progressing(status *v1alpha1.ExternalIPStatus) bool {
	wait := WaitOf(status)
	return wait.For != "" && !wait.Overdue && !LacksNode(status) && wait.For != v1alpha1.WaitOutcome
}

// LacksNode reports whether an address must move, or have a first node, and has nowhere to go.
func LacksNode(status *v1alpha1.ExternalIPStatus) bool {
	wait := WaitOf(status)
	return wait.For == v1alpha1.WaitVacantNode || wait.For == v1alpha1.WaitStandby
}

// RefusedNodes counts the records of nodes that the cloud refuses an external IP.
func RefusedNodes(status *v1alpha1.ExternalIPStatus) (count int) {
	for _, record := range status.ReplacedIPs {
		if record.RefusedAt != nil {
			count++
		}
	}
	return count
}

// Copied reports whether an object has the status of another, as after a restore from a backup.
func Copied(ip *v1alpha1.ExternalIP) bool {
	return ip.Status.ObservedUID != "" && ip.Status.ObservedUID != ip.UID
}

// Reserves reports whether a status keeps another ExternalIP off an instance: its address is there, a call may put
// it there, or it may have to go back there. In a swap, the instance that it waits for is kept too, except from the
// address that has left it and may have to go back.
func Reserves(status *v1alpha1.ExternalIPStatus, instance string, other *v1alpha1.ExternalIP) bool {
	binding, move := BindingOf(status), MoveOf(status)
	switch {
	case binding.Active() && binding.InstanceID == instance:
		return binding.PodIP == "" // A pod's address is beside the node's own.
	case move.PodIP != "":
		return false
	case move.From.InstanceID == instance:
		return move.GoingBack || move.SwapWith != other.Name
	case move.To.InstanceID == instance && !move.GoingBack:
		return move.SingleCall || move.SwapWith != "" && MoveOf(&other.Status).From.InstanceID != instance
	}
	return false
}

// NameAssociation reports whether the records make an association that the cloud shows the object's own.
func NameAssociation(status *v1alpha1.ExternalIPStatus, instanceID, interfaceID string) bool {
	binding := BindingOf(status)
	if instanceID == "" {
		// An interface can outlive its instance, and keep the address.
		return interfaceID != "" && interfaceID == binding.InterfaceID
	}
	takenOver := status.TakeOver != nil && status.TakeOver.InstanceID == instanceID
	move := MoveOf(status)
	movedInOneCall := move.SingleCall && move.To.InstanceID == instanceID
	return takenOver || movedInOneCall || binding.Names(instanceID)
}
