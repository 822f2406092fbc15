// Package pod tells labelled pods their address, through annotations, a label and a readiness gate. It also makes the
// claims of pods that ask for one each.
package pod

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/podaddress"
)

const workers = 8

// Reconciler is the only writer of Pods.
type Reconciler struct {
	kube.Cluster
	Timing   timing.Timing
	Identify facts.Identify

	// activating is held from the search for other pods with the label externalip.dev/active until a pod has it.
	activating sync.Mutex
}

// SetupWithManager registers the controller.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	cache := mgr.GetCache()
	controller := kube.NewController(mgr, "pod", workers, r.Timing).
		WatchesRawSource(kube.Watch(cache, nil, kube.Itself[*corev1.Pod])).
		WatchesRawSource(kube.Watch(cache, answerChanged, r.podsOf)).
		WatchesRawSource(kube.Watch(cache, nil, r.podsOfClaim)).
		WatchesRawSource(kube.Watch(cache, instanceChanged, r.podsOn)).
		WatchesRawSource(kube.Watch(cache, kube.SpecChanged, r.podsOfPool))
	return errors.Join(controller.Complete(r), r.setUpNamedPods(mgr))
}

// answerChanged ignores whatever no pod is told.
func answerChanged(old, current *v1alpha1.ExternalIP) bool {
	before, after := records.BindingOf(&old.Status), records.BindingOf(&current.Status)
	return kube.LocationChanged(old, current) || old.OwnDNSName() != current.OwnDNSName() ||
		old.Status.PrivateIPAddress != current.Status.PrivateIPAddress ||
		current.Spec.FollowPod != nil && (before.PodUID != after.PodUID || before.InstanceID != after.InstanceID)
}

func (r *Reconciler) podsOf(ctx context.Context, ip *v1alpha1.ExternalIP) ([]reconcile.Request, error) {
	naming, namingErr := kube.ByUse.Pods(ctx, r.Client, ip.Name)
	beside, besideErr := kube.ByNode.Pods(ctx, r.Client, ip.Status.NodeName)
	requests := kube.RequestsFor(slices.Concat(naming, beside))
	if follow := ip.Spec.FollowPod; follow != nil && follow.Name != "" {
		named := client.ObjectKey{Namespace: follow.Namespace, Name: string(follow.Name)}
		requests = append(requests, reconcile.Request{NamespacedName: named})
	}
	claiming, claimingErr := r.podsClaiming(ctx, ip.Claim())
	return append(requests, claiming...), errors.Join(namingErr, besideErr, claimingErr)
}

func instanceChanged(old, current *corev1.Node) bool {
	return old.Spec.ProviderID != current.Spec.ProviderID
}

func (r *Reconciler) podsOn(ctx context.Context, node *corev1.Node) ([]reconcile.Request, error) {
	pods, err := kube.ByNode.Pods(ctx, r.Client, node.Name)
	return kube.RequestsFor(pods), err
}

func (r *Reconciler) podsOfClaim(ctx context.Context, claim *v1alpha1.ExternalIPClaim) ([]reconcile.Request, error) {
	requests, err := r.podsClaiming(ctx, client.ObjectKeyFromObject(claim))
	if claim.Spec.PodName != "" {
		named := client.ObjectKey{Namespace: claim.Namespace, Name: string(claim.Spec.PodName)}
		requests = append(requests, reconcile.Request{NamespacedName: named})
	}
	return requests, err
}

// podsClaiming finds the pods whose label names a claim, and the one that the claim is named after.
func (r *Reconciler) podsClaiming(ctx context.Context, claim client.ObjectKey) ([]reconcile.Request, error) {
	if claim.Name == "" {
		return nil, nil
	}
	pods, err := kube.ByUse.Pods(ctx, r.Client, claim.Name)
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.Namespace != claim.Namespace })
	return append(kube.RequestsFor(pods), reconcile.Request{NamespacedName: claim}), err
}

func (r *Reconciler) podsOfPool(ctx context.Context, pool *v1alpha1.ExternalIPPool) ([]reconcile.Request, error) {
	pods, err := kube.ByClaimFrom.Pods(ctx, r.Client, pool.Name)
	return kube.RequestsFor(pods), err
}

// Reconcile brings one pod up to date.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	pod, err := kube.FindIn[corev1.Pod](ctx, r.Client, request.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	if pod == nil {
		return kube.Result(r.deleteRestoredClaim(ctx, request.NamespacedName))
	}
	if facts.Ended(pod) {
		return kube.Result(time.Time{}, errors.Join(r.deactivate(ctx, pod), r.deleteOwnClaim(ctx, pod)))
	}
	use, err := r.useOf(ctx, pod)
	if err != nil || use.IP != nil && !r.Scope.Has(use.IP) {
		return reconcile.Result{}, err
	}
	a := answerFor(pod, use)
	var recheck time.Time
	if pool, asks := podaddress.ClaimsFrom(pod); asks && needsClaim(use) {
		why, err := r.createOwnClaim(ctx, pod, pool)
		if err != nil {
			return kube.Result(time.Time{}, err)
		}
		if use.IP == nil {
			a = answer{why: why}
		}
		if !why.Routine() {
			// No watch shows that a quota has room again.
			a.warning, recheck = why, r.Timing.Now().Add(r.Timing.SlowRetry)
		}
	}
	if a.warning.Reason != "" {
		r.Events.Announce(pod, a.warning)
	} else {
		r.Events.Forget(pod)
	}
	err = errors.Join(r.tell(ctx, pod, use.IP, a), r.updateOwnClaim(ctx, pod, use.Claim))
	if err == nil && facts.Gated(pod) {
		err = r.setGate(ctx, pod, a)
	}
	return kube.Result(recheck, err)
}

// useOf returns the address that a pod means, which is its node's if it names none and none names it.
func (r *Reconciler) useOf(ctx context.Context, pod *corev1.Pod) (podaddress.Use, error) {
	use, err := lookup.UseOf(ctx, r.Cluster, pod)
	if err != nil || podaddress.ClaimNameOf(pod) != "" || use != (podaddress.Use{}) {
		return use, err
	}
	node, err := kube.Find[corev1.Node](ctx, r.Client, pod.Spec.NodeName)
	if node != nil {
		use.IP, err = lookup.Holder(ctx, r.Client, facts.NodeOf(node, r.Identify))
	}
	return use, err
}

// tell writes a pod's annotations and its label. ip may be nil.
func (r *Reconciler) tell(ctx context.Context, pod *corev1.Pod, ip *v1alpha1.ExternalIP, a answer) error {
	old := pod.DeepCopy()
	var dnsName, active string
	if a.address != "" {
		dnsName = string(ip.OwnDNSName())
	}
	if a.here && follows(ip, pod) {
		active = activeValue
	}
	pod.Annotations = withValue(pod.Annotations, v1alpha1.AnnotationAddress, a.address)
	pod.Annotations = withValue(pod.Annotations, v1alpha1.AnnotationDNSName, dnsName)
	pod.Labels = withValue(pod.Labels, v1alpha1.LabelActive, active)
	if maps.Equal(old.Annotations, pod.Annotations) && maps.Equal(old.Labels, pod.Labels) {
		return nil
	}
	if active != "" {
		r.activating.Lock()
		defer r.activating.Unlock()
		if err := r.deactivateOthers(ctx, pod, ip); err != nil {
			return err
		}
	}
	return kube.Patch(ctx, r.Client, old, pod)
}

// withValue sets a key, or removes it if the value is empty.
func withValue(in map[string]string, key, value string) map[string]string {
	if value == "" {
		delete(in, key)
		return in
	}
	return labels.Merge(in, labels.Set{key: value})
}

func (r *Reconciler) setGate(ctx context.Context, pod *corev1.Pod, a answer) error {
	gate := corev1.PodCondition{
		Type: v1alpha1.ReadinessGate, Status: corev1.ConditionFalse,
		Reason: string(a.why.Reason), Message: a.why.Message, LastTransitionTime: metav1.Now(),
	}
	if a.here {
		gate.Status = corev1.ConditionTrue
	}
	old := pod.DeepCopy()
	at := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == gate.Type })
	switch {
	case at < 0:
		pod.Status.Conditions = append(pod.Status.Conditions, gate)
	case pod.Status.Conditions[at].Status == gate.Status && pod.Status.Conditions[at].Message == gate.Message:
		return nil
	default:
		pod.Status.Conditions[at] = gate
	}
	return r.Client.Status().Patch(ctx, pod, client.StrategicMergeFrom(old, client.MergeFromWithOptimisticLock{}))
}
