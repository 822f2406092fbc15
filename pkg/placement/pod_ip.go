package placement

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// withFitPods returns the surroundings of an address that binds to pods' own IPs. It leaves out the pods to which it
// cannot be bound, and says why. The pod that it has stays in, so that no change of settings moves a working address.
func withFitPods(ip *v1alpha1.ExternalIP, s Surroundings) (Surroundings, problems.Problem) {
	if !ip.BindsToPod() {
		return s, problems.Problem{}
	}
	var (
		fit     []facts.Pod
		problem problems.Problem
	)
	for _, pod := range s.Pods {
		unfit := whyNotToPod(ip, s, pod)
		if unfit.Reason == "" || reaches(ip, s, pod.UID) {
			fit = append(fit, pod)
		} else if problem.Reason == "" || unfit.Message < problem.Message { // The cache has no order.
			problem = unfit
		}
	}
	s.Pods, s.Contested, s.Seeker = fit, false, NoSeeker
	s.Occupant = func(facts.Node) string { return "" } // Any number share a node. The inventory guards each IP.
	return s, problem
}

func whyNotToPod(ip *v1alpha1.ExternalIP, s Surroundings, pod facts.Pod) problems.Problem {
	switch {
	case pod.HostNetwork:
		return problems.Because(v1alpha1.ReasonPodIPUnusable, "the pod has hostNetwork, and so no IP of its own").
			WithRemedy("remove hostNetwork, or set bindTo: Node in " + whereToSet(ip))
	case pod.IP == "": // It may yet get a security group of its own.
		return problems.Because(v1alpha1.ReasonNoEligiblePod, "the pod has no IP yet").
			WithRemedy("if that lasts, look at the pod's Events")
	}
	return whyNotOutbound(ip, s, pod.UsesOwnIP)
}

func whyNotOutbound(ip *v1alpha1.ExternalIP, s Surroundings, usesOwnIP bool) problems.Problem {
	if !ip.BindsToPod() || usesOwnIP || ip.Spec.FollowPod.InboundOnly {
		return problems.Problem{}
	}
	return problems.Because(v1alpha1.ReasonOutboundUsesNodeIP,
		"connections that the pod opens come from its node's IP, and not from this address").
		WithRemedy("accept that with inboundOnly: true in " + whereToSet(ip) + ", or " + s.HowToUseOwnIP)
}

func whereToSet(ip *v1alpha1.ExternalIP) string {
	if ip.Claimed() {
		return "spec.claims of pool " + ip.Pool()
	}
	return "spec.followPod"
}

// reaches reports whether the address is bound for a pod's sake, and still reaches it.
func reaches(ip *v1alpha1.ExternalIP, s Surroundings, pod types.UID) bool {
	binding := records.BindingOf(&ip.Status)
	return !s.Unbound && binding.Active() && binding.PodUID == pod && (binding.PodIP == "" || s.PodKeepsIP)
}

// withPodIP adds to the choice of a node whether the address goes on the pod's own IP, and on which.
func withPodIP(ip *v1alpha1.ExternalIP, s Surroundings, choice Choice, unfit problems.Problem) Choice {
	binding := records.BindingOf(&ip.Status)
	if choice.Pod == "" && choice.Problem.Reason == v1alpha1.ReasonNoEligiblePod {
		choice.Problem = cmp.Or(unfit, choice.Problem)
	}
	staysWithoutPod := choice.Pod == "" && binding.PodIP != "" && binding.Names(choice.Node.Instance)
	switch {
	case ip.FollowsEndpoint() && ip.Spec.FollowPod.Name == "": // No Service stands for the pod that it has any more.
		choice.Node, choice.Pod, choice.Problem = facts.Node{}, "", noPodToFollow(ip)
		return choice
	case choice.Node.Name == "":
		return choice
	case reaches(ip, s, choice.Pod) && choice.Pod != "", staysWithoutPod && reaches(ip, s, binding.PodUID):
		// A pod that is terminating keeps its address until it has ended, or another pod can have it.
		choice.Pod, choice.PodIP, choice.PodUsesOwnIP = binding.PodUID, binding.PodIP, s.PodUsesOwnIP
		if choice.PodIP != "" {
			choice.Problem = cmp.Or(choice.Problem, whyNotOutbound(ip, s, s.PodUsesOwnIP))
		}
		return choice
	case !ip.BindsToPod() && !staysWithoutPod:
		return choice
	}
	if at := slices.IndexFunc(s.Pods, func(pod facts.Pod) bool { return pod.UID == choice.Pod }); at >= 0 {
		choice.PodIP, choice.PodUsesOwnIP = s.Pods[at].IP, s.Pods[at].UsesOwnIP
		return choice
	}
	choice.Node, choice.Problem = facts.Node{}, cmp.Or(choice.Problem, noPodToFollow(ip))
	return choice
}
