package placement

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
)

// endpointNodes returns nil unless ip serves a Service with externalTrafficPolicy: Local.
func endpointNodes(ip *v1alpha1.ExternalIP) *v1alpha1.EndpointNodes {
	if ip.Spec.ClaimRef == nil || ip.FollowsEndpoint() {
		return nil
	}
	return ip.Spec.ClaimRef.EndpointNodes
}

// LacksEndpoint reports whether a node would drop the traffic of the Service that ip serves.
func LacksEndpoint(ip *v1alpha1.ExternalIP, node string) bool {
	endpoints := endpointNodes(ip)
	return endpoints != nil && !slices.Contains(endpoints.Ready, node)
}

// HasFewerEndpointNodes reports whether the endpoints of its Service leave one address fewer nodes than another.
func HasFewerEndpointNodes(ip, other *v1alpha1.ExternalIP) bool {
	own, others := endpointNodes(ip), endpointNodes(other)
	return own != nil && (others == nil || len(own.Ready) < len(others.Ready))
}

// floatingAmongEndpoints is floating, among the nodes that have a ready endpoint.
func floatingAmongEndpoints(ip *v1alpha1.ExternalIP, s Surroundings) Choice {
	mayRecover := slices.Contains(endpointNodes(ip).NotReady, recordedHolder(ip, s).Name) &&
		slices.ContainsFunc(s.Nodes, func(n facts.Node) bool { return n.Name == s.Holder.Name })
	s.Nodes = slices.DeleteFunc(slices.Clone(s.Nodes), func(n facts.Node) bool { return LacksEndpoint(ip, n.Name) })
	choice := floating(ip, s)

	if choice.Problem.Reason != "" {
		cause := fmt.Sprintf("Service %s has externalTrafficPolicy: Local, and no ready endpoint on a node that "+
			"matches %s and is Ready, schedulable and free of other addresses",
			ip.Claim(), metav1.FormatLabelSelector(ip.Spec.NodeSelector))
		if s.Location != "" {
			cause += ", in " + s.Location
		}
		choice.Problem = choice.Problem.WithCause(cause).WithRemedy("run one of its pods on such a node")
		switch {
		case !LacksEndpoint(ip, s.Holder.Name):
		case !mayRecover:
			return servingNothing(ip, s, choice.Problem)
		case s.Seeker == SeeksFailover:
			return afterIdling(ip, s, choice.Problem)
		}
		return choice
	}
	// The holder drops the traffic, so the address waits only as long as bounds the moves of flapping endpoints.
	if due := boundSince(ip).Add(ip.FailoverAfter()); mayRecover && s.Now.Before(due) {
		return Choice{Node: s.Holder, Recheck: due, Next: choice.Node.Name}
	}
	return choice
}
