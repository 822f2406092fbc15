package v1alpha1

// The cloud refuses.
const (
	// ReasonPermissionDenied means: Credentials or a permission are missing.
	// What to do: Run `check`, and compare the role with what `policy` prints.
	ReasonPermissionDenied Reason = "PermissionDenied"
	// ReasonQuotaExceeded means: The account has no room for another address or tag.
	// What to do: Raise the quota, or release idle addresses. `kubectl externalip release --all` frees the marked ones.
	ReasonQuotaExceeded Reason = "QuotaExceeded"
	// ReasonDailyQuota means: Today's allocations are used up. It is retried every 30 minutes.
	// What to do: Raise the quota, or keep addresses longer with `idleTimeout`.
	ReasonDailyQuota Reason = "DailyQuotaExceeded"
	// ReasonCloudRejected means: The request cannot work as it is.
	// What to do: Correct what the message quotes. For a locked address, `Retain` lets the deletion of the object
	// finish.
	ReasonCloudRejected Reason = "CloudRejected"
	// ReasonCloudUnavailable means: A call got no usable answer.
	// What to do: If it lasts, check the pods' route to the cloud's API.
	ReasonCloudUnavailable Reason = "CloudUnavailable"
	// ReasonOverdue means: A wait has passed its deadline. The message says what hangs.
	// What to do: Do what the message says. The operator goes on waiting, and a pool uses another address.
	ReasonOverdue Reason = "Overdue"
	// ReasonCloudMismatch means: The account and region in the message show none of this cluster's addresses or
	// instances, so nothing is changed.
	// What to do: Correct the credentials or the region. Run `check` to see which account is in use.
	ReasonCloudMismatch Reason = "CloudMismatch"
	// ReasonInstanceNotFound means: The node's instance is not in this account and region. On Tencent Cloud without
	// `cvm:DescribeInstances`, binding is tried every ten minutes once that has lasted a minute.
	// What to do: Compare the node's `providerID` with the chart's `region`, or delete the Node of a terminated
	// instance.
	ReasonInstanceNotFound Reason = "InstanceNotFound"
)

// The address.
const (
	// ReasonInvalidSpec means: This cloud cannot do what the spec says, or a selector or a label is malformed.
	// What to do: Correct the field that the message names.
	ReasonInvalidSpec Reason = "InvalidSpec"
	// ReasonAddressNotFound means: `existing` names no address in this account and region.
	// What to do: Check the address and the region.
	ReasonAddressNotFound Reason = "AddressNotFound"
	// ReasonAddressUnusable means: It is blocked, has no IP, or a NAT gateway or another service has it.
	// What to do: Free it, or use another.
	ReasonAddressUnusable Reason = "AddressUnusable"
	// ReasonAddressInUse means: Another ExternalIP has it.
	// What to do: Delete the other object to pass the address on, or delete this one.
	ReasonAddressInUse Reason = "AddressInUse"
	// ReasonAddressMissing means: The cloud does not show it.
	// What to do: Nothing yet: after 60 s it is `Lost`.
	ReasonAddressMissing Reason = "AddressMissing"
	// ReasonLost means: It no longer exists, and is not replaced.
	// What to do: To accept another, remove the annotation `externalip.dev/address-id`. AWS may give the IP back. If
	// you recover it by hand under a new id, tag it `externalip.dev/cluster` and put that id in the annotation.
	ReasonLost Reason = "Lost"
	// ReasonOwnedElsewhere means: Its tags name another cluster.
	// What to do: Take it over, or delete the object. Check that the cluster id has not changed.
	ReasonOwnedElsewhere Reason = "OwnedElsewhere"
	// ReasonUntagged means: Its cluster tag is gone, so it is left alone.
	// What to do: Tag it as the message says.
	ReasonUntagged Reason = "Untagged"
	// ReasonAssociatedElsewhere means: It is on an instance or an interface where the operator did not put it.
	// What to do: Disassociate it there, or name that node. For a deleted object, `Retain` lets the deletion finish.
	ReasonAssociatedElsewhere Reason = "AssociatedElsewhere"
	// ReasonNotAssociated means: An observed address is unbound, or a pod's address is on another node.
	// What to do: Bind it where it is managed. For a standby pod, nothing.
	ReasonNotAssociated Reason = "NotAssociated"
	// ReasonReleasedOnUnbind means: The cloud would release it if it moved.
	// What to do: Turn off `CascadeRelease`, or leave it on its node.
	ReasonReleasedOnUnbind Reason = "ReleasedOnUnbind"
	// ReasonRestoringEphemeralIP means: On Google Cloud, a node has no external IP, and the cloud refuses to give it an
	// ephemeral one.
	// What to do: Correct what the message names, such as the quota of addresses in use, or add an external IP to the
	// instance yourself.
	ReasonRestoringEphemeralIP Reason = "RestoringEphemeralIP"
	// ReasonAdditionRefused means: On Google Cloud, a node keeps its external IP because another could not get one
	// back.
	// What to do: Do what the ExternalIP that the message names says.
	ReasonAdditionRefused Reason = "AdditionRefused"
	// ReasonOperatorOnNode means: On Google Cloud, the leader would have to change the external IP of its own node, and
	// no replica on another node has taken over.
	// What to do: Run a replica on a node that the address neither leaves nor goes to, or set `cloudAPIPrivate`.
	ReasonOperatorOnNode Reason = "OperatorOnNode"
	// ReasonDetached means: Somebody unbound it, and it is put back.
	// What to do: Find who did in the cloud's audit log.
	ReasonDetached Reason = "Detached"
	// ReasonClusterIDChanged means: The operator allocates no address and changes no firewall, because addresses of its
	// ExternalIPs, or addresses that wait for their release, are tagged with the cluster id that it had before.
	// What to do: Set `clusterID` back to the id in the message, or allow the change.
	ReasonClusterIDChanged Reason = "ClusterIDChanged"
	// ReasonOperatorDown means: No replica renews the Lease, so every status is as old as the message says.
	// What to do: Check the operator's pods and their log. Bound addresses keep working meanwhile.
	ReasonOperatorDown Reason = "OperatorDown"
	// ReasonNotHandled means: An object is over 30 seconds old, and the operator has never answered it.
	// What to do: Check the operator's log and its `watchFilter`.
	ReasonNotHandled Reason = "NotHandled"
	// ReasonClusterIDShared means: Nothing is released, because another cluster seems to use this one's id: the IPs in
	// the message have that id, and are on instances that are not this cluster's nodes.
	// What to do: In a copy of a cluster, set `Retain` to let deletions finish. If there is no other cluster, unbind
	// those addresses or remove their tag `externalip.dev/cluster`.
	ReasonClusterIDShared Reason = "ClusterIDShared"
	// ReasonOrphaned means: Its tags name this cluster, and no object has it.
	// What to do: Adopt it, release it, or set `orphanPolicy: Release`. One whose mark cannot be read never comes due.
	ReasonOrphaned Reason = "Orphaned"
	// ReasonDeletionProtected means: The object was deleted, and stays and works because of `spec.deletionProtection`.
	// A deletion cannot be cancelled.
	// What to do: To keep the IP, set `Retain` first. Then unset the field.
	ReasonDeletionProtected Reason = "DeletionProtected"
)
