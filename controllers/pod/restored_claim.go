package pod

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
)

// lostItsOwner reports whether a claim was made to go with a pod, and was then restored from a backup. Such tools
// drop owner references, so nothing else would ever delete it.
func lostItsOwner(claim *v1alpha1.ExternalIPClaim) bool {
	return claim.Labels[v1alpha1.LabelPodName] == claim.Name && metav1.GetControllerOfNoCopy(claim) == nil
}

// deleteRestoredClaim deletes a restored claim whose pod has not come. It returns when to look again.
func (r *Reconciler) deleteRestoredClaim(ctx context.Context, key client.ObjectKey) (time.Time, error) {
	claim, err := kube.FindIn[v1alpha1.ExternalIPClaim](ctx, r.Client, key)
	if claim == nil || !lostItsOwner(claim) {
		return time.Time{}, err
	}
	if due := claim.CreationTimestamp.Add(r.Timing.Restore); r.Timing.Now().Before(due) {
		return due, nil
	}
	if pod, err := kube.FindIn[corev1.Pod](ctx, r.Live, key); pod != nil || err != nil {
		return time.Time{}, err
	}
	return time.Time{}, r.deleteClaim(ctx, claim)
}
