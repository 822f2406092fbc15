package v1alpha1

// BindTo is the private IP that an address which follows a pod is bound to.
//
// +kubebuilder:validation:Enum=Node;Pod
type BindTo string

// The values of bindTo.
const (
	BindToNode BindTo = "Node"
	BindToPod  BindTo = "Pod"
)

// PodBinding says how an address reaches the pod that it follows.
type PodBinding struct {
	// Node, the default, makes the address the public IP of the pod's node. Pod binds it to the pod's own IP, so that
	// many addresses share a node. That needs AWS with the VPC CNI, and the pod is then reachable on every port that
	// its interface's security groups allow. A change counts from the next binding.
	// +optional
	BindTo BindTo `json:"bindTo,omitempty"`

	// With bindTo: Pod, accept that connections which the pod opens come from its node's IP and not from this address.
	// That is so unless the VPC CNI has AWS_VPC_K8S_CNI_EXTERNALSNAT=true, or the pod has a security group of its own
	// in strict mode.
	// +optional
	InboundOnly bool `json:"inboundOnly,omitempty"`
}

// Directions says which of a pod's connections use an address that is bound to its own IP.
//
// +kubebuilder:validation:Enum=Inbound;InboundAndOutbound
type Directions string

// The directions.
const (
	DirectionsInbound Directions = "Inbound"
	DirectionsBoth    Directions = "InboundAndOutbound"
)

// BindsToPod reports whether the next binding is to be to a pod's own IP.
func (ip *ExternalIP) BindsToPod() bool {
	return ip.Spec.FollowPod != nil && ip.Spec.FollowPod.BindTo == BindToPod
}

// OnPod reports whether the address is on a pod's own IP or on its way there, and so is not its node's address.
func (ip *ExternalIP) OnPod() bool {
	if binding := ip.Status.Binding; binding != nil {
		return binding.PodIP != ""
	}
	return ip.BindsToPod()
}

// HeldNode returns the node whose own address this is, or "".
func (ip *ExternalIP) HeldNode() string {
	if ip.OnPod() {
		return ""
	}
	return ip.Status.NodeName
}

// FollowsEndpoint reports whether a member goes to the own IP of an endpoint of its claim's Services.
func (ip *ExternalIP) FollowsEndpoint() bool {
	return ip != nil && ip.BindsToPod() && ip.Claimed() && ip.Spec.ClaimRef.EndpointNodes != nil
}

// BindsServiceToPod reports whether a Service's address goes to an endpoint's own IP. member serves its claim, and may
// be nil. One that serves Services already keeps its way, so that an edit of the pool moves nothing.
func (p *ExternalIPPool) BindsServiceToPod(member *ExternalIP) bool {
	floats := member != nil && member.PlacementMode() == PlacementFloating
	return member.FollowsEndpoint() || !floats && p.ServiceRules() != nil && p.Spec.Claims.BindTo == BindToPod
}
