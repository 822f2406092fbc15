package firewall

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
)

// member returns p-1 in the service of a claim "namespace/name", of a node, or of nothing.
func member(use string) *v1alpha1.ExternalIP {
	ip := &v1alpha1.ExternalIP{}
	ip.Name, ip.Labels = "p-1", map[string]string{v1alpha1.LabelPool: "p"}
	if namespace, name, claimed := strings.Cut(use, "/"); claimed {
		ip.Spec.ClaimRef = &v1alpha1.ClaimReference{Namespace: namespace, Name: name}
	} else {
		ip.Spec.NodeName = use
	}
	return ip
}

func TestAMemberThatIsSelectedByNameIsNotFollowedToAnotherUse(t *testing.T) {
	for uses, followed := range map[string]bool{
		"voip/sip":           true,
		"voip/sip,,voip/sip": true,
		",voip/sip":          true,
		"a,b":                true,
		"voip/sip,web/sip":   false,
		"voip/sip,,voip/rtp": false,
		"voip/sip,a":         false,
		"a,voip/sip":         false,
	} {
		t.Run(uses, func(t *testing.T) {
			g, in := NewWithT(t), atRest()
			in.Firewall.Spec.ExternalIPSelector.MatchExpressions = []metav1.LabelSelectorRequirement{
				{Key: v1alpha1.SelectorKeyName, Operator: metav1.LabelSelectorOpIn, Values: []string{"p-1"}},
			}
			var d Decision
			for use := range strings.SplitSeq(uses, ",") {
				in.Named = []*v1alpha1.ExternalIP{member(use)}
				in.Firewall.Generation++ // An edit of the ports forgets nothing.
				d = Decide(*in)
				in.Firewall.Status = d.Status
			}
			g.Expect(Concerns(in.Firewall, in.Named[0])).To(Equal(followed))
			g.Expect(d.Problem.Reason == v1alpha1.ReasonMemberReassigned).To(Equal(!followed))
			if !strings.HasPrefix(uses, "a") {
				g.Expect(d.Problem.Remedy()).To(MatchRegexp("claim-namespace=voip and .*claim-name=sip"))
			}

			in.Firewall.Spec.ExternalIPSelector = metav1.LabelSelector{MatchLabels: in.Named[0].Labels}
			g.Expect(Concerns(in.Firewall, in.Named[0])).To(BeTrue())
			in.Named = nil
			g.Expect(Decide(*in).Status.NamedMembers).To(BeEmpty())
		})
	}
}
