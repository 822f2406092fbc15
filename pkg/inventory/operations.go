package inventory

import (
	"maps"
	"time"

	"externalip.dev/operator/pkg/provider"
)

// This file has what only a provider.Tracker needs.

// Failure is an operation that the cloud has accepted and then failed.
type Failure struct {
	Operation provider.Operation
	Err       error
}

// noteAccepted notes a write that the cloud has accepted.
func (v *addressView) noteAccepted(e *entry) {
	if v.tracker != nil {
		e.Unfinished, e.Failure = true, Failure{}
		e.CheckedAt = time.Time{} // The next write must see this one first.
	}
}

// followOperation brings the pending writes in line with their operation, before a read is judged by them. However
// long that takes, the consistency window only begins at its end. If it fails, no read need show the write.
func (v *addressView) followOperation(e *entry) []Change {
	if v.tracker == nil {
		return nil
	}
	progress := v.tracker.Progress(e.ID)
	if !e.Unfinished && !progress.Running() {
		return nil
	}
	var changes []Change
	if e.Unfinished != progress.Running() {
		changes = []Change{{Versions: []provider.Address{e.Address}}}
	}
	e.Unfinished = progress.Running()
	if !e.Unfinished && progress.Operation == provider.OpAllocate {
		v.allocations.noteEnd(progress.Err)
	}
	if progress.Err == nil {
		e.pending.renew(v.timing)
		return changes
	}

	e.FailedAt, e.Failure = v.timing.Now(), Failure{progress.Operation, progress.Err}
	failed := progress.Operation
	if instance := e.pendingBinding(); failed == provider.OpAssociate && instance != "" {
		changes = append(changes, v.bindFailures.note(e.ID, instance, progress.Err)...)
	} else if failed == provider.OpDisassociate {
		failed = associationField.operation
	}
	maps.DeleteFunc(e.pending, func(field writtenField, _ pendingWrite[provider.Address]) bool {
		return field.operation == failed || failed == provider.OpAllocate
	})
	return changes
}
