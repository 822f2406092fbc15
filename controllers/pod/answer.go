package pod

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/podaddress"
	"externalip.dev/operator/pkg/problems"
)

// answer is what a pod is told.
type answer struct {
	address string
	here    bool
	why     problems.Problem
	// warning is worth an Event, because the pod's author can end it.
	warning problems.Problem
}

func refused(why problems.Problem) answer { return answer{why: why, warning: why} }

func answerFor(pod *corev1.Pod, use podaddress.Use) answer {
	if refusal := use.Refusal(pod); refusal.Reason != "" {
		return refused(refusal)
	}
	a := locate(pod, use)
	if use.Claim == nil {
		return a
	}
	// A claim's wait for a pod is no news to a pod that is about to be scheduled, or that stands by.
	ready := problems.Of(use.Claim.Status.Conditions, v1alpha1.ConditionReady)
	if !a.here && !ready.Routine() && ready.Reason != v1alpha1.ReasonNoEligiblePod {
		problem := problems.Stored(ready.Reason, ready.Message, use.Claim.Status.Remedy)
		a.why = problem.WithCause("claim " + use.Claim.Name + ": " + problem.Cause())
		a.warning = a.why
	}
	a.warning = cmp.Or(a.warning, otherPool(pod, use.Claim))
	return a
}

// locate says where the address that a pod means is.
func locate(pod *corev1.Pod, use podaddress.Use) answer {
	ip := use.IP
	hasAddress := ip != nil && ip.Status.PublicIPAddress != "" && !records.Lost(&ip.Status)
	switch {
	case !hasAddress && use.Claim != nil:
		return answer{why: problems.Because(v1alpha1.ReasonNoAddress, "claim "+use.Claim.Name+" has no address")}
	case ip == nil && pod.Labels[v1alpha1.LabelUse] != "":
		return refused(podaddress.NothingNamed(pod))
	case ip == nil && pod.Spec.NodeName == "":
		return answer{why: problems.Because(v1alpha1.ReasonNoAddress, "the pod has no node yet")}
	case ip == nil:
		cause := "its node " + pod.Spec.NodeName + " has no address"
		return answer{why: problems.Because(v1alpha1.ReasonNoAddress, cause).
			WithRemedy("run the pod on a node that has one, or name an address in its label " + v1alpha1.LabelUse)}
	case !hasAddress:
		return answer{why: problems.Because(v1alpha1.ReasonNoAddress, "ExternalIP "+ip.Name+" has no address")}
	}
	address := ip.Status.PublicIPAddress
	if pod.Spec.NodeName == "" || ip.Status.NodeName != pod.Spec.NodeName {
		cause := strings.TrimSpace(address + " is not on its node " + pod.Spec.NodeName)
		return answer{address: address, why: problems.Because(v1alpha1.ReasonNotAssociated, cause)}
	}
	if ip.OnPod() && (!follows(ip, pod) || ip.Status.PrivateIPAddress != pod.Status.PodIP) {
		cause := address + " is not bound to this pod's IP"
		return answer{address: address, why: problems.Because(v1alpha1.ReasonNotAssociated, cause)}
	}
	why := problems.Because(v1alpha1.ReasonAssociated, address+" is on its node "+pod.Spec.NodeName)
	return answer{address: address, here: true, why: why}
}
