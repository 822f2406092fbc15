package v1alpha1

// The node or pod.
const (
	// ReasonNodeNotFound means: No node has the name in `nodeName`.
	// What to do: Create it, or change the name.
	ReasonNodeNotFound Reason = "NodeNotFound"
	// ReasonNodeNotReady means: The address is on a node that has not been Ready for 5 seconds, so no traffic arrives.
	// What to do: Repair the node. The message says how else the address can leave it.
	ReasonNodeNotReady Reason = "NodeNotReady"
	// ReasonNodeStarting means: The address is on a new node that is not Ready yet.
	// What to do: Nothing. After 10 minutes it becomes `NodeNotReady`.
	ReasonNodeStarting Reason = "NodeStarting"
	// ReasonNodeLeaving means: A pool's address is on a node that is draining and no longer Ready.
	// What to do: Nothing. After 10 minutes it becomes `NodeNotReady`.
	ReasonNodeLeaving Reason = "NodeLeaving"
	// ReasonNodeUninitialized means: The node has no `providerID` yet.
	// What to do: If it lasts, check the cloud controller manager.
	ReasonNodeUninitialized Reason = "NodeUninitialized"
	// ReasonNodeUnsupported means: The node is not an instance that can hold an address.
	// What to do: Keep it out of the pool.
	ReasonNodeUnsupported Reason = "NodeUnsupported"
	// ReasonNodeOccupied means: The node has another address.
	// What to do: Move that one, adopt it, or choose another node.
	ReasonNodeOccupied Reason = "NodeOccupied"
	// ReasonSwapUndone means: Addresses changed nodes together, one could not be bound, and all went back.
	// What to do: Correct what that one's status names, and edit its spec to try again at once.
	ReasonSwapUndone Reason = "SwapUndone"
	// ReasonNodeHasPublicIP means: Binding would destroy its ordinary public IP.
	// What to do: Launch nodes without one, or set `tencent.replacePublicIP`.
	ReasonNodeHasPublicIP Reason = "NodeHasPublicIP"
	// ReasonNodeTimedOut means: `taint.timeout` removed the node's taint before it had an address, so pods may run
	// there.
	// What to do: To bind anyway, remove its annotation `externalip.dev/timed-out`.
	ReasonNodeTimedOut Reason = "NodeTimedOut"
	// ReasonNodeAddressPending means: The taint waits for the Node's status to show the IP.
	// What to do: Wait up to five minutes.
	ReasonNodeAddressPending Reason = "NodeAddressPending"
	// ReasonAddressRemoved means: The node has lost its address, for the cause that the Event gives.
	// What to do: Nothing, if that was meant. `kubectl externalip history` shows where it went.
	ReasonAddressRemoved Reason = "AddressRemoved"
	// ReasonNoEligibleNode means: No matching node is Ready, schedulable and free.
	// What to do: Add such a node, or repair one.
	ReasonNoEligibleNode Reason = "NoEligibleNode"
	// ReasonPodIPUnusable means: Under `bindTo: Pod`, the pod has `hostNetwork`, or its IP is on no network interface
	// of its node.
	// What to do: Give the pod an IP from the VPC CNI, or set `bindTo: Node`.
	ReasonPodIPUnusable Reason = "PodIPUnusable"
	// ReasonOutboundUsesNodeIP means: Under `bindTo: Pod`, the pod's own connections would come from its node's IP.
	// What to do: Accept that, or change the CNI.
	ReasonOutboundUsesNodeIP Reason = "OutboundUsesNodeIP"
	// ReasonNoEligiblePod means: No pod that the address may follow is on a Ready node.
	// What to do: Start one in the namespace, with the label `externalip.dev/use`.
	ReasonNoEligiblePod Reason = "NoEligiblePod"
	// ReasonExternalIPNotFound means: A pod's label names no ExternalIP and no claim.
	// What to do: Create it, or correct the label.
	ReasonExternalIPNotFound Reason = "ExternalIPNotFound"
)

// Failover.
const (
	// ReasonProbeFailed means: The holder has stopped answering the probe, and the address has not left it.
	// What to do: Repair the node, or add a standby.
	ReasonProbeFailed Reason = "ProbeFailed"
	// ReasonProbeUnanswered means: The holder has never answered the probe, or has no InternalIP, so the probe cannot
	// move the address.
	// What to do: Check the port, and that security groups and network policies let the operator's pods reach it.
	ReasonProbeUnanswered Reason = "ProbeUnanswered"
	// ReasonProbePortNotDeclared means: The probe of a claim names a port that its pod does not declare on the node, so
	// nothing is probed.
	// What to do: Give the pod that `hostPort`, or remove `tcpSocket` from the claim.
	ReasonProbePortNotDeclared Reason = "ProbePortNotDeclared"
	// ReasonNoStandby means: No other node is eligible, or none answers the probe when it is needed.
	// What to do: Add a standby, or repair one. If no node answers, check the operator's own network.
	ReasonNoStandby Reason = "NoStandby"
	// ReasonFailoverDelayed means: The holder has stopped answering, but got the address too recently.
	// What to do: Wait until the time in the message, or run `kubectl externalip move`.
	ReasonFailoverDelayed Reason = "FailoverDelayed"
	// ReasonMovesLimited means: A claim's address has followed its pods too often of late, and waits up to a minute.
	// What to do: Find out why the pods keep ending or turning unready.
	ReasonMovesLimited Reason = "MovesLimited"
	// ReasonMoveRefused means: A requested move was not made.
	// What to do: Correct what the message names, and request it again.
	ReasonMoveRefused Reason = "MoveRefused"
)

// The pool.
const (
	// ReasonPoolNotFound means: A node's label, a claim or a pod's annotation names no pool.
	// What to do: Create it, or correct the name. For a claim, delete it and make it again.
	ReasonPoolNotFound Reason = "PoolNotFound"
	// ReasonPoolExhausted means: A closed pool has no free address.
	// What to do: Add one, or choose a handover policy.
	ReasonPoolExhausted Reason = "PoolExhausted"
	// ReasonPoolAtMaximum means: The pool has `maxAddresses` members.
	// What to do: Raise it, release an IP that is kept for a deleted claim, or delete members that are `Lost` or
	// `OwnedElsewhere`.
	ReasonPoolAtMaximum Reason = "PoolAtMaximum"
	// ReasonHandoverLimited means: A node waits because `handover.maxConcurrent` nodes have handed over their addresses
	// and are not drained yet.
	// What to do: If it lasts, find out what blocks the drain of the nodes in the message.
	ReasonHandoverLimited Reason = "HandoverLimited"
	// ReasonNoNodeMatches means: The selector was edited and matches no node, so the pool leaves its addresses where
	// they are.
	// What to do: Make it match a node, remove it, or delete those Nodes.
	ReasonNoNodeMatches Reason = "NoNodeMatches"
	// ReasonOtherLocation means: The address, or the template, is for a location where the node cannot use it.
	// What to do: Remove `aws.networkBorderGroup` from the template, or give the node another pool or ExternalIP.
	ReasonOtherLocation Reason = "OtherLocation"
	// ReasonPoolOverlap means: An older pool selects the same node, and serves it.
	// What to do: Change the selectors so that no node matches both.
	ReasonPoolOverlap Reason = "PoolOverlap"
	// ReasonNodeNotSelected means: A node has a pool's label, and does not match that pool's `nodeSelector`. It gets no
	// address, but keeps one that it has. On a claim: its pod is on a node outside `claims.nodeSelector`.
	// What to do: Make the node match, or remove the label. For a claim, run the pod on a node that matches.
	ReasonNodeNotSelected Reason = "NodeNotSelected"
	// ReasonMemberRefused means: The API server refuses to create or change a member.
	// What to do: Check admission policies.
	ReasonMemberRefused Reason = "MemberRefused"
)
