package provider

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"externalip.dev/operator/api/v1alpha1"
)

// Parts are the larger features that only some clouds have. Each is nil where the cloud lacks it.
type Parts struct {
	Locations    Locations
	Tracker      Tracker
	EphemeralIPs EphemeralIPs
	PodNetwork   PodNetwork
	// A cloud has at most one of these two. With neither, no ExternalIPFirewall becomes Ready.
	SecurityGroups SecurityGroups
	VPCRules       VPCRules
}

// Firewalls returns what either kind of firewall can do, or nil.
func (p Parts) Firewalls() Firewalls {
	if p.VPCRules != nil {
		return p.VPCRules
	}
	return p.SecurityGroups
}

// Locations are the parts of a region, in a cloud that binds an address only within its own. No method makes a call.
type Locations interface {
	// NodeLocation returns the Location that an address must have to be bound to the node, or "" if it does not say.
	NodeLocation(node *corev1.Node) string
	// RequestedLocation returns the Location that the options insist on, or "".
	RequestedLocation(options v1alpha1.CloudOptions) string
}

// Tracker follows writes that are operations: the cloud accepts one, and says later how it went. The provider's reads
// follow those operations, also the ones that an earlier process began.
type Tracker interface {
	// Progress says what the reads so far have shown of the last write to an address, without a call.
	Progress(addressID string) Progress
	// Resume says that this process has begun to lead, so that what it read as a standby is not taken to be complete.
	Resume()
}

// Progress is how far an operation has got. It is zero if none is known.
type Progress struct {
	Operation Operation
	// BeganAt is when it was first seen. EndedAt is when it was found to have ended, and is zero while it runs.
	BeganAt, EndedAt time.Time
	// Err is why it failed.
	Err error
}

// Running reports whether there is an operation, and it has not been seen to end.
func (p Progress) Running() bool { return p.Operation != "" && p.EndedAt.IsZero() }

// EphemeralIPs are for a cloud in which an interface has one external IP, so that an ephemeral one must be removed
// before an address is bound. The node has none in between. Associate refuses an interface that has any.
//
// An Instance is Busy until such a call has been carried out, and then shows any Failure.
type EphemeralIPs interface {
	// RemoveEphemeralIP removes the one that the interface was read with.
	RemoveEphemeralIP(ctx context.Context, instanceID string, from Interface) error
	// AddEphemeralIP gives a new one to an interface that has no external IP, with the tier and the policy of like.
	AddEphemeralIP(ctx context.Context, instanceID string, to Interface, like PublicIP) error
}

// PodNetwork is the network plugin of a cloud in which a pod's own IP can take an address. Instances then shows the
// private IPs that pods may have. No method makes a call.
type PodNetwork interface {
	// DaemonSet names the one that has the plugin's settings.
	DaemonSet() types.NamespacedName
	// KeepsSource reports whether a plugin with these containers lets a pod's connections to the Internet out with the
	// pod's own IP as their source, and not the node's.
	KeepsSource(plugin []corev1.Container, pod *corev1.Pod) bool
	// HowToKeepSource is a remedy for a pod whose connections do not.
	HowToKeepSource() string
}
