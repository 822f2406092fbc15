package lifecycle

import (
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
)

// leavePodIP takes the address off a private IP that its pod has given up. The CNI gives that IP to any other pod, and
// the public traffic would go with it. So this goes before all else, also in a pause, and no backoff delays it.
func leavePodIP(s situation) result {
	if !s.podHasLeft() && !s.OnStrayPodIP || s.addressState != addressOwned || !s.canAct() {
		return result{}
	}
	binding := records.BindingOf(&s.status)
	at := s.Address.Association
	sameInstance := binding.Names(at.InstanceID) || binding.LeftOn(at.InstanceID, at.InterfaceID)
	switch {
	case s.OnStrayPodIP || at.PrivateIP == binding.PodIP && sameInstance:
		step := Step{Action: Disassociate, Address: s.Address, Priority: inventory.Failover, leavesPodIP: true}
		r := result{problem: disassociating("the IP that its pod has given up"), about: aboutBinding}
		delayed := s.Backoffs[step.key()]
		if delayed.Lasting() {
			r.problem, r.blocked = delayed.problem.WithCause(r.problem.Cause()+": "+delayed.problem.Cause()), true
		}
		if r.recheck = delayed.Until; !delayed.Holds(s.Now) {
			r.step, r.recheck = step, time.Time{}
		}
		return r
	case !s.paused():
		return result{}
	case bindingMayYetShow(s.Input):
		return s.poll(s.Address, binding.ActiveSince(), problems.Problem{})
	case !s.Address.Bound():
		return result{}.with(unpublishLocation(s.status)) // No later phase runs to do that.
	}
	return result{}
}

// podHasLeft reports whether the address was bound to a pod's own IP, and that pod has ended or has another.
func (s situation) podHasLeft() bool {
	return records.BindingOf(&s.Object.Status).PodIP != "" && !s.PodKeepsIP
}

// mayShowFormerPod reports whether a read may lag behind an earlier leader's unbinding from the same IP, which the CNI
// has since given to the next pod.
func mayShowFormerPod(s situation) bool {
	return s.Choice.PodIP != "" && records.BindingOf(&s.Object.Status).Phase != v1alpha1.BindingBound &&
		s.Address.WrittenAt.IsZero() && s.Address.ReadAt.Before(s.EditSeenAt.Add(s.Timing.ConsistencyWindow))
}

// directions says which of the pod's connections use an address that is in place.
func directions(s situation) v1alpha1.Directions {
	switch {
	case s.Choice.PodIP == "":
		return ""
	case s.Choice.PodUsesOwnIP:
		return v1alpha1.DirectionsBoth
	}
	return v1alpha1.DirectionsInbound
}
