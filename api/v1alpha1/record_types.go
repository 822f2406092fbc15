package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// These are the records in an ExternalIP's status, from which a new leader goes on after a crash.

// Attempt is saved before the cloud is asked for an address, so that the result can be found again.
type Attempt struct {
	// An id that is sent with the call, so that the operator can find the address if the reply is lost.
	ID string `json:"id"`

	// When the call went out. Unset once its outcome is known.
	// +optional
	SentAt *metav1.MicroTime `json:"sentAt,omitempty"`

	// An address that the cloud has promised and not yet delivered.
	// +optional
	AddressID string `json:"addressID,omitempty"`
}

// BindingPhase says how far a binding has got.
//
// +kubebuilder:validation:Enum=Requested;Bound;Refused;Unbinding;Leaving
type BindingPhase string

// The phases of a binding.
const (
	// BindingRequested means that the call may have gone out, and the address has not been seen there yet.
	BindingRequested BindingPhase = "Requested"
	// BindingBound means that the address has been seen there.
	BindingBound BindingPhase = "Bound"
	// BindingRefused means that the cloud refused the call.
	BindingRefused BindingPhase = "Refused"
	// BindingUnbinding means that the call that unbinds the address may have gone out.
	BindingUnbinding BindingPhase = "Unbinding"
	// BindingLeaving means that the cloud has accepted the call that unbinds the address.
	BindingLeaving BindingPhase = "Leaving"
)

// Binding is saved before the cloud is asked to associate.
type Binding struct {
	// The node that was chosen.
	NodeName string `json:"nodeName"`

	// Its instance.
	InstanceID string `json:"instanceID"`

	// The network interface of that instance, once it is known.
	// +optional
	InterfaceID string `json:"interfaceID,omitempty"`

	// How far the binding has got.
	// +optional
	Phase BindingPhase `json:"phase,omitempty"`

	// The pod that is followed.
	// +optional
	PodUID types.UID `json:"podUID,omitempty"`

	// That pod's own IP, if the address is bound to that and not to the node.
	// +optional
	PodIP string `json:"podIP,omitempty"`

	// The node's first answer to spec.failover.probe. The probe never moves the address off a node that has not
	// answered.
	// +optional
	ProbeAnswer *ProbeAnswer `json:"probeAnswer,omitempty"`

	// When the call went out, or the address was found in place. It is unset in the phases Refused and Leaving.
	// +optional
	Since *metav1.MicroTime `json:"since,omitempty"`
}

// Place is a node and its instance.
type Place struct {
	// The node. It is empty if the instance has none in this cluster.
	// +optional
	NodeName string `json:"nodeName,omitempty"`

	// The instance.
	// +optional
	InstanceID string `json:"instanceID,omitempty"`
}

// Move is saved before the first call of a move, so that the address can go back if the move fails.
type Move struct {
	// Where the address was.
	From Place `json:"from"`

	// Where it is going.
	To Place `json:"to"`

	// The pod that it follows there.
	// +optional
	PodUID types.UID `json:"podUID,omitempty"`

	// That pod's own IP, if the address is going to that.
	// +optional
	PodIP string `json:"podIP,omitempty"`

	// When the first call went out.
	Since metav1.MicroTime `json:"since"`

	// Whether the move is a single call. Otherwise the address is unbound first.
	// +optional
	SingleCall bool `json:"singleCall,omitempty"`

	// When addresses wait for each other's nodes, they leave before there is room. This is the ExternalIP for which it
	// has left its node. No other may take that node.
	// +optional
	SwapWith string `json:"swapWith,omitempty"`

	// Whether a swap is being undone. The address waits to go back, and one that has taken its node makes room.
	// +optional
	GoingBack bool `json:"goingBack,omitempty"`
}

// PlannedMove is a failover that is not due yet.
type PlannedMove struct {
	// When it is due.
	At metav1.MicroTime `json:"at"`

	// The node that the address would go to now. It is empty if there is none, and then the address stays.
	// +optional
	NodeName string `json:"nodeName,omitempty"`
}

// TakeOver is saved before an address is retagged away from another cluster.
type TakeOver struct {
	// The value of takeOverFrom that this record is about.
	From ClusterID `json:"from"`

	// The other cluster's instance, from which the address may be taken.
	// +optional
	InstanceID string `json:"instanceID,omitempty"`

	// When the address was retagged. Unset once the other cluster has had time to notice.
	// +optional
	Since *metav1.MicroTime `json:"since,omitempty"`

	// Whether the address has been this cluster's since takeOverFrom was set. It is then not taken again.
	// +optional
	Spent bool `json:"spent,omitempty"`
}
