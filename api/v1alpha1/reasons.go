package v1alpha1

// Condition types.
const (
	// ConditionReady means that the spec is met, DNS aside, and that traffic can arrive. On a pool, that no node waits.
	ConditionReady = "Ready"
	// ConditionReserved means that the address exists and is ours.
	ConditionReserved = "Reserved"
	// ConditionAssociated means that the address is on the node where it belongs.
	ConditionAssociated = "Associated"
	// ConditionPaused is present while nothing is done for the object.
	ConditionPaused = "Paused"
	// ConditionDNSReady means that dnsName resolves to the addresses.
	ConditionDNSReady = "DNSReady"
	// ConditionDeletionBlocked is present while spec.deletionProtection keeps a deleted object.
	ConditionDeletionBlocked = "DeletionBlocked"
	// ConditionHolderDown is present while the node that an address is on is not Ready, or has failed its probe.
	ConditionHolderDown = "HolderDown"
	// ConditionFailoverReady is true while the holder answers the probe and there is a standby.
	ConditionFailoverReady = "FailoverReady"
	// ConditionMoveRefused says why the last requested move was not made. It goes with the next request or binding.
	ConditionMoveRefused = "MoveRefused"
)

// Reason is the cause given in a condition or an Event.
type Reason string

// Reasons that report success.
const (
	ReasonReserved   Reason = "Reserved"
	ReasonAssociated Reason = "Associated"
	ReasonReleased   Reason = "Released"
	ReasonRetained   Reason = "Retained"
	ReasonServed     Reason = "Served"
	ReasonResolves   Reason = "Resolves"
	ReasonHandover   Reason = "Handover"
)

// Reasons that report on a release that waits.
const (
	ReasonReleaseScheduled Reason = "ReleaseScheduled"
	ReasonReleaseCancelled Reason = "ReleaseCancelled"
)

// Reasons for a wait that ends by itself.
const (
	ReasonAllocating     Reason = "Allocating"
	ReasonAdopting       Reason = "Adopting"
	ReasonAssociating    Reason = "Associating"
	ReasonDisassociating Reason = "Disassociating"
	ReasonReleasing      Reason = "Releasing"
	ReasonUpdating       Reason = "Updating"
	ReasonTakingOver     Reason = "TakingOver"
	ReasonOutcomeUnknown Reason = "OutcomeUnknown"
	ReasonThrottled      Reason = "Throttled"
	ReasonCloudBusy      Reason = "CloudBusy"
	ReasonNoNodeWanted   Reason = "NoNodeWanted"
	ReasonPaused         Reason = "Paused"
	ReasonDeleting       Reason = "Deleting"
)

// ReasonOverdue means that such a wait has passed its deadline.
const ReasonOverdue Reason = "Overdue"

// Reasons that come from the cloud's refusal.
const (
	ReasonPermissionDenied Reason = "PermissionDenied"
	ReasonQuotaExceeded    Reason = "QuotaExceeded"
	ReasonDailyQuota       Reason = "DailyQuotaExceeded"
	ReasonCloudRejected    Reason = "CloudRejected"
	ReasonCloudUnavailable Reason = "CloudUnavailable"
	ReasonInstanceNotFound Reason = "InstanceNotFound"
	ReasonCloudMismatch    Reason = "CloudMismatch"
)

// Reasons that concern the address.
const (
	ReasonInvalidSpec         Reason = "InvalidSpec"
	ReasonAddressNotFound     Reason = "AddressNotFound"
	ReasonAddressUnusable     Reason = "AddressUnusable"
	ReasonAddressInUse        Reason = "AddressInUse"
	ReasonAddressMissing      Reason = "AddressMissing"
	ReasonLost                Reason = "Lost"
	ReasonOwnedElsewhere      Reason = "OwnedElsewhere"
	ReasonUntagged            Reason = "Untagged"
	ReasonAssociatedElsewhere Reason = "AssociatedElsewhere"
	ReasonNotAssociated       Reason = "NotAssociated"
	ReasonReleasedOnUnbind    Reason = "ReleasedOnUnbind"
	ReasonDetached            Reason = "Detached"
	ReasonClusterIDShared     Reason = "ClusterIDShared"
	ReasonOrphaned            Reason = "Orphaned"
)

// Reasons that concern the node or pod.
const (
	ReasonNodeNotFound       Reason = "NodeNotFound"
	ReasonNodeUninitialized  Reason = "NodeUninitialized"
	ReasonNodeUnsupported    Reason = "NodeUnsupported"
	ReasonNodeOccupied       Reason = "NodeOccupied"
	ReasonSwapUndone         Reason = "SwapUndone"
	ReasonNodeHasPublicIP    Reason = "NodeHasPublicIP"
	ReasonNodeTimedOut       Reason = "NodeTimedOut"
	ReasonNodeAddressPending Reason = "NodeAddressPending"
	ReasonAddressRemoved     Reason = "AddressRemoved"
	ReasonNoEligibleNode     Reason = "NoEligibleNode"
	ReasonPodIPUnusable      Reason = "PodIPUnusable"
	ReasonOutboundUsesNodeIP Reason = "OutboundUsesNodeIP"
	ReasonNoEligiblePod      Reason = "NoEligiblePod"
	ReasonExternalIPNotFound Reason = "ExternalIPNotFound"
)

// Reasons for which an address that is in place gets no traffic.
const (
	ReasonNodeNotReady Reason = "NodeNotReady"
	ReasonProbeFailed  Reason = "ProbeFailed"
	ReasonNodeStarting Reason = "NodeStarting"
	ReasonNodeLeaving  Reason = "NodeLeaving"
)

// Reasons that concern spec.failover and requested moves.
const (
	ReasonProbeAnswered        Reason = "ProbeAnswered"
	ReasonProbeUnanswered      Reason = "ProbeUnanswered"
	ReasonNoStandby            Reason = "NoStandby"
	ReasonFailoverDelayed      Reason = "FailoverDelayed"
	ReasonMovesLimited         Reason = "MovesLimited"
	ReasonMoveRefused          Reason = "MoveRefused"
	ReasonProbePortNotDeclared Reason = "ProbePortNotDeclared"
)

// ReasonHandoverLimited means that a node waits because of its pool's handover.maxConcurrent.
const ReasonHandoverLimited Reason = "HandoverLimited"

// Reasons that concern a node's ephemeral IP.
const (
	ReasonRestoringEphemeralIP Reason = "RestoringEphemeralIP"
	ReasonAdditionRefused      Reason = "AdditionRefused"
	ReasonOperatorOnNode       Reason = "OperatorOnNode"
)

// Reasons that concern a pool.
const (
	ReasonPoolNotFound  Reason = "PoolNotFound"
	ReasonPoolExhausted Reason = "PoolExhausted"
	ReasonPoolAtMaximum Reason = "PoolAtMaximum"
	ReasonPoolOverlap   Reason = "PoolOverlap"
	ReasonNoNodeMatches Reason = "NoNodeMatches"
	ReasonOtherLocation Reason = "OtherLocation"
	ReasonMemberRefused Reason = "MemberRefused"
	ReasonMemberPending Reason = "MemberPending"
	// ReasonNodeNotSelected is about a node that has the label of a selectorOnly pool and does not match its selector.
	ReasonNodeNotSelected Reason = "NodeNotSelected"
)

// Reasons that concern a claim.
const (
	ReasonClaimsNotAllowed    Reason = "ClaimsNotAllowed"
	ReasonNamespaceNotAllowed Reason = "NamespaceNotAllowed"
	ReasonNamespaceAtMaximum  Reason = "NamespaceAtMaximum"
	ReasonClaimRefused        Reason = "ClaimRefused"
	ReasonClaimConflict       Reason = "ClaimConflict"
	ReasonClaimsNotInstalled  Reason = "ClaimsNotInstalled"
	ReasonAddressUnavailable  Reason = "AddressUnavailable"
	ReasonAddressChanged      Reason = "AddressChanged"
)

// Reasons that concern a Service.
const (
	ReasonServicesNotAllowed   Reason = "ServicesNotAllowed"
	ReasonClaimNotFound        Reason = "ClaimNotFound"
	ReasonClassMissing         Reason = "ClassMissing"
	ReasonPortInUse            Reason = "PortInUse"
	ReasonTooManyEndpoints     Reason = "TooManyEndpoints"
	ReasonPortNotAllowed       Reason = "PortNotAllowed"
	ReasonProxyModeUnsupported Reason = "ProxyModeUnsupported"
	ReasonProxyModeUnknown     Reason = "ProxyModeUnknown"
	ReasonCompanionRefused     Reason = "CompanionRefused"
)

// Reasons that concern a firewall.
const (
	ReasonPortsOpen          Reason = "PortsOpen"
	ReasonPortsPending       Reason = "PortsPending"
	ReasonPortsTimedOut      Reason = "PortsTimedOut"
	ReasonNothingSelected    Reason = "NothingSelected"
	ReasonMemberReassigned   Reason = "MemberReassigned"
	ReasonGroupNotFound      Reason = "GroupNotFound"
	ReasonGroupNotAttached   Reason = "GroupNotAttached"
	ReasonGroupInUse         Reason = "GroupInUse"
	ReasonGroupLimitExceeded Reason = "GroupLimitExceeded"
)

// Reasons that only the kubectl plugin gives, since they are about an operator that says nothing.
const (
	ReasonOperatorDown Reason = "OperatorDown"
	ReasonNotHandled   Reason = "NotHandled"
)

// ReasonDeletionProtected means that an object was deleted, and stays because of spec.deletionProtection.
const ReasonDeletionProtected Reason = "DeletionProtected"

// Reasons that concern the whole installation.
const (
	ReasonClusterIDChanged Reason = "ClusterIDChanged"
)

// Reasons that concern DNS.
const (
	ReasonDNSPending      Reason = "DNSPending"
	ReasonDNSNameConflict Reason = "DNSNameConflict"
	ReasonNoAddress       Reason = "NoAddress"
	ReasonDNSWithdrawing  Reason = "DNSWithdrawing"
	ReasonDNSRecordStale  Reason = "DNSRecordStale"
)
