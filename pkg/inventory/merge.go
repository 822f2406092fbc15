package inventory

import (
	"maps"
	"time"

	"externalip.dev/operator/pkg/provider"
)

// ErrNotCarriedOut describes a write whose Observation.FailedAt is set.
var ErrNotCarriedOut error = &provider.Error{
	Kind: provider.Rejected, Action: "waiting for the cloud",
	Message: "it accepted the call and then did not carry it out, for a cause that only its console shows",
}

// read is one answer of the cloud about one address.
type read struct {
	// address is nil if the answer lacks it.
	address *provider.Address
	began   time.Time
	byID    bool
}

// pendingWrite is a write of ours that reads may not show yet.
type pendingWrite struct {
	// until is the end of its consistency window.
	until time.Time
	// shownBy reports whether a read shows it. The address is nil if the read lacks it.
	shownBy func(address *provider.Address) bool
	// instance is set for a binding.
	instance string
}

// writtenField is the part of an address that one write sets. A newer write to it replaces the older one.
type writtenField struct {
	operation provider.Operation
	tagKey    string
}

var (
	allocationField    = writtenField{operation: provider.OpAllocate}
	associationField   = writtenField{operation: provider.OpAssociate}
	configurationField = writtenField{operation: provider.OpConfigure}
	releaseField       = writtenField{operation: provider.OpRelease}
)

// merge believes a read whole or not at all.
func (inv *Inventory) merge(id string, r read) []Change {
	e := inv.entry(id)
	if r.byID {
		e.PolledAt = inv.now()
	}
	if r.began.Before(e.WrittenAt) {
		return nil // It cannot show our last write.
	}
	return append(inv.followOperation(e), inv.weigh(e, r)...)
}

func (inv *Inventory) weigh(e *entry, r read) []Change {
	if until := e.contradictedUntil(r); !until.IsZero() {
		return e.noteContradiction(until)
	}
	if r.began.Before(e.ReadAt) {
		// A newer read has overtaken this one, and vouches for the view at least as well.
		if r.byID && e.Exists && r.address != nil {
			e.CheckedAt = r.began
		}
		return nil
	}
	return inv.believe(e, r)
}

// contradictedUntil returns the end of the consistency window of the writes that r does not show. It is zero if r
// may be believed. Only a read by id, begun after that window, can overrule a write of ours.
func (e *entry) contradictedUntil(r read) (until time.Time) {
	for _, write := range e.pending {
		overruled := r.byID && r.began.After(write.until)
		if !write.shownBy(r.address) && !overruled && write.until.After(until) {
			until = write.until
		}
	}
	return until
}

// noteContradiction tells subscribers, the first time, so that somebody reads the address by id in due course.
func (e *entry) noteContradiction(until time.Time) []Change {
	known := !e.ConfirmAt.IsZero()
	e.ConfirmAt = until
	if known {
		return nil
	}
	return []Change{{Versions: []provider.Address{e.Address}}}
}

func (inv *Inventory) believe(e *entry, r read) []Change {
	var changes []Change
	stillBusy := r.address != nil && r.address.Busy
	if e.Busy && !stillBusy {
		changes = inv.noteFinished(e, r)
	}
	// A write that the cloud is still working on has no result yet, however long ago it was made.
	if !stillBusy {
		maps.DeleteFunc(e.pending, func(_ writtenField, write pendingWrite) bool { return r.began.After(write.until) })
	}

	e.ReadAt, e.ConfirmAt = r.began, time.Time{}
	if r.byID {
		e.CheckedAt = r.began
	}
	if r.address != nil {
		e.AbsentAt, e.Released = time.Time{}, false
		return append(changes, inv.set(e, *r.address, true)...)
	}
	if r.byID {
		e.AbsentAt = r.began
	}
	return append(changes, inv.set(e, provider.Address{ID: e.ID}, false)...)
}

// noteFinished records how the cloud's work on an address has ended.
func (inv *Inventory) noteFinished(e *entry, r read) []Change {
	if !e.showsPendingWrites(r) {
		e.FailedAt = inv.now()
	}
	switch binding := e.pending[associationField]; {
	case binding.instance == "":
		return nil
	case binding.shownBy(r.address):
		return inv.noteBindResult(e.ID, binding.instance, nil)
	default:
		return inv.noteBindResult(e.ID, binding.instance, ErrNotCarriedOut)
	}
}

func (e *entry) showsPendingWrites(r read) bool {
	for _, write := range e.pending {
		if !write.shownBy(r.address) {
			return false
		}
	}
	return true
}

// addPendingWrite notes a write of ours that has just ended.
func (inv *Inventory) addPendingWrite(e *entry, field writtenField, shownBy func(*provider.Address) bool) {
	if e.pending == nil {
		e.pending = map[writtenField]pendingWrite{}
	}
	e.WrittenAt = inv.now()
	e.pending[field] = pendingWrite{until: e.WrittenAt.Add(inv.options.Timing.ConsistencyWindow), shownBy: shownBy}
}

func (inv *Inventory) addPendingBinding(e *entry, instance string) {
	inv.addPendingWrite(e, associationField, func(a *provider.Address) bool {
		return a != nil && !a.Busy && a.Association.InstanceID == instance
	})
	binding := e.pending[associationField]
	binding.instance = instance
	e.pending[associationField], e.EndedInstance = binding, ""
}

func (inv *Inventory) addPendingTags(e *entry, change provider.TagChange) {
	add := func(key, value string) {
		inv.addPendingWrite(e, writtenField{provider.OpTag, key}, func(a *provider.Address) bool {
			return a != nil && a.Tags[key] == value
		})
	}
	for key, value := range change.Set {
		add(key, value)
	}
	for _, key := range change.Remove {
		add(key, "")
	}
}
