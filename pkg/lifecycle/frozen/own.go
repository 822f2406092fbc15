package frozen

import (
	"cmp"
	"fmt"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/placement"
)

// present reports whether the recorded address exists.
func (d *decision) present() bool {
	if d.Address.Exists {
		return true
	}
	status, address := d.status, d.Address
	if status.State != v1alpha1.StateLost {
		if address.AbsentAt.IsZero() && status.MissingSince == nil {
			// A listing alone proves nothing.
			d.unreserved = d.propose(Step{Action: Read, Address: address}, placement.Problem{})
			d.unchanged = d.unreserved.Reason == ""
			return false
		}
		if status.MissingSince == nil {
			status.MissingSince = stamp(d.Now)
		}
		status.AddressID, status.State = address.ID, v1alpha1.StatePending
		d.unplace()
		if !d.absentFor(d.Timing.Lost) {
			d.unreserved = d.poll(address, status.MissingSince.Time, placement.Because(v1alpha1.ReasonAddressMissing,
				"the cloud does not show "+address.ID+"; it counts as lost if that lasts for "+d.Timing.Lost.String()))
			return false
		}
	}
	status.State, status.Binding = v1alpha1.StateLost, nil
	d.unreserved = placement.Because(v1alpha1.ReasonLost, fmt.Sprintf(
		"%s no longer exists and is not replaced; to accept another address, remove the annotation %s",
		cmp.Or(status.PublicIPAddress, address.ID), v1alpha1.AnnotationAddressID))
	return false
}

func (d *decision) absentFor(period time.Duration) bool {
	return d.status.MissingSince != nil && d.Address.AbsentAt.After(d.status.MissingSince.Add(period))
}

// owned reports whether the recorded address may be written to, and publishes it.
func (d *decision) owned() bool {
	address, rival := d.Address, d.Rivals[d.Address.ID]
	if d.owner.Cluster == d.ClusterID && rival.Recorded && d.owner.Name != d.ip.Name {
		d.yield(rival)
		return false
	}
	d.publish()
	d.status.State = v1alpha1.StateReserved
	if d.status.InstanceID != "" {
		d.status.State = v1alpha1.StateAssociated
	}
	if attempt := d.status.Attempt; attempt != nil && d.owner.Cluster == d.ClusterID {
		attempt.SentAt, attempt.AddressID = nil, ""
	}

	switch existing := d.ip.Spec.Existing; {
	case existing != nil && !address.Is(existing.Address) && d.ip.DeletionTimestamp == nil:
		d.unreserved = placement.Because(v1alpha1.ReasonInvalidSpec, fmt.Sprintf(
			"spec.existing.address is %s, but this object has %s; use a new ExternalIP for another address", existing.Address, address.IP))
	case d.owner.Cluster == "":
		d.unreserved = placement.Because(v1alpha1.ReasonUntagged, fmt.Sprintf(
			"%s has lost its ownership tag, so it is left alone; if it is still this cluster's, tag it %s=%s", address.IP, v1alpha1.TagCluster, d.ClusterID))
	case d.owner.Cluster != d.ClusterID:
		d.takeOver()
	default:
		d.status.Origin, d.status.ReclaimPolicy = d.origin(), d.policy()
		return d.ip.DeletionTimestamp != nil || d.finishTakeOver()
	}
	if binding := d.status.Binding; binding != nil && binding.InstanceID != address.Association.InstanceID && !d.settling() {
		d.status.Binding = nil
	}
	return false
}

// yield leaves an address to another object, and so does not publish it.
func (d *decision) yield(rival Rival) {
	*d.status = v1alpha1.ExternalIPStatus{State: v1alpha1.StatePending, Conditions: d.status.Conditions}
	d.unreserved = placement.Because(v1alpha1.ReasonAddressInUse, fmt.Sprintf("%s belongs to ExternalIP %s; delete one of the two", d.Address.IP, rival.Name))
}

func (d *decision) origin() v1alpha1.Origin {
	if origin := cmp.Or(d.owner.Origin, d.status.Origin); origin != "" {
		return origin
	}
	return v1alpha1.OriginAdopted // With no record that we made it, it is not ours to release by default.
}

func (d *decision) policy() v1alpha1.ReclaimPolicy {
	// A pool's switch to Retain counts at once, and not only when it has reached this member.
	if d.Pool.Template.Spec.ReclaimPolicy == v1alpha1.ReclaimRetain {
		return v1alpha1.ReclaimRetain
	}
	tagged := d.owner.Reclaim
	if d.owner.Cluster != d.ClusterID {
		tagged = ""
	}
	if policy := cmp.Or(d.ip.Spec.ReclaimPolicy, tagged); policy != "" {
		return policy
	}
	// The loss of the tag may make us keep an address, but never release one.
	if d.origin() == v1alpha1.OriginAdopted || d.status.ReclaimPolicy == v1alpha1.ReclaimRetain {
		return v1alpha1.ReclaimRetain
	}
	return v1alpha1.ReclaimDelete
}
