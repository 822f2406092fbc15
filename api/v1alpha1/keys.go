package v1alpha1

// KeyPrefix starts every label, annotation, taint and cloud tag that the operator owns.
const KeyPrefix = "externalip.dev/"

// Finalizer is the finalizer of ExternalIPs and pools. Nodes never get one.
const Finalizer = KeyPrefix + "cleanup"

// Labels.
const (
	// LabelPool on a Node asks that pool for an address. On an ExternalIP it marks a member.
	LabelPool = KeyPrefix + "pool"
	// LabelAddress on a Node is the IP that it holds.
	LabelAddress = KeyPrefix + "address"
	// LabelName on a Node is the ExternalIP that it holds. Two nodes never have the same value.
	LabelName = KeyPrefix + "name"
	// LabelActive is "true" on the Pod that an address follows. Two pods never have it for one address.
	LabelActive = KeyPrefix + "active"
	// LabelUse on a Pod names an ExternalIP or a claim. If it is empty, the pod uses the address that names it, or else
	// whichever its node has.
	LabelUse = KeyPrefix + "use"
	// LabelClaimNamespace and LabelClaimName on a pool member name the claim that it serves, for firewalls to select.
	LabelClaimNamespace = KeyPrefix + "claim-namespace"
	LabelClaimName      = KeyPrefix + "claim-name"
	// LabelPodName on a claim names the pod that it goes with. Unlike an owner reference, it outlasts a restore.
	LabelPodName = KeyPrefix + "pod-name"
	// LabelWatchFilter assigns a custom resource to the installation with that --watch-filter.
	LabelWatchFilter = KeyPrefix + "watch-filter"
	// LabelReport marks the ConfigMaps in which an installation lists its orphans and records its cluster id.
	LabelReport = KeyPrefix + "report"
	// LabelServiceNamespace and LabelServiceName on a companion Service and its EndpointSlices name the Service that
	// they were made for. LabelServiceName does so on a claim too, where it outlasts a restore from a backup.
	LabelServiceNamespace = KeyPrefix + "service-namespace"
	LabelServiceName      = KeyPrefix + "service-name"
)

// Annotations.
const (
	// AnnotationAddressID is the cloud's id of the address. An ExternalIP that has it never allocates, so keep it
	// in backups. A Node has that of the address which it holds.
	AnnotationAddressID = KeyPrefix + "address-id"
	// AnnotationName on a Node is the ExternalIP that it holds.
	AnnotationName = KeyPrefix + "name"
	// AnnotationAddress on a Pod is the IP, for the downward API.
	AnnotationAddress = KeyPrefix + "address"
	// AnnotationDNSName on a Pod is the dnsName of its address. On a pool member it is the one that the pool set.
	AnnotationDNSName = KeyPrefix + "dns-name"
	// AnnotationMoveTo on an ExternalIP or a claim asks for a move to that node, or to any if empty. The operator
	// removes it.
	AnnotationMoveTo = KeyPrefix + "move-to"
	// AnnotationMovesForClaim on a pool member says that its claim's request for a move has been passed on to it.
	AnnotationMovesForClaim = KeyPrefix + "moves-for-claim"
	// AnnotationForgetRefusal on an ExternalIP drops its records of ended instances that the cloud had refused an
	// external IP. The operator removes it.
	AnnotationForgetRefusal = KeyPrefix + "forget-refusal"
	// AnnotationLabelKeys on a DNSEndpoint lists the labels that came from spec.dns.labels.
	AnnotationLabelKeys = KeyPrefix + "label-keys"
	// AnnotationClaimFrom on a Pod or a Service names the pool from which it gets a claim of its own.
	AnnotationClaimFrom = KeyPrefix + "claim-from"
	// AnnotationSingleUse is "true" on a claim whose name will never come again, so that nothing is kept for it. On a
	// pod that asks for a claim, "true" or "false" decides that for its claim.
	AnnotationSingleUse = KeyPrefix + "single-use"
	// AnnotationClaim on a Service names a claim of its namespace, whose address it uses.
	AnnotationClaim = KeyPrefix + "claim"
	// AnnotationClaimUID on a companion Service is the claim for which its ports were allowed.
	AnnotationClaimUID = KeyPrefix + "claim-uid"
	// AnnotationFreeSince on a pool member starts its idle timeout.
	AnnotationFreeSince = KeyPrefix + "free-since"
	// AnnotationWantedBack on a deleted pool member whose release is refused lets it go, so that the pool can use its
	// address again.
	AnnotationWantedBack = KeyPrefix + "wanted-back"
	// AnnotationSelectedBy on a pool member is the pool's selector as it was when the member's node last matched it.
	AnnotationSelectedBy = KeyPrefix + "selected-by"
	// AnnotationClusterID on a pool is the cluster whose addresses it uses, which shows a restore into another.
	AnnotationClusterID = KeyPrefix + "cluster-id"
	// AnnotationTemplateKeys on a pool member lists the labels and annotations that came from the template.
	AnnotationTemplateKeys = KeyPrefix + "template-keys"
	// AnnotationWaitingSince on a Node is when it was first seen asking without an address.
	AnnotationWaitingSince = KeyPrefix + "waiting-since"
	// AnnotationServed on a Node that asks says that it has had an address, so the taint timeout does not apply.
	AnnotationServed = KeyPrefix + "served"
	// AnnotationTimedOut on a Node is when its taint timed out. It gets no address until this is removed.
	AnnotationTimedOut = KeyPrefix + "timed-out"
	// AnnotationRelease on the installation's ConfigMap is a request to release marked addresses now, and its answer.
	AnnotationRelease = KeyPrefix + "release"
	// AnnotationVersion on a CRD is the version of the operator that it belongs to.
	AnnotationVersion = KeyPrefix + "version"
	// AnnotationPendingSpec on a pool of the chart is the spec that its CRD could not take yet.
	AnnotationPendingSpec = KeyPrefix + "pending-spec"
	// AnnotationRemedy on an Event is the part of its message that says what to do.
	AnnotationRemedy = KeyPrefix + "remedy"
)

// Taints.
const (
	// TaintNotReady is the taint that keeps pods off a node that waits for an address.
	TaintNotReady = KeyPrefix + "not-ready"
	// TaintAutoscalerStartup does the same under a key that cluster-autoscaler knows to be temporary.
	TaintAutoscalerStartup = "startup-taint.cluster-autoscaler.kubernetes.io/externalip"
)

// ReadinessGate is a readiness gate, which passes while a pod's address is on its node.
const ReadinessGate = KeyPrefix + "ready"

// Cloud tags, which record ownership.
const (
	// TagCluster is the cluster id. Without it, or with another, the operator writes nothing to the address.
	TagCluster = KeyPrefix + "cluster"
	// TagName is the ExternalIP. It is not a UID, so that an object which is applied again finds its address.
	TagName = KeyPrefix + "name"
	// TagOrigin is allocated or adopted.
	TagOrigin = KeyPrefix + "origin"
	// TagReclaim is the reclaim policy, Delete or Retain.
	TagReclaim = KeyPrefix + "reclaim"
	// TagPool is the pool of a member.
	TagPool = KeyPrefix + "pool"
	// TagAttempt identifies the call that allocated the address. On Tencent Cloud it is in the address's name instead.
	TagAttempt = KeyPrefix + "attempt"
	// TagClaim is the claim that a member serves or served last, as NAMESPACE/NAME. On a marked address it ends in
	// /expired if others may have the address.
	TagClaim = KeyPrefix + "claim"
)

// TagEphemeralIPs on the address of a trial lists the interfaces that had an ephemeral IP before it.
const TagEphemeralIPs = KeyPrefix + "ephemeral-ips"

// Keys of firewalls.
const (
	// TagFirewall on a security group is the ExternalIPFirewall that it belongs to.
	TagFirewall = KeyPrefix + "firewall"
	// SelectorKeyName is a label that a firewall's selector sees on every ExternalIP. Its value is the object's name.
	SelectorKeyName = KeyPrefix + "name"
	// AnnotationPortsAwaitedSince on a Node starts the time for which a firewall may hold its taint.
	AnnotationPortsAwaitedSince = KeyPrefix + "ports-awaited-since"
)

// Cloud tags that mark an address for a later release.
const (
	// TagReleaseDate is the day on which the release is due, in UTC, such as 2026-01-31.
	TagReleaseDate = KeyPrefix + "release-date"
	// TagReleaseTime is the time of that day, such as 14:30:00Z.
	TagReleaseTime = KeyPrefix + "release-time"
	// TagLastInstance is the instance that a pool member was serving when it was deleted.
	TagLastInstance = KeyPrefix + "last-instance"
)
