package pod

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/podaddress"
	"externalip.dev/operator/pkg/problems"
)

// ownClaim returns the claim of a pod that asks a pool for one. A StatefulSet's claims outlive its pods, as its
// volumes do. Any other pod's claim goes with it, and the pool keeps the IP only if the pod's name may come again.
func ownClaim(pod *corev1.Pod, pool string) *v1alpha1.ExternalIPClaim {
	claim := &v1alpha1.ExternalIPClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		Spec:       v1alpha1.ExternalIPClaimSpec{PoolName: pool, PodName: v1alpha1.PodName(pod.Name)},
	}
	if owner := metav1.GetControllerOf(pod); owner == nil || owner.Kind != "StatefulSet" {
		claim.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)},
		}
		claim.Labels = map[string]string{v1alpha1.LabelPodName: pod.Name}
		if neverReturns(pod) {
			claim.Annotations = map[string]string{v1alpha1.AnnotationSingleUse: "true"}
		}
	}
	return claim
}

// neverReturns reports whether no later pod will have this one's name. Its own annotation overrules the guess.
func neverReturns(pod *corev1.Pod) bool {
	if said, has := pod.Annotations[v1alpha1.AnnotationSingleUse]; has {
		return strings.EqualFold(said, "true")
	}
	// Some controllers, such as Agones, name a pod after an owner whose name was generated.
	owner := metav1.GetControllerOfNoCopy(pod)
	return hasGeneratedName(pod) || owner != nil && owner.Name == pod.Name && generatedSuffix.MatchString(pod.Name)
}

// generatedSuffix has the characters that the API server makes names from.
var generatedSuffix = regexp.MustCompile(`-[bcdfghjklmnpqrstvwxz2456789]{5}$`)

// hasGeneratedName reports whether the API server made a pod's name up. Some controllers set generateName beside a
// name of their own.
func hasGeneratedName(pod *corev1.Pod) bool {
	const randomLength = 5
	prefix := pod.GenerateName[:min(len(pod.GenerateName), validation.DNS1123LabelMaxLength-randomLength)]
	suffix, prefixed := strings.CutPrefix(pod.Name, prefix)
	return prefix != "" && prefixed && len(suffix) == randomLength
}

// ReconcileOwnClaim is the part of Reconcile that can lead to a change in the cloud, for a plan.
func (r *Reconciler) ReconcileOwnClaim(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	pod, err := kube.FindIn[corev1.Pod](ctx, r.Client, request.NamespacedName)
	if pod == nil {
		return reconcile.Result{}, err
	}
	if facts.Ended(pod) {
		return reconcile.Result{}, r.deleteOwnClaim(ctx, pod)
	}
	if pool, asks := podaddress.ClaimsFrom(pod); asks {
		_, err = r.createOwnClaim(ctx, pod, pool)
	}
	return reconcile.Result{}, err
}

// needsClaim reports whether a pod's claim has gone. While its member stands in for it, the pool decides that, unless
// the claim was for a single use: the pool then holds the member until the pod has made it again.
func needsClaim(use podaddress.Use) bool {
	return use.Claim == nil || use.Claim.UID == "" && use.IP != nil && use.IP.Spec.ClaimRef.SingleUse
}

// createOwnClaim returns why the pod has no claim yet. It makes none for a pool that does not exist, since a claim's
// pool is immutable and a StatefulSet's claim would keep the typo.
func (r *Reconciler) createOwnClaim(ctx context.Context, pod *corev1.Pod, poolName string) (problems.Problem, error) {
	pending := problems.Because(v1alpha1.ReasonNoAddress, "claim "+pod.Name+" has no address")
	pool, err := kube.Find[v1alpha1.ExternalIPPool](ctx, r.Client, poolName)
	switch {
	case err != nil:
		return pending, err
	case pool == nil:
		cause := fmt.Sprintf("the annotation %s names %q, and there is no such pool",
			v1alpha1.AnnotationClaimFrom, poolName)
		return problems.NoSuchPool(poolName).WithCause(cause), nil
	case !r.Scope.Has(pool) || pod.DeletionTimestamp != nil:
		return pending, nil
	}
	err = r.Client.Create(ctx, ownClaim(pod, poolName))
	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return pending, nil
	case apierrors.IsNotFound(err):
		return problems.Because(v1alpha1.ReasonClaimRefused, "the pod's claim cannot be created: "+err.Error()).
			WithRemedy("install the CRD of ExternalIPClaims again"), nil
	case kube.IsRefusal(err):
		return problems.Because(v1alpha1.ReasonClaimRefused, "the API server refuses the pod's claim: "+err.Error()).
			WithRemedy("check the namespace's quota, and that the pod's name has at most 63 characters"), nil
	}
	return pending, client.IgnoreAlreadyExists(err)
}

// updateOwnClaim makes a pod the owner of its claim again after a restore, and keeps the claim's marks current.
func (r *Reconciler) updateOwnClaim(ctx context.Context, pod *corev1.Pod, claim *v1alpha1.ExternalIPClaim) error {
	_, asks := podaddress.ClaimsFrom(pod)
	if !asks || claim == nil || !lostItsOwner(claim) && !metav1.IsControlledBy(claim, pod) {
		return nil
	}
	wanted, updated := ownClaim(pod, claim.Spec.PoolName), claim.DeepCopy()
	if lostItsOwner(claim) {
		updated.OwnerReferences = append(updated.OwnerReferences, wanted.OwnerReferences...)
	}
	delete(updated.Labels, v1alpha1.LabelPodName)
	delete(updated.Annotations, v1alpha1.AnnotationSingleUse)
	updated.Labels = labels.Merge(updated.Labels, wanted.Labels)
	updated.Annotations = labels.Merge(updated.Annotations, wanted.Annotations)
	if equality.Semantic.DeepEqual(claim, updated) {
		return nil
	}
	return kube.Patch(ctx, r.Client, claim, updated)
}

// deleteOwnClaim frees the address of a pod that has ended. An evicted pod can stay for weeks, and its claim would be
// billed and keep its replacement from getting one.
func (r *Reconciler) deleteOwnClaim(ctx context.Context, pod *corev1.Pod) error {
	if _, asks := podaddress.ClaimsFrom(pod); !asks {
		return nil
	}
	claim, err := kube.FindIn[v1alpha1.ExternalIPClaim](ctx, r.Client, client.ObjectKeyFromObject(pod))
	if claim == nil || !metav1.IsControlledBy(claim, pod) && !lostItsOwner(claim) {
		return err
	}
	return r.deleteClaim(ctx, claim)
}

func (r *Reconciler) deleteClaim(ctx context.Context, claim *v1alpha1.ExternalIPClaim) error {
	unchanged := client.Preconditions{UID: &claim.UID, ResourceVersion: &claim.ResourceVersion}
	return client.IgnoreNotFound(r.Client.Delete(ctx, claim, unchanged))
}

// otherPool points out a claim that the pod's annotation no longer describes. The claim keeps its address.
func otherPool(pod *corev1.Pod, claim *v1alpha1.ExternalIPClaim) problems.Problem {
	pool, asks := podaddress.ClaimsFrom(pod)
	if !asks || claim == nil || claim.Spec.PoolName == pool {
		return problems.Problem{}
	}
	cause := fmt.Sprintf("the annotation %s names pool %q, but the pod keeps its claim on pool %s",
		v1alpha1.AnnotationClaimFrom, pool, claim.Spec.PoolName)
	return problems.Because(v1alpha1.ReasonClaimConflict, cause).
		WithRemedy("to change pools, delete claim " + claim.Name + ", which gives the pod another IP")
}
