package lifecycle

import (
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/provider"
)

// addressState says what address an object has, and whether it may act on it.
type addressState int

const (
	// addressObserved is managed elsewhere.
	addressObserved addressState = iota
	// addressOnceObserved is one that the object observed until spec.existing was removed. It was never its own.
	addressOnceObserved

	// In these states, the annotation that records the address disagrees with the status.

	// addressRecordedByIP has its IP or name in the annotation, where its id belongs.
	addressRecordedByIP
	// addressRecordDropped has lost the annotation by accident, as with kubectl replace.
	addressRecordDropped
	// addressGivenUp is one that the user has replaced in the annotation, or whose loss they have accepted.
	addressGivenUp

	// In these states, the object has recorded no address yet.

	// addressNone means that there is no address, and no call that could have made one.
	addressNone
	// addressRequested may have been made by a call that went unanswered.
	addressRequested
	// addressPromised has an id from the cloud, which has yet to deliver it.
	addressPromised
	// addressFoundByName has tags that name this object.
	addressFoundByName
	// addressToAdopt is the one that spec.existing names, if that exists.
	addressToAdopt

	// In these states, the recorded address is not in the cloud, or is on its way out.

	// addressMissing is absent, which may yet be lag.
	addressMissing
	// addressLost has been absent for long enough to be sure.
	addressLost
	// addressReleasing is one whose release the cloud has accepted and not yet shown.
	addressReleasing
	// addressReleased is gone, as the deletion of its object wanted.
	addressReleased

	// In these states, the recorded address exists.

	// addressInUse belongs to another ExternalIP of this cluster.
	addressInUse
	// addressNotAsSpecified is another one than spec.existing names.
	addressNotAsSpecified
	// addressToAdoptAgain was adopted, has lost its cluster tag, and is still what spec.existing names.
	addressToAdoptAgain
	// addressUntagged has no cluster tag.
	addressUntagged
	// addressOwnedElsewhere has the tag of another cluster.
	addressOwnedElsewhere
	// addressOwned is the only state in which an address is bound, unbound or released.
	addressOwned
)

func classifyAddress(in Input) addressState {
	ip := in.Object
	recorded, published := recordedID(ip), ip.Status.AddressID
	switch {
	case ip.ObserveOnly() && observesItsOwn(in):
		return addressObserved
	case recorded != "" && recorded != in.Address.ID && in.Address.Is(v1alpha1.AddressRef(recorded)):
		return addressRecordedByIP
	case published != "" && published != recorded:
		return classifyDisagreement(in)
	case recorded == "":
		return classifyUnrecorded(in)
	case !in.Address.Exists:
		return classifyAbsent(in)
	}
	return classifyPresent(in)
}

// observesItsOwn reports whether an object has no address but the one that it is to observe. Otherwise observing
// would change its IP, and cut the address that it has loose.
func observesItsOwn(in Input) bool {
	status, wanted := in.Object.Status, in.Object.Spec.Existing.Address
	own := recordedID(in.Object)
	if own == "" && status.Origin != "" {
		own = status.AddressID
	}
	return own == "" || own == string(wanted) || status.PublicIPAddress == string(wanted) ||
		in.Address.ID == own && in.Address.Is(wanted)
}

func classifyDisagreement(in Input) addressState {
	ip := in.Object
	switch {
	case recordedID(ip) != "":
		return addressGivenUp
	case records.Lost(&ip.Status) && hasFinalizer(ip):
		return addressGivenUp
	case records.Lost(&ip.Status):
		return addressRecordDropped // Both went at once, which is a replaced object and no decision about the address.
	case ip.Spec.Existing == nil && ip.Status.Origin == "" && in.Address.Tags[v1alpha1.TagName] != ip.Name:
		return addressOnceObserved
	case ip.Spec.Existing != nil && in.Address.Exists && in.Address.ID == ip.Status.AddressID:
		return addressToAdopt // Adopting it anew also mends lost tags.
	}
	return addressRecordDropped
}

func classifyUnrecorded(in Input) addressState {
	ip, attempt := in.Object, in.Object.Status.Attempt
	switch {
	case ip.Spec.Existing != nil:
		return addressToAdopt
	case ip.Deleting() && attempt == nil:
		return addressNone // An address that an earlier object of this name retained was never this one's.
	case attempt != nil && attempt.SentAt != nil && attempt.AddressID != "":
		return addressPromised
	case len(foundByName(in)) > 0:
		return addressFoundByName
	case outcomeUnknown(in):
		return addressRequested
	}
	return addressNone
}

func classifyAbsent(in Input) addressState {
	status := &in.Object.Status
	// After our own release, absence is no surprise, and only lag has to be ruled out.
	released := in.Address.Released || records.ReleaseRequested(status) && absentFor(in, in.Timing.ConsistencyWindow)
	switch {
	case in.Object.Deleting() && (released || records.Lost(status)):
		return addressReleased
	case records.Lost(status) || absentFor(in, in.Timing.Lost):
		return addressLost
	}
	return addressMissing
}

func classifyPresent(in Input) addressState {
	ip, owner := in.Object, ownership.Of(in.Address.Tags)
	deleting := ip.Deleting()
	switch {
	case deleting && in.Address.Released:
		return addressReleasing
	case owner.Cluster == in.ClusterID && owner.Name != ip.Name && in.Rivals[in.Address.ID].Recorded:
		return addressInUse
	case !deleting && ip.Spec.Existing != nil && !in.Address.Is(ip.Spec.Existing.Address):
		return addressNotAsSpecified
	case owner.Cluster == "" && !deleting && ip.Spec.Existing != nil && ip.Status.Origin == v1alpha1.OriginAdopted:
		return addressToAdoptAgain
	case owner.Cluster == "":
		return addressUntagged
	case owner.Cluster != in.ClusterID:
		return addressOwnedElsewhere
	}
	return addressOwned
}

// bindingState says where an address is, compared with where it belongs and where we put it.
type bindingState int

const (
	// bindingFree means that the address is on nothing.
	bindingFree bindingState = iota
	// bindingPending means that the cloud is at work on it, or may yet show a binding that we asked for.
	bindingPending
	// bindingMoved means that a move in one call has taken effect, and the status does not say so yet.
	bindingMoved
	// bindingInPlace means that it is on the node where it belongs.
	bindingInPlace
	// bindingOutdated means that it is where we put it, and no longer belongs there.
	bindingOutdated
	// bindingTakenOver means that it is still on the instance of the cluster that we took it from.
	bindingTakenOver
	// bindingForeign means that somebody else put it where it is.
	bindingForeign
)

func classifyBinding(in Input) bindingState {
	ip, association := in.Object, in.Address.Association
	at, deleting := association.InstanceID, ip.Deleting()
	binding, move, takeOver := records.BindingOf(&ip.Status), records.MoveOf(&ip.Status), currentTakeOver(ip)
	switch {
	case move.SingleCall && at == move.To.InstanceID:
		return bindingMoved
	case in.Address.Busy || bindingMayYetShow(in):
		return bindingPending
	case !in.Address.Bound():
		return bindingFree
	case onAnotherInterface(in):
		return bindingForeign
	case !deleting && at != "" && at == in.Choice.Node.Instance && isAtChosenIP(in):
		return bindingInPlace
	case !deleting && at != "" && takeOver != nil && at == takeOver.InstanceID:
		return bindingTakenOver
	case binding.PodIP != "" && binding.PodIP != association.PrivateIP:
		return bindingForeign
	case binding.Names(at) || binding.LeftOn(at, association.InterfaceID):
		return bindingOutdated
	}
	return bindingForeign
}

// isAtChosenIP tells a pod's own IP from another pod's, and from its node's. An address leaves an IP that was given up
// even if its next pod has got the same, since a read may not show yet that it has left.
func isAtChosenIP(in Input) bool {
	at, podIP := in.Address.Association.PrivateIP, records.BindingOf(&in.Object.Status).PodIP
	if podIP != "" && at == podIP {
		return in.Choice.PodIP == at && in.PodKeepsIP
	}
	return in.Choice.PodIP == "" || in.Choice.PodIP == at
}

// onAnotherInterface reports whether the address is on the instance that we bound it to, but not where we did.
func onAnotherInterface(in Input) bool {
	binding, association := records.BindingOf(&in.Object.Status), in.Address.Association
	known := binding.InterfaceID != "" && association.InterfaceID != ""
	return known && binding.Names(association.InstanceID) && binding.InterfaceID != association.InterfaceID
}

// bindingMayYetShow reports whether reads may still come to show an association that the status records. Until
// then nothing else is tried, since a call that lands late would leave the address where no record says it is ours.
func bindingMayYetShow(in Input) bool {
	mayShow := func(instance, podIP string, since time.Time) bool {
		at := in.Address.Association
		shows := instance == at.InstanceID && (podIP == "" || podIP == at.PrivateIP)
		failed := in.Address.Failure.Operation == provider.OpAssociate && in.Address.FailedAt.After(since)
		return !failed && !shows && instance != in.Address.EndedInstance &&
			in.Address.ReadAt.Before(since.Add(in.Timing.LateCall))
	}
	binding, move := records.BindingOf(&in.Object.Status), records.MoveOf(&in.Object.Status)
	return binding.Active() && mayShow(binding.InstanceID, binding.PodIP, binding.ActiveSince()) ||
		move.SingleCall && mayShow(move.To.InstanceID, "", move.Since.Time)
}
