package placement

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// Seeker is how much a floating address that finds no vacant node needs one.
type Seeker int

// The seekers, from the least urgent.
const (
	NoSeeker Seeker = iota
	// SeeksWithoutLoss loses no traffic meanwhile: it has never had a node, or its node only drains.
	SeeksWithoutLoss
	// SeeksFailover has had traffic, which it now loses.
	SeeksFailover
)

// AsSeeker says how much a floating address that finds no vacant node needs this one. The address is in location.
func AsSeeker(ip *v1alpha1.ExternalIP, location string, node facts.Node) Seeker {
	selector, err := facts.Selector(ip.Spec.NodeSelector)
	matches := err == nil && selector.Matches(labels.Set(node.Labels)) && !LacksEndpoint(ip, node.Name)
	fit := node.Ready && !node.Draining && Surroundings{Location: location}.obstacle(node).Reason == ""
	switch {
	case !matches || !fit || ip.Status.NodeName == node.Name:
		return NoSeeker
	case ip.Status.NodeName == "" && len(ip.Status.History) == 0,
		meta.IsStatusConditionTrue(ip.Status.Conditions, v1alpha1.ConditionReady):
		return SeeksWithoutLoss
	}
	return SeeksFailover
}

// HasVacantNode reports whether a floating address could go to another node without any address giving way.
func HasVacantNode(ip *v1alpha1.ExternalIP, s Surroundings) bool {
	return slices.ContainsFunc(s.Nodes, func(node facts.Node) bool {
		return node.Name != s.Holder.Name && !node.Draining && !LacksEndpoint(ip, node.Name) && s.open(node)
	})
}

// MayServeNothing reports whether an address that follows pods or endpoints has none on its holder.
func MayServeNothing(ip *v1alpha1.ExternalIP, s Surroundings) bool {
	if ip.PlacementMode() != v1alpha1.PlacementFollowing {
		return LacksEndpoint(ip, s.Holder.Name)
	}
	return !slices.ContainsFunc(s.Pods, func(pod facts.Pod) bool { return pod.Node.Name == s.Holder.Name })
}

// servingNothing decides for an address that has no pod or endpoint to go to. It stays, which saves a remap if the
// next one comes to the same node, unless another address needs that node.
func servingNothing(ip *v1alpha1.ExternalIP, s Surroundings, problem problems.Problem) Choice {
	stay, leave := Choice{Node: recordedHolder(ip, s), Problem: problem}, Choice{Problem: problem}
	if s.Contested {
		return leave
	}
	if stay.Node.Name == "" {
		return stay
	}
	switch s.Seeker {
	case SeeksFailover:
		return leave
	case SeeksWithoutLoss:
		return afterIdling(ip, s, problem) // A pod that is only being replaced must find its node as it left it.
	case NoSeeker:
	}
	return stay
}

// afterIdling gives way once the address has served nothing for as long as it would itself wait to fail over.
func afterIdling(ip *v1alpha1.ExternalIP, s Surroundings, problem problems.Problem) Choice {
	idleSince := s.Now
	if ready := meta.FindStatusCondition(ip.Status.Conditions, v1alpha1.ConditionReady); ready != nil && !ip.SpecMet() {
		idleSince = ready.LastTransitionTime.Time
	}
	if due := idleSince.Add(ip.FailoverAfter()); s.Now.Before(due) {
		return Choice{Node: recordedHolder(ip, s), Problem: problem, Recheck: due}
	}
	return Choice{Problem: problem}
}
