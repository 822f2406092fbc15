package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ExternalIP is one public address and where it belongs.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=extip
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="argocd.argoproj.io/sync-options=Prune=false,Delete=false"
// +kubebuilder:printcolumn:name="IP",type=string,JSONPath=`.status.publicIPAddress`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.status.nodeName`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="ID",type=string,priority=1,JSONPath=`.status.addressID`
// +kubebuilder:printcolumn:name="Reclaim",type=string,priority=1,JSONPath=`.status.reclaimPolicy`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule=`size(self.metadata.name) <= 63`,message="metadata.name takes at most 63 characters, since pods use it as a label value"
// +kubebuilder:validation:XValidation:rule=`!self.?spec.existing.observeOnly.orValue(false) || oldSelf.?spec.existing.observeOnly.orValue(false) || !oldSelf.?status.addressID.hasValue() || self.spec.existing.address == oldSelf.status.addressID || self.spec.existing.address == oldSelf.?status.publicIPAddress.orValue("")`,message="this object has another address than spec.existing.address, so it cannot observe that one; use a new ExternalIP"
// +kubebuilder:validation:XValidation:rule=`!oldSelf.?spec.existing.observeOnly.orValue(false) || self.?spec.existing.hasValue()`,message="spec.existing cannot be removed from an observer; remove only observeOnly to adopt the address, or use a new ExternalIP for a new one"
// +kubebuilder:validation:XValidation:rule=`!oldSelf.?spec.deletionProtection.orValue(false) || self.?spec.nodeName.hasValue() || self.?spec.nodeSelector.hasValue() || self.?spec.followPod.hasValue() || !(has(oldSelf.spec.nodeName) || has(oldSelf.spec.nodeSelector) || has(oldSelf.spec.followPod)) || self.metadata.name.matches('-[0-9]+$') && (has(oldSelf.spec.nodeName) || has(oldSelf.spec.claimRef))`,message="this edit would take a protected address off its node; keep one of nodeName, nodeSelector and followPod, or first unset spec.deletionProtection in an edit of its own"
type ExternalIP struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:default={}
	// +optional
	Spec ExternalIPSpec `json:"spec,omitempty"`

	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ExternalIPStatus `json:"status,omitempty"`
}

// ExternalIPList is a list of ExternalIPs.
//
// +kubebuilder:object:root=true
type ExternalIPList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ExternalIP `json:"items"`
}

// ExternalIPSpec says which address you want, and where. Without nodeName, nodeSelector or followPod, the address is
// allocated and stays unbound.
//
// +kubebuilder:validation:XValidation:rule=`[has(self.nodeName), has(self.nodeSelector), has(self.followPod)].filter(x, x).size() <= 1`,message="set at most one of nodeName, nodeSelector and followPod"
// +kubebuilder:validation:XValidation:rule=`!has(self.failover) || has(self.nodeSelector) || has(self.followPod)`,message="failover needs nodeSelector or followPod, since the address must have other nodes to go to"
// +kubebuilder:validation:XValidation:rule=`!(has(self.existing) && has(self.aws) && has(self.aws.address))`,message="aws.address allocates an address and existing adopts one, so set only one of them"
// +kubebuilder:validation:XValidation:rule=`has(self.aws) && has(self.aws.address) ? has(oldSelf.aws) && has(oldSelf.aws.address) && self.aws.address == oldSelf.aws.address : !(has(oldSelf.aws) && has(oldSelf.aws.address))`,message="aws.address is immutable"
// +kubebuilder:validation:XValidation:rule=`has(self.aws) && has(self.aws.publicIPv4Pool) ? has(oldSelf.aws) && has(oldSelf.aws.publicIPv4Pool) && self.aws.publicIPv4Pool == oldSelf.aws.publicIPv4Pool : !(has(oldSelf.aws) && has(oldSelf.aws.publicIPv4Pool))`,message="aws.publicIPv4Pool is immutable"
// +kubebuilder:validation:XValidation:rule=`has(self.aws) && has(self.aws.ipamPoolID) ? has(oldSelf.aws) && has(oldSelf.aws.ipamPoolID) && self.aws.ipamPoolID == oldSelf.aws.ipamPoolID : !(has(oldSelf.aws) && has(oldSelf.aws.ipamPoolID))`,message="aws.ipamPoolID is immutable"
// +kubebuilder:validation:XValidation:rule=`has(self.aws) && has(self.aws.networkBorderGroup) ? has(oldSelf.aws) && has(oldSelf.aws.networkBorderGroup) && self.aws.networkBorderGroup == oldSelf.aws.networkBorderGroup : !(has(oldSelf.aws) && has(oldSelf.aws.networkBorderGroup))`,message="aws.networkBorderGroup is immutable"
// +kubebuilder:validation:XValidation:rule=`has(self.tencent) && has(self.tencent.addressType) ? has(oldSelf.tencent) && has(oldSelf.tencent.addressType) && self.tencent.addressType == oldSelf.tencent.addressType : !(has(oldSelf.tencent) && has(oldSelf.tencent.addressType))`,message="tencent.addressType is immutable"
// +kubebuilder:validation:XValidation:rule=`has(self.tencent) && has(self.tencent.anycastZone) ? has(oldSelf.tencent) && has(oldSelf.tencent.anycastZone) && self.tencent.anycastZone == oldSelf.tencent.anycastZone : !(has(oldSelf.tencent) && has(oldSelf.tencent.anycastZone))`,message="tencent.anycastZone is immutable"
// +kubebuilder:validation:XValidation:rule=`has(self.tencent) && has(self.tencent.chargeType) ? has(oldSelf.tencent) && has(oldSelf.tencent.chargeType) && self.tencent.chargeType == oldSelf.tencent.chargeType : !(has(oldSelf.tencent) && has(oldSelf.tencent.chargeType))`,message="tencent.chargeType is immutable"
// +kubebuilder:validation:XValidation:rule=`has(self.tencent) && has(self.tencent.bandwidthPackageID) ? has(oldSelf.tencent) && has(oldSelf.tencent.bandwidthPackageID) && self.tencent.bandwidthPackageID == oldSelf.tencent.bandwidthPackageID : !(has(oldSelf.tencent) && has(oldSelf.tencent.bandwidthPackageID))`,message="tencent.bandwidthPackageID is immutable"
// +kubebuilder:validation:XValidation:rule=`has(self.gcp) && has(self.gcp.networkTier) ? has(oldSelf.gcp) && has(oldSelf.gcp.networkTier) && self.gcp.networkTier == oldSelf.gcp.networkTier : !(has(oldSelf.gcp) && has(oldSelf.gcp.networkTier))`,message="gcp.networkTier is immutable"
// +kubebuilder:validation:XValidation:rule=`has(self.gcp) && has(self.gcp.ipCollection) ? has(oldSelf.gcp) && has(oldSelf.gcp.ipCollection) && self.gcp.ipCollection == oldSelf.gcp.ipCollection : !(has(oldSelf.gcp) && has(oldSelf.gcp.ipCollection))`,message="gcp.ipCollection is immutable"
type ExternalIPSpec struct {
	// The node to bind to.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule=`self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')`,message="must be a node's name, in lower case and without spaces"
	// +optional
	NodeName string `json:"nodeName,omitempty"`

	// Keep the address on any one of the nodes that match, and move it to another if that node fails.
	// +kubebuilder:validation:XValidation:rule=`size(self.?matchLabels.orValue({})) + size(self.?matchExpressions.orValue([])) > 0`,message="must not be empty"
	// +optional
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`

	// Follow a pod: the one that followPod.name names, or else one that is labelled
	// externalip.dev/use=<this object's name>.
	// +optional
	FollowPod *FollowPod `json:"followPod,omitempty"`

	// The claim that this member of a pool serves, or served last. The pool sets it.
	// +optional
	ClaimRef *ClaimReference `json:"claimRef,omitempty"`

	// With nodeSelector or followPod: how long the address stays with a node or pod that is not Ready, before it
	// moves to another. Defaults to 30s.
	// +optional
	FailoverAfter *Duration `json:"failoverAfter,omitempty"`

	// Moves the address to a standby as soon as its node stops answering a probe, or is draining. It needs
	// nodeSelector or followPod.
	// +optional
	Failover *Failover `json:"failover,omitempty"`

	// Adopt an address instead of allocating one.
	// +optional
	Existing *ExistingAddress `json:"existing,omitempty"`

	// While this is true, the operator changes nothing for this object, and its deletion waits.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// Refuse deletion. If the object is deleted anyway, it stays and is served until this is unset. A pool sets
	// and clears this on its members.
	// +optional
	DeletionProtection bool `json:"deletionProtection,omitempty"`

	// A DNS name for the address. The operator publishes it through external-dns, and checks that it resolves.
	// +optional
	DNSName DNSName `json:"dnsName,omitempty"`

	// How dnsName is published.
	// +optional
	DNS DNSOptions `json:"dns,omitzero"`

	AddressSpec `json:",inline"`
}

// FollowPod says whose pods may attract an address.
type FollowPod struct {
	// The address follows only pods in this namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule=`self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')`,message="must be a namespace's name, in lower case and without spaces"
	Namespace string `json:"namespace"`

	// The address follows only the pod of this name.
	// +optional
	Name PodName `json:"name,omitempty"`

	PodBinding `json:",inline"`
}

// ExistingAddress names an address to adopt.
//
// +kubebuilder:validation:XValidation:rule=`!(self.?observeOnly.orValue(false) && has(self.takeOverFrom))`,message="observeOnly and takeOverFrom exclude each other"
type ExistingAddress struct {
	// The IP, the cloud's id, or on Google Cloud the name. Immutable.
	// +kubebuilder:validation:XValidation:rule=`self == oldSelf`,message="is immutable"
	Address AddressRef `json:"address"`

	// The id of the cluster that the address may be taken from, even while it is in use there. The operator takes the
	// address only once. To take it again, remove this field and then set it again.
	// +optional
	TakeOverFrom ClusterID `json:"takeOverFrom,omitempty"`

	// The address is managed elsewhere: report where it is and never write to the cloud.
	// +optional
	ObserveOnly bool `json:"observeOnly,omitempty"`
}

// State sums up an ExternalIP for display. Programs should read the conditions.
//
// +kubebuilder:validation:Enum=Pending;Reserved;Associating;Associated;Disassociating;Releasing;Lost
type State string

// The states.
const (
	StatePending        State = "Pending"
	StateReserved       State = "Reserved"
	StateAssociating    State = "Associating"
	StateAssociated     State = "Associated"
	StateDisassociating State = "Disassociating"
	StateReleasing      State = "Releasing"
	StateLost           State = "Lost"
)

// Origin says how an address came to be ours.
//
// +kubebuilder:validation:Enum=allocated;adopted
type Origin string

// The origins.
const (
	OriginAllocated Origin = "allocated"
	OriginAdopted   Origin = "adopted"
)

// ExternalIPStatus reports where the address is, and records intent before each cloud call.
type ExternalIPStatus struct {
	// A summary for display.
	// +optional
	State State `json:"state,omitempty"`

	// The cloud's id of the address.
	// +optional
	AddressID string `json:"addressID,omitempty"`

	// The address.
	// +optional
	PublicIPAddress string `json:"publicIPAddress,omitempty"`

	// The node that the address is on.
	// +optional
	NodeName string `json:"nodeName,omitempty"`

	// The instance that the address is on.
	// +optional
	InstanceID string `json:"instanceID,omitempty"`

	// The private address that it maps to.
	// +optional
	PrivateIPAddress string `json:"privateIPAddress,omitempty"`

	// For an address that is bound to a pod's own IP, which of the pod's connections use it.
	// +optional
	Directions Directions `json:"directions,omitempty"`

	// The node's zone.
	// +optional
	Zone string `json:"zone,omitempty"`

	// Whether the address was allocated or adopted.
	// +optional
	Origin Origin `json:"origin,omitempty"`

	// The policy in effect.
	// +optional
	ReclaimPolicy ReclaimPolicy `json:"reclaimPolicy,omitempty"`

	// The keys of spec.tags that the operator wrote, and so may remove.
	// +listType=set
	// +optional
	TagKeys []string `json:"tagKeys,omitempty"`

	// The attempt to reserve an address.
	// +optional
	Attempt *Attempt `json:"attempt,omitempty"`

	// The binding that the operator made or asked for. The operator never ends any other binding.
	// +optional
	Binding *Binding `json:"binding,omitempty"`

	// The move from one node to another that is under way.
	// +optional
	Move *Move `json:"move,omitempty"`

	// On Google Cloud, the nodes that must get an ephemeral IP when they do not have this address. Each gave one up for
	// it, or had the address when that was adopted.
	// +listType=atomic
	// +optional
	ReplacedIPs []ReplacedIP `json:"replacedIPs,omitempty"`

	// A node that the address could fail over to. It is set while the holder answers the probe and there is one.
	// +optional
	StandbyNodeName string `json:"standbyNodeName,omitempty"`

	// On Google Cloud, the settings that the address had on its last node, and gets on its next.
	// +optional
	AccessConfig AccessConfig `json:"accessConfig,omitzero"`

	// When the address will leave a node or pod that is not Ready, unless that recovers first.
	// +optional
	PlannedMove *PlannedMove `json:"plannedMove,omitempty"`

	// The instance that the operator last had the address on. It is cleared if the address is found detached, as
	// it is when the instance ends. A pool gives a free member back to this instance.
	// +optional
	LastInstanceID string `json:"lastInstanceID,omitempty"`

	// The last ten bindings, oldest first.
	// +listType=atomic
	// +optional
	History []HistoryEntry `json:"history,omitempty"`

	// The use made of existing.takeOverFrom.
	// +optional
	TakeOver *TakeOver `json:"takeOver,omitempty"`

	// When the cloud first failed to find the address by its id.
	// +optional
	MissingSince *metav1.MicroTime `json:"missingSince,omitempty"`

	// When the operator concluded that the address no longer exists.
	// +optional
	LostAt *metav1.MicroTime `json:"lostAt,omitempty"`

	// Whether the operator has decided to release the address, so that its absence is no surprise.
	// +optional
	ReleaseRequested bool `json:"releaseRequested,omitempty"`

	// Whether the operator cannot go on with the address or its binding, as when the cloud refuses. The Ready condition
	// says why. A pool does not wait for such a member.
	// +optional
	Blocked bool `json:"blocked,omitempty"`

	// Whether only the health of its node keeps the object from being Ready.
	// +optional
	OnlyHolderDown bool `json:"onlyHolderDown,omitempty"`

	// What the object waits for, unless it is Ready or has met a refusal.
	// +optional
	Wait *Wait `json:"wait,omitempty"`

	// What you can do about the Ready condition. It is the last part of that condition's message.
	// +optional
	Remedy string `json:"remedy,omitempty"`

	// The generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// The uid of the object that this status was written for. It differs from metadata.uid after a restore from a
	// backup, and the operator then does not treat the recorded binding as its own.
	// +optional
	ObservedUID types.UID `json:"observedUID,omitempty"`

	// When the operator first saw the object, if it came with an address and no status, as it does from a backup.
	// +optional
	RestoredAt *metav1.MicroTime `json:"restoredAt,omitempty"`

	// Ready, Reserved and Associated; Paused, DeletionBlocked, HolderDown, DNSReady, FailoverReady and MoveRefused
	// where they apply.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
