package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// ExternalIPClaim asks a pool for one address, for the pods of the claim's namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Namespaced,shortName=extipclaim
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="IP",type=string,JSONPath=`.status.publicIPAddress`
// +kubebuilder:printcolumn:name="Pool",type=string,JSONPath=`.spec.poolName`
// +kubebuilder:printcolumn:name="Pod",type=string,JSONPath=`.status.podName`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.status.nodeName`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="ExternalIP",type=string,priority=1,JSONPath=`.status.externalIPName`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule=`size(self.metadata.name) <= 63`,message="metadata.name takes at most 63 characters, since pods use it as a label value"
type ExternalIPClaim struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ExternalIPClaimSpec `json:"spec"`

	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ExternalIPClaimStatus `json:"status,omitempty"`
}

// ExternalIPClaimList is a list of claims.
//
// +kubebuilder:object:root=true
type ExternalIPClaimList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ExternalIPClaim `json:"items"`
}

// ExternalIPClaimSpec says which pool the address comes from, and which pod it follows.
//
// +kubebuilder:validation:XValidation:rule=`has(self.address) ? has(oldSelf.address) && self.address == oldSelf.address : !has(oldSelf.address)`,message="address is immutable; make another claim for another IP"
type ExternalIPClaimSpec struct {
	// The ExternalIPPool that gives the address. Immutable.
	// +kubebuilder:validation:MaxLength=56
	// +kubebuilder:validation:XValidation:rule=`self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')`,message="must be a pool's name, in lower case and without spaces"
	// +kubebuilder:validation:XValidation:rule=`self == oldSelf`,message="is immutable; make another claim to use another pool"
	PoolName string `json:"poolName"`

	// The IP that the claim wants. It gets that IP or none. The pool must have it free, keep it for a deleted claim of
	// this namespace, or select it in spec.existing. Immutable.
	// +kubebuilder:validation:MaxLength=15
	// +kubebuilder:validation:XValidation:rule=`self.matches('^((25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])[.]){3}(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])$')`,message="must be an IPv4 address such as 203.0.113.7"
	// +optional
	Address string `json:"address,omitempty"`

	// The only pod that the address follows. By default it follows a pod that has the label
	// externalip.dev/use=<this claim's name>.
	// +optional
	PodName PodName `json:"podName,omitempty"`

	// How long the address stays with a pod or node that is not Ready, before it moves to another pod. Defaults
	// to 30s.
	// +kubebuilder:validation:XValidation:rule=`duration(self) == duration("0s") || duration(self) >= duration("1ms") && duration(self) <= duration("99999h")`,message="must be 0s, or between 1ms and 99999h"
	// +optional
	FailoverAfter *Duration `json:"failoverAfter,omitempty"`

	// Moves the address to a standby as soon as its node stops answering a probe, or is draining. A probe may only
	// name a TCP port that the claim's pod declares as a hostPort, or as a containerPort together with hostNetwork.
	// The claim of a Service can only probe the kubelet's port, which is the default.
	// +kubebuilder:validation:XValidation:rule=`!has(self.probe) || !has(self.probe.period) || duration(self.probe.period) <= duration("99999h")`,message="probe.period must be at most 99999h"
	// +optional
	Failover *Failover `json:"failover,omitempty"`

	// The operator sets this on a claim that it has made for a Service. It has no effect on any other claim.
	// +optional
	EndpointNodes *EndpointNodes `json:"endpointNodes,omitempty"`
}

// PodName is the name of a pod.
//
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:XValidation:rule=`self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')`,message="must be a pod's name, in lower case and without spaces"
type PodName string

// ExternalIPClaimStatus shows a claim's address to those who can only read its namespace.
type ExternalIPClaimStatus struct {
	// The address. It is known before any pod runs.
	// +optional
	PublicIPAddress string `json:"publicIPAddress,omitempty"`

	// The DNS name of the address. It has one if the pool sets dns.memberDomain.
	// +optional
	DNSName DNSName `json:"dnsName,omitempty"`

	// The member of the pool that serves the claim.
	// +optional
	ExternalIPName string `json:"externalIPName,omitempty"`

	// The node that the address is on.
	// +optional
	NodeName string `json:"nodeName,omitempty"`

	// The pod that the address has followed to that node.
	// +optional
	PodName string `json:"podName,omitempty"`

	// The last bindings of the address since the claim was made, oldest first.
	// +listType=atomic
	// +optional
	History []HistoryEntry `json:"history,omitempty"`

	// The Services that use a claim which you wrote. A claim that the operator made has them as its owners instead.
	// +optional
	Services *ClaimServices `json:"services,omitempty"`

	// If the pool binds to pods' own IPs, which of the pod's connections use the address.
	// +optional
	Directions Directions `json:"directions,omitempty"`

	// Whether the pool gives the claim no address at present. The Ready condition says why.
	// +optional
	Blocked bool `json:"blocked,omitempty"`

	// What you can do about the Ready condition. It is the last part of that condition's message.
	// +optional
	Remedy string `json:"remedy,omitempty"`

	// The generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Ready is true while the address is on the node where it belongs, and that node takes traffic. With spec.failover,
	// FailoverReady is true while that node answers the probe and there is a standby.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ClaimRules say which claims a pool serves. Narrowing them takes no address from a claim or from its node.
type ClaimRules struct {
	// Only claims in the namespaces that match get an address. An empty selector matches every namespace.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`

	// The address of a claim only goes to a node that matches.
	// +kubebuilder:validation:XValidation:rule=`size(self.?matchLabels.orValue({})) + size(self.?matchExpressions.orValue([])) > 0`,message="must not be empty"
	NodeSelector *metav1.LabelSelector `json:"nodeSelector"`

	// The most addresses that one namespace may have, including those that are kept for its deleted claims.
	// Defaults to 5000.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	// +optional
	MaxPerNamespace *int32 `json:"maxPerNamespace,omitempty"`

	// Lets Services with loadBalancerClass: externalip.dev/address have claims. Without this block none does.
	// +optional
	Services *ServiceRules `json:"services,omitempty"`

	PodBinding `json:",inline"`
}

// ClaimReference names the claim that a member serves, or served last.
type ClaimReference struct {
	// The claim's namespace.
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`

	// The claim's name.
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// The claim's UID. It is unset once the claim is deleted, and the address is then kept for a claim of the same
	// name.
	// +optional
	UID types.UID `json:"uid,omitempty"`

	// Whether the claim's name will never come again, so that the address is not kept once the claim is deleted.
	// +optional
	SingleUse bool `json:"singleUse,omitempty"`

	// The nodes that the address may go to, copied from the pool's claims.nodeSelector.
	// +optional
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`

	// Narrows the nodes that a floating address may go to. It is copied from the claim of a Service.
	// +optional
	EndpointNodes *EndpointNodes `json:"endpointNodes,omitempty"`
}

// Claim returns the claim that a member serves, or zero.
func (ip *ExternalIP) Claim() types.NamespacedName {
	if ip.Spec.ClaimRef == nil || ip.Spec.ClaimRef.UID == "" {
		return types.NamespacedName{}
	}
	return ip.LastClaim()
}

// LastClaim returns the claim that a member serves or, if nothing has used it since, served last. Otherwise it
// returns zero.
func (ip *ExternalIP) LastClaim() types.NamespacedName {
	if ip.Spec.ClaimRef == nil || ip.Pool() == "" {
		return types.NamespacedName{}
	}
	return types.NamespacedName{Namespace: ip.Spec.ClaimRef.Namespace, Name: ip.Spec.ClaimRef.Name}
}

// Claimed reports whether ip serves a claim.
func (ip *ExternalIP) Claimed() bool { return ip.Claim().Name != "" }

// NamespaceLimit returns maxPerNamespace. Its default is above any cloud's quota, and bounds the members, watches and
// probes that one namespace can cause.
func (r *ClaimRules) NamespaceLimit() int {
	const byDefault = 5000
	return int(ptr.Deref(r.MaxPerNamespace, byDefault))
}
