package pod

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/records"
)

const activeValue = "true"

var removeActive = client.RawPatch(types.MergePatchType,
	[]byte(`{"metadata":{"labels":{"`+v1alpha1.LabelActive+`":null}}}`))

// follows reports whether an address is on a pod's node for that pod's sake.
func follows(ip *v1alpha1.ExternalIP, pod *corev1.Pod) bool {
	binding := records.BindingOf(&ip.Status)
	return ip.PlacementMode() == v1alpha1.PlacementFollowing && binding.PodUID == pod.UID &&
		binding.Names(ip.Status.InstanceID)
}

func isActive(pod *corev1.Pod) bool {
	_, labelled := pod.Labels[v1alpha1.LabelActive]
	return labelled
}

// deactivateOthers takes the label off every other pod that has it for an address. It asks the API server, since the
// cache may be behind, and lacks a pod that has lost the label externalip.dev/use.
func (r *Reconciler) deactivateOthers(ctx context.Context, pod *corev1.Pod, ip *v1alpha1.ExternalIP) error {
	var live corev1.PodList
	err := r.Live.List(ctx, &live, client.InNamespace(pod.Namespace), client.HasLabels{v1alpha1.LabelActive})
	// These include the pods of a namespace that spec.followPod named before.
	cached, cacheErr := kube.ByUse.Pods(ctx, r.Client, ip.Name)
	if err := errors.Join(err, cacheErr); err != nil {
		return err
	}
	cached = slices.DeleteFunc(cached, func(other corev1.Pod) bool { return other.Namespace == pod.Namespace })
	for _, other := range slices.Concat(live.Items, cached) {
		sameAddress := other.Annotations[v1alpha1.AnnotationAddress] == ip.Status.PublicIPAddress
		if other.UID == pod.UID || !isActive(&other) || !sameAddress {
			continue
		}
		if err := r.deactivate(ctx, &other); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reconciler) deactivate(ctx context.Context, pod *corev1.Pod) error {
	if !isActive(pod) {
		return nil
	}
	return client.IgnoreNotFound(r.Client.Patch(ctx, pod.DeepCopy(), removeActive))
}
