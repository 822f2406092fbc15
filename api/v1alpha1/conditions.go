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

// Reason is the cause given in a condition or an Event. The manual's page of reasons is made from their comments.
type Reason string
