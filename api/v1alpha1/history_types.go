package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// HistoryEntry is one period that an address spent on an instance.
type HistoryEntry struct {
	// The address. It differs between entries only if the object has been given another.
	IP string `json:"ip"`

	// The node. It is empty if the instance had none in this cluster.
	// +optional
	NodeName string `json:"nodeName,omitempty"`

	// The instance.
	InstanceID string `json:"instanceID"`

	// When the operator bound the address there, or first saw it there. It is unset if that is not known.
	// +optional
	From *metav1.MicroTime `json:"from,omitempty"`

	// When the operator took the address off, or first saw it gone. It is unset while the address is there.
	// +optional
	Until *metav1.MicroTime `json:"until,omitempty"`

	// Why the address came there.
	Cause Cause `json:"cause"`

	// Why it left. The operator saves this before it asks the cloud, so it can be set while until is not.
	// +optional
	EndCause Cause `json:"endCause,omitempty"`
}

// Cause says why an address came to an instance or left it.
type Cause string

// Causes for which an address comes to an instance.
const (
	CauseAssigned  Cause = "Assigned"
	CauseRepaired  Cause = "Repaired"
	CauseMovedBack Cause = "MovedBack"
	CauseFound     Cause = "Found"
)

// Causes for which the operator takes an address off an instance.
const (
	CauseSpecChanged    Cause = "SpecChanged"
	CauseObjectDeleted  Cause = "ObjectDeleted"
	CauseNodeDeleted    Cause = "NodeDeleted"
	CauseNodeNotReady   Cause = "NodeNotReady"
	CauseNodeDraining   Cause = "NodeDraining"
	CauseNodeDeselected Cause = "NodeDeselected"
	CausePodUnavailable Cause = "PodUnavailable"
	CauseUnassigned     Cause = "Unassigned"
	CauseTakenOver      Cause = "TakenOver"
	CauseProbeFailed    Cause = "ProbeFailed"
	CauseMoveRequested  Cause = "MoveRequested"
)

// Causes for which an entry ends without a call from the operator.
const (
	CauseDetached      Cause = "Detached"
	CauseMovedByOthers Cause = "MovedByOthers"
	CauseMissing       Cause = "Missing"
	CauseLost          Cause = "Lost"
	CauseGivenUp       Cause = "GivenUp"
)

// CauseUnrecorded stands for whatever an operator or a CRD without status.history did not record.
const CauseUnrecorded Cause = "Unrecorded"

var causeDescriptions = map[Cause]string{
	CauseAssigned:       "the spec or the pool chose the node",
	CauseRepaired:       "it was put back after it had been detached",
	CauseMovedBack:      "it went back because a move was given up",
	CauseFound:          "it was found there",
	CauseSpecChanged:    "the spec no longer named the node",
	CauseObjectDeleted:  "the ExternalIP was deleted",
	CauseNodeDeleted:    "the instance no longer had a Node",
	CauseNodeNotReady:   "the node was not Ready for too long",
	CauseNodeDraining:   "the node was draining and another one waited",
	CauseNodeDeselected: "the node no longer matched spec.nodeSelector",
	CausePodUnavailable: "the pod that it followed had gone or was not Ready",
	CauseUnassigned:     "the pool no longer assigned it to the node",
	CauseTakenOver:      "this cluster took it over from another",
	CauseProbeFailed:    "the node stopped answering the probe",
	CauseMoveRequested:  "somebody requested a move",
	CauseDetached:       "somebody else unbound it, or the instance ended",
	CauseMovedByOthers:  "somebody else moved it",
	CauseMissing:        "the cloud did not show the address",
	CauseLost:           "the address no longer exists",
	CauseGivenUp:        "the ExternalIP no longer had this address",
	CauseUnrecorded:     "the cause was not recorded",
}

// Describe puts a cause into words. One from a later release is returned as it is.
func (c Cause) Describe() string {
	if description, known := causeDescriptions[c]; known {
		return description
	}
	return string(c)
}
