package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/cmd/externalip-operator/internal/manifest"
	"externalip.dev/operator/pkg/podaddress"
)

// maxReplicas is far more than a cloud's quota of addresses, and keeps a typo from taking all memory.
const maxReplicas = 10000

var statefulSetKind = appsv1.SchemeGroupVersion.WithKind("StatefulSet")

// readStatefulSet returns nil unless a document is a StatefulSet whose pods each ask for a claim.
func readStatefulSet(document manifest.Document) (*appsv1.StatefulSet, error) {
	if document.GroupVersionKind() != statefulSetKind {
		return nil, nil
	}
	var set appsv1.StatefulSet
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(document.Object, &set); err != nil {
		return nil, fmt.Errorf("%s is invalid: %w", document, err)
	}
	switch _, asks := podaddress.ClaimsFrom(&corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta}); {
	case !asks:
		return nil, nil
	case set.Namespace == "":
		return nil, fmt.Errorf("%s: %w", document, manifest.ErrNoNamespace)
	case ptr.Deref(set.Spec.Replicas, 1) > maxReplicas:
		return nil, fmt.Errorf("%s: a plan takes at most %d replicas", document, maxReplicas)
	}
	return &set, nil
}

// withReplicas returns the objects with the pods that a StatefulSet would have, or with none of them if it is deleted.
// A new pod is not scheduled, so its claim gets an address and no node.
func withReplicas(objects []client.Object, set *appsv1.StatefulSet, deleted bool) []client.Object {
	first := ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start
	pods := map[string]*corev1.Pod{}
	objects = slices.DeleteFunc(objects, func(object client.Object) bool {
		pod, isPod := object.(*corev1.Pod)
		owner := metav1.GetControllerOf(object)
		if !isPod || pod.Namespace != set.Namespace || owner == nil || owner.Kind != statefulSetKind.Kind ||
			owner.Name != set.Name {
			return false
		}
		pods[pod.Name] = pod
		return true
	})
	if deleted {
		return objects
	}
	// A file that leaves the number to an autoscaler changes none.
	for n := range ptr.Deref(set.Spec.Replicas, int32(max(len(pods), 1))) { //nolint:gosec // A cluster has far fewer.
		pod := &corev1.Pod{ObjectMeta: *set.Spec.Template.ObjectMeta.DeepCopy()}
		pod.Namespace, pod.Name = set.Namespace, set.Name+"-"+strconv.Itoa(int(first+n))
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, statefulSetKind)}
		objects = append(objects, cmp.Or(pods[pod.Name], pod))
	}
	return objects
}
