package placement

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
)

func TestChooseAmongEndpoints(t *testing.T) {
	a, b, c := testNode("a"), testNode("b"), testNode("c")
	all := []Node{a, b, c}
	with := func(endpoints v1alpha1.EndpointNodes) v1alpha1.ExternalIPSpec {
		return v1alpha1.ExternalIPSpec{
			NodeSelector: selectingRole("edge"), ClaimRef: &v1alpha1.ClaimReference{EndpointNodes: &endpoints},
		}
	}
	nowhere := v1alpha1.ReasonNoEligibleNode

	runChoose(t, with(v1alpha1.EndpointNodes{Ready: []string{"c", "other"}, NotReady: []string{"b"}}), []chooseCase{
		{name: "goes to the node with a ready endpoint", nodes: all, want: chosen{node: "c"}},
		{name: "stays there", holder: c, nodes: all, want: chosen{node: "c"}},
		{name: "goes to no node outside the selector", nodes: []Node{a, b}, want: chosen{reason: nowhere}},
		{name: "leaves at once when its endpoint is gone", holder: a, boundFor: time.Second, nodes: all,
			want: chosen{node: "c"}},
		{name: "leaves an endpoint that is not ready", holder: b, nodes: all, want: chosen{node: "c"}},
		{name: "but not within failoverAfter of its last move", holder: b, boundFor: 10 * time.Second, nodes: all,
			want: chosen{node: "b", recheckIn: 20 * time.Second}},
		{name: "unless the node no longer matches", holder: b, boundFor: 10 * time.Second, nodes: []Node{c},
			want: chosen{node: "c"}},
		{name: "does not stay where it was put by hand", holder: b, byHand: true, nodes: all, want: chosen{node: "c"}},
		{name: "stays if the only other node is taken", holder: a, nodes: all, occupied: "c",
			want: chosen{node: "a", reason: nowhere}},
	})
	runChoose(t, with(v1alpha1.EndpointNodes{}), []chooseCase{
		{name: "goes nowhere without endpoints", nodes: all, want: chosen{reason: nowhere}},
		{name: "keeps its node without endpoints", holder: a, nodes: all, want: chosen{node: "a", reason: nowhere}},
	})
}

func TestAClaimFloatsOnlyWhereThePoolAllowsServices(t *testing.T) {
	allowing := servingClaims()
	allowing.Claims.Services = &v1alpha1.ServiceRules{AllowedPorts: []v1alpha1.PortRange{{Protocol: "TCP", Port: 443}}}
	endpoints := &v1alpha1.EndpointNodes{Ready: []string{"a"}}
	floated := &v1alpha1.ExternalIP{
		ObjectMeta: metav1.ObjectMeta{Name: "p-1", Labels: map[string]string{v1alpha1.LabelPool: "p"}},
		Spec: v1alpha1.ExternalIPSpec{
			NodeSelector: selectingRole("edge"),
			ClaimRef: &v1alpha1.ClaimReference{
				Namespace: "web", Name: "ingress", UID: "web/ingress", NodeSelector: selectingRole("edge"),
			},
		},
	}
	floatedForAnother := floated.DeepCopy()
	floatedForAnother.Spec.ClaimRef.UID = "earlier"

	noServices, noClaims := v1alpha1.ReasonServicesNotAllowed, v1alpha1.ReasonClaimsNotAllowed
	for name, test := range map[string]struct {
		pool      poolSpec
		ownerKind string
		old       *v1alpha1.ExternalIP
		floats    bool
		refusal   v1alpha1.Reason
	}{
		"a Service's claim":                 {allowing, "Service", nil, true, ""},
		"a pod's claim that lists nodes":    {allowing, "Pod", nil, false, ""},
		"a pool without Services":           {servingClaims(), "Service", nil, false, noServices},
		"one that stopped allowing them":    {servingClaims(), "Service", floated, true, noServices},
		"one that stopped serving claims":   {poolSpec{}, "Service", floated, true, noClaims},
		"an earlier claim of the same name": {poolSpec{}, "Service", floatedForAnother, false, noClaims},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			in := PoolInput{Pool: &v1alpha1.ExternalIPPool{Spec: test.pool}}
			withClaims("web/ingress")(&in)
			c := &claim{ExternalIPClaim: &in.Claims.Items[0]}
			c.OwnerReferences = []metav1.OwnerReference{
				{APIVersion: "v1", Kind: test.ownerKind, Name: c.Name, Controller: new(true)},
			}
			c.Spec.EndpointNodes = endpoints
			p, m := &planner{PoolInput: in}, &member{old: test.old}
			g.Expect(p.refusal(c, 0).Reason).To(Equal(test.refusal), "for a claim that has no member")

			var spec v1alpha1.ExternalIPSpec
			p.giveToClaim(m, c)
			p.applyClaim(m, &spec)
			if test.floats {
				g.Expect(spec.NodeSelector).To(Equal(selectingRole("edge")))
				g.Expect(spec.ClaimRef.EndpointNodes).To(Equal(endpoints))
			} else {
				g.Expect(spec.NodeSelector).To(BeNil())
				g.Expect(spec.ClaimRef.EndpointNodes).To(BeNil())
			}
			g.Expect(spec.FollowPod == nil).To(Equal(test.floats))
		})
	}
}
