package service

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/facts"
)

// saveClaim makes the claim of a group, or tells it who uses it and where the endpoints are. The rest of its spec is
// the user's. wanted means that a Service is to be served, so that common is known.
func (r *Reconciler) saveClaim(ctx context.Context, g group, wanted bool, common *endpointSets) error {
	users, first := g.users(), g.services[0]
	rank := func(node string) nodeRank { return r.rank(ctx, first.member, node) }
	nodes := common.listed(rank)
	if common != nil && common.nodeOf != nil {
		taken := func(pod v1alpha1.PodName) bool {
			rivals, _ := r.claimsBy(ctx, first.service.Namespace, bindingTo(pod)) // At worst, it waits for that pod.
			return yields(g.claim, pod, rivals)
		}
		nodes = &v1alpha1.EndpointNodes{Pod: common.choosePod(chosenPod(g.claim), rank, taken)}
	}
	switch {
	case g.claim == nil && wanted:
		// Any other Service that asks for a missing claim names it in its annotation, and is not served.
		owner := slices.IndexFunc(g.services, func(in input) bool { return namedClaim(in.service) == "" })
		err := r.Client.Create(ctx, newClaim(g.services[owner], nodes))
		if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return nil // The Service is about to go too.
		}
		return behindIfExists(err)
	case len(users) == 0:
		return r.saveUnusedClaim(ctx, g)
	case !wanted && !g.claim.ForService():
		return nil
	case !wanted && first.member.FollowsEndpoint(): // There is no companion to take away, so the address has to leave.
		nodes = &v1alpha1.EndpointNodes{}
	case !wanted:
		nodes = g.claim.EndpointNodes()
	}
	if _, err := r.confirmDepartures(ctx, g.claim, users); err != nil {
		return err
	}
	if err := r.updateClaim(ctx, g.claim, withUsers(g.claim, users, nodes)); err != nil {
		return err
	}
	if !equality.Semantic.DeepEqual(g.claim.EndpointNodes(), nodes) {
		return nil // The claim's change brings another pass.
	}
	return r.passOnEndpoints(ctx, first, nodes)
}

// passOnEndpoints gives a member the endpoints that the cached claim shows. The pool would do the same, but a
// failover must not wait for a pass in which that serves other teams.
func (r *Reconciler) passOnEndpoints(ctx context.Context, in input, nodes *v1alpha1.EndpointNodes) error {
	member := in.member
	if member == nil || in.pool == nil || in.pool.Name != member.Pool() {
		return nil
	}
	usesThem := member.PlacementMode() == v1alpha1.PlacementFloating || member.FollowsEndpoint() && nodes != nil
	frozen := member.Spec.Paused || member.Deleting() || in.pool.Spec.Paused
	if !usesThem || frozen || equality.Semantic.DeepEqual(member.Spec.ClaimRef.EndpointNodes, nodes) {
		return nil
	}
	changed := member.DeepCopy()
	changed.Spec.ClaimRef.EndpointNodes = nodes
	if member.FollowsEndpoint() {
		changed.Spec.FollowPod.Name = nodes.Pod
	}
	if err := kube.Patch(ctx, r.Client, member, changed); !kube.IsRefusal(err) {
		return err
	}
	return nil // The pool reports that.
}

// updateClaim saves the status first, so that a claim which a team takes over is for Services throughout.
func (r *Reconciler) updateClaim(ctx context.Context, old, wanted *v1alpha1.ExternalIPClaim) error {
	if !equality.Semantic.DeepEqual(old.Status, wanted.Status) {
		old = old.DeepCopy()
		old.Status = wanted.Status
		if err := r.Client.Status().Update(ctx, old); err != nil {
			return err
		}
	}
	changed := old.DeepCopy()
	changed.Labels, changed.OwnerReferences, changed.Spec = wanted.Labels, wanted.OwnerReferences, wanted.Spec
	if equality.Semantic.DeepEqual(old, changed) {
		return nil
	}
	return kube.Patch(ctx, r.Client, old, changed)
}

func (r *Reconciler) rank(ctx context.Context, member *v1alpha1.ExternalIP, name string) nodeRank {
	if member == nil {
		return rankNotAllowed
	}
	if name == member.Status.NodeName {
		return rankHolder
	}
	node, _ := kube.Find[corev1.Node](ctx, r.Client, name) // One that cannot be read comes last.
	selector, _ := facts.Selector(cmp.Or(member.Spec.NodeSelector, member.Spec.ClaimRef.NodeSelector))
	switch {
	case node == nil || !selector.Matches(labels.Set(node.Labels)):
		return rankNotAllowed
	case metav1.HasLabel(node.ObjectMeta, corev1.LabelNodeExcludeBalancers):
		return rankExcluded
	}
	return rankAllowed
}

// saveUnusedClaim deletes a claim that the operator made, and takes the Services out of the status of a team's. A
// claim that records no Service is left to deleteRestoredClaim.
func (r *Reconciler) saveUnusedClaim(ctx context.Context, g group) error {
	claim := g.claim
	asksAgain := slices.ContainsFunc(g.services, func(in input) bool { return in.tie() == outdated })
	if claim == nil || len(g.elsewhere) > 0 || asksAgain && !g.replacesClaim() ||
		!asksAgain && len(recordedUsers(claim)) == 0 {
		return nil
	}
	pool, err := kube.Find[v1alpha1.ExternalIPPool](ctx, r.Client, claim.Spec.PoolName)
	if err != nil || pool != nil && !r.Scope.Has(pool) && !asksAgain {
		return err
	}
	gone, err := r.confirmDepartures(ctx, claim, nil)
	switch {
	case err != nil:
		return err
	case !madeByOperator(claim):
		unused := claim.DeepCopy()
		unused.Status.Services = nil
		return r.updateClaim(ctx, claim, unused)
	case gone:
		return r.remove(ctx, claim)
	}
	return nil
}

// confirmDepartures takes the API server's word on the Services that a claim records and that no longer use it, and
// tidies those that got another type. gone is false while one is being deleted, which may orphan the claim.
func (r *Reconciler) confirmDepartures(
	ctx context.Context, claim *v1alpha1.ExternalIPClaim, users []*corev1.Service,
) (gone bool, _ error) {
	gone = true
	departed := sets.New(recordedUsers(claim)...)
	for _, user := range users {
		departed.Delete(user.Name)
	}
	for name := range departed {
		key := client.ObjectKey{Namespace: claim.Namespace, Name: name}
		live, liveErr := kube.FindIn[corev1.Service](ctx, r.Live, key)
		cached, err := kube.FindIn[corev1.Service](ctx, r.caches.services, key)
		switch err = errors.Join(liveErr, err); {
		case err != nil || live == nil:
		case !asksForAddress(live):
			err = r.removeCondition(ctx, live)
		case cached == nil || cached.ResourceVersion != live.ResourceVersion:
			err = kube.ErrBehind
		case live.DeletionTimestamp != nil:
			gone = false
		}
		if err != nil {
			return false, err
		}
	}
	return gone, nil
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
