package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ExternalIPPool gives an address to every node that asks it for one.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=extippool
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="argocd.argoproj.io/sync-options=Prune=false,Delete=false"
// +kubebuilder:printcolumn:name="Total",type=integer,JSONPath=`.status.total`
// +kubebuilder:printcolumn:name="Associated",type=integer,JSONPath=`.status.associated`
// +kubebuilder:printcolumn:name="Free",type=integer,JSONPath=`.status.free`
// +kubebuilder:printcolumn:name="Waiting",type=integer,JSONPath=`.status.waitingNodes`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Max",type=integer,priority=1,JSONPath=`.spec.maxAddresses`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule=`size(self.metadata.name) <= 56`,message="metadata.name takes at most 56 characters, since its members' names must fit a label value"
type ExternalIPPool struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:default={}
	// +optional
	Spec ExternalIPPoolSpec `json:"spec,omitempty"`

	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ExternalIPPoolStatus `json:"status,omitempty"`
}

// ExternalIPPoolList is a list of pools.
//
// +kubebuilder:object:root=true
type ExternalIPPoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ExternalIPPool `json:"items"`
}

// ExternalIPPoolSpec says which nodes a pool serves and with what. It may be empty.
//
// +kubebuilder:validation:XValidation:rule=`!has(self.maxAddresses) || self.?spareAddresses.orValue(0) <= self.maxAddresses`,message="spareAddresses must not exceed maxAddresses"
// +kubebuilder:validation:XValidation:rule=`!self.?selectorOnly.orValue(false) || has(self.nodeSelector)`,message="selectorOnly requires nodeSelector"
// +kubebuilder:validation:XValidation:rule=`!self.?dns.readyOnly.orValue(false) || has(self.dnsName)`,message="dns.readyOnly requires dnsName"
// +kubebuilder:validation:XValidation:rule=`!oldSelf.?deletionProtection.orValue(false) || (has(self.nodeSelector) || !has(oldSelf.nodeSelector)) && (has(self.claims) || !has(oldSelf.claims))`,message="this edit would take a protected pool's addresses off their nodes; keep nodeSelector and claims, or first unset spec.deletionProtection in an edit of its own"
type ExternalIPPoolSpec struct {
	// The nodes that get an address. Without it, those labelled externalip.dev/pool=<this pool> do.
	// +kubebuilder:validation:XValidation:rule=`size(self.?matchLabels.orValue({})) + size(self.?matchExpressions.orValue([])) > 0`,message="must not be empty"
	// +optional
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`

	// Give addresses only to nodes that match nodeSelector, so that the pool label alone admits no node. A node
	// that has an address by its label alone keeps it. Defaults to true if nodeSelector is set.
	// +optional
	SelectorOnly *bool `json:"selectorOnly,omitempty"`

	// Which ExternalIPClaims the pool serves. Without this block it serves none.
	// +optional
	Claims *ClaimRules `json:"claims,omitempty"`

	// The settings of the pool's members. An edit reaches existing members too, except in immutable fields.
	// +optional
	Template MemberTemplate `json:"template,omitzero"`

	// Addresses to adopt. A pool that has this block allocates nothing unless it says so.
	// +optional
	Existing *ExistingAddresses `json:"existing,omitempty"`

	// The largest number of members. Lowering it takes no address from a node. Defaults to no limit.
	// +kubebuilder:validation:Maximum=1000000
	// +kubebuilder:validation:Minimum=0
	// +optional
	MaxAddresses *int32 `json:"maxAddresses,omitempty"`

	// How many free members to keep reserved ahead of need.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	// +optional
	SpareAddresses int32 `json:"spareAddresses,omitempty"`

	// How long a free member beyond the spares stays, if its policy is Delete. The address of a deleted claim is
	// kept for that claim for this time or for releaseAfter, whichever is longer. Defaults to 10m.
	// +optional
	IdleTimeout *Duration `json:"idleTimeout,omitempty"`

	// When a waiting node may have another node's address, if the pool has nothing else.
	// +optional
	Handover Handover `json:"handover,omitzero"`

	// When the operator removes the taint from a node that waits for its address.
	// +optional
	Taint TaintOptions `json:"taint,omitzero"`

	// One DNS name for all of the pool's addresses that are on nodes, including those of claims. The operator
	// publishes it through external-dns, and checks that it resolves.
	// +optional
	DNSName DNSName `json:"dnsName,omitempty"`

	// How dnsName is published, and whether each member has a name too.
	// +optional
	DNS PoolDNS `json:"dns,omitzero"`

	// Refuse deletion of the pool and its members. The pool still shrinks. If it is deleted anyway, it stays and
	// serves its nodes until this is unset.
	// +optional
	DeletionProtection bool `json:"deletionProtection,omitempty"`

	// While this is true, the operator changes nothing for this pool or its members.
	// +optional
	Paused bool `json:"paused,omitempty"`
}

// MemberTemplate describes the ExternalIPs that a pool creates.
type MemberTemplate struct {
	// Labels and annotations for members.
	// +optional
	Metadata MemberMetadata `json:"metadata,omitzero"`

	// The address options of members.
	// +kubebuilder:validation:XValidation:rule=`!(has(self.aws) && has(self.aws.address))`,message="aws.address names one IP, so set it on an ExternalIP and not in a pool's template"
	// +optional
	Spec AddressSpec `json:"spec,omitzero"`
}

// MemberMetadata is copied to members.
type MemberMetadata struct {
	// Labels for members.
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule=`self.all(k, !k.startsWith('externalip.dev/'))`,message="keys that start with externalip.dev/ are reserved"
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations for members.
	// +kubebuilder:validation:MaxProperties=64
	// +kubebuilder:validation:XValidation:rule=`self.all(k, !k.startsWith('externalip.dev/'))`,message="keys that start with externalip.dev/ are reserved"
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// ExistingAddresses selects addresses for a pool to adopt.
//
// +kubebuilder:validation:XValidation:rule=`size(self.?addresses.orValue([])) + size(self.?tags.orValue({})) > 0`,message="must list addresses or tags"
type ExistingAddresses struct {
	// IPs or cloud ids.
	// +kubebuilder:validation:MaxItems=1000
	// +listType=set
	// +optional
	Addresses []AddressRef `json:"addresses,omitempty"`

	// Also adopt the addresses that have all of these tags. Keys and values match exactly.
	// +kubebuilder:validation:MaxProperties=50
	// +optional
	Tags map[string]string `json:"tags,omitempty"`

	// The id of the cluster that addresses may be taken from. The pool takes one for each node or claim that waits,
	// unbound ones first, and takes each only once. To take one again, remove this field and then set it again.
	// +optional
	TakeOverFrom ClusterID `json:"takeOverFrom,omitempty"`

	// Allocate new addresses when the existing ones are used up.
	// +optional
	AllowAllocation bool `json:"allowAllocation,omitempty"`
}

// HandoverPolicy says when a node must give its address to one that waits.
//
// +kubebuilder:validation:Enum=WhenGone;WhenDrained;WhenDraining
type HandoverPolicy string

// The handover policies.
const (
	HandoverWhenGone     HandoverPolicy = "WhenGone"
	HandoverWhenDrained  HandoverPolicy = "WhenDrained"
	HandoverWhenDraining HandoverPolicy = "WhenDraining"
)

// Handover says when an address passes from one node to another.
type Handover struct {
	// WhenGone (the default) waits for the Node's deletion. WhenDrained takes the address of a draining node
	// that runs only DaemonSet and static pods. WhenDraining takes it at once.
	// +optional
	Policy HandoverPolicy `json:"policy,omitempty"`

	// A node that has not been Ready for this long also gives its address to a node that waits. By default it never
	// does.
	// +optional
	NotReadyAfter *Duration `json:"notReadyAfter,omitempty"`

	// How many nodes at a time may have handed their address over while they still have pods to drain. Set it no
	// higher than the maxUnavailable of the pods' disruption budget. A handover from a node that is not Ready never
	// waits for this limit. Defaults to 1, and 0 means no limit.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MaxConcurrent *int32 `json:"maxConcurrent,omitempty"`
}

// TaintOptions say when a node's taint is lifted.
type TaintOptions struct {
	// Remove the taint after this long, and 2s at least, even if the node has never had an address. It also ends the
	// wait of waitForNodeAddress. By default the taint stays.
	// +optional
	Timeout *Duration `json:"timeout,omitempty"`

	// Keep the taint until the Node's status shows the IP, which can take five minutes.
	// +optional
	WaitForNodeAddress bool `json:"waitForNodeAddress,omitempty"`
}

// ExternalIPPoolStatus counts a pool's members and nodes.
type ExternalIPPoolStatus struct {
	// All members.
	// +optional
	Total int32 `json:"total"`

	// Members that are on their node.
	// +optional
	Associated int32 `json:"associated"`

	// Members that are reserved and can go to a node.
	// +optional
	Free int32 `json:"free"`

	// Nodes that ask and have no address.
	// +optional
	WaitingNodes int32 `json:"waitingNodes"`

	// Why nodes have no member yet, for the 50 oldest of them.
	// +listType=atomic
	// +optional
	Waiting []WaitingNode `json:"waiting,omitempty"`

	// Members that serve a claim.
	// +optional
	Claimed int32 `json:"claimed,omitempty"`

	// The use made of existing.takeOverFrom.
	// +optional
	TakeOver *PoolTakeOver `json:"takeOver,omitempty"`

	// What you can do about the Ready condition. It is the last part of that condition's message.
	// +optional
	Remedy string `json:"remedy,omitempty"`

	// The generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Ready; Paused, DeletionBlocked and DNSReady where they apply.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// MaxWaitingListed is the most nodes that the status of a pool lists as waiting.
const MaxWaitingListed = 50

// WaitingNode says why a node has no member.
type WaitingNode struct {
	// The node's name.
	Name string `json:"name"`

	// The reason, as in a condition.
	Reason Reason `json:"reason"`

	// The cause, and what you can do about it.
	Message string `json:"message"`

	// What you can do. It is the last part of the message.
	// +optional
	Remedy string `json:"remedy,omitempty"`
}

// PoolTakeOver makes existing.takeOverFrom count once for each address, even if its member is deleted.
type PoolTakeOver struct {
	// The value of takeOverFrom that this record is about.
	From ClusterID `json:"from"`

	// The addresses that have been this cluster's since takeOverFrom was set, and so are not taken again.
	// +listType=atomic
	// +optional
	AddressIDs []string `json:"addressIDs,omitempty"`
}
