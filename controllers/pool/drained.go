package pool

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// drained returns those of nodes that run only DaemonSet and static pods. It asks the API server, since caching
// every pod would cost far more than these few lists, which happen only while a node waits.
func (r *Reconciler) drained(ctx context.Context, nodes []string) (sets.Set[string], error) {
	drained := sets.New[string]()
	for _, node := range nodes {
		var pods corev1.PodList
		if err := r.Live.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node}); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(pods.Items, isWorkload) {
			drained.Insert(node)
		}
	}
	return drained, nil
}

// isWorkload counts a terminating pod too: it may still be ending its calls.
func isWorkload(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	return !static && !finished && (owner == nil || owner.Kind != "DaemonSet")
}
