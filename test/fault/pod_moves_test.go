package fault

import (
	"maps"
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
		{"let the CNI give a pod another IP, or take a free one back", 3, changePodIPs},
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
	var how v1alpha1.PodBinding
	if toPod := h.chance(60); h.Cloud.EC2 != nil {
		h.givePodIP(name, node)
		if toPod {
			how = world.ToPod
		}
	}
	if ready {
		h.SetPodCondition(name, corev1.PodReady, corev1.ConditionTrue)
	}
	if follow {
		h.Logf("     which %s follows", ipName)
		h.EditIP(ipName, func(ip *v1alpha1.ExternalIP) {
			ip.Spec.NodeName, ip.Spec.NodeSelector = "", nil
			ip.Spec.FollowPod = &v1alpha1.FollowPod{Namespace: world.Namespace, PodBinding: how}
			ip.Spec.FailoverAfter = duration(world.Quick.Resync)
		})
	}
}

func (h *history) podExists(name string) bool {
	return slices.ContainsFunc(h.Pods(), func(pod corev1.Pod) bool { return pod.Name == name })
}

// givePodIP takes an IP that another pod of the node has given up, if there is one, as the CNI would.
func (h *history) givePodIP(pod, nodeName string) {
	node := h.Node(nodeName)
	if node == nil {
		return
	}
	instance := world.InstanceOf(node)
	ip := h.freePodIP(instance)
	if ip == "" {
		if h.chance(30) {
			ip = h.Cloud.AddBranch(instance)
		} else {
			ip = h.Cloud.AssignIP(instance, h.IntN(2), h.chance(30))
		}
		h.podIPs[instance] = append(h.podIPs[instance], ip)
	}
	h.Logf("     with the IP %s", ip)
	h.SetPodIP(pod, ip)
}

func (h *history) freePodIP(instance string) string {
	pods := h.Pods()
	for _, ip := range h.podIPs[instance] {
		if !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Status.PodIP == ip }) {
			return ip
		}
	}
	return ""
}

func changePodIPs(h *history) {
	pod := h.pod()
	if h.Cloud.EC2 == nil {
		return
	}
	if h.podExists(pod) {
		h.givePodIP(pod, h.Pod(pod).Spec.NodeName)
	}
	for _, instance := range slices.Sorted(maps.Keys(h.podIPs)) {
		if free := h.freePodIP(instance); free != "" && h.chance(50) {
			h.Cloud.UnassignIP(instance, free)
			h.podIPs[instance] = slices.DeleteFunc(h.podIPs[instance], func(ip string) bool { return ip == free })
		}
	}
}
