package frozen

import (
	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/provider"
)

const orRetain = "; or set reclaimPolicy: Retain to let the object go"

var (
	deleting  = placement.Because(v1alpha1.ReasonDeleting, "the object is being deleted")
	releasing = placement.Because(v1alpha1.ReasonReleasing, "releasing the address")
)

func (d *decision) delete() {
	switch {
	case d.restoreRecord():
	case !d.recorded():
		d.deleteUnrecorded()
	case !d.Address.Exists:
		d.deleteAbsent()
	case d.Address.Released:
		d.status.State = v1alpha1.StateReleasing
		d.unbound = d.poll(d.Address, d.Address.WrittenAt, releasing)
	case d.owned():
		d.deleteOwned()
	case d.unreserved.Reason == v1alpha1.ReasonUntagged && d.policy() == v1alpha1.ReclaimDelete:
		d.unreserved.Message += orRetain
	default:
		d.letGoOnceShown()
	}
}

// deleteUnrecorded waits for any call in flight, and records its result so that it is cleaned up as usual.
func (d *decision) deleteUnrecorded() {
	if d.ip.Spec.Existing == nil {
		// An address that an earlier object of this name retained was never this one's.
		if d.status.Attempt == nil || !d.findResult() {
			d.letGo(inventory.Observation{})
		}
		return
	}
	ours := d.owner.Cluster == d.ClusterID && d.owner.Name == d.ip.Name && d.Rivals[d.Address.ID].Name == ""
	if ours {
		d.unreserved = d.propose(Step{Action: Choose, Address: d.Address}, deleting)
	} else if !d.awaitOutcome() {
		d.letGo(inventory.Observation{})
	}
}

func (d *decision) deleteAbsent() {
	// If we were releasing it, its absence is no surprise, and only lag has to be ruled out.
	wasReleasing := d.status.State == v1alpha1.StateReleasing
	if d.Address.Released || d.status.State == v1alpha1.StateLost || wasReleasing && d.absentFor(d.Timing.ConsistencyWindow) {
		if !d.releaseDuplicate() {
			d.letGo(inventory.Observation{})
		}
		d.unreserved = deleting
		return
	}
	d.present()
	if d.status.State == v1alpha1.StateLost {
		d.step.Action = Save
	} else if wasReleasing {
		d.status.State, d.unreserved = v1alpha1.StateReleasing, releasing
	}
}

func (d *decision) deleteOwned() {
	retain := d.policy() == v1alpha1.ReclaimRetain
	// The reclaim tag goes first, so that the orphan sweep spares the address whatever becomes of the object.
	if change := d.ownershipChange(); !change.Empty() && !d.Address.Busy && (retain || d.owner.Name != d.ip.Name) {
		d.unbound = d.propose(Step{Action: Tag, Address: d.Address, Tags: change}, deleting)
		return
	}
	d.bind(placement.Choice{Problem: deleting})
	switch reason := d.unbound.Reason; {
	case reason == v1alpha1.ReasonAssociatedElsewhere || reason == v1alpha1.ReasonReleasedOnUnbind:
		if !retain {
			d.unbound.Message += orRetain
			return
		}
	case reason != v1alpha1.ReasonDeleting:
		return
	}

	switch {
	case d.releaseDuplicate():
		d.unbound = d.unmet
	case !retain:
		d.status.State = v1alpha1.StateReleasing
		if d.unbound = d.propose(Step{Action: Release, Address: d.Address, Lane: inventory.Bulk}, releasing); d.Holds[holdKey{action: Release}].lasting {
			d.unbound.Message += orRetain
		}
	case d.origin() == v1alpha1.OriginAdopted:
		change := provider.TagChange(ownership.Owner{}.Change(d.Address.Tags))
		for _, key := range d.status.TagKeys {
			if _, exists := d.Address.Tags[key]; exists {
				change.Remove = append(change.Remove, key)
			}
		}
		d.unbound = d.propose(Step{Action: Tag, Address: d.Address, Tags: change, Lane: inventory.Bulk}, deleting)
	default:
		d.letGoOnceShown()
	}
}

// letGoOnceShown waits until reads show our last write: once the object is gone, the tags are the only record.
func (d *decision) letGoOnceShown() {
	d.unreserved = placement.Problem{}
	if d.Address.ReadAt.Before(d.Address.WrittenAt) {
		d.unbound = d.poll(d.Address, d.Address.WrittenAt, deleting)
		return
	}
	d.letGo(d.Address)
}

func (d *decision) letGo(keeping inventory.Observation) {
	d.unbound = d.propose(Step{Action: LetGo, Address: keeping}, deleting)
}
