package integration

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"google.golang.org/api/compute/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

func limitGroups(limits cloudmodel.GroupLimits) {
	w.Cloud.Tune(func(settings *cloudmodel.Settings) { settings.GroupLimits = limits })
}

func sourcesIn(group string) (sources []string) {
	for _, rule := range w.Cloud.Group(group).Rules {
		sources = append(sources, rule.CIDR)
	}
	return sources
}

var _ = on([]sim.Name{sim.AWS}, "Firewalls", func() {
	It("follow a team's labels, and do not follow a member's name to another team", func() {
		w.Start()
		w.AddNode("a", edgeRole)
		pool := servingClaims()
		pool.IdleTimeout, pool.Template.Spec.ReleaseAfter, pool.SpareAddresses = duration(0), duration(0), 0
		pool.Template.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain
		w.AddPool("media", pool)
		reserve(claimKey("sip"))
		w.AddPod("sip", "a", using("sip"))
		w.AddFirewall("by-name", world.Opening(world.Named("media-1"), 5000))
		w.AddFirewall("by-claim", world.Opening(world.Labels{v1alpha1.LabelClaimName: "sip"}, 5001))
		w.AddFirewall("by-team", world.Opening(world.Labels{v1alpha1.LabelClaimNamespace: world.Namespace}, 5002))
		w.AwaitPorts("a", "udp 5000", "udp 5001", "udp 5002")
		Expect(firewallSays("by-name", v1alpha1.ReasonPortsOpen)).To(ContainSubstring("claim-name=sip"))

		w.DeleteClaim(claimKey("sip"))
		w.AwaitReason("media-1", v1alpha1.ReasonReserved)
		w.Restart()
		reserve(claimKey("rtp"))
		w.AddPod("rtp", "a", using("rtp"))
		Expect(w.AwaitClaimOn(claimKey("rtp"), "a").Status.ExternalIPName).To(Equal("media-1"))
		Expect(firewallSays("by-name", v1alpha1.ReasonMemberReassigned)).To(ContainSubstring("claim default/sip"))
		w.AwaitFirewall("by-claim", v1alpha1.ReasonNothingSelected)
		w.AwaitPorts("a", "udp 5002")
	})
})

var _ = on(withGroups, "Firewalls", func() {
	It("are whole, oldest first, where the nodes have room for only some", func() {
		limitGroups(cloudmodel.GroupLimits{GroupsPerInterface: 4})
		w.AddPool("default", poolSpec{})
		for n := range int32(5) {
			w.AddFirewall(fmt.Sprint("fw-", n), world.Opening(world.Asking("default"), 5000+n))
		}
		w.EditFirewall("fw-0", func(spec *firewallSpec) { spec.Paused = true })
		nodes := []string{"a", "b", "c", "d"}
		for _, node := range nodes {
			w.AddNode(node, world.Asking("default"))
		}
		w.Start()
		for _, node := range nodes {
			w.AwaitPorts(node, "udp 5001", "udp 5002", "udp 5003")
		}
		w.EditFirewall("fw-0", func(spec *firewallSpec) { spec.Paused = false })
		for _, node := range nodes {
			w.AwaitPorts(node, "udp 5000", "udp 5001", "udp 5002")
		}
		w.AwaitFirewall("fw-2", v1alpha1.ReasonPortsOpen)
		w.Await(func(g Gomega) {
			g.Expect(w.AwaitFirewall("fw-3", v1alpha1.ReasonGroupLimitExceeded).Status.NodeCount).To(BeZero())
		})
	})

	It("close the old sources if the new ones do not fit beside them", func() {
		limitGroups(cloudmodel.GroupLimits{RulesPerGroup: 3})
		w.Start()
		sipOnA(nil)
		id := openForSIP(5000, 5001)
		w.EditFirewall("rtp", func(spec *firewallSpec) {
			spec.Ingress[0].SourceRanges[0], spec.Ingress[1].SourceRanges[0] = "10.0.0.0/8", "10.0.0.0/8"
		})
		w.AwaitFirewall("rtp", v1alpha1.ReasonPortsOpen)
		Expect(sourcesIn(id)).To(ConsistOf("10.0.0.0/8", "10.0.0.0/8"))
	})
})

var _ = on([]sim.Name{sim.GCP}, "Firewalls", func() {
	It("merge the VPC rules that have one port each, and delete those only afterwards", func() {
		w.Start()
		sipOnA(nil)
		prefix := openForSIP(5000, 5001, 5002)
		w.Operator().Kill()
		merged := w.Cloud.GCE.Rules()[0]
		w.Cloud.GCE.DeleteRule(merged.Name)
		for n, allowed := range merged.Allowed {
			single := merged
			single.Name, single.Allowed = fmt.Sprint(prefix, "-0000000", n), []*compute.FirewallAllowed{allowed}
			w.Cloud.GCE.PutRule(single)
		}
		w.Start()
		w.Await(func(g Gomega) {
			Expect(w.OpenPorts(world.InstanceOf(w.Node("a")))).To(HaveLen(3))
			g.Expect(w.Cloud.GCE.Rules()).To(ConsistOf(HaveField("Allowed", HaveLen(3))))
		})
	})
})

var _ = on([]sim.Name{sim.Tencent}, "Firewalls", func() {
	It("leave out a range that the cloud would open to everybody", func() {
		w.Start()
		sipOnA(nil)
		spec := world.Opening(world.Named("sip"), 5000)
		spec.Ingress[0].SourceRanges = []v1alpha1.CIDR{"0.0.0.0/1", "203.0.113.0/24"}
		w.AddFirewall("rtp", spec)
		w.AwaitPorts("a", "udp 5000")
		Expect(sourcesIn(w.Firewall("rtp").Status.GroupID)).To(ConsistOf("203.0.113.0/24"))
		Expect(firewallSays("rtp", v1alpha1.ReasonInvalidSpec)).To(ContainSubstring("0.0.0.0/1 "))
	})
})
