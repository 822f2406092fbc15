package lifecycle

import "externalip.dev/operator/internal/records"

// dropCopiedRecords forgets what a restored status says that the operator has done. That was done for the original
// object, perhaps in a cluster that still runs, so it gives this one no right to take the address off its instance.
func dropCopiedRecords(s situation) result {
	if !records.Copied(s.Object) {
		return result{}
	}
	s.status.ObservedUID = s.Object.UID
	s.status.Attempt, s.status.ReleaseRequested = nil, false
	s.status.Binding, s.status.Move, s.status.PlannedMove = nil, nil, nil
	s.status.LastInstanceID, s.status.ReplacedIPs, s.status.Wait = "", nil, nil
	return result{step: Step{Action: Save}, ending: endSilently}.with(s.status)
}
