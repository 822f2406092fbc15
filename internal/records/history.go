package records

import (
	"slices"

	"externalip.dev/operator/api/v1alpha1"
)

// History is the bindings of an object, oldest first.
type History []v1alpha1.HistoryEntry

// HistoryOf returns a copy of status.history. If none is stored, it has what is known of the present binding.
func HistoryOf(status *v1alpha1.ExternalIPStatus) History {
	if len(status.History) > 0 || status.InstanceID == "" {
		return slices.Clone(status.History)
	}
	present := v1alpha1.HistoryEntry{
		IP: status.PublicIPAddress, NodeName: status.NodeName, InstanceID: status.InstanceID,
		Cause: v1alpha1.CauseFound,
	}
	if binding := BindingOf(status); binding.Names(status.InstanceID) {
		present.From, present.Cause = binding.Since, v1alpha1.CauseUnrecorded
	}
	return History{present}
}

// Last returns the latest entry, or nil.
func (h History) Last() *v1alpha1.HistoryEntry {
	if len(h) == 0 {
		return nil
	}
	return &h[len(h)-1]
}

// Current returns the entry that has not ended, or nil.
func (h History) Current() *v1alpha1.HistoryEntry {
	if last := h.Last(); last != nil && last.Until == nil {
		return last
	}
	return nil
}

// Ended returns the entry that is current in one status and has ended in the next, or nil.
func Ended(before, after *v1alpha1.ExternalIPStatus) *v1alpha1.HistoryEntry {
	was := HistoryOf(before).Current()
	if was == nil {
		return nil
	}
	for _, entry := range slices.Backward(after.History) {
		if entry.InstanceID == was.InstanceID && entry.IP == was.IP {
			if entry.Until == nil {
				return nil
			}
			return &entry
		}
	}
	return nil
}
