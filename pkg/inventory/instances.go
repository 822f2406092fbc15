package inventory

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// Target is where an address is to be bound: an instance, and one of its interfaces.
type Target struct {
	InstanceID string
	// Interface has the options by which the provider picks the interface, and judges whether it may be used.
	Interface v1alpha1.CloudOptions
}

// instanceRead is what the cloud said of an instance. Its ID is empty if the cloud does not know it.
type instanceRead struct {
	provider.Instance
	readAt time.Time
}

// notFoundRun is a run of bindings that the cloud refused for want of the instance. Some clouds tell that no other
// way.
type notFoundRun struct {
	first, last time.Time
	err         error
}

// notFoundPause is how long such a run is believed before a call tests it again.
func (inv *Inventory) notFoundPause() time.Duration {
	const timesLost = 10
	return timesLost * inv.options.Timing.Lost
}

// Anticipate says that an address will soon be bound to an instance, so that the instance is read along with others.
func (inv *Inventory) Anticipate(instance string) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if _, known := inv.upcoming[instance]; !known {
		inv.upcoming[instance] = time.Now()
	}
}

// lockTarget reads an instance, and locks it for an address if that may be bound there.
func (inv *Inventory) lockTarget(ctx context.Context, id string, target Target) (err error) {
	if !inv.shareable(inv.instanceReadAt(target.InstanceID)) {
		if err := inv.instanceReads.join(ctx, target.InstanceID); err != nil {
			return err
		}
	}
	inv.update(func() []Change {
		delete(inv.upcoming, target.InstanceID)
		err = inv.checkTarget(id, target)
		if err != nil {
			delete(inv.instances, target.InstanceID) // The next try reads first.
			return nil
		}
		until := time.Now().Add(inv.options.Timing.LockTimeout)
		return inv.setLock(inv.entry(id), instanceLock{instance: target.InstanceID, until: until})
	})
	return err
}

func (inv *Inventory) instanceReadAt(instance string) time.Time {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	return inv.instances[instance].readAt
}

// checkTarget says why an address may not be bound to a target, by what has been read.
func (inv *Inventory) checkTarget(id string, target Target) error {
	instance, known := inv.instances[target.InstanceID]
	if !known {
		return ErrUnsettled
	}
	if instance.ID == "" {
		return instanceNotFound(target.InstanceID)
	}
	// A short run may only mean that the cloud lags behind the instance's launch.
	run := inv.notFound[instance.ID]
	if run.last.Sub(run.first) > inv.options.Timing.Lost && time.Since(run.last) < inv.notFoundPause() {
		return run.err
	}
	if occupant := inv.occupant(instance.ID, id); occupant != "" {
		return &OccupiedError{instance.ID, occupant}
	}
	for _, other := range instance.AddressIDs {
		if other != id && !inv.justMoved(other) {
			return &OccupiedError{instance.ID, other}
		}
	}
	return inv.cloud.CanBind(instance.Instance, target.Interface)
}

func instanceNotFound(id string) error {
	return &provider.Error{
		Kind: provider.InstanceNotFound, Action: "reading " + id, Message: "the cloud knows no such instance",
	}
}

func (inv *Inventory) noteBindResult(instance string, err error) {
	switch {
	case err == nil:
		delete(inv.notFound, instance)
	case provider.KindOf(err) == provider.InstanceNotFound:
		now := time.Now()
		inv.notFound[instance] = notFoundRun{first: cmp.Or(inv.notFound[instance].first, now), last: now, err: err}
	}
}

// justMoved reports whether our own write says better than a read of an instance where an address is.
func (inv *Inventory) justMoved(id string) bool {
	e := inv.entries[id]
	if e == nil {
		return false
	}
	now := time.Now()
	rebound := now.Before(e.pending[associationField].until) && e.ConfirmAt.IsZero()
	return rebound || now.Before(e.pending[releaseField].until)
}

func (inv *Inventory) readInstances(ctx context.Context, ids []string) error {
	ids = inv.withUpcoming(ids)
	began := time.Now()
	instances, err := inv.cloud.Instances(ctx, ids)
	if err != nil {
		return err
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for _, id := range ids {
		inv.instances[id] = instanceRead{readAt: began}
	}
	for _, instance := range instances {
		inv.instances[instance.ID] = instanceRead{instance, began}
	}
	return nil
}

// withUpcoming fills a batch with the instances that have been anticipated longest.
func (inv *Inventory) withUpcoming(ids []string) []string {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	oldestFirst := slices.SortedFunc(maps.Keys(inv.upcoming), func(a, b string) int {
		return inv.upcoming[a].Compare(inv.upcoming[b])
	})
	for _, id := range oldestFirst {
		if len(ids) < provider.BatchSize && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}
