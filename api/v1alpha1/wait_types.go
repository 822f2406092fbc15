package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WaitKind is what an ExternalIP waits for.
type WaitKind string

// The kinds of wait.
const (
	WaitAllocation   WaitKind = "Allocation"
	WaitAdoption     WaitKind = "Adoption"
	WaitBinding      WaitKind = "Binding"
	WaitUnbinding    WaitKind = "Unbinding"
	WaitRelease      WaitKind = "Release"
	WaitUpdate       WaitKind = "Update"
	WaitTakeOver     WaitKind = "TakeOver"
	WaitOutcome      WaitKind = "Outcome"
	WaitTurn         WaitKind = "Turn"
	WaitCloud        WaitKind = "Cloud"
	WaitDeletion     WaitKind = "Deletion"
	WaitWithdrawal   WaitKind = "Withdrawal"
	WaitNodeIdentity WaitKind = "NodeIdentity"
	WaitVacantNode   WaitKind = "VacantNode"
	WaitStandby      WaitKind = "Standby"
)

// Wait is something that an ExternalIP waits for.
type Wait struct {
	// What it waits for, such as Allocation, Binding or VacantNode.
	For WaitKind `json:"for"`

	// When the wait began.
	Since metav1.MicroTime `json:"since"`

	// Whether it has passed its deadline.
	// +optional
	Overdue bool `json:"overdue,omitempty"`
}
