package diagnose

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/podaddress"
	"externalip.dev/operator/pkg/problems"
)

// WhyPod explains whether a pod has the address that it names, or else that of its node.
func (s *Snapshot) WhyPod(pod *corev1.Pod) *Explanation {
	return s.explain(func(e *Explanation) { s.explainPod(e, pod) })
}

func (s *Snapshot) explainPod(e *Explanation, pod *corev1.Pod) {
	subject := "pod " + pod.Namespace + "/" + pod.Name
	if problem := s.podProblem(pod); problem.Message != "" {
		e.addProblem(subject, problem)
		return
	}
	ip := s.namedBy(pod)
	if ip == nil {
		e.addOK(subject, "uses the address of its node, "+pod.Spec.NodeName)
		s.explainNode(e, s.node(pod.Spec.NodeName))
		return
	}
	e.addOK(subject, fmt.Sprintf("is on node %s and names ExternalIP %s", pod.Spec.NodeName, ip.Name))
	s.explainIP(e, ip)
	onOtherPod := ip.OnPod() && ip.Status.PrivateIPAddress != pod.Status.PodIP
	if (ip.Status.NodeName != pod.Spec.NodeName || onOtherPod) && e.Advice == "" {
		e.addProblem("placement", whyNotBeside(pod, ip))
	}
}

// namedBy returns the ExternalIP that a pod's label names. If the label is empty, it returns one that names the pod.
func (s *Snapshot) namedBy(pod *corev1.Pod) *v1alpha1.ExternalIP {
	if name := pod.Labels[v1alpha1.LabelUse]; name != "" {
		return s.ip(func(ip *v1alpha1.ExternalIP) bool { return ip.Name == name })
	}
	return s.ip(func(ip *v1alpha1.ExternalIP) bool {
		follow := ip.Spec.FollowPod
		return !ip.Claimed() && follow != nil && follow.Namespace == pod.Namespace && string(follow.Name) == pod.Name
	})
}

// podProblem says why a pod gets no address wherever that is, if that is so.
func (s *Snapshot) podProblem(pod *corev1.Pod) problems.Problem {
	name, labelled := pod.Labels[v1alpha1.LabelUse]
	ip := s.namedBy(pod)
	refusal := podaddress.Use{IP: ip}.Refusal(pod)
	switch {
	case !labelled && facts.Gated(pod):
		return problems.Because("", "has the readiness gate but not the label, so the operator never passes it").
			WithRemedy("give it the label " + v1alpha1.LabelUse + ", empty or with the name of an ExternalIP")
	case name != "" && ip == nil:
		return podaddress.NothingNamed(pod)
	case refusal.Reason != "":
		return refusal
	case pod.Spec.NodeName == "":
		return podaddress.Unscheduled(pod).
			WithRemedy("if a taint of the operator is in its way, run kubectl externalip why for that node")
	case !facts.Running(pod):
		return problems.Because("", "has ended or is being deleted").WithRemedy("ask about the pod that replaces it")
	case s.node(pod.Spec.NodeName) == nil:
		return problems.Because(v1alpha1.ReasonNodeNotFound, "is on node "+pod.Spec.NodeName+", which does not exist").
			WithRemedy("delete the pod, so that it is replaced")
	}
	return problems.Problem{}
}

// whyNotBeside explains an address that is where it belongs, which is not on the node of a pod that names it.
func whyNotBeside(pod *corev1.Pod, ip *v1alpha1.ExternalIP) problems.Problem {
	address := ip.Status.PublicIPAddress
	away := problems.Because(v1alpha1.ReasonNotAssociated, address+" is not on its node, "+pod.Spec.NodeName)
	if ip.OnPod() {
		away = away.WithCause(address + " is not bound to this pod's IP")
	}
	if ip.PlacementMode() == v1alpha1.PlacementFollowing {
		return away.WithRemedy("nothing, if this pod is a standby; the address leaves the pod on node " +
			ip.Status.NodeName + " when that is deleted or not Ready")
	}
	if ip.Status.NodeName == "" {
		return away.WithRemedy("set spec.followPod on ExternalIP " + ip.Name)
	}
	return away.WithRemedy(fmt.Sprintf("give the pod the nodeSelector %s=%s, or let the ExternalIP use spec.followPod",
		v1alpha1.LabelAddress, address))
}
