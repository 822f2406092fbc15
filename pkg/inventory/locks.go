package inventory

import (
	"cmp"
	"fmt"
	"time"

	"externalip.dev/operator/pkg/provider"
)

// lockAddress gives the caller an address from its reads to its write, unless somebody else has it. It does the same
// for a security group or a network interface.
func (inv *Inventory) lockAddress(id string) (unlock func(), ok bool) {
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

// instanceLock keeps other addresses off an instance. It serialises associations, since AWS displaces silently.
type instanceLock struct {
	instance string
	until    time.Time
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

// Occupant returns an address other than except that is on an instance or on its way there, or "".
func (inv *Inventory) Occupant(instance, except string) string {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	return inv.occupant(instance, except)
}

func (inv *Inventory) occupant(instance, except string) string {
	for _, id := range inv.byInstance[instance] {
		e := inv.entries[id]
		if id != except && (e.Association.InstanceID == instance || inv.now().Before(e.lock.until)) {
			return cmp.Or(e.IP, id)
		}
	}
	return ""
}

// unlockInstance frees the instance that an address has locked, unless a call for it may yet land.
func (inv *Inventory) unlockInstance(id string) {
	inv.update(func() []Change {
		if e := inv.entries[id]; e != nil && !e.lock.callSent {
			return inv.setLock(e, instanceLock{})
		}
		return nil
	})
}

func (inv *Inventory) setLock(e *entry, lock instanceLock) []Change {
	old := e.instances()
	e.lock = lock
	return instancesChanged(inv.reindex(e, old)...)
}
