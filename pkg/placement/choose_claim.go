package placement

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// MayGoTo reports whether the rules of a claim's pool let its address go to a node. Any other address may go anywhere.
func MayGoTo(ip *v1alpha1.ExternalIP, node facts.Node) bool {
	if !ip.Claimed() {
		return true
	}
	selector, err := facts.Selector(ip.Spec.ClaimRef.NodeSelector)
	return err == nil && selector.Matches(labels.Set(node.Labels))
}

// withinClaimRules returns the surroundings without the pods that a claim's address may not follow, and says why
// it passes over those. The node that it is on stays allowed, so that narrower rules take no working address away.
func withinClaimRules(ip *v1alpha1.ExternalIP, s Surroundings) (Surroundings, problems.Problem) {
	var (
		allowed []facts.Pod
		problem problems.Problem
	)
	for _, pod := range s.Pods {
		if MayGoTo(ip, pod.Node) || pod.Node.Name == recordedHolder(ip, s).Name {
			allowed = append(allowed, pod)
		} else if problem.Reason == "" {
			cause := fmt.Sprintf("the pod is on node %s, which does not match claims.nodeSelector (%s) of pool %s",
				pod.Node.Name, metav1.FormatLabelSelector(ip.Spec.ClaimRef.NodeSelector), ip.Pool())
			problem = problems.Because(v1alpha1.ReasonNodeNotSelected, cause).
				WithRemedy("give the pod a nodeSelector or a node affinity for those nodes")
		}
	}
	s.Pods = allowed
	return s, problem
}

// noPodToFollow words the wait of a following address for a pod.
func noPodToFollow(ip *v1alpha1.ExternalIP) problems.Problem {
	follow, label := ip.Spec.FollowPod, ip.Name
	if ip.Claimed() {
		label = ip.Claim().Name
	}
	switch {
	case ip.FollowsEndpoint() && follow.Name == "":
		return problems.Because(v1alpha1.ReasonNoEligiblePod,
			"no pod is a ready endpoint of each Service of the claim, with every targetPort equal to its port").
			WithRemedy("start such a pod")
	case ip.FollowsEndpoint():
		return problems.Because(v1alpha1.ReasonNoEligiblePod,
			"the endpoint "+string(follow.Name)+" is not on a Ready node, or it uses another address").
			WithRemedy("if that lasts, let the Services of that pod share one claim, since its IP takes one address")
	case follow.Name != "":
		cause := fmt.Sprintf("pod %s in namespace %s is not on a Ready node, or it uses another address",
			follow.Name, follow.Namespace)
		return problems.Because(v1alpha1.ReasonNoEligiblePod, cause).
			WithRemedy("start it, with the label " + v1alpha1.LabelUse + " empty or set to " + label)
	}
	cause := fmt.Sprintf("no pod in namespace %s with the label %s=%s is on a Ready node",
		follow.Namespace, v1alpha1.LabelUse, label)
	return problems.Because(v1alpha1.ReasonNoEligiblePod, cause).
		WithRemedy("start a pod with that label in that namespace")
}
