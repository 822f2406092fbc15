package inventory

import (
	"time"

	"externalip.dev/operator/internal/timing"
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

// writtenField is the part of an address that one write sets.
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
func (v *addressView) merge(id string, r read) []Change {
	e := v.entry(id)
	if r.byID {
		e.PolledAt = timing.Latest(e.PolledAt, r.began)
	}
	if r.began.Before(e.WrittenAt) {
		return nil // It cannot show our last write.
	}
	return append(v.followOperation(e), v.weigh(e, r)...)
}

func (v *addressView) weigh(e *entry, r read) []Change {
	// Only a read by id, begun after the consistency window, can overrule a write of ours.
	until := e.pending.contradictedUntil(r.address)
	if overruled := r.byID && r.began.After(until); !until.IsZero() && !overruled {
		return e.noteContradiction(until)
	}
	if r.began.Before(e.ReadAt) {
		// A newer read has overtaken this one, and vouches for the view at least as well.
		if r.byID && e.Exists && r.address != nil {
			e.CheckedAt = r.began
		}
		return nil
	}
	return v.believe(e, r)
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

func (v *addressView) believe(e *entry, r read) []Change {
	var changes []Change
	stillBusy := r.address != nil && r.address.Busy
	if e.Busy && !stillBusy {
		changes = v.noteFinished(e, r)
	}
	// A write that the cloud is still working on has no result yet, however long ago it was made.
	if !stillBusy {
		e.pending.expire(r.began)
	}

	e.ReadAt, e.ConfirmAt = r.began, time.Time{}
	if r.byID {
		e.CheckedAt = r.began
	}
	if r.address != nil {
		e.AbsentAt, e.Released = time.Time{}, false
		return append(changes, v.set(e, *r.address, true)...)
	}
	if r.byID {
		e.AbsentAt = r.began
	}
	return append(changes, v.set(e, provider.Address{ID: e.ID}, false)...)
}

// noteFinished records how the cloud's work on an address has ended.
func (v *addressView) noteFinished(e *entry, r read) []Change {
	if !e.pending.contradictedUntil(r.address).IsZero() {
		e.FailedAt = v.timing.Now()
	}
	switch instance := e.pendingBinding(); {
	case instance == "":
		return nil
	case e.pending[associationField].shownBy(r.address):
		return v.bindFailures.note(e.ID, instance, nil)
	default:
		return v.bindFailures.note(e.ID, instance, ErrNotCarriedOut)
	}
}

// pendingBinding returns the instance of a binding that reads may not show yet, or "".
func (e *entry) pendingBinding() string {
	if _, pending := e.pending[associationField]; !pending {
		return ""
	}
	return e.boundTo.InstanceID
}

// addPendingWrite notes a write of ours that has just ended.
func (v *addressView) addPendingWrite(e *entry, field writtenField, shownBy func(*provider.Address) bool) {
	e.WrittenAt = v.timing.Now()
	e.pending.add(field, v.timing, shownBy)
}

func (v *addressView) addPendingTags(e *entry, change provider.TagChange) {
	add := func(key, value string) {
		v.addPendingWrite(e, writtenField{provider.OpTag, key}, func(a *provider.Address) bool {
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

func (v *addressView) mergeListing(addresses []provider.Address, began time.Time) (changes []Change) {
	listed := make(map[string]bool, len(addresses))
	for i := range addresses {
		listed[addresses[i].ID] = true
		changes = append(changes, v.merge(addresses[i].ID, read{address: &addresses[i], began: began})...)
	}
	for id, e := range v.entries {
		e.Listed = listed[id]
		if !listed[id] {
			changes = append(changes, v.merge(id, read{began: began})...)
		}
	}
	return changes
}
