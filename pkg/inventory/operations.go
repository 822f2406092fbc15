package inventory

import (
	"maps"
	"time"

	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
)

// This file has what only a provider.Tracker needs.

// Failure is an operation that the cloud has accepted and then failed.
type Failure struct {
	Operation provider.Operation
	Err       error
}

// noteAccepted notes a write that the cloud has accepted.
func (inv *Inventory) noteAccepted(e *entry) {
	if inv.parts.Tracker != nil {
		e.Unfinished, e.Failure = true, Failure{}
		e.CheckedAt = time.Time{} // The next write must see this one first.
	}
}

// followOperation brings the pending writes in line with their operation, before a read is judged by them. However
// long that takes, the consistency window only begins at its end. If it fails, no read need show the write.
func (inv *Inventory) followOperation(e *entry) []Change {
	if inv.parts.Tracker == nil {
		return nil
	}
	progress := inv.parts.Tracker.Progress(e.ID)
	if !e.Unfinished && !progress.Running() {
		return nil
	}
	var changes []Change
	if e.Unfinished != progress.Running() {
		changes = []Change{{Versions: []provider.Address{e.Address}}}
	}
	e.Unfinished = progress.Running()
	if !e.Unfinished && progress.Operation == provider.OpAllocate {
		inv.pacers[provider.OpAllocate].noteEnd(progress.Err)
	}
	if progress.Err == nil {
		for field, write := range e.pending {
			write.until = timing.Latest(write.until, inv.now().Add(inv.options.Timing.ConsistencyWindow))
			e.pending[field] = write
		}
		return changes
	}

	e.FailedAt, e.Failure = inv.now(), Failure{progress.Operation, progress.Err}
	failed := progress.Operation
	if instance := e.pendingBinding(); failed == provider.OpAssociate && instance != "" {
		changes = append(changes, inv.noteBindResult(e.ID, instance, progress.Err)...)
	} else if failed == provider.OpDisassociate {
		failed = associationField.operation
	}
	maps.DeleteFunc(e.pending, func(field writtenField, _ pendingWrite[provider.Address]) bool {
		return field.operation == failed || failed == provider.OpAllocate
	})
	return changes
}
