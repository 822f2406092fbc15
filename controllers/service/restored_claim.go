package service

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/timing"
)

// deleteRestoredClaim deletes a claim from a backup whose Service has not come. Backup tools drop owner references, so
// nothing else ever would. It returns when to look again.
func (r *Reconciler) deleteRestoredClaim(ctx context.Context, claim *v1alpha1.ExternalIPClaim) (time.Time, error) {
	if claim == nil || !madeByOperator(claim) || len(recordedUsers(claim)) > 0 {
		return time.Time{}, nil
	}
	member, err := lookup.MemberOf(ctx, r.Client, claim)
	if member == nil || member.Status.RestoredAt == nil || !r.Scope.Has(member) {
		return time.Time{}, err
	}
	due := timing.Latest(member.Status.RestoredAt.Time, claim.CreationTimestamp.Time).Add(r.Timing.Restore)
	switch now := r.Timing.Now(); {
	case now.Sub(member.Status.RestoredAt.Time) > 3*r.Timing.Restore:
		return time.Time{}, nil // It has lost its owner long after the restore, to a deletion with --cascade=orphan.
	case now.Before(due):
		return due, nil
	}
	service, err := kube.FindIn[corev1.Service](ctx, r.Live, client.ObjectKeyFromObject(claim))
	if err != nil || service != nil && asksForAddress(service) {
		return time.Time{}, err
	}
	return time.Time{}, r.remove(ctx, claim)
}
