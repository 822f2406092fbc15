package frozen

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
)

// decision collects findings phase by phase. The first action that is proposed and not on hold wins.
type decision struct {
	Input
	step   Step
	ip     *v1alpha1.ExternalIP
	status *v1alpha1.ExternalIPStatus
	owner  ownership.Owner

	// Each is zero if all is well: why the address is not ours, not in place, or otherwise not as specified.
	unreserved, unbound, unmet placement.Problem
	// unchanged means that there is nothing new to report yet.
	unchanged bool
}

func newDecision(in Input) *decision {
	ip := in.Object.DeepCopy()
	return &decision{Input: in, step: Step{Object: ip}, ip: ip, status: &ip.Status, owner: ownership.Of(in.Address.Tags)}
}

// propose takes a step unless an earlier phase has, or it is on hold. It returns why that step is not done yet:
// its last failure if there was one, so that a reason does not flicker with each retry.
func (d *decision) propose(step Step, progress placement.Problem) placement.Problem {
	hold := d.Holds[step.key()]
	switch {
	case d.Now.Before(hold.until):
		d.recheck(hold.until)
	case d.step.Action == Wait:
		if hold.lasting {
			step.Lane = inventory.Retrial
		}
		step.Object, step.Recheck, step.WantsListing = d.ip, d.step.Recheck, d.step.WantsListing
		d.step = step
	}
	return cmp.Or(hold.problem, progress)
}

func (d *decision) recheck(at time.Time) { d.step.Recheck = timing.Earliest(d.step.Recheck, at) }

// poll reads an address by id, less often the longer the wait has lasted.
func (d *decision) poll(address inventory.Observation, since time.Time, progress placement.Problem) placement.Problem {
	interval := min(max(d.Now.Sub(since)/4, d.Timing.Poll), 20*d.Timing.Poll)
	if due := timing.Latest(address.PolledAt, address.WrittenAt).Add(interval); d.Now.Before(due) {
		d.recheck(due)
		return progress
	}
	return d.propose(Step{Action: Read, Address: address}, progress)
}

func (d *decision) guarded() bool { return controllerutil.ContainsFinalizer(d.ip, v1alpha1.Finalizer) }

func (d *decision) pause() bool {
	if !d.ip.Spec.Paused && !d.Pool.Paused {
		meta.RemoveStatusCondition(&d.status.Conditions, v1alpha1.ConditionPaused)
		return false
	}
	message := "nothing is done for it; unset spec.paused"
	if !d.ip.Spec.Paused {
		message += " on pool " + d.ip.Pool()
	}
	d.status.ObservedGeneration = d.ip.Generation
	d.setCondition(v1alpha1.ConditionPaused, true, placement.Because(v1alpha1.ReasonPaused, message))
	return true
}

// prepare reports whether there are grounds for a decision yet.
func (d *decision) prepare() bool {
	if d.ip.ObserveOnly() {
		controllerutil.RemoveFinalizer(d.ip, v1alpha1.Finalizer)
		delete(d.ip.Annotations, v1alpha1.AnnotationAddressID)
	} else if controllerutil.AddFinalizer(d.ip, v1alpha1.Finalizer) {
		d.step.Action = Save
		return false
	}
	if d.Listing.At.IsZero() {
		// An outage at start-up says nothing about an object that was well.
		settled := d.status.ObservedGeneration == d.ip.Generation && meta.IsStatusConditionTrue(d.status.Conditions, v1alpha1.ConditionReady)
		if d.Listing.Err != nil && !settled {
			d.status.State = cmp.Or(d.status.State, v1alpha1.StatePending)
			d.setCondition(v1alpha1.ConditionReady, false, Explain(d.Listing.Err))
		}
		return false
	}
	if due := d.Address.ConfirmAt; d.Now.Before(due) {
		d.recheck(due)
	} else if !due.IsZero() {
		d.poll(d.Address, due, placement.Problem{})
	}
	return true
}

// publish reports the address and where it is.
func (d *decision) publish() {
	status, address := d.status, d.Address
	status.AddressID, status.PublicIPAddress, status.MissingSince = address.ID, address.IP, nil
	// While the cloud is at work, a new association does not carry traffic yet, and an old one may still.
	if address.Busy && status.InstanceID != address.Association.InstanceID {
		d.unplace()
		return
	}
	status.InstanceID, status.PrivateIPAddress = address.Association.InstanceID, address.Association.PrivateIP
	status.NodeName, status.Zone = d.Location.Name, d.Location.Labels[corev1.LabelTopologyZone]
}

func (d *decision) unplace() {
	d.status.NodeName, d.status.InstanceID, d.status.PrivateIPAddress, d.status.Zone = "", "", "", ""
}

func (d *decision) summarize() {
	if d.unchanged {
		return
	}
	status := d.status
	status.ObservedGeneration = d.ip.Generation
	reserved := placement.Because(v1alpha1.ReasonReserved, status.PublicIPAddress+" is reserved")
	associated := placement.Because(v1alpha1.ReasonAssociated, fmt.Sprintf("%s is on %s", status.PublicIPAddress, d.holder()))
	unbound := cmp.Or(d.unbound, d.unreserved)
	d.setCondition(v1alpha1.ConditionReserved, d.unreserved.Reason == "", cmp.Or(d.unreserved, reserved))
	d.setCondition(v1alpha1.ConditionAssociated, unbound.Reason == "", cmp.Or(unbound, associated))

	achieved := associated
	if unbound.Reason == v1alpha1.ReasonNoNodeWanted {
		unbound, achieved = placement.Problem{}, reserved
	}
	unready := cmp.Or(d.unreserved, unbound, d.unmet)
	d.setCondition(v1alpha1.ConditionReady, unready.Reason == "", cmp.Or(unready, achieved))
	if unready.Reason != "" {
		d.recheck(d.Now.Add(d.Timing.Resync))
	}
}

func (d *decision) holder() string {
	association := d.Address.Association
	switch {
	case d.Location.Name != "":
		return "node " + d.Location.Name
	case association.InstanceID != "":
		return "instance " + association.InstanceID
	}
	return cmp.Or(association.InterfaceID, "a resource that is not an instance")
}

func (d *decision) setCondition(kind string, holds bool, why placement.Problem) {
	meta.SetStatusCondition(&d.status.Conditions, why.Condition(kind, holds, d.ip.Generation, d.Now))
}

func stamp(at time.Time) *metav1.MicroTime {
	return &metav1.MicroTime{Time: at.Truncate(time.Microsecond)}
}
