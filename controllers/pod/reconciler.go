// Package pod tells labelled pods their address, through an annotation and a readiness gate.
package pod

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/placement"
)

const workers = 8

// Reconciler is the only writer of Pods.
type Reconciler struct {
	kube.Cluster
	Timing   timing.Timing
	Identify placement.Identify
}

// SetupWithManager registers the controller.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	cache := mgr.GetCache()
	return kube.NewController(mgr, "pod", workers, r.Timing).
		WatchesRawSource(kube.Watch(cache, nil, kube.Itself[*corev1.Pod])).
		WatchesRawSource(kube.Watch(cache, kube.LocationChanged, r.podsOf)).
		Complete(r)
}

func (r *Reconciler) podsOf(ctx context.Context, ip *v1alpha1.ExternalIP) ([]reconcile.Request, error) {
	naming, namingErr := kube.ByUse.Pods(ctx, r.Client, ip.Name)
	beside, besideErr := kube.ByNode.Pods(ctx, r.Client, ip.Status.NodeName)
	return kube.RequestsFor(slices.Concat(naming, beside)), errors.Join(namingErr, besideErr)
}

// answer is what a pod is told.
type answer struct {
	address string
	here    bool
	why     placement.Problem
}

// Reconcile brings one pod up to date.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var pod corev1.Pod
	if err := r.Client.Get(ctx, request.NamespacedName, &pod); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return reconcile.Result{}, nil
	}
	ip, err := r.addressOf(ctx, &pod)
	if err != nil || ip != nil && !r.Scope.Has(ip) {
		return reconcile.Result{}, err
	}
	a := answerFor(&pod, ip)
	if a.why.Reason == v1alpha1.ReasonExternalIPNotFound || a.why.Reason == v1alpha1.ReasonNoEligiblePod {
		r.Events.Announce(&pod, a.why)
	} else {
		r.Events.Forget(&pod)
	}
	err = r.annotate(ctx, &pod, a.address)
	if err == nil && placement.Gated(&pod) {
		err = r.setGate(ctx, &pod, a)
	}
	return kube.Result(time.Time{}, err)
}

// addressOf returns the ExternalIP that a pod names, or else the one on its node, or nil.
func (r *Reconciler) addressOf(ctx context.Context, pod *corev1.Pod) (*v1alpha1.ExternalIP, error) {
	if name := pod.Labels[v1alpha1.LabelUse]; name != "" {
		return kube.Find[v1alpha1.ExternalIP](ctx, r.Client, name)
	}
	node, err := kube.Find[corev1.Node](ctx, r.Client, pod.Spec.NodeName)
	if node == nil {
		return nil, err
	}
	return lookup.Holder(ctx, r.Client, placement.NodeOf(node, r.Identify))
}

func answerFor(pod *corev1.Pod, ip *v1alpha1.ExternalIP) answer {
	name := pod.Labels[v1alpha1.LabelUse]
	if ip == nil && name != "" {
		return answer{why: placement.Because(v1alpha1.ReasonExternalIPNotFound, "there is no ExternalIP "+name).
			WithRemedy("create it or change the label " + v1alpha1.LabelUse)}
	}
	if ip == nil {
		return answer{why: placement.Because(v1alpha1.ReasonNoAddress, "its node has no address")}
	}
	address := ip.Status.PublicIPAddress
	if address == "" || records.Lost(&ip.Status) {
		return answer{why: placement.Because(v1alpha1.ReasonNoAddress, "ExternalIP "+ip.Name+" has no address")}
	}
	if name != "" && ip.PlacementMode() == v1alpha1.PlacementFollowing && ip.Spec.FollowPod.Namespace != pod.Namespace {
		cause := "ExternalIP " + name + " only follows pods in namespace " + ip.Spec.FollowPod.Namespace
		return answer{why: placement.Because(v1alpha1.ReasonNoEligiblePod, cause).
			WithRemedy("run the pod there, or change its label " + v1alpha1.LabelUse)}
	}
	if pod.Spec.NodeName == "" || ip.Status.NodeName != pod.Spec.NodeName {
		why := placement.Because(v1alpha1.ReasonNotAssociated, address+" is not on its node")
		return answer{address: address, why: why}
	}
	why := placement.Because(v1alpha1.ReasonAssociated, address+" is on its node")
	return answer{address: address, here: true, why: why}
}

func (r *Reconciler) annotate(ctx context.Context, pod *corev1.Pod, address string) error {
	if pod.Annotations[v1alpha1.AnnotationAddress] == address {
		return nil
	}
	old := pod.DeepCopy()
	if address == "" {
		delete(pod.Annotations, v1alpha1.AnnotationAddress)
	} else {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationAddress, address)
	}
	return kube.Patch(ctx, r.Client, old, pod)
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
