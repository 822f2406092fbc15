package v1alpha1

// Progress and success.
const (
	// ReasonAllocating means: The cloud is making an address.
	// What to do: Nothing.
	ReasonAllocating Reason = "Allocating"
	// ReasonAdopting means: An existing address is being tagged.
	// What to do: Nothing.
	ReasonAdopting Reason = "Adopting"
	// ReasonTakingOver means: The other cluster has one resync period to see the new tags.
	// What to do: Nothing.
	ReasonTakingOver Reason = "TakingOver"
	// ReasonAssociating means: It is being bound.
	// What to do: Nothing.
	ReasonAssociating Reason = "Associating"
	// ReasonDisassociating means: It is being unbound.
	// What to do: Nothing.
	ReasonDisassociating Reason = "Disassociating"
	// ReasonUpdating means: Tags or bandwidth are being changed.
	// What to do: Nothing.
	ReasonUpdating Reason = "Updating"
	// ReasonReleasing means: It is being released.
	// What to do: Nothing.
	ReasonReleasing Reason = "Releasing"
	// ReasonDeleting means: The object is being deleted.
	// What to do: If a pool stays so, see its members.
	ReasonDeleting Reason = "Deleting"
	// ReasonMemberPending means: The pool is preparing a member for the node.
	// What to do: Nothing.
	ReasonMemberPending Reason = "MemberPending"
	// ReasonOutcomeUnknown means: A call went unanswered, and its result is looked for during 30 s.
	// What to do: Nothing.
	ReasonOutcomeUnknown Reason = "OutcomeUnknown"
	// ReasonThrottled means: A call waits its turn, or the cloud throttled it.
	// What to do: If it lasts, set `rateLimits`, or ask the cloud for a higher limit.
	ReasonThrottled Reason = "Throttled"
	// ReasonCloudBusy means: The cloud lags, or is still working on an earlier call.
	// What to do: Nothing.
	ReasonCloudBusy Reason = "CloudBusy"
	// ReasonPaused means: The object or its pool is paused.
	// What to do: Unset `spec.paused`.
	ReasonPaused Reason = "Paused"
	// ReasonNoNodeWanted means: The spec asks for no node.
	// What to do: Nothing.
	ReasonNoNodeWanted Reason = "NoNodeWanted"
	// ReasonReserved means: The address exists and is this cluster's.
	// What to do: Nothing.
	ReasonReserved Reason = "Reserved"
	// ReasonAssociated means: It is on its node.
	// What to do: Nothing.
	ReasonAssociated Reason = "Associated"
	// ReasonServed means: The node has its address, or no node of the pool waits.
	// What to do: Nothing.
	ReasonServed Reason = "Served"
	// ReasonHandover means: A member passes from one node to another.
	// What to do: Nothing.
	ReasonHandover Reason = "Handover"
	// ReasonProbeAnswered means: The holder answers the probe, and there is a standby.
	// What to do: Nothing.
	ReasonProbeAnswered Reason = "ProbeAnswered"
	// ReasonResolves means: The name resolves to the addresses.
	// What to do: Nothing.
	ReasonResolves Reason = "Resolves"
	// ReasonReleased means: The address is given up.
	// What to do: Nothing.
	ReasonReleased Reason = "Released"
	// ReasonReleaseScheduled means: The object is gone, and the address waits for `releaseAfter` to pass.
	// What to do: To get it back, apply the object again.
	ReasonReleaseScheduled Reason = "ReleaseScheduled"
	// ReasonReleaseCancelled means: An address that waited for its release has an object again.
	// What to do: Nothing.
	ReasonReleaseCancelled Reason = "ReleaseCancelled"
	// ReasonRetained means: The object is gone and the address stays.
	// What to do: Release it once you no longer want to pay for it.
	ReasonRetained Reason = "Retained"
)
