package inventory

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// Observation is an address as we believe it to be, and the grounds for that belief.
type Observation struct {
	provider.Address
	Exists bool
	// Released means that we gave it up.
	Released bool
	// ReadAt is when the last read that we believed began.
	ReadAt time.Time
	// CheckedAt is the same for reads by id. The reply to an allocation counts as one.
	CheckedAt time.Time
	// AbsentAt is when a read by id last failed to find it. Zero if it has been seen since.
	AbsentAt time.Time
	// PolledAt is when the last read by id ended, believed or not.
	PolledAt time.Time
	// WrittenAt is when our last write ended.
	WrittenAt time.Time
	// FailedAt is when a write that the cloud had accepted was last found to have come to nothing.
	FailedAt time.Time
	// ConfirmAt is set while reads contradict our write. From then on, a read by id settles it.
	ConfirmAt time.Time
}

type entry struct {
	Observation
	expected map[aspect]expectation
	claim    claim
}

// aspect is a part of an address that one write sets. A newer write to it replaces the older one.
type aspect struct {
	operation provider.Operation
	tagKey    string
}

// expectation is what reads must show of our own write to be believed. address is nil if it is absent.
type expectation struct {
	until   time.Time
	shownBy func(address *provider.Address) bool
}

// read is one answer of the cloud about one address.
type read struct {
	address *provider.Address
	began   time.Time
	byID    bool
}

func (inv *Inventory) entry(id string) *entry {
	e := inv.entries[id]
	if e == nil {
		e = &entry{Observation: Observation{Address: provider.Address{ID: id}}}
		inv.entries[id] = e
	}
	return e
}

// merge believes a read whole or not at all.
func (inv *Inventory) merge(id string, r read) []Change {
	e := inv.entry(id)
	if r.byID {
		e.PolledAt = time.Now()
	}
	if r.began.Before(e.WrittenAt) {
		return nil
	}
	if until := e.contradictedUntil(r); !until.IsZero() {
		first := e.ConfirmAt.IsZero()
		if e.ConfirmAt = until; first {
			return []Change{{Versions: []provider.Address{e.Address}}}
		}
		return nil
	}
	if r.began.Before(e.ReadAt) {
		// A newer read has overtaken this one, and vouches for the view at least as well.
		if r.byID && e.Exists && r.address != nil {
			e.CheckedAt = r.began
		}
		return nil
	}
	if e.Busy && (r.address == nil || !r.address.Busy) && !e.shownBy(r.address) {
		e.FailedAt = time.Now()
	}
	maps.DeleteFunc(e.expected, func(_ aspect, x expectation) bool { return r.began.After(x.until) })
	e.ReadAt, e.ConfirmAt = r.began, time.Time{}
	if r.byID {
		e.CheckedAt = r.began
	}
	if r.address != nil {
		e.AbsentAt = time.Time{}
		e.Released = false
		return inv.set(e, *r.address, true)
	}
	if r.byID {
		e.AbsentAt = r.began
	}
	return inv.set(e, provider.Address{ID: id}, false)
}

func (e *entry) shownBy(address *provider.Address) bool {
	for _, x := range e.expected {
		if !x.shownBy(address) {
			return false
		}
	}
	return true
}

// contradictedUntil returns zero if r may be believed. Only a read by id can overrule a write of ours.
func (e *entry) contradictedUntil(r read) (until time.Time) {
	for _, x := range e.expected {
		overruled := r.byID && r.began.After(x.until)
		if !x.shownBy(r.address) && !overruled && x.until.After(until) {
			until = x.until
		}
	}
	return until
}

func (inv *Inventory) set(e *entry, address provider.Address, exists bool) []Change {
	old := e.Address
	if e.Exists == exists && reflect.DeepEqual(old, address) {
		return nil
	}
	instances := e.instances()
	e.Address, e.Exists = address, exists
	inv.byIP.move(e.ID, old.IP, address.IP)
	inv.byName.move(e.ID, inv.ourName(old), inv.ourName(address))
	return []Change{{Versions: []provider.Address{old, address}, Instances: inv.reindex(e, instances)}}
}

func (inv *Inventory) ourName(address provider.Address) string {
	if address.Tags[v1alpha1.TagCluster] != inv.options.ClusterID {
		return ""
	}
	return address.Tags[v1alpha1.TagName]
}

// instances are those that the address is on, or is about to be on.
func (e *entry) instances() [2]string { return [2]string{e.Association.InstanceID, e.claim.instance} }

// reindex returns the instances that are concerned, if any changed.
func (inv *Inventory) reindex(e *entry, old [2]string) []string {
	current := e.instances()
	if current == old {
		return nil
	}
	for i := range current {
		inv.byInstance.move(e.ID, old[i], current[i])
	}
	return slices.DeleteFunc(slices.Concat(old[:], current[:]), func(id string) bool { return id == "" })
}

// expect notes a write of ours that has just ended.
func (inv *Inventory) expect(e *entry, written aspect, shownBy func(*provider.Address) bool) {
	if e.expected == nil {
		e.expected = map[aspect]expectation{}
	}
	e.WrittenAt = time.Now()
	e.expected[written] = expectation{until: e.WrittenAt.Add(inv.options.Timing.ConsistencyWindow), shownBy: shownBy}
}

func (inv *Inventory) expectTags(e *entry, change provider.TagChange) {
	for key, value := range change.Set {
		inv.expect(e, aspect{provider.OpTag, key}, func(a *provider.Address) bool { return a != nil && a.Tags[key] == value })
	}
	for _, key := range change.Remove {
		inv.expect(e, aspect{provider.OpTag, key}, func(a *provider.Address) bool { return a != nil && a.Tags[key] == "" })
	}
}
