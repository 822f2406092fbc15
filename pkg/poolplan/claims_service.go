package poolplan

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
)

// floats reports whether a member is to float for a Service's claim. A tenant can forge a claim's owner, so the pool
// must allow Services, or have done so when the member began to float for this very claim.
func floats(x *index, m *member) bool {
	if !m.claim.ForService() || m.claimRef.NodeSelector == nil {
		return false
	}
	floated := m.old != nil && m.old.Claimed() && m.old.Spec.ClaimRef.UID == m.claim.UID &&
		m.old.PlacementMode() == v1alpha1.PlacementFloating
	return floated || x.Pool.ServiceRules() != nil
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
