package facts

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"externalip.dev/operator/api/v1alpha1"
)

// Pod is a scheduled pod that an address may follow.
type Pod struct {
	UID     types.UID
	Node    Node
	Created time.Time
	Ready   bool
	// Since is when Ready last changed.
	Since time.Time
	// HostPorts are the TCP ports that it declares on its node.
	HostPorts []int32
	// IP is its own, or its node's if it has HostNetwork. It is empty until the pod has one.
	IP          string
	HostNetwork bool
	// UsesOwnIP means that the connections which it opens to the Internet keep its IP as their source. PodOf leaves
	// that to its caller.
	UsesOwnIP bool
}

// Running reports whether a pod is scheduled and not on its way out.
func Running(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil && !Ended(pod)
}

// Ended reports whether a pod has stopped for good. Its IP may be another pod's by now.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Gated reports whether a pod declares our readiness gate.
func Gated(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: v1alpha1.ReadinessGate})
}

// PodOf sums up a running pod.
func PodOf(from *corev1.Pod, node Node) Pod {
	// A gated pod cannot be Ready without the address, so its containers speak for it.
	readiness := corev1.PodReady
	if Gated(from) {
		readiness = corev1.ContainersReady
	}
	pod := Pod{UID: from.UID, Node: node, Created: from.CreationTimestamp.Time, Since: from.CreationTimestamp.Time}
	pod.IP, pod.HostNetwork = from.Status.PodIP, from.Spec.HostNetwork
	for _, container := range slices.Concat(from.Spec.InitContainers, from.Spec.Containers) {
		for _, port := range container.Ports {
			// With hostNetwork, the API server has copied each containerPort to hostPort.
			if port.HostPort != 0 && port.Protocol == corev1.ProtocolTCP {
				pod.HostPorts = append(pod.HostPorts, port.HostPort)
			}
		}
	}
	for _, condition := range from.Status.Conditions {
		if condition.Type == readiness {
			pod.Ready, pod.Since = condition.Status == corev1.ConditionTrue, condition.LastTransitionTime.Time
		}
	}
	return pod
}
