package service

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
)

// deleteRestoredClaim deletes a claim from a backup whose Service has not come. Backup tools drop owner references, so
// nothing else ever would. It returns when to look again.
func (r *Reconciler) deleteRestoredClaim(ctx context.Context, claim *v1alpha1.ExternalIPClaim) (time.Time, error) {
	if claim == nil || !madeByOperator(claim) || len(recordedUsers(claim)) > 0 {
		return time.Time{}, nil
	}
	member, err := lookup.MemberOf(ctx, r.Client, claim)
	if member == nil || !r.Scope.Has(member) || !restoredTogether(claim, member, r.Timing.Restore) {
		return time.Time{}, err
	}
	if due := claim.CreationTimestamp.Add(r.Timing.Restore); r.Timing.Now().Before(due) {
		return due, nil
	}
	service, err := kube.FindIn[corev1.Service](ctx, r.Live, client.ObjectKeyFromObject(claim))
	if err != nil || service != nil && asksForAddress(service) {
		return time.Time{}, err
	}
	return time.Time{}, r.remove(ctx, claim)
}

// restoredTogether tells a restored claim from one that a user has kept by deleting its Service with --cascade=orphan.
func restoredTogether(claim *v1alpha1.ExternalIPClaim, member *v1alpha1.ExternalIP, within time.Duration) bool {
	restoredAt := member.Status.RestoredAt
	return restoredAt != nil && restoredAt.Sub(claim.CreationTimestamp.Time).Abs() < within
}
