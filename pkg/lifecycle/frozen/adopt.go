package frozen

import (
	"cmp"
	"fmt"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/provider"
)

var adopting = placement.Because(v1alpha1.ReasonAdopting, "tagging the address as this cluster's")

// adopt works towards recording the address that spec.existing names.
func (d *decision) adopt() {
	address, rival := d.Address, d.Rivals[d.Address.ID]
	switch {
	case !d.found():
	case rival.Name != "":
		d.yield(rival)
	case d.owner.Cluster == d.ClusterID && d.owner.Name == d.ip.Name:
		d.unreserved = d.propose(Step{Action: Choose, Address: address}, adopting)
	case d.Invalid != nil:
		d.unreserved = placement.Because(v1alpha1.ReasonInvalidSpec, d.Invalid.Error())
	case placement.Unusable(address.Address).Reason != "":
		d.unreserved = placement.Unusable(address.Address)
	case d.owner.Cluster != "" && d.owner.Cluster != d.ClusterID:
		d.takeOver()
	default:
		d.unreserved = d.propose(d.adoption(), adopting)
	}
}

// found reports whether the address that spec.existing names exists.
func (d *decision) found() bool {
	if d.Address.Exists {
		return true
	}
	*d.status = v1alpha1.ExternalIPStatus{State: v1alpha1.StatePending, Conditions: d.status.Conditions, Attempt: d.status.Attempt, TakeOver: d.status.TakeOver}
	d.unreserved = placement.NotFound(d.ip.Spec.Existing.Address)
	// The address may be newer than the listing. Creation times are rounded down to the second.
	if d.Listing.At.Before(d.ip.CreationTimestamp.Add(time.Second)) {
		d.step.WantsListing = true
		d.recheck(d.Now.Add(d.Timing.Fresh))
	}
	return false
}

// adoption is the only step that writes the cluster tag of an address that we did not allocate. It removes
// no tag, as that would take a second call, and one that failed would leave the last owner's tags in part.
func (d *decision) adoption() Step {
	owner := ownership.Owner{
		Cluster: d.ClusterID, Name: d.ip.Name, Pool: cmp.Or(d.ip.Pool(), d.owner.Pool), Attempt: d.owner.Attempt,
		Origin: v1alpha1.OriginAdopted, Reclaim: cmp.Or(d.ip.Spec.ReclaimPolicy, v1alpha1.ReclaimRetain),
	}
	return Step{Action: Adopt, Address: d.Address, Tags: provider.TagChange(owner.Change(d.Address.Tags)), Attempt: d.attemptID()}
}

// takeOverFrom returns the spec's value, and drops a record that is about another.
func (d *decision) takeOverFrom() (from v1alpha1.ClusterID) {
	if existing := d.ip.Spec.Existing; existing != nil {
		from = existing.TakeOverFrom
	}
	if record := d.status.TakeOver; record != nil && record.From != from {
		d.status.TakeOver = nil
	}
	return from
}

// takeOver handles an address whose tags name another cluster.
func (d *decision) takeOver() {
	from := d.takeOverFrom()
	spent := d.status.TakeOver != nil && d.status.TakeOver.Spent
	if string(from) == d.owner.Cluster && !spent && d.ip.DeletionTimestamp == nil {
		d.unreserved = d.propose(d.adoption(), placement.Because(v1alpha1.ReasonTakingOver, "retagging the address from cluster "+d.owner.Cluster))
		return
	}
	d.unreserved = placement.OwnedElsewhere(d.Address.Address)
	if string(from) == d.owner.Cluster {
		d.unreserved.Message += ", or unset it and set it again if it has been used"
	}
}

// finishTakeOver reports whether an address that is ours by its tags may be moved yet.
func (d *decision) finishTakeOver() bool {
	from := d.takeOverFrom()
	if from == "" {
		return true
	}
	record := d.status.TakeOver
	if record == nil {
		// It was ours when the field was set, unless our view is out of date.
		if d.Address.CheckedAt.Before(d.EditSeenAt) {
			d.unmet = d.poll(d.Address, d.Now, placement.Because(v1alpha1.ReasonTakingOver, "checking whose the address is"))
			return true
		}
		record = &v1alpha1.TakeOver{From: from}
		d.status.TakeOver = record
	}
	record.Spent = true
	if record.Since == nil {
		if record.InstanceID != d.Address.Association.InstanceID && !d.Address.Busy {
			record.InstanceID = ""
		}
		return true
	}
	due := record.Since.Add(d.Timing.Resync)
	if d.Address.CheckedAt.After(due) {
		record.Since = nil
		return true
	}
	d.unbound = placement.Because(v1alpha1.ReasonTakingOver, fmt.Sprintf("giving cluster %s one resync period to let go; no action is needed", from))
	if d.Now.Before(due) {
		d.recheck(due)
	} else {
		d.unbound = d.poll(d.Address, due, d.unbound)
	}
	return false
}

// observe reports where an address that is managed elsewhere is.
func (d *decision) observe() {
	if !d.found() {
		return
	}
	*d.status = v1alpha1.ExternalIPStatus{State: v1alpha1.StateReserved, Conditions: d.status.Conditions, InstanceID: d.status.InstanceID}
	d.publish()
	anywhere := d.Choice.Problem.Reason == v1alpha1.ReasonNoNodeWanted
	switch {
	case !d.Address.Bound() && anywhere:
		d.unbound = d.Choice.Problem
	case !d.Address.Bound():
		d.unbound = placement.Because(v1alpha1.ReasonNotAssociated, d.Address.IP+" is not associated, and observeOnly forbids binding it")
	case anywhere || d.Location.Name != "" && d.Location.Name == d.Choice.Node.Name:
		d.status.State = v1alpha1.StateAssociated
	default:
		d.status.State = v1alpha1.StateAssociated
		d.unbound = placement.Because(v1alpha1.ReasonAssociatedElsewhere, fmt.Sprintf("%s is on %s, and observeOnly forbids moving it", d.Address.IP, d.holder()))
	}
}
