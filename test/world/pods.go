package world

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// AddPod creates a pod that is not Ready, on a node unless that is empty.
func (w *World) AddPod(name, node string, labels Labels, edits ...func(*corev1.Pod)) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name, Labels: labels},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "server", Image: "server"}}},
	}
	for _, edit := range edits {
		edit(pod)
	}
	w.Create(pod)
}

// Pod returns a pod that exists.
func (w *World) Pod(name string) *corev1.Pod {
	var pod corev1.Pod
	w.Must(w.Client.Get(w.Ctx, client.ObjectKey{Namespace: Namespace, Name: name}, &pod))
	return &pod
}

// SetPodCondition does what a kubelet would.
func (w *World) SetPodCondition(name string, kind corev1.PodConditionType, status corev1.ConditionStatus) {
	w.Must(retry.RetryOnConflict(conflictBackoff, func() error {
		pod := w.Pod(name)
		others := slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
		pod.Status.Conditions = slices.Concat(
			others,
			[]corev1.PodCondition{{Type: kind, Status: status, LastTransitionTime: metav1.Now()}},
		)
		return w.Client.Status().Update(w.Ctx, pod)
	}))
}

// EvictPod leaves a pod terminating, since there is no kubelet to finish it.
func (w *World) EvictPod(name string) { w.Must(w.Client.Delete(w.Ctx, w.Pod(name))) }

// RemovePod ends a pod at once.
func (w *World) RemovePod(name string) {
	w.Must(w.Client.Delete(w.Ctx, w.Pod(name), client.GracePeriodSeconds(0)))
}

// Pods returns this world's pods.
func (w *World) Pods() []corev1.Pod {
	var list corev1.PodList
	w.Must(w.Client.List(w.Ctx, &list, w.mine()))
	return list.Items
}
