package lifecycle

import (
	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/placement"
)

// noteRestore records that an object has come with an address and no status, which the first save would hide.
func noteRestore(s situation) result {
	status := &s.status
	if recordedID(s.Object) == "" || status.ObservedUID != "" || status.ObservedGeneration > 0 ||
		status.AddressID != "" || status.RestoredAt != nil {
		return result{}
	}
	status.RestoredAt = stamp(s.Now)
	return result{}.with(s.status)
}

// bindingBeforeRestore returns the record that a backup has left out, or nil. Without it, an address whose pod comes
// back on another node could not follow. An object that is told its node is left alone, since that may be out of date.
func bindingBeforeRestore(s situation) *v1alpha1.Binding {
	firstLook := s.status.RestoredAt != nil && s.status.Origin == "" && s.status.Binding == nil
	if !firstLook || s.bindingState != bindingForeign || s.Location.Name == "" || !s.Object.PicksItsNode() ||
		s.Object.BindsToPod() {
		return nil
	}
	binding := bindingTo(placement.Choice{Node: s.Location}, s.Now)
	binding.Phase, binding.InterfaceID = v1alpha1.BindingBound, s.Address.Association.InterfaceID
	return binding
}
