package fault

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/world"
)

func claimMoves() []move {
	return append(serviceMoves(), []move{
		{"make a claim, or make it again", 6, func(h *history) { h.remakeClaim(h.claim()) }},
		{"delete a claim", 3, func(h *history) { h.DeleteClaim(h.claim()) }},
		{"start a pod that uses a claim", 6, func(h *history) {
			claim, name, node := h.claim(), h.pod(), h.node()
			if h.Claim(claim) == nil {
				h.AddClaim(claim, v1alpha1.ExternalIPClaimSpec{PoolName: h.Name("p0")})
			}
			if h.podExists(name) {
				h.RemovePod(name)
			}
			h.AddPod(name, node, world.Labels{v1alpha1.LabelUse: claim.Name})
			h.SetPodCondition(name, corev1.PodReady, corev1.ConditionTrue)
		}},
	}...)
}

func (h *history) claim() client.ObjectKey {
	return client.ObjectKey{Namespace: world.Namespace, Name: h.named("c", 3)}
}

func (h *history) remakeClaim(key client.ObjectKey) {
	pool := oneOf(h, h.Name("p0"), h.Name("p0"), h.Name("p1"))
	h.DeleteClaim(key)
	h.AddClaim(key, v1alpha1.ExternalIPClaimSpec{PoolName: pool, FailoverAfter: duration(world.Quick.Resync)})
}

// claimRules returns rules that mostly let claims in.
func (h *history) claimRules() *v1alpha1.ClaimRules {
	anyNode := &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.LabelWatchFilter: h.ID}}
	rules := &v1alpha1.ClaimRules{
		NamespaceSelector: &metav1.LabelSelector{},
		NodeSelector:      oneOf(h, anyNode, anyNode, edge),
		MaxPerNamespace:   oneOf(h, nil, new(int32(1)), new(int32(2))),
		Services:          oneOf(h, servingHTTPS, servingHTTPS, nil),
	}
	if h.chance(10) {
		rules.NamespaceSelector.MatchLabels = map[string]string{"team": "other"}
	}
	return oneOf(h, rules, rules, rules, rules, nil)
}

// claimStory ends with the address that a first claim had, on the node of a second claim of its name.
var claimStory = story{"claim", func(w *world.World) {
	twoNodes(w)
	w.AddPod(w.Name("server"), w.Name("a"), world.Labels{v1alpha1.LabelUse: w.Name("sip")})
	w.AddPool(w.Name("pool"), poolSpec{
		Claims: &v1alpha1.ClaimRules{NamespaceSelector: &metav1.LabelSelector{}, NodeSelector: edge},
	})
	w.AwaitPool(w.Name("pool"), v1alpha1.ReasonServed)
}, func(w *world.World) {
	key := client.ObjectKey{Namespace: world.Namespace, Name: w.Name("sip")}
	for range 2 {
		w.DeleteClaim(key)
		w.AddClaim(key, v1alpha1.ExternalIPClaimSpec{PoolName: w.Name("pool")})
		w.AwaitClaimOn(key, w.Name("a"))
	}
}}
