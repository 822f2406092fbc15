package poolplan

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
)

// placeForServices reports whether it has placed a member for a Service's claim. A tenant can forge a claim's owner,
// so the pool must allow Services, or have done so when the member began to serve this very claim.
func placeForServices(x *index, m *member, spec *v1alpha1.ExternalIPSpec) bool {
	var served *v1alpha1.ExternalIP
	if m.old != nil && m.old.Claimed() && m.old.Spec.ClaimRef.UID == m.claim.UID {
		served = m.old
	}
	switch {
	case !m.claim.ForService() || m.claimRef.NodeSelector == nil:
		return false
	case x.Pool.BindsServiceToPod(served):
		endpoints := cmp.Or(m.claim.EndpointNodes(), &v1alpha1.EndpointNodes{})
		spec.ClaimRef = spec.ClaimRef.DeepCopy()
		spec.ClaimRef.EndpointNodes = endpoints
		spec.FollowPod = &v1alpha1.FollowPod{Namespace: m.claim.Namespace, Name: endpoints.Pod}
		if rules := x.Pool.Spec.Claims; rules != nil && rules.BindTo == v1alpha1.BindToPod {
			spec.FollowPod.PodBinding = rules.PodBinding
		} else {
			spec.FollowPod.PodBinding = served.Spec.FollowPod.PodBinding
		}
	case x.Pool.ServiceRules() != nil || served != nil && served.PlacementMode() == v1alpha1.PlacementFloating:
		servicePlacement(spec, m.claim)
	default:
		return false
	}
	return true
}

// servicePlacement makes a member float among the nodes that the pool allows, less those that take no load balancer's
// traffic. The claim can only narrow them.
func servicePlacement(spec *v1alpha1.ExternalIPSpec, claim *v1alpha1.ExternalIPClaim) {
	spec.ClaimRef = spec.ClaimRef.DeepCopy()
	spec.ClaimRef.EndpointNodes = claim.EndpointNodes()
	spec.NodeSelector = spec.ClaimRef.NodeSelector.DeepCopy()
	spec.NodeSelector.MatchExpressions = append(spec.NodeSelector.MatchExpressions, metav1.LabelSelectorRequirement{
		Key: corev1.LabelNodeExcludeBalancers, Operator: metav1.LabelSelectorOpDoesNotExist,
	})
}
