package inventory

import (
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
	// outdated means that no write may rely on this read any more.
	outdated bool
}

// Anticipate says that an address will soon be bound to an instance, so that the instance is read along with others.
func (inv *Inventory) Anticipate(instance string) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if _, known := inv.upcoming[instance]; !known {
		inv.upcoming[instance] = inv.now()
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
			inv.outdateInstance(target.InstanceID) // The next try reads first.
			return nil
		}
		until := inv.now().Add(inv.options.Timing.LockTimeout)
		return inv.setLock(inv.entry(id), instanceLock{instance: target.InstanceID, until: until})
	})
	return err
}

// instanceReadAt returns when a read that a write may rely on began, or zero.
func (inv *Inventory) instanceReadAt(id string) time.Time {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	if inv.instances[id].outdated {
		return time.Time{}
	}
	return inv.instances[id].readAt
}

func (inv *Inventory) outdateInstance(id string) {
	if instance, known := inv.instances[id]; known {
		instance.outdated = true
		inv.instances[id] = instance
	}
}

// checkTarget says why an address may not be bound to a target, by what has been read.
func (inv *Inventory) checkTarget(id string, target Target) error {
	instance, known := inv.instances[target.InstanceID]
	if !known || instance.outdated {
		return ErrUnsettled
	}
	if instance.ID == "" {
		return inv.instanceNotFound(target.InstanceID)
	}
	if failure := inv.bindFailures[instance.ID]; inv.believedGone(failure) {
		return failure.err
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

func (inv *Inventory) instanceNotFound(id string) error {
	message := "the cloud knows no such instance"
	if region := provider.RegionOf(inv.cloud); region != "" {
		message += " in region " + region
	}
	return &provider.Error{Kind: provider.InstanceNotFound, Action: "reading " + id, Message: message}
}

// justMoved reports whether our own write says better than a read of an instance where an address is.
func (inv *Inventory) justMoved(id string) bool {
	e := inv.entries[id]
	if e == nil {
		return false
	}
	now := inv.now()
	rebound := now.Before(e.pending[associationField].until) && e.ConfirmAt.IsZero()
	return rebound || now.Before(e.pending[releaseField].until)
}

func (inv *Inventory) readInstances(ctx context.Context, ids []string) error {
	ids = inv.withUpcoming(ids)
	began := inv.now()
	instances, err := inv.cloud.Instances(ctx, ids)
	if err != nil {
		return err
	}
	found := make(map[string]provider.Instance, len(instances))
	for _, instance := range instances {
		found[instance.ID] = instance
	}
	inv.update(func() []Change {
		var changed []string
		for _, id := range ids {
			old, known := inv.instances[id]
			if !known {
				old.ID = id // An instance that nobody has read is taken to be well.
			}
			if old.ID != found[id].ID || old.OrdinaryIP != found[id].OrdinaryIP {
				changed = append(changed, id)
			}
			inv.instances[id] = instanceRead{Instance: found[id], readAt: began}
		}
		return instancesChanged(changed...)
	})
	return nil
}

func instancesChanged(ids ...string) []Change {
	if len(ids) == 0 {
		return nil
	}
	return []Change{{Instances: ids}}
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
