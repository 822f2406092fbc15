package service

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/facts"
)

// saveClaim makes the Service's claim, or tells it where the endpoints are. The rest of its spec is the user's.
func (r *Reconciler) saveClaim(ctx context.Context, in input, sources []discoveryv1.EndpointSlice) error {
	nodes := endpointNodes(in.service, sources, func(node string) int { return r.rank(ctx, in, node) })
	if in.claim == nil {
		err := r.Client.Create(ctx, &v1alpha1.ExternalIPClaim{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: in.service.Namespace, Name: in.service.Name,
				OwnerReferences: []metav1.OwnerReference{controlledBy(in.service)},
			},
			Spec: v1alpha1.ExternalIPClaimSpec{PoolName: in.askedPool(), EndpointNodes: nodes},
		})
		if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return nil // The Service is about to go too.
		}
		return behindIfExists(err)
	}
	if equality.Semantic.DeepEqual(in.claim.Spec.EndpointNodes, nodes) {
		return nil
	}
	claim := in.claim.DeepCopy()
	claim.Spec.EndpointNodes = nodes
	return kube.Patch(ctx, r.Client, in.claim, claim)
}

// rank is highest for the node that has the address, and next for those that it may go to.
func (r *Reconciler) rank(ctx context.Context, in input, name string) int {
	if in.member == nil {
		return 0
	}
	if name == in.member.Status.NodeName {
		return 2
	}
	node, _ := kube.Find[corev1.Node](ctx, r.Client, name) // One that cannot be read comes last.
	selector, _ := facts.Selector(in.member.Spec.ClaimRef.NodeSelector)
	if node != nil && selector.Matches(labels.Set(node.Labels)) {
		return 1
	}
	return 0
}

// removeOutdatedClaim takes the API server's word on the Service, since the claim may be newer than the cache.
func (r *Reconciler) removeOutdatedClaim(ctx context.Context, in input) error {
	live, err := kube.FindIn[corev1.Service](ctx, r.Live, client.ObjectKeyFromObject(in.service))
	if err != nil || live == nil || live.ResourceVersion != in.service.ResourceVersion {
		return err
	}
	return r.remove(ctx, in.claim)
}

// removeClaimOfNoService deletes the claim of a Service that is gone, or asks for no address any more. While the
// Service is being deleted, the claim is left to the garbage collector, which may have been told to orphan it.
func (r *Reconciler) removeClaimOfNoService(ctx context.Context, claim *v1alpha1.ExternalIPClaim) error {
	if claim == nil || !claim.ForService() {
		return nil
	}
	pool, err := kube.Find[v1alpha1.ExternalIPPool](ctx, r.Client, claim.Spec.PoolName)
	if err != nil || pool != nil && !r.Scope.Has(pool) {
		return err
	}
	live, err := kube.FindIn[corev1.Service](ctx, r.Live, client.ObjectKeyFromObject(claim))
	if err != nil || live != nil && asksForAddress(live) {
		return err
	}
	if live != nil {
		if err := r.removeCondition(ctx, live); err != nil {
			return err
		}
	}
	return r.remove(ctx, claim)
}

// removeCondition tidies a Service whose type was changed. The API server has cleared its IP.
func (r *Reconciler) removeCondition(ctx context.Context, old *corev1.Service) error {
	service := old.DeepCopy()
	meta.RemoveStatusCondition(&service.Status.Conditions, v1alpha1.ConditionServiceReady)
	return r.saveStatus(ctx, old, service)
}

// remove deletes an object if it is as the cache shows it.
func (r *Reconciler) remove(ctx context.Context, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	current := client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
	return client.IgnoreNotFound(r.Client.Delete(ctx, object, current))
}
