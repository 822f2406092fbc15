package v1alpha1

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Failover moves an address to a standby without waiting for Kubernetes to mark its node or pod as not Ready. A
// standby is another node that the address could go to.
type Failover struct {
	// Moves the address when its node stops answering this probe and a standby answers it. Write {} to use the
	// defaults.
	// +optional
	Probe *Probe `json:"probe,omitempty"`

	// If true, the address leaves a node that is cordoned, is being deleted, or has an autoscaler's taint for
	// removal, as soon as there is a standby.
	// +optional
	WhenDraining bool `json:"whenDraining,omitempty"`
}

// Probe is a TCP connection from the operator to a node's InternalIP.
type Probe struct {
	// The port that the operator connects to. Defaults to the kubelet's port.
	// +optional
	TCPSocket *TCPSocket `json:"tcpSocket,omitempty"`

	// How often the operator connects. Defaults to 1s, and must be at least 250ms.
	// +kubebuilder:validation:XValidation:rule=`duration(self) >= duration("250ms")`,message="must be at least 250ms"
	// +optional
	Period *Duration `json:"period,omitempty"`

	// How many probes in a row the node must fail before the address moves. Defaults to 3.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	// +optional
	FailureThreshold int32 `json:"failureThreshold,omitempty"`
}

// TCPSocket is a port of a node.
type TCPSocket struct {
	// The port on the node's InternalIP.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`
}

// ProbeAnswer records that a node has answered a probe. After a restart, the operator can then still tell a node that
// has failed from a port that was never open.
type ProbeAnswer struct {
	// The port that answered.
	Port int32 `json:"port"`

	// When the operator noted the first answer.
	At metav1.MicroTime `json:"at"`
}

// Interval returns period or its default.
func (p *Probe) Interval() time.Duration { return p.Period.Or(time.Second) }

// Threshold returns failureThreshold or its default.
func (p *Probe) Threshold() int { return int(cmp.Or(p.FailureThreshold, 3)) }

// Probe returns spec.failover.probe, or nil.
func (ip *ExternalIP) Probe() *Probe {
	if ip.Spec.Failover == nil {
		return nil
	}
	return ip.Spec.Failover.Probe
}

// LeavesDrainingNode returns spec.failover.whenDraining.
func (ip *ExternalIP) LeavesDrainingNode() bool {
	return ip.Spec.Failover != nil && ip.Spec.Failover.WhenDraining
}

// RequestedMove returns the node that the annotation externalip.dev/move-to names, which is empty for any.
func (ip *ExternalIP) RequestedMove() (node string, requested bool) {
	node, requested = ip.Annotations[AnnotationMoveTo]
	return node, requested
}

// PicksItsNode reports whether the operator chooses the address's node, as it does for a floating or following one.
func (ip *ExternalIP) PicksItsNode() bool {
	mode := ip.PlacementMode()
	return !ip.ObserveOnly() && (mode == PlacementFloating || mode == PlacementFollowing)
}
