package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ExternalIPFirewall opens ports on the nodes that hold the addresses which it selects.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=extipfw
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Group",type=string,JSONPath=`.status.groupID`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodeCount`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Paused",type=boolean,priority=1,JSONPath=`.spec.paused`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule=`size(self.metadata.name) <= 63`,message="metadata.name takes at most 63 characters"
type ExternalIPFirewall struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ExternalIPFirewallSpec `json:"spec"`

	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ExternalIPFirewallStatus `json:"status,omitempty"`
}

// ExternalIPFirewallList is a list of firewalls.
//
// +kubebuilder:object:root=true
type ExternalIPFirewallList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ExternalIPFirewall `json:"items"`
}

// ExternalIPFirewallSpec says which ports to open, and for which addresses.
//
// +kubebuilder:validation:XValidation:rule=`has(self.existingGroup) == has(oldSelf.existingGroup) && (!has(self.existingGroup) || self.existingGroup == oldSelf.existingGroup)`,message="existingGroup is immutable: create another firewall, and then delete this one"
type ExternalIPFirewallSpec struct {
	// The ExternalIPs on whose nodes the ports are opened. Each counts as labelled externalip.dev/name=<its name>.
	// +kubebuilder:validation:XValidation:rule=`size(self.?matchLabels.orValue({})) + size(self.?matchExpressions.orValue([])) > 0`,message="must not be empty"
	ExternalIPSelector metav1.LabelSelector `json:"externalIPSelector"`

	// The traffic to let in. Each source range of each entry is one rule in the cloud.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:XValidation:rule=`self.map(r, size(r.sourceRanges)).sum() <= 100`,message="a security group takes at most 100 rules, one for each source range of each entry: use a second firewall"
	// +listType=atomic
	Ingress []IngressRule `json:"ingress"`

	// The id of a security group of yours to keep the rules in. The operator then creates no group, and never
	// attaches this one. It is immutable.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule=`self.matches('^sg-[0-9a-z]+$')`,message="must be the id of a security group, such as sg-0abc"
	// +optional
	ExistingGroup string `json:"existingGroup,omitempty"`

	// Change nothing in the cloud, even if the firewall is deleted, and hold no node's taint.
	// +optional
	Paused bool `json:"paused,omitempty"`
}

// Protocol is an IP protocol.
//
// +kubebuilder:validation:Enum=TCP;UDP;ICMP
type Protocol string

// The protocols.
const (
	ProtocolTCP  Protocol = "TCP"
	ProtocolUDP  Protocol = "UDP"
	ProtocolICMP Protocol = "ICMP"
)

// The rule of CIDR does its own arithmetic, because a CRD can use CEL's cidr() only from Kubernetes 1.31 on.

// CIDR is a range of IPv4 addresses, such as 203.0.113.0/24.
//
// +kubebuilder:validation:MaxLength=43
// +kubebuilder:validation:XValidation:rule=`self.matches('^((0|[1-9][0-9]{0,2})[.]){3}(0|[1-9][0-9]{0,2})/([12]?[0-9]|3[0-2])$') && [self.replace('/', '.').split('.')].all(p, [0, 1, 2, 3].all(i, int(p[i]) < 256 && (int(p[4]) >= 8 * i + 8 || int(p[i]) % [256, 128, 64, 32, 16, 8, 4, 2][int(p[4]) > 8 * i ? int(p[4]) - 8 * i : 0] == 0)))`,message="must be an IPv4 CIDR with no bit set after its prefix, such as 203.0.113.0/24 or 203.0.113.7/32"
type CIDR string

// IngressRule lets in one protocol on one range of ports.
//
// +kubebuilder:validation:XValidation:rule=`self.protocol != 'ICMP' || !has(self.port) && !has(self.endPort)`,message="ICMP has no ports: remove port and endPort"
// +kubebuilder:validation:XValidation:rule=`self.protocol == 'ICMP' || has(self.port)`,message="TCP and UDP need a port"
// +kubebuilder:validation:XValidation:rule=`!has(self.port) || !has(self.endPort) || self.port <= self.endPort`,message="endPort must not be less than port"
type IngressRule struct {
	// The protocol. ICMP lets in every type of message.
	Protocol Protocol `json:"protocol"`

	// The port, or the first of a range.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +optional
	Port int32 `json:"port,omitempty"`

	// The last port of a range.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +optional
	EndPort int32 `json:"endPort,omitempty"`

	// Where the traffic may come from. 0.0.0.0/0 is everywhere.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	SourceRanges []CIDR `json:"sourceRanges"`

	// What the cloud's console shows beside the rule.
	// +kubebuilder:validation:MaxLength=75
	// +kubebuilder:validation:XValidation:rule=`self.matches('^[-A-Za-z0-9 ._:/()#,@+=&;{}!$*\\[\\]]*$')`,message="takes only ASCII letters, digits, spaces and ._-:/()#,@[]+=&;{}!$*"
	// +optional
	Description string `json:"description,omitempty"`
}

// ExternalIPFirewallStatus reports where the ports are open, and records intent before cloud calls.
type ExternalIPFirewallStatus struct {
	// The security group that has the rules.
	// +optional
	GroupID string `json:"groupID,omitempty"`

	// How many nodes hold a selected address and have the ports open.
	// +optional
	NodeCount int32 `json:"nodeCount"`

	// The nodes that hold a selected address or are about to, and those that the group is still to be taken off.
	// +listType=atomic
	// +optional
	Nodes []FirewallNode `json:"nodes,omitempty"`

	// When a call that creates the group or adds rules went out. Unset once its outcome is known.
	// +optional
	SentAt *metav1.MicroTime `json:"sentAt,omitempty"`

	// The last twenty changes that the operator made in the cloud, oldest first.
	// +listType=atomic
	// +optional
	History []FirewallChange `json:"history,omitempty"`

	// What you can do about the Ready condition. It is the last part of that condition's message.
	// +optional
	Remedy string `json:"remedy,omitempty"`

	// The generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Ready; Paused where it applies.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// FirewallNode is a network interface that a firewall concerns.
type FirewallNode struct {
	// The node. It is empty if the instance no longer has one.
	// +optional
	Name string `json:"name,omitempty"`

	// The instance.
	InstanceID string `json:"instanceID"`

	// The network interface, once it is known. Where the cloud attaches groups to instances, it is the instance.
	// +optional
	InterfaceID string `json:"interfaceID,omitempty"`

	// Whether the cloud has shown the group on the interface, with every rule.
	// +optional
	Open bool `json:"open,omitempty"`

	// Whether the address has left, so that the group is being taken off or just has been.
	// +optional
	Leaving bool `json:"leaving,omitempty"`

	// When the operator attached the group, or found it attached. It is saved before the call.
	// +optional
	AttachedAt *metav1.MicroTime `json:"attachedAt,omitempty"`
}

// FirewallAction is a kind of change to a security group.
type FirewallAction string

// The actions.
const (
	FirewallCreateGroup  FirewallAction = "CreateGroup"
	FirewallDeleteGroup  FirewallAction = "DeleteGroup"
	FirewallAddRules     FirewallAction = "AddRules"
	FirewallRemoveRules  FirewallAction = "RemoveRules"
	FirewallDescribeRule FirewallAction = "DescribeRule"
	FirewallAttach       FirewallAction = "Attach"
	FirewallDetach       FirewallAction = "Detach"
)

// FirewallChange is a call that the cloud accepted.
type FirewallChange struct {
	// When.
	At metav1.MicroTime `json:"at"`

	// What was done.
	Action FirewallAction `json:"action"`

	// The node that the group was attached to or detached from.
	// +optional
	NodeName string `json:"nodeName,omitempty"`

	// The rules, the interface or the group.
	Detail string `json:"detail"`
}
