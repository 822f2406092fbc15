package fault

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/world"
)

func podMoves() []move {
	return []move{
		{"start a pod, or replace it under its name", 8, startPod},
		{"change a pod's readiness", 3, func(h *history) {
			name, status := h.pod(), oneOf(h, corev1.ConditionTrue, corev1.ConditionFalse)
			if h.podExists(name) {
				h.SetPodCondition(name, corev1.PodReady, status)
			}
		}},
		{"evict or remove a pod", 2, func(h *history) {
			name, end := h.pod(), oneOf(h, h.EvictPod, h.RemovePod)
			if h.podExists(name) {
				end(name)
			}
		}},
	}
}

// startPod also makes the address follow it in half of the cases, as the two would seldom meet by chance.
func startPod(h *history) {
	name, node, ipName := h.pod(), h.node(), h.ip()
	ready, follow := h.chance(60), h.chance(50)
	if h.podExists(name) {
		h.RemovePod(name)
	}
	h.AddPod(name, node, world.Labels{v1alpha1.LabelUse: ipName})
	if ready {
		h.SetPodCondition(name, corev1.PodReady, corev1.ConditionTrue)
	}
	if follow {
		h.Logf("     which %s follows", ipName)
		h.EditIP(ipName, func(ip *v1alpha1.ExternalIP) {
			ip.Spec.NodeName, ip.Spec.NodeSelector = "", nil
			ip.Spec.FollowPod = &v1alpha1.FollowPod{Namespace: world.Namespace}
			ip.Spec.FailoverAfter = duration(world.Quick.Resync)
		})
	}
}

func (h *history) podExists(name string) bool {
	return slices.ContainsFunc(h.Pods(), func(pod corev1.Pod) bool { return pod.Name == name })
}
