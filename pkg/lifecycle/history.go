package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/internal/timing"
)

// historyLength is how many bindings status.history keeps.
const historyLength = 10

// withHistory brings the history of a finished step in line with the location that its status publishes. Causes and
// times come from the records that were saved before each call, so a crash changes neither.
func withHistory(s situation, step Step, ending ending) Step {
	stored, status := &s.Object.Status, &step.Object.Status
	history := records.HistoryOf(stored)
	addressSeen := ending == notEnded || ending == endAndReport
	if addressSeen && readMayBeStale(s, history) {
		step.Recheck = timing.Earliest(step.Recheck, s.Now.Add(s.Timing.Resync))
	} else if addressSeen {
		history = nextHistory(s, history, status)
	}

	status.History = stored.History
	// A binding that is older than the history is not worth a write of its own.
	if len(stored.History) > 0 || !equality.Semantic.DeepEqual(stored, status) {
		status.History = history[max(0, len(history)-historyLength):]
	}
	return step
}

// readMayBeStale reports whether the cloud may be showing the time before a call of ours, as it can to a new leader.
func readMayBeStale(s situation, history records.History) bool {
	if !s.Address.Exists {
		return false
	}
	if bindingMayYetShow(s.Input) {
		return true
	}
	at, current := s.Address.Association.InstanceID, history.Current()
	if current != nil && current.InstanceID == at || !requestedAt(&s.Object.Status, at).IsZero() {
		return false
	}
	return slices.ContainsFunc(history, func(entry v1alpha1.HistoryEntry) bool {
		return entry.InstanceID == at && entry.Until != nil && endedByOperator(entry.EndCause) &&
			s.Address.ReadAt.Before(entry.Until.Add(s.Timing.LateCall))
	})
}

func nextHistory(s situation, history records.History, status *v1alpha1.ExternalIPStatus) records.History {
	stored, last := &s.Object.Status, history.Last()
	samePlace := last != nil && last.InstanceID == status.InstanceID && last.IP == status.PublicIPAddress
	wasMissing := last != nil && last.EndCause == v1alpha1.CauseMissing && stored.MissingSince != nil
	switch {
	case wasMissing && records.Lost(status):
		last.EndCause = v1alpha1.CauseLost
	case wasMissing && samePlace:
		last.Until = nil // It was there all along.
	}

	if current := history.Current(); current != nil {
		if samePlace {
			current.NodeName = cmp.Or(status.NodeName, current.NodeName)
			if s.bindingState == bindingInPlace {
				current.EndCause = "" // The move is called off.
			}
			return history
		}
		current.EndCause = endCause(s, *current, status)
		current.Until = stamp(endTime(s, *current, status))
	}
	if status.InstanceID == "" {
		return history
	}
	return append(history, newEntry(s, history, status))
}

func newEntry(s situation, history records.History, status *v1alpha1.ExternalIPStatus) v1alpha1.HistoryEntry {
	stored := &s.Object.Status
	entry := v1alpha1.HistoryEntry{
		IP: status.PublicIPAddress, NodeName: status.NodeName, InstanceID: status.InstanceID,
		From: stamp(s.Now), Cause: v1alpha1.CauseFound,
	}
	from := requestedAt(stored, status.InstanceID)
	if from.IsZero() {
		return entry
	}
	if last := history.Last(); last != nil {
		from = timing.Latest(from, last.Until.Time)
	}
	entry.From, entry.Cause = stamp(from), whyItComes(history, records.MoveOf(stored), status.InstanceID)
	if binding := records.BindingOf(stored); binding.Names(status.InstanceID) {
		entry.NodeName = cmp.Or(entry.NodeName, binding.NodeName) // The Node may have gone since the call.
	}
	return entry
}

// requestedAt returns when we asked the cloud to bind the address to an instance where it has not been seen since,
// or zero.
func requestedAt(status *v1alpha1.ExternalIPStatus, instance string) time.Time {
	binding, move := records.BindingOf(status), records.MoveOf(status)
	switch {
	case move.SingleCall && move.To.InstanceID == instance:
		return move.Since.Time
	case binding.Names(instance) && binding.Phase == v1alpha1.BindingRequested:
		return binding.ActiveSince()
	}
	return time.Time{}
}

// beingTakenOff reports whether a status records a call that takes the address off an instance.
func beingTakenOff(status *v1alpha1.ExternalIPStatus, instance string) bool {
	binding := records.BindingOf(status)
	unbinding := binding.Phase == v1alpha1.BindingUnbinding || binding.Phase == v1alpha1.BindingLeaving
	return records.MoveOf(status).From.InstanceID == instance || unbinding && binding.Names(instance) ||
		binding.Phase == v1alpha1.BindingRequested && !binding.Names(instance)
}

// endCause says why the address is no longer where an entry has it.
func endCause(s situation, entry v1alpha1.HistoryEntry, status *v1alpha1.ExternalIPStatus) v1alpha1.Cause {
	switch {
	case entry.EndCause != "":
		return entry.EndCause
	case beingTakenOff(&s.Object.Status, entry.InstanceID):
		return v1alpha1.CauseUnrecorded
	case records.Lost(status):
		return v1alpha1.CauseLost
	case status.MissingSince != nil, s.Object.ObserveOnly() && !s.Address.Exists:
		return v1alpha1.CauseMissing
	case status.PublicIPAddress != entry.IP:
		return v1alpha1.CauseGivenUp
	case s.podHasLeft() && !s.Address.Bound():
		return v1alpha1.CausePodUnavailable // The CNI has taken the IP back.
	case s.Address.Association.InstanceID != "":
		return v1alpha1.CauseMovedByOthers
	}
	return v1alpha1.CauseDetached
}

// endTime is that of our call if one is on record, and otherwise now.
func endTime(s situation, entry v1alpha1.HistoryEntry, status *v1alpha1.ExternalIPStatus) time.Time {
	stored := &s.Object.Status
	until := cmp.Or(requestedAt(stored, status.InstanceID), s.Now)
	if move := records.MoveOf(stored); move.From.InstanceID == entry.InstanceID {
		until = move.Since.Time
	}
	if entry.From == nil {
		return until
	}
	return timing.Latest(until, entry.From.Time)
}

// withEndCause returns the history with the cause for which the current binding is about to end, or with none.
func withEndCause(status *v1alpha1.ExternalIPStatus, cause v1alpha1.Cause) records.History {
	history := records.HistoryOf(status)
	if current := history.Current(); current != nil {
		current.EndCause = cause
	}
	return history
}

func endedByOperator(cause v1alpha1.Cause) bool {
	return !slices.Contains([]v1alpha1.Cause{
		v1alpha1.CauseDetached, v1alpha1.CauseMovedByOthers, v1alpha1.CauseMissing, v1alpha1.CauseLost,
		v1alpha1.CauseGivenUp,
	}, cause)
}
