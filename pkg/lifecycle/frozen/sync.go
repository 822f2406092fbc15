package frozen

import (
	"cmp"
	"maps"
	"slices"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/provider"
)

var updating = placement.Because(v1alpha1.ReasonUpdating, "bringing the address's tags and options in step with the spec")

// ownershipChange keeps our tags current. It never writes the cluster tag, so it cannot undo a take-over.
func (d *decision) ownershipChange() provider.TagChange {
	owner := d.owner
	owner.Name, owner.Pool, owner.Origin, owner.Reclaim = d.ip.Name, d.ip.Pool(), d.origin(), d.policy()
	if owner.Origin == v1alpha1.OriginAdopted {
		owner.Attempt = ""
	}
	return provider.TagChange(owner.Change(d.Address.Tags))
}

func (d *decision) syncTags() {
	change := d.ownershipChange()
	if d.Invalid != nil {
		d.unmet = cmp.Or(d.unmet, placement.Because(v1alpha1.ReasonInvalidSpec, d.Invalid.Error()))
	} else {
		d.addUserTags(&change)
	}
	if !change.Empty() {
		d.unmet = cmp.Or(d.unmet, d.propose(Step{Action: Tag, Address: d.Address, Tags: change, Lane: inventory.Bulk}, updating))
	}
}

// addUserTags adds spec.tags to change. A key counts as ours to remove only if we were the first to write it.
func (d *decision) addUserTags(change *provider.TagChange) {
	have, want := d.Address.Tags, d.ip.Spec.Tags
	ours := map[string]bool{}
	for key, value := range want {
		current, exists := have[key]
		if !exists || current != value {
			change.Set[key] = value
		}
		if !exists || d.origin() == v1alpha1.OriginAllocated {
			ours[key] = true
		}
	}
	for _, key := range d.status.TagKeys {
		current, exists := have[key]
		fallback, isDefault := d.DefaultTags[key]
		switch _, wanted := want[key]; {
		case wanted:
		case isDefault && d.origin() == v1alpha1.OriginAllocated:
			if current == fallback {
				continue
			}
			change.Set[key] = fallback
		case exists:
			change.Remove = append(change.Remove, key)
		default:
			continue
		}
		ours[key] = true
	}
	d.status.TagKeys = slices.Sorted(maps.Keys(ours))
}

func (d *decision) syncOptions() {
	if d.Outdated && d.Invalid == nil {
		d.unmet = cmp.Or(d.unmet, d.propose(Step{Action: Configure, Address: d.Address, Lane: inventory.Bulk}, updating))
	}
}
