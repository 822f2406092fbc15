package pod

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
)

// waitPerPoll spaces the looks for a missing pod: each delay is this part of the time waited so far.
const waitPerPoll = 4

func (r *Reconciler) setUpNamedPods(mgr manager.Manager) error {
	cache := mgr.GetCache()
	labelChanged := func(old, current *corev1.Pod) bool { return kube.SpecChanged(old, current) }
	return kube.NewController(mgr, "namedpod", 1, r.Timing).
		WatchesRawSource(kube.Watch(cache, kube.SpecChanged, kube.Itself[*v1alpha1.ExternalIP])).
		WatchesRawSource(kube.Watch(cache, labelChanged, r.naming)).
		Complete(reconcile.Func(r.labelNamedPod))
}

func (r *Reconciler) naming(ctx context.Context, pod *corev1.Pod) ([]reconcile.Request, error) {
	ips, err := kube.ByTrait.IPs(ctx, r.Client, kube.Naming(client.ObjectKeyFromObject(pod)))
	return kube.RequestsFor(ips), err
}

// labelNamedPod gives the pod that an ExternalIP names an empty label externalip.dev/use, if it has none. Only
// labelled pods are watched, so until then it has to ask the API server.
func (r *Reconciler) labelNamedPod(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ip, err := kube.Find[v1alpha1.ExternalIP](ctx, r.Client, request.Name)
	if ip == nil || !r.Scope.Has(ip) || ip.Spec.FollowPod == nil || ip.Spec.FollowPod.Name == "" || ip.Deleting() {
		return reconcile.Result{}, err
	}
	key := client.ObjectKey{Namespace: ip.Spec.FollowPod.Namespace, Name: string(ip.Spec.FollowPod.Name)}
	if cached, err := kube.FindIn[corev1.Pod](ctx, r.Client, key); err != nil || cached != nil {
		return reconcile.Result{}, err
	}
	pod, err := kube.FindIn[corev1.Pod](ctx, r.Live, key)
	if pod != nil && !metav1.HasLabel(pod.ObjectMeta, v1alpha1.LabelUse) {
		old := pod.DeepCopy()
		metav1.SetMetaDataLabel(&pod.ObjectMeta, v1alpha1.LabelUse, "")
		err = client.IgnoreNotFound(kube.Patch(ctx, r.Client, old, pod))
	}
	return kube.Result(r.nextLook(ip), err)
}

func (r *Reconciler) nextLook(ip *v1alpha1.ExternalIP) time.Time {
	now, waited := r.Timing.Now(), time.Duration(0)
	ready := meta.FindStatusCondition(ip.Status.Conditions, v1alpha1.ConditionReady)
	if ready != nil && ready.Status == metav1.ConditionFalse {
		waited = now.Sub(ready.LastTransitionTime.Time)
	}
	return now.Add(min(max(waited/waitPerPoll, r.Timing.Fresh), r.Timing.Resync))
}
