package v1alpha1

// The claim.
const (
	// ReasonClaimsNotAllowed means: The pool has no `spec.claims`.
	// What to do: Let it serve claims, or use another pool.
	ReasonClaimsNotAllowed Reason = "ClaimsNotAllowed"
	// ReasonNamespaceNotAllowed means: The claim's namespace does not match `claims.namespaceSelector`.
	// What to do: Label the namespace, or use another pool.
	ReasonNamespaceNotAllowed Reason = "NamespaceNotAllowed"
	// ReasonNamespaceAtMaximum means: The namespace has `claims.maxPerNamespace` addresses, in use or kept for deleted
	// claims.
	// What to do: Name a kept IP in `spec.address`, release one, or raise the limit.
	ReasonNamespaceAtMaximum Reason = "NamespaceAtMaximum"
	// ReasonAddressUnavailable means: The pool cannot give the IP that the claim names.
	// What to do: Correct the IP, or delete the claim that has it.
	ReasonAddressUnavailable Reason = "AddressUnavailable"
	// ReasonClaimRefused means: The API server refuses the claim of a pod or a Service.
	// What to do: Check the namespace's quota, and that the pod's name has at most 63 characters.
	ReasonClaimRefused Reason = "ClaimRefused"
	// ReasonClaimConflict means: The claim that has a pod's or a Service's name is for something else, or for another
	// pool or IP.
	// What to do: Delete that claim, or name it in the Service's annotation `externalip.dev/claim`.
	ReasonClaimConflict Reason = "ClaimConflict"
	// ReasonClaimsNotInstalled means: The CRD of claims has been deleted.
	// What to do: Apply the CRDs, and then the claims.
	ReasonClaimsNotInstalled Reason = "ClaimsNotInstalled"
	// ReasonAddressChanged means: The claim's member was deleted or lost its address.
	// What to do: If the claim gets another IP, tell those who rely on the old one.
	ReasonAddressChanged Reason = "AddressChanged"
)

// The Service.
const (
	// ReasonServicesNotAllowed means: The pool has no `claims.services`.
	// What to do: Add it, or use another pool.
	ReasonServicesNotAllowed Reason = "ServicesNotAllowed"
	// ReasonClassMissing means: The Service has one of our annotations, and not our `loadBalancerClass`.
	// What to do: Create it again with the class `externalip.dev/address`.
	ReasonClassMissing Reason = "ClassMissing"
	// ReasonClaimNotFound means: The annotation `externalip.dev/claim` names no claim in the Service's namespace.
	// What to do: Create the claim, or correct the name.
	ReasonClaimNotFound Reason = "ClaimNotFound"
	// ReasonPortInUse means: An older Service has the same port and protocol on this address.
	// What to do: Change the port, or delete that Service.
	ReasonPortInUse Reason = "PortInUse"
	// ReasonTooManyEndpoints means: The namespace's Services have more than 20,000 endpoints, so some get no traffic.
	// What to do: Give them fewer.
	ReasonTooManyEndpoints Reason = "TooManyEndpoints"
	// ReasonPortNotAllowed means: A port is outside `claims.services.allowedPorts`. The other ports are served.
	// What to do: Change the port, or add it to the pool.
	ReasonPortNotAllowed Reason = "PortNotAllowed"
	// ReasonProxyModeUnsupported means: kube-proxy runs in IPVS mode.
	// What to do: Use another mode, or a pod with host ports and a claim.
	ReasonProxyModeUnsupported Reason = "ProxyModeUnsupported"
	// ReasonProxyModeUnknown means: The cluster does not show kube-proxy's mode.
	// What to do: Set the chart value `kubeProxyMode`.
	ReasonProxyModeUnknown Reason = "ProxyModeUnknown"
	// ReasonCompanionRefused means: The API server refuses the companion Service or its EndpointSlices.
	// What to do: Check the quota and the admission policies of the operator's namespace.
	ReasonCompanionRefused Reason = "CompanionRefused"
)

// Firewalls.
const (
	// ReasonPortsOpen means: The rules are in place on every node that holds a selected address.
	// What to do: Nothing.
	ReasonPortsOpen Reason = "PortsOpen"
	// ReasonNothingSelected means: No ExternalIP matches the selector. The labels of nodes do not count.
	// What to do: Select labels that `kubectl get extip --show-labels` prints.
	ReasonNothingSelected Reason = "NothingSelected"
	// ReasonMemberReassigned means: A pool member that is selected by name no longer serves the claim or the nodes that
	// it served at first.
	// What to do: Select the labels of the claim or the pool.
	ReasonMemberReassigned Reason = "MemberReassigned"
	// ReasonPortsPending means: The group or its rules are being changed. On a node: its taint stays until that is
	// done.
	// What to do: Wait. If it lasts, see the firewall's own reason.
	ReasonPortsPending Reason = "PortsPending"
	// ReasonPortsTimedOut means: A node's taint was lifted although its ports are not open.
	// What to do: See the firewall's own reason.
	ReasonPortsTimedOut Reason = "PortsTimedOut"
	// ReasonGroupNotAttached means: A node lacks the group, and the operator may not attach it or the node is in
	// another VPC.
	// What to do: Add the group to the EC2NodeClass, attach your `existingGroup`, or create one firewall for each VPC.
	ReasonGroupNotAttached Reason = "GroupNotAttached"
	// ReasonGroupNotFound means: `existingGroup` names no group in this account and region.
	// What to do: Create the firewall again with the right id.
	ReasonGroupNotFound Reason = "GroupNotFound"
	// ReasonGroupInUse means: The group cannot be deleted, because an interface has it or a rule refers to it.
	// What to do: Remove it there. The VPC CNI removes its own copies within a minute.
	ReasonGroupInUse Reason = "GroupInUse"
	// ReasonGroupLimitExceeded means: A quota of groups, of rules, or of groups on an interface is reached.
	// What to do: Raise it, or use fewer.
	ReasonGroupLimitExceeded Reason = "GroupLimitExceeded"
)

// DNS.
const (
	// ReasonDNSPending means: The name does not resolve to the addresses.
	// What to do: Wait for the TTL, check external-dns, or set the record.
	ReasonDNSPending Reason = "DNSPending"
	// ReasonDNSNameConflict means: Another object already has the `dnsName`.
	// What to do: Change the `dnsName` of one of the two.
	ReasonDNSNameConflict Reason = "DNSNameConflict"
	// ReasonDNSWithdrawing means: A release waits until the IP has left a DNSEndpoint.
	// What to do: If it lasts, check the operator's rights on that DNSEndpoint, and its finalizers.
	ReasonDNSWithdrawing Reason = "DNSWithdrawing"
	// ReasonDNSRecordStale means: A name still resolves to an IP that was withdrawn from it.
	// What to do: Delete the record, and run external-dns with `--policy=sync`.
	ReasonDNSRecordStale Reason = "DNSRecordStale"
	// ReasonNoAddress means: There is no address to publish or to tell a pod.
	// What to do: See the ExternalIP's own reason.
	ReasonNoAddress Reason = "NoAddress"
)
