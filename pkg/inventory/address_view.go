package inventory

import (
	"reflect"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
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
	// PolledAt is when the last read by id began, believed or not.
	PolledAt time.Time
	// WrittenAt is when our last write ended.
	WrittenAt time.Time
	// FailedAt is when a write that the cloud had accepted was last found to have come to nothing.
	FailedAt time.Time
	// Failure says why, if the cloud has a Tracker and there has been no write since.
	Failure Failure
	// Unfinished means that a Tracker has not seen the last write end.
	Unfinished bool
	// ConfirmAt is set while reads contradict our write. From then on, a read by id settles it.
	ConfirmAt time.Time
	// Listed means that the last listing showed it.
	Listed bool
	// EndedInstance is one that we bound the address to, and that the cloud no longer knows.
	EndedInstance string
}

// entry is all that is known of one address.
type entry struct {
	Observation
	pending pendingWrites[writtenField, provider.Address]
	// boundTo is where our last binding or unbinding was to leave the address.
	boundTo provider.Target
	lock    targetLock
}

// addressView is what we believe of all addresses. It makes no call. Inventory.mu guards it.
type addressView struct {
	clusterID string
	timing    timing.Timing
	// tracker may be nil. allocations and bindFailures are told how its operations end.
	tracker      provider.Tracker
	allocations  *pacer
	bindFailures bindFailures

	entries                  map[string]*entry
	byIP, byName, byInstance index
}

// entry returns the entry for an id, which it adds if need be.
func (v *addressView) entry(id string) *entry {
	e := v.entries[id]
	if e == nil {
		e = &entry{Observation: Observation{Address: provider.Address{ID: id}}}
		v.entries[id] = e
	}
	return e
}

// set stores what we believe of an address, and keeps the indexes in step.
func (v *addressView) set(e *entry, address provider.Address, exists bool) []Change {
	old := e.Address
	if e.Exists == exists && reflect.DeepEqual(old, address) {
		return nil
	}
	instances := e.instances()
	e.Address, e.Exists = address, exists
	v.byIP.move(e.ID, old.IP, address.IP)
	v.byIP.move(e.ID, old.Name, address.Name) // No name looks like an IP.
	v.byName.move(e.ID, v.ourName(old), v.ourName(address))
	return []Change{{Versions: []provider.Address{old, address}, Instances: v.reindex(e, instances)}}
}

// ourName returns the ExternalIP that an address's tags name, if they name this cluster.
func (v *addressView) ourName(address provider.Address) string {
	if address.Tags[v1alpha1.TagCluster] != v.clusterID {
		return ""
	}
	return address.Tags[v1alpha1.TagName]
}

// instances are the one that the address is on, and the one that it has locked.
func (e *entry) instances() [2]string {
	return [2]string{e.Association.InstanceID, e.lock.target.InstanceID}
}

// reindex returns the instances that are concerned, if any changed.
func (v *addressView) reindex(e *entry, old [2]string) []string {
	current := e.instances()
	if current == old {
		return nil
	}
	for i := range current {
		v.byInstance.move(e.ID, old[i], current[i])
	}
	return slices.DeleteFunc(slices.Concat(old[:], current[:]), func(id string) bool { return id == "" })
}

func (v *addressView) setLock(e *entry, lock targetLock) []Change {
	old := e.instances()
	e.lock = lock
	return instancesChanged(v.reindex(e, old)...)
}

// justMoved reports whether our own write says better than a read of an instance where an address is.
func (v *addressView) justMoved(id string) bool {
	e := v.entries[id]
	if e == nil {
		return false
	}
	now := v.timing.Now()
	rebound := now.Before(e.pending[associationField].until) && e.ConfirmAt.IsZero()
	return rebound || now.Before(e.pending[releaseField].until)
}

// index maps a key to address ids.
type index map[string][]string

func (x index) move(id, from, to string) {
	if from == to {
		return
	}
	if at := slices.Index(x[from], id); at >= 0 {
		x[from] = slices.Delete(x[from], at, at+1)
		if len(x[from]) == 0 {
			delete(x, from)
		}
	}
	if to != "" {
		x[to] = append(x[to], id)
	}
}
