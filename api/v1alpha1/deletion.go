package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Deleting reports whether ip was deleted and must give up its address. Decisions ask this, and never the deletion
// timestamp, since an object whose deletion is blocked is served like any other.
func (ip *ExternalIP) Deleting() bool { return ip.DeletionTimestamp != nil && !ip.DeletionBlocked() }

// DeletionBlocked reports whether ip was deleted and stays because of spec.deletionProtection.
func (ip *ExternalIP) DeletionBlocked() bool {
	return ip.Spec.DeletionProtection && keptByFinalizer(&ip.ObjectMeta)
}

// Deleting reports whether the pool was deleted and must delete its members. See ExternalIP.Deleting.
func (p *ExternalIPPool) Deleting() bool { return p.DeletionTimestamp != nil && !p.DeletionBlocked() }

// DeletionBlocked reports whether the pool was deleted and stays because of spec.deletionProtection.
func (p *ExternalIPPool) DeletionBlocked() bool {
	return p.Spec.DeletionProtection && keptByFinalizer(&p.ObjectMeta)
}

// keptByFinalizer is false once our finalizer is gone: it cannot be added again, so the object may go at any time.
func keptByFinalizer(object *metav1.ObjectMeta) bool {
	return object.DeletionTimestamp != nil && slices.Contains(object.Finalizers, Finalizer)
}
