package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// LoadBalancerClass in a Service's spec.loadBalancerClass asks for an address in place of a cloud load balancer.
const LoadBalancerClass = KeyPrefix + "address"

// ConditionServiceReady on a Service of ours is true while its address is on a node and serves all its ports.
const ConditionServiceReady = KeyPrefix + "ready"

// ServiceRules say what the Services that have an address of a pool may do.
type ServiceRules struct {
	// The ports that a Service may use. It takes them over on the private IP of the node that has its address, so
	// leave out those that the nodes need, such as 22 and 10250. If you remove a port from this list, the
	// Services that already use it keep it. Under bindTo: Pod this list limits nothing, since a bound pod is reachable
	// on every port that its interface's security groups allow.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	AllowedPorts []PortRange `json:"allowedPorts"`
}

// PortRange is one port, or the ports from port to endPort.
//
// +kubebuilder:validation:XValidation:rule=`!has(self.endPort) || self.endPort >= self.port`,message="endPort must not be less than port"
type PortRange struct {
	// The protocol, which is TCP or UDP.
	// +kubebuilder:default=TCP
	// +optional
	Protocol PortProtocol `json:"protocol,omitempty"`

	// The port, or the first of the range.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`

	// The last port of the range.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +optional
	EndPort int32 `json:"endPort,omitempty"`
}

// PortProtocol is a transport protocol, spelt as in a Service.
//
// +kubebuilder:validation:Enum=TCP;UDP
type PortProtocol string

// MaxEndpointNodes is the most nodes that each list of EndpointNodes takes.
const MaxEndpointNodes = 256

// EndpointNodes says where the endpoints of a Service with externalTrafficPolicy: Local are. Its address goes only to
// a node that is listed as ready, and that the pool's claims.nodeSelector matches.
type EndpointNodes struct {
	// The nodes that have a ready endpoint.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=253
	// +listType=atomic
	// +optional
	Ready []string `json:"ready,omitempty"`

	// The other nodes that have an endpoint which is not terminating, and so may become ready.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=253
	// +listType=atomic
	// +optional
	NotReady []string `json:"notReady,omitempty"`

	// In place of those, under bindTo: Pod, the endpoint to whose own IP the address goes. Without one it goes nowhere.
	// +optional
	Pod PodName `json:"pod,omitempty"`
}

// ClaimServices are the Services that share the address of a claim.
type ClaimServices struct {
	// Their names, oldest first.
	// +listType=atomic
	Names []string `json:"names"`

	// The nodes that have an endpoint of each of those with externalTrafficPolicy: Local.
	// +optional
	EndpointNodes *EndpointNodes `json:"endpointNodes,omitempty"`
}

// MadeForService reports whether the operator made a claim, for the Service of the same name. Whoever can write the
// claim can make it say so.
func (c *ExternalIPClaim) MadeForService() bool {
	owner := metav1.GetControllerOfNoCopy(c)
	return c.Labels[LabelServiceName] == c.Name && c.Name != "" ||
		owner != nil && owner.APIVersion == "v1" && owner.Kind == "Service" && owner.Name == c.Name
}

// ForService reports whether a claim's address serves Services, and so follows no pod.
func (c *ExternalIPClaim) ForService() bool { return c.MadeForService() || c.Status.Services != nil }

// EndpointNodes returns nil if any node can deliver the traffic of the claim's Services.
func (c *ExternalIPClaim) EndpointNodes() *EndpointNodes {
	if c.Status.Services != nil {
		return c.Status.Services.EndpointNodes
	}
	return c.Spec.EndpointNodes
}

// ServiceRules returns nil unless the pool exists and allows Services.
func (p *ExternalIPPool) ServiceRules() *ServiceRules {
	if p == nil || p.Spec.Claims == nil {
		return nil
	}
	return p.Spec.Claims.Services
}
