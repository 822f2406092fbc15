package inventory

import (
	"context"
	"maps"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// Destination is where an address is to be bound.
type Destination struct {
	// Target has a PrivateIP for a pod's address. Otherwise it is the node's own, on whichever interface.
	provider.Target
	// Options are those by which the provider picks the interface, and judges whether it may be used.
	Options v1alpha1.CloudOptions
}

// OnInstance returns the destination of a node's own address.
func OnInstance(id string, options v1alpha1.CloudOptions) Destination {
	return Destination{Target: provider.Target{InstanceID: id}, Options: options}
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
		inv.upcoming[instance] = inv.timing.Now()
	}
}

// lockTarget reads an instance, and locks the target for an address if that may be bound there.
func (inv *Inventory) lockTarget(ctx context.Context, id string, target Destination) (err error) {
	if err := inv.verifyInstance(ctx, target.InstanceID); err != nil {
		return err
	}
	inv.update(func() []Change {
		delete(inv.upcoming, target.InstanceID)
		err = inv.checkTarget(id, target)
		if err != nil {
			inv.outdateInstance(target.InstanceID) // The next try reads first.
			return nil
		}
		until := inv.timing.Now().Add(inv.timing.LockTimeout)
		return inv.addresses.setLock(inv.addresses.entry(id), targetLock{target: target.Target, until: until})
	})
	return err
}

// verifyInstance makes sure that a write may rely on the last read of an instance.
func (inv *Inventory) verifyInstance(ctx context.Context, id string) error {
	if inv.calls.shareable(inv.instanceReadAt(id)) {
		return nil
	}
	return inv.instanceReads.join(ctx, id)
}

// rereadIfAged does the same just before the call.
func (inv *Inventory) rereadIfAged(ctx context.Context, id string) error {
	if !inv.calls.aged(inv.instanceReadAt(id)) {
		return nil
	}
	return unsent(inv.instanceReads.join(ctx, id))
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
func (inv *Inventory) checkTarget(id string, target Destination) error {
	instance, known := inv.instances[target.InstanceID]
	if !known || instance.outdated {
		return ErrUnsettled
	}
	if instance.ID == "" {
		return inv.instanceNotFound(target.InstanceID)
	}
	if failure := inv.bindFailures.byInstance[instance.ID]; inv.bindFailures.believedGone(failure) {
		return failure.err
	}
	if occupant := inv.occupant(target.Target, id); occupant != "" {
		return &OccupiedError{instance.ID, occupant}
	}
	others := instance.AddressIDs
	if target.PrivateIP != "" {
		others = []string{instance.PodAddressIDs[target.PrivateIP]}
	}
	for _, other := range others {
		if other != id && other != "" && !inv.addresses.justMoved(other) {
			return &OccupiedError{instance.ID, other}
		}
	}
	_, err := inv.resolve(instance.Instance, target)
	return err
}

func (inv *Inventory) instanceNotFound(id string) error {
	message := "the cloud knows no such instance"
	if region := inv.cloud.Capabilities().Region; region != "" {
		message += " in region " + region
	}
	return &provider.Error{Kind: provider.InstanceNotFound, Action: "reading " + id, Message: message}
}

// ErrNoSuchPrivateIP means that a pod's IP is on no interface of its node. It may only be that reads lag.
var ErrNoSuchPrivateIP error = &provider.Error{
	Kind: provider.NotFound, Action: "reading the node's interfaces", Message: "none has the pod's IP",
}

// resolve returns the interface and the private IP of a destination. It looks only on that instance, since other
// networks have the same private IPs.
func (inv *Inventory) resolve(instance provider.Instance, to Destination) (provider.Target, error) {
	if to.PrivateIP == "" {
		return inv.cloud.TargetOn(instance, to.Options)
	}
	if target, found := instance.TargetOf(to.PrivateIP); found {
		return target, nil
	}
	return provider.Target{}, ErrNoSuchPrivateIP
}

func (inv *Inventory) readInstances(ctx context.Context, ids []string) error {
	began := inv.timing.Now()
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
			if old.ID != found[id].ID || old.OrdinaryIP != found[id].OrdinaryIP || old.Busy && !found[id].Busy {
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

// likelyInstances returns those whose external IP we are changing, and then those that have been anticipated longest.
func (inv *Inventory) likelyInstances() []string {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	var changing []string
	for id, writtenAt := range inv.instanceWrites {
		if read := inv.instances[id]; read.Busy || !read.readAt.After(writtenAt) {
			changing = append(changing, id)
		}
	}
	oldestFirst := slices.SortedFunc(maps.Keys(inv.upcoming), func(a, b string) int {
		return inv.upcoming[a].Compare(inv.upcoming[b])
	})
	return append(changing, oldestFirst...)
}
