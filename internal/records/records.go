// Package records reads the records of intent in an ExternalIP's status, whichever release wrote them.
//
// Release 0.1 had no binding.phase, lostAt or releaseRequested, and its CRDs drop those fields. Where one is
// missing, it is worked out here from what that release stored, so that no other package has to know.
package records

import (
	"time"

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
	return b.Phase == v1alpha1.BindingRequested || b.Phase == v1alpha1.BindingBound
}

// Names reports whether there is a binding, in any phase, and it is to this instance.
func (b Binding) Names(instance string) bool { return b.Exists() && b.InstanceID == instance }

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
