package pool

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
)

// hasMoveRequest reports whether a claim's request for a move has yet to be passed on, or to be cleared away.
func hasMoveRequest(claim *v1alpha1.ExternalIPClaim, member *v1alpha1.ExternalIP) bool {
	return member != nil && member.ResourceVersion != "" &&
		(metav1.HasAnnotation(claim.ObjectMeta, v1alpha1.AnnotationMoveTo) || movesForClaim(member))
}

func movesForClaim(member *v1alpha1.ExternalIP) bool {
	return metav1.HasAnnotation(member.ObjectMeta, v1alpha1.AnnotationMovesForClaim)
}

// relayMove passes a team's request to the member, which it may not write, and removes it once that has answered. It
// reads the claim afresh, since an answered request that the cache still shows would move the address twice.
func (r *Reconciler) relayMove(
	ctx context.Context, cached *v1alpha1.ExternalIPClaim, member *v1alpha1.ExternalIP,
) error {
	claim, err := kube.FindIn[v1alpha1.ExternalIPClaim](ctx, r.Live, client.ObjectKeyFromObject(cached))
	if claim == nil || claim.UID != cached.UID {
		return err
	}
	node, asks := claim.Annotations[v1alpha1.AnnotationMoveTo]
	_, underWay := member.RequestedMove()
	changed := member.DeepCopy()
	switch {
	case asks && underWay, !asks && !movesForClaim(member):
		return nil
	case asks && !movesForClaim(member):
		metav1.SetMetaDataAnnotation(&changed.ObjectMeta, v1alpha1.AnnotationMoveTo, node)
		metav1.SetMetaDataAnnotation(&changed.ObjectMeta, v1alpha1.AnnotationMovesForClaim, "true")
		return kube.Patch(ctx, r.Client, member, changed)
	}
	// The request is answered or withdrawn. A stale member may show the answer to an earlier one.
	if asks {
		current, err := kube.Find[v1alpha1.ExternalIP](ctx, r.Live, member.Name)
		if current == nil || current.ResourceVersion != member.ResourceVersion {
			return err
		}
		answered := claim.DeepCopy()
		delete(answered.Annotations, v1alpha1.AnnotationMoveTo)
		if err := kube.Patch(ctx, r.Client, claim, answered); err != nil {
			return err
		}
	}
	delete(changed.Annotations, v1alpha1.AnnotationMoveTo)
	delete(changed.Annotations, v1alpha1.AnnotationMovesForClaim)
	return kube.Patch(ctx, r.Client, member, changed)
}
