package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"externalip.dev/operator/pkg/provider"
)

// lockResource gives the caller what a call changes from its reads to its write, unless somebody else has it.
func (inv *Inventory) lockResource(id string) (unlock func(), ok bool) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if inv.locked.Has(id) {
		return nil, false
	}
	inv.locked.Insert(id)
	return func() {
		inv.mu.Lock()
		defer inv.mu.Unlock()
		inv.locked.Delete(id)
	}, true
}

// targetLock keeps other addresses off a target. It serialises associations, since AWS displaces silently.
type targetLock struct {
	target provider.Target
	until  time.Time
	// callSent means that a call may yet land, so the lock must run its time.
	callSent bool
}

// OccupiedError means that an instance has another address.
type OccupiedError struct{ Instance, Address string }

func (e *OccupiedError) Error() string {
	return fmt.Sprintf("instance %s already has the address %s", e.Instance, e.Address)
}

// Unwrap gives the error its kind: no call was made.
func (*OccupiedError) Unwrap() error { return &provider.Error{Kind: provider.Busy} }

// Occupant returns the IP of an address that is on a target or on its way there, but for some ids, or "".
func (inv *Inventory) Occupant(target provider.Target, except ...string) string {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	return inv.occupant(target, except...)
}

// AddressOn returns an address that is on an instance or on its way there. It has no ID if there is none.
func (inv *Inventory) AddressOn(instance string) Observation {
	return inv.Find(inv.Occupant(provider.Target{InstanceID: instance}))
}

func (inv *Inventory) occupant(target provider.Target, except ...string) string {
	for _, id := range inv.addresses.byInstance[target.InstanceID] {
		e := inv.addresses.entries[id]
		locked := e.lock.target == target && inv.timing.Now().Before(e.lock.until)
		if !slices.Contains(except, id) && (locked || inv.isAt(e.Association, target)) {
			return cmp.Or(e.IP, id)
		}
	}
	return ""
}

// isAt reports whether an association is in a target's place. One on a secondary private IP is not the instance's own
// address, which only a read of the instance can tell.
func (inv *Inventory) isAt(at provider.Association, target provider.Target) bool {
	if at.InstanceID != target.InstanceID || target.PrivateIP != "" {
		return at.InstanceID == target.InstanceID && at.PrivateIP == target.PrivateIP
	}
	secondary := slices.ContainsFunc(inv.instances[at.InstanceID].Interfaces, func(nic provider.Interface) bool {
		return nic.ID == at.InterfaceID && nic.PrivateIP != at.PrivateIP
	})
	return !secondary || inv.parts.PodNetwork == nil
}

// unlockTarget frees the target that an address has locked, unless a call for it may yet land.
func (inv *Inventory) unlockTarget(id string) {
	inv.update(func() []Change {
		if e := inv.addresses.entries[id]; e != nil && !e.lock.callSent {
			return inv.addresses.setLock(e, targetLock{})
		}
		return nil
	})
}
