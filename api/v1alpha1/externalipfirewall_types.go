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
	// Selects ExternalIPs by their labels. The ports are opened on the nodes that hold their addresses. To select one
	// ExternalIP by its name, match the key externalip.dev/name, which works although the object has no such label.
	// Select a team's addresses by the labels externalip.dev/claim-namespace and externalip.dev/claim-name.
	// +kubebuilder:validation:XValidation:rule=`size(self.?matchLabels.orValue({})) + size(self.?matchExpressions.orValue([])) > 0`,message="must not be empty: set matchLabels or matchExpressions"
	ExternalIPSelector metav1.LabelSelector `json:"externalIPSelector"`

	// The traffic to let in. Each source range of each entry is one rule in the cloud.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:XValidation:rule=`self.map(r, size(r.sourceRanges)).sum() <= 100`,message="a security group takes at most 100 rules, one for each source range of each entry: use a second firewall"
	// +listType=atomic
	Ingress []IngressRule `json:"ingress"`

	// The id of one of your own security groups. If it is set, the operator keeps the rules in that group instead of
	// creating one, and you attach the group to the nodes yourself. You cannot set, change or remove this field later.
	// Google Cloud has no security groups, so this field is not supported there.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule=`self.matches('^sg-[0-9a-z]+$')`,message="must be the id of a security group, such as sg-0abc"
	// +optional
	ExistingGroup string `json:"existingGroup,omitempty"`

	// On AWS, attach the group even to a node whose only group has no tag kubernetes.io/cluster/NAME. The AWS Load
	// Balancer Controller stops working for such a node, so set this only if the cluster does not run it.
	// +optional
	AttachBesideUntaggedGroup bool `json:"attachBesideUntaggedGroup,omitempty"`

	// If true, the operator changes nothing in the cloud for this firewall, even if you delete it. New nodes do not
	// wait for the ports of a paused firewall.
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

	// The port to open, or the first port of a range. TCP and UDP need it, and ICMP must not have it.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +optional
	Port int32 `json:"port,omitempty"`

	// The last port of the range that begins at port. If it is not set, only one port is opened.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +optional
	EndPort int32 `json:"endPort,omitempty"`

	// The IPv4 ranges that the traffic may come from, in CIDR notation. 0.0.0.0/0 allows every source.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	SourceRanges []CIDR `json:"sourceRanges"`

	// A text that the cloud's console shows beside the rule.
	// +kubebuilder:validation:MaxLength=75
	// +kubebuilder:validation:XValidation:rule=`self.matches('^[-A-Za-z0-9 ._:/()#,@+=&;{}!$*\\[\\]]*$')`,message="takes only ASCII letters, digits, spaces and ._-:/()#,@[]+=&;{}!$*"
	// +optional
	Description string `json:"description,omitempty"`
}

// ExternalIPFirewallStatus reports where the ports are open, and records intent before cloud calls.
type ExternalIPFirewallStatus struct {
	// The id of the security group that has the rules. On Google Cloud, what the names of the VPC rules start with.
	// +optional
	GroupID string `json:"groupID,omitempty"`

	// How many nodes hold a selected address and have the ports open.
	// +optional
	NodeCount int32 `json:"nodeCount"`

	// The nodes that hold a selected address or are about to get one. A node that has lost its address stays in the
	// list until the group has been detached from it.
	// +listType=atomic
	// +optional
	Nodes []FirewallNode `json:"nodes,omitempty"`

	// The pool members that the selector picks by name, and what each served when the firewall first selected it. The
	// firewall does not follow such a member to another use.
	// +listType=atomic
	// +optional
	NamedMembers []NamedMember `json:"namedMembers,omitempty"`

	// When the operator last asked the cloud to create the group or to add rules. The operator removes this field
	// once it knows the result of that call.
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

	// Ready says whether the ports are open wherever they should be. Paused is present while spec.paused is true.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// NamedMember is a pool member that a firewall selects by its name.
type NamedMember struct {
	// The name of the ExternalIP.
	Name string `json:"name"`

	// The claim that it served, as NAMESPACE/NAME. It is empty if the member served a node.
	// +optional
	Claim string `json:"claim,omitempty"`
}

// FirewallNode is a network interface on which a firewall opens or closes its ports.
type FirewallNode struct {
	// The name of the Node. It is empty if the instance no longer has a Node.
	// +optional
	Name string `json:"name,omitempty"`

	// The id of the node's instance in the cloud.
	InstanceID string `json:"instanceID"`

	// The id of the network interface, once it is known. If the cloud attaches groups to whole instances, this is the
	// id of the instance.
	// +optional
	InterfaceID string `json:"interfaceID,omitempty"`

	// Whether the operator has seen that the interface has the group, and that the group has every rule.
	// +optional
	Open bool `json:"open,omitempty"`

	// Whether the address has left the node, so that the group is being detached or has just been detached.
	// +optional
	Leaving bool `json:"leaving,omitempty"`

	// How many groups the interface had when the cloud refused it one more. Younger firewalls make room for this one.
	// +optional
	FullWith int32 `json:"fullWith,omitempty"`

	// When the operator asked the cloud to attach the group, or found that it was already attached.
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

// The actions in a cloud that has VPC rules in place of security groups.
const (
	FirewallCreateVPCRule FirewallAction = "CreateVPCRule"
	FirewallUpdateVPCRule FirewallAction = "UpdateVPCRule"
	FirewallDeleteVPCRule FirewallAction = "DeleteVPCRule"
)

// FirewallChange is a call that the cloud accepted.
type FirewallChange struct {
	// When the cloud accepted the change.
	At metav1.MicroTime `json:"at"`

	// The kind of change, such as AddRules or Attach.
	Action FirewallAction `json:"action"`

	// The node that the group was attached to or detached from.
	// +optional
	NodeName string `json:"nodeName,omitempty"`

	// The rules that were changed, or else the network interface or the group that was changed.
	Detail string `json:"detail"`
}
