package inventory

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// target is a read of an instance. Its ID is empty if the cloud does not know it.
type target struct {
	provider.Instance
	readAt time.Time
}

// claim keeps other addresses off an instance. It serialises associations, since AWS displaces silently.
type claim struct {
	instance string
	until    time.Time
	// sent means that a call may yet land, so the claim must run its time.
	sent bool
}

// absence is a run of bindings that the cloud refused for want of the instance. Some clouds tell that no other way.
type absence struct {
	first, last time.Time
	err         error
}

// absenceMemory, in units of Timing.Lost, is how long an absence is believed before a call tests it again.
const absenceMemory = 10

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
		if id != except && (e.Association.InstanceID == instance || time.Now().Before(e.claim.until)) {
			return cmp.Or(e.IP, id)
		}
	}
	return ""
}

// Anticipate lets the read of an instance ride along with those of others.
func (inv *Inventory) Anticipate(instance string) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if _, known := inv.anticipated[instance]; !known {
		inv.anticipated[instance] = time.Now()
	}
}

// ClaimTarget reads an instance, and holds it for an address if that may be bound there.
func (inv *Inventory) ClaimTarget(ctx context.Context, id, instance string, options v1alpha1.CloudOptions) (err error) {
	if !inv.shareable(inv.targetReadAt(instance)) {
		if err := inv.instanceReads.join(ctx, instance); err != nil {
			return err
		}
	}
	inv.update(func() []Change {
		delete(inv.anticipated, instance)
		if _, err = inv.vacantTarget(id, instance, options); err != nil {
			delete(inv.targets, instance)
			return nil
		}
		return inv.setClaim(inv.entry(id), claim{instance: instance, until: time.Now().Add(inv.options.Timing.ConsistencyWindow)})
	})
	return err
}

func (inv *Inventory) targetReadAt(instance string) time.Time {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	return inv.targets[instance].readAt
}

// DropClaim frees the instance that an address had claimed, unless a call for it may yet land.
func (inv *Inventory) DropClaim(id string) {
	inv.update(func() []Change {
		if e := inv.entries[id]; e != nil && !e.claim.sent {
			return inv.setClaim(e, claim{})
		}
		return nil
	})
}

func (inv *Inventory) setClaim(e *entry, c claim) []Change {
	old := e.instances()
	e.claim = c
	if instances := inv.reindex(e, old); len(instances) > 0 {
		return []Change{{Instances: instances}}
	}
	return nil
}

func (inv *Inventory) vacantTarget(id, instance string, options v1alpha1.CloudOptions) (target, error) {
	t, read := inv.targets[instance]
	if !read {
		return t, ErrUnsettled
	}
	if t.ID == "" {
		return t, &provider.Error{Kind: provider.InstanceNotFound, Action: "reading " + instance, Message: "the cloud knows no such instance"}
	}
	if absent, lost := inv.absences[instance], inv.options.Timing.Lost; absent.last.Sub(absent.first) > lost && time.Since(absent.last) < absenceMemory*lost {
		return t, absent.err
	}
	if occupant := inv.occupant(instance, id); occupant != "" {
		return t, &OccupiedError{instance, occupant}
	}
	for _, other := range t.AddressIDs {
		if other != id && !inv.justMoved(other) {
			return t, &OccupiedError{instance, other}
		}
	}
	return t, inv.cloud.CanBind(t.Instance, options)
}

func (inv *Inventory) noteAbsence(instance string, bindErr error) {
	if bindErr == nil {
		delete(inv.absences, instance)
	} else if now := time.Now(); provider.KindOf(bindErr) == provider.InstanceNotFound {
		inv.absences[instance] = absence{first: cmp.Or(inv.absences[instance].first, now), last: now, err: bindErr}
	}
}

// justMoved reports whether our own write says better than a read of an instance where an address is.
func (inv *Inventory) justMoved(id string) bool {
	e := inv.entries[id]
	if e == nil {
		return false
	}
	now := time.Now()
	return now.Before(e.expected[association].until) && e.ConfirmAt.IsZero() || now.Before(e.expected[release].until)
}

func (inv *Inventory) readInstances(ctx context.Context, ids []string) error {
	inv.mu.RLock()
	riders := slices.SortedFunc(maps.Keys(inv.anticipated), func(a, b string) int { return inv.anticipated[a].Compare(inv.anticipated[b]) })
	inv.mu.RUnlock()
	for _, id := range riders {
		if len(ids) < provider.BatchSize && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}

	began := time.Now()
	instances, err := inv.cloud.Instances(ctx, ids)
	if err != nil {
		return err
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for _, id := range ids {
		inv.targets[id] = target{readAt: began}
	}
	for _, instance := range instances {
		inv.targets[instance.ID] = target{instance, began}
	}
	return nil
}
