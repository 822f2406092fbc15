package poolplan

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
)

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
			in := Input{Pool: &v1alpha1.ExternalIPPool{Spec: test.pool}}
			withClaims("web/ingress")(&in)
			c := &in.Claims.Items[0]
			c.OwnerReferences = []metav1.OwnerReference{
				{APIVersion: "v1", Kind: test.ownerKind, Name: c.Name, Controller: new(true)},
			}
			c.Spec.EndpointNodes = endpoints
			x, m := newIndex(in), &member{old: test.old}
			g.Expect(refusalOf(x, c).Reason).To(Equal(test.refusal), "for a claim that has no member")

			var spec v1alpha1.ExternalIPSpec
			newRoster(x, nil).giveToClaim(m, c)
			applyClaim(x, m, &spec)
			if test.floats {
				g.Expect(metav1.FormatLabelSelector(spec.NodeSelector)).
					To(Equal("!node.kubernetes.io/exclude-from-external-load-balancers,role=edge"))
				g.Expect(spec.ClaimRef.EndpointNodes).To(Equal(endpoints))
			} else {
				g.Expect(spec.NodeSelector).To(BeNil())
				g.Expect(spec.ClaimRef.EndpointNodes).To(BeNil())
			}
			g.Expect(spec.FollowPod == nil).To(Equal(test.floats))
		})
	}
}
