package frozen

import (
	"fmt"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
)

// bind moves an address of ours towards want. It leaves d.unbound zero only if it is there.
func (d *decision) bind(want placement.Choice) {
	address, at := d.Address, d.Address.Association.InstanceID
	if d.recheck(want.Recheck); want.Provisional {
		d.recheck(d.Now.Add(d.Timing.Resync))
	}
	switch {
	case address.Busy || d.settling():
		d.awaitCloud()
	case at != "" && at == want.Node.Instance:
		d.stay(want)
	case want.Undecided:
		d.unbound = want.Problem
	case address.Bound():
		d.leave(want)
	default:
		d.attach(want)
	}
}

// settling reports whether the association that status records may yet show up. Until then nothing else is
// tried, since a call that lands late would leave the address where no record says that it is ours.
func (d *decision) settling() bool {
	binding := d.status.Binding
	return binding != nil && binding.Since != nil && binding.InstanceID != d.Address.Association.InstanceID &&
		d.Address.ReadAt.Before(binding.Since.Add(d.Timing.ConsistencyWindow))
}

func (d *decision) awaitCloud() {
	since, progress := d.Address.WrittenAt, placement.Because(v1alpha1.ReasonCloudBusy, "the cloud is working on the address; no action is needed")
	if binding := d.status.Binding; binding != nil && binding.Since != nil {
		d.status.State = v1alpha1.StateAssociating
		since, progress = binding.Since.Time, associating(binding.NodeName)
	} else if binding != nil {
		d.status.State = v1alpha1.StateDisassociating
		progress = disassociating(binding.InstanceID)
	}
	d.unbound = d.poll(d.Address, since, progress)
}

func associating(node string) placement.Problem {
	return placement.Because(v1alpha1.ReasonAssociating, "binding the address to node "+node)
}

func disassociating(instance string) placement.Problem {
	return placement.Because(v1alpha1.ReasonDisassociating, "taking the address off instance "+instance)
}

func (d *decision) stay(want placement.Choice) {
	binding := d.status.Binding
	if binding == nil || binding.Since == nil || binding.InstanceID != want.Node.Instance || want.Pod != "" && want.Pod != binding.PodUID {
		binding = bindingTo(want, d.Now)
	}
	binding.NodeName = want.Node.Name
	d.status.Binding, d.unmet = binding, want.Problem
}

// leave takes a bound address off its holder, if that association is ours to end.
func (d *decision) leave(want placement.Choice) {
	address, at := d.Address, d.Address.Association.InstanceID
	recorded := d.status.Binding != nil && at == d.status.Binding.InstanceID
	takenOver := d.status.TakeOver != nil && at != "" && at == d.status.TakeOver.InstanceID && d.ip.DeletionTimestamp == nil
	if !recorded {
		d.status.Binding = nil
	}
	step := Step{Action: Disassociate, Address: address, Lane: inventory.Bulk}
	if want.Node.Name != "" {
		step.Lane = inventory.Urgent
		// An address that picks its own node only leaves for one that will take it.
		if takenOver || d.ip.Spec.NodeName == "" {
			step.Target = want
		}
	}
	switch {
	case !recorded && !takenOver:
		d.unbound = placement.Because(v1alpha1.ReasonAssociatedElsewhere, fmt.Sprintf(
			"%s is on %s, where the operator did not put it; disassociate it there, or name that node in the spec", address.IP, d.holder()))
	case address.ReleasedOnUnbind:
		d.unbound = placement.Because(v1alpha1.ReasonReleasedOnUnbind, fmt.Sprintf(
			"the cloud would release %s if it left %s, so it stays; turn that setting off in the cloud's console", address.IP, d.holder()))
	case takenOver && want.Node.Name == "":
		d.unbound = placement.Because(want.Problem.Reason, fmt.Sprintf("%s stays on %s for now: %s", address.IP, d.holder(), want.Problem.Message))
	case step.Target.Node.Name != "" && d.Occupant != "":
		d.unbound = placement.Occupied(want.Node.Name, d.Occupant)
	default:
		d.status.State = v1alpha1.StateDisassociating
		d.unbound = d.propose(step, disassociating(at))
	}
}

// attach binds a free address.
func (d *decision) attach(want placement.Choice) {
	previous := d.status.Binding
	switch {
	case want.Node.Name == "":
		d.unbound = want.Problem
	case d.Invalid != nil && previous == nil:
		d.unbound = placement.Because(v1alpha1.ReasonInvalidSpec, d.Invalid.Error())
	case d.Address.Unusable != "":
		d.unbound = placement.Unusable(d.Address.Address)
	case d.Occupant != "":
		d.unbound = placement.Occupied(want.Node.Name, d.Occupant)
	default:
		d.status.State = v1alpha1.StateAssociating
		repair := previous != nil && previous.Since != nil && previous.InstanceID == want.Node.Instance
		d.unbound = d.propose(Step{Action: Associate, Address: d.Address, Target: want, Repair: repair}, associating(want.Node.Name))
		if repair && !d.Holds.Refused(want.Node.Instance, d.Now, d.Timing) {
			return
		}
	}
	d.status.Binding = nil
}
