package placement

import (
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
)

func TestWhichPodsOwnIPAnAddressGoesTo(t *testing.T) {
	const podIP = "10.0.0.9"
	for name, c := range map[string]struct {
		pod         facts.Pod
		inboundOnly bool
		goesTo      string
		reason      v1alpha1.Reason
	}{
		"inbound only":    {pod: facts.Pod{IP: podIP}, inboundOnly: true, goesTo: podIP},
		"both directions": {pod: facts.Pod{IP: podIP, UsesOwnIP: true}, goesTo: podIP},
		"neither":         {pod: facts.Pod{IP: podIP}, reason: v1alpha1.ReasonOutboundUsesNodeIP},
		"no IP yet":       {inboundOnly: true, reason: v1alpha1.ReasonNoEligiblePod},
		"hostNetwork": {
			pod: facts.Pod{IP: podIP, HostNetwork: true}, inboundOnly: true, reason: v1alpha1.ReasonPodIPUnusable,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, ip, s := NewWithT(t), claimedMember(), vacantSurroundings()
			ip.Spec.FollowPod.PodBinding = v1alpha1.PodBinding{BindTo: v1alpha1.BindToPod, InboundOnly: c.inboundOnly}
			c.pod.UID, c.pod.Ready, c.pod.Node = "server", true, testNode("a", labelled("role", "edge"))
			s.Pods, s.Unbound = []facts.Pod{c.pod}, true
			s.Occupant = func(facts.Node) string { return "the node's own address" }

			choice := Choose(ip, s)
			g.Expect(choice).To(And(HaveField("PodIP", c.goesTo), HaveField("PodUsesOwnIP", c.pod.UsesOwnIP)))
			g.Expect(choice.Node.Name != "").To(Equal(c.goesTo != ""))
			g.Expect(choice.Problem.Reason).To(Equal(c.reason))
		})
	}
}
