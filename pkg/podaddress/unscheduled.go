package podaddress

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// Unscheduled words the wait for a pod that has no node, with the scheduler's reason if it has given one.
func Unscheduled(pod *corev1.Pod) problems.Problem {
	cause, remedy := "pod "+pod.Name+" is not scheduled", "wait for the scheduler"
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Message != "" {
			cause += fmt.Sprintf(": %.500s", condition.Message)
			remedy = "add a node that fits the pod, or change what the pod asks for"
		}
	}
	return problems.Because(v1alpha1.ReasonNoEligiblePod, cause).WithRemedy(remedy)
}
