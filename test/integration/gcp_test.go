package integration

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/controllers/orphan"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/test/sim/gce"
	"externalip.dev/operator/test/world"
)

func withGCP(node string, options v1alpha1.GCPOptions) ipSpec {
	return ipSpec{NodeName: node, AddressSpec: v1alpha1.AddressSpec{CloudOptions: v1alpha1.CloudOptions{GCP: &options}}}
}

func awaitEphemeralIP(instance string) {
	w.Await(func(g Gomega) { g.Expect(w.Ephemeral(instance).IP).NotTo(BeEmpty()) })
}

func createNamed(name string, labels tags) cloudmodel.Address {
	address := w.Cloud.Create(labels)
	w.Cloud.Edit(address.ID, func(a *cloudmodel.Address) { a.Name = name })
	return address
}

var _ = on(onlyGCP, "A node's external IP", func() {
	It("is ephemeral again after the address has left, unless the node was private", func() {
		public, private := w.AddNode("a", nil), w.Cloud.Launch(gce.Private)
		w.Register("b", private, nil)
		w.Start()
		w.AddIP("sip", withGCP("a", v1alpha1.GCPOptions{NetworkTier: v1alpha1.GCPStandard, IPCollection: "byoip"}))
		w.AwaitOn("sip", "a")
		Expect(w.On(public)).To(And(
			HaveField("Kind", "STANDARD"), HaveField("Source", HaveSuffix("/publicDelegatedPrefixes/byoip"))))
		w.EditIP("sip", moveTo("b"))
		w.AwaitOn("sip", "b")
		w.DeleteIP("sip")
		w.AwaitGone("sip")
		Expect(w.Ephemeral(public).Tier).To(Equal("PREMIUM"))
		Expect(w.Ephemeral(private)).To(BeZero())
	})

	It("is ephemeral again after a refusal, whose real cause shows", func() {
		a := w.Cloud.Launch(func(i *cloudmodel.Instance) { i.RefusesBinding = true })
		w.Register("a", a, nil)
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "a"})
		Expect(world.Message(w.AwaitReason("sip", v1alpha1.ReasonCloudRejected))).
			To(ContainSubstring("custom constraint"))
		awaitEphemeralIP(a)
	})

	It("is reported while the cloud gives none back, and keeps the object from going", func() {
		a := w.AddNode("a", nil)
		w.Cloud.GCE.GivesEphemeralIPBack = false
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "a"})
		w.AwaitOn("sip", "a")
		w.Fail(cloudmodel.OpConfigure, cloudmodel.Fault{Err: cloudmodel.ErrQuota})
		w.DeleteIP("sip")
		Expect(world.Message(w.AwaitReason("sip", v1alpha1.ReasonRestoringEphemeralIP))).To(ContainSubstring("node a"))
		w.Heal()
		w.AwaitGone("sip")
		Expect(w.Ephemeral(a).IP).NotTo(BeEmpty())
	})

	It("is our address again after a repair, and the firewall follows the new internal IP", func() {
		a := w.AddNode("a", nil)
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "a"})
		w.AddFirewall("rtp", world.Opening(world.Named("sip"), 5000))
		id := w.AwaitOn("sip", "a").Status.AddressID
		w.AwaitPorts("a", "udp 5000")
		w.Cloud.GCE.Recreate(a)
		w.Await(func(g Gomega) { g.Expect(w.On(a).ID).To(Equal(id)) })
		w.AwaitPorts("a", "udp 5000")
		Expect(w.Cloud.GCE.Rules()).To(ConsistOf(HaveField("DestinationRanges", ConsistOf(w.On(a).PrivateIP+"/32"))))
	})

	It("is our address whether or not its instance group leaves that alone", func() {
		a := w.AddNode("a", nil)
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "a"})
		id := w.AwaitOn("sip", "a").Status.AddressID
		w.Cloud.GCE.ReconcileGroup(a)
		w.Await(func(g Gomega) { g.Expect(w.On(a).ID).To(Equal(id)) })
	})

	It("is our address on an instance that is stopped", func() {
		a := w.AddNode("a", nil)
		w.Cloud.GCE.Stop(a)
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "a"})
		id := w.AwaitOn("sip", "a").Status.AddressID
		w.Cloud.GCE.Stop(a)
		w.Await(func(g Gomega) { g.Expect(w.On(a).ID).To(Equal(id)) })
	})

	It("is left alone by a replica on that node, unless the node is private", func() {
		a := w.AddNode("a", nil)
		w.Register("b", w.Cloud.Launch(gce.Private), nil)
		before := w.Ephemeral(a)
		w.Start(func(o *app.Options) { o.OwnNode = "a" })
		w.AddIP("sip", ipSpec{NodeName: "a"})
		w.AwaitReason("sip", v1alpha1.ReasonOperatorOnNode)
		Expect(w.Ephemeral(a)).To(Equal(before))
		w.Restart(func(o *app.Options) { o.OwnNode = "b" })
		w.EditIP("sip", moveTo("b"))
		w.AwaitOn("sip", "b")
	})
})

var _ = on(onlyGCP, "An operation", func() {
	It("that outlasts its leader and every timeout is not repeated, and shows its error", func() {
		w.Strict = true
		w.Register("a", w.Cloud.Launch(gce.Private), nil)
		first := w.Start()
		w.AddIP("sip", ipSpec{})
		w.AwaitReason("sip", v1alpha1.ReasonReserved)
		w.AwaitRest()
		end := hangOnceWith(cloudmodel.OpAssociate, cloudmodel.Fault{Doom: true, Then: first.Kill})
		w.EditIP("sip", moveTo("a"))
		w.Await(func(g Gomega) { g.Expect(first.Dead()).To(BeTrue()) })
		w.Start()
		awaitResyncs(4) // By then it has outlasted every timeout.
		end()
		Expect(w.AwaitEvent(w.AwaitOn("sip", "a"), v1alpha1.ReasonCloudUnavailable)).
			To(ContainSubstring("INTERNAL_ERROR"))
		Expect(w.Count(cloudmodel.OpAssociate)).To(Equal(2))
	})
})

var _ = on(onlyGCP, "An address", func() {
	It("is adopted by its name, keeps others' labels, and is lost if another gets that name", func() {
		w.AddNode("a", nil)
		address := createNamed("prod-sip-1", tags{world.ForeignTag: "theirs"})
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "a", Existing: adopting("prod-sip-1")})
		Expect(w.AwaitOn("sip", "a").Status.PublicIPAddress).To(Equal(address.IP))
		Expect(w.Cloud.Address(address.ID).Labels).To(And(
			HaveKeyWithValue(world.ForeignTag, "theirs"), HaveKeyWithValue("externalip-dev_cluster", "blue")))
		w.Cloud.Destroy(address.ID)
		successor := createNamed("prod-sip-1", nil)
		w.AwaitReason("sip", v1alpha1.ReasonLost)
		w.DeleteIP("sip")
		w.AwaitGone("sip")
		Expect(w.Cloud.Address(successor.ID).Tags).To(BeEmpty())
	})

	It("serves its node past its due time, if the cloud accepts the removal of its mark and keeps it", func() {
		w.Cloud.GCE.KeepsOmittedLabels = true
		a, address := w.AddNode("a", nil), markedFor("sip", time.Now().Add(-time.Hour))
		w.AddIP("sip", ipSpec{NodeName: "a"})
		w.Start(sweeping(orphan.Release))
		w.Await(func(g Gomega) {
			g.Expect(w.On(a).ID).To(Equal(address.ID))
			g.Expect(w.Count(cloudmodel.OpTag)).To(BeNumerically(">", 1))
		})
		awaitResyncs(2)
		Expect(w.On(a)).To(And(HaveField("ID", address.ID), HaveField("Tags", HaveKey(v1alpha1.TagReleaseDate))))
	})

	It("keeps its owner under the longest cluster id and name", func() {
		id, name := strings.Repeat("A/.:", 32), strings.Repeat("a.", 31)+"z"
		w.Start(func(o *app.Options) { o.ClusterID = id })
		w.AddIP(name, ipSpec{})
		address := w.AwaitReason(name, v1alpha1.ReasonReserved).Status.AddressID
		Expect(w.Cloud.Address(address).Tags).To(And(
			HaveKeyWithValue(v1alpha1.TagCluster, id), HaveKeyWithValue(v1alpha1.TagName, name)))
	})

	It("is not allocated for a tag that is no label, nor bound to an Autopilot node", func() {
		w.AddNode("auto", nil, func(node *corev1.Node) {
			node.Spec.ProviderID = "gce://" + gce.Project + "/" + gce.Zone + "/gk3-cluster-pool-1"
		})
		w.Start()
		w.AddIP("tagged", ipSpec{AddressSpec: v1alpha1.AddressSpec{Tags: tags{"Team": "voice"}}})
		w.AddPool("listed", poolSpec{Existing: &v1alpha1.ExistingAddresses{Tags: tags{"use": "Edge"}}})
		Expect(world.Message(w.AwaitReason("tagged", v1alpha1.ReasonInvalidSpec))).To(ContainSubstring(`"Team"`))
		conditions := w.AwaitPool("listed", v1alpha1.ReasonInvalidSpec).Status.Conditions
		Expect(problems.Of(conditions, v1alpha1.ConditionReady).Message).To(ContainSubstring(`"Edge"`))
		Expect(w.CloudWrites()).To(BeZero())
		w.AddIP("sip", ipSpec{NodeName: "auto"})
		Expect(world.Message(w.AwaitReason("sip", v1alpha1.ReasonNodeUnsupported))).To(ContainSubstring("Autopilot"))
	})
})

var _ = on(onlyGCP, "A firewall", func() {
	It("is a VPC rule that follows its address, undoes changes by hand, and goes with the last holder", func() {
		w.AddNode("a", nil)
		w.AddNode("b", nil)
		w.Start()
		w.AddFirewall("rtp", world.Opening(world.Named("sip"), 5000, 5001))
		w.AwaitFirewall("rtp", v1alpha1.ReasonNothingSelected)
		Expect(w.Cloud.GCE.Rules()).To(BeEmpty())
		w.AddIP("sip", ipSpec{NodeName: "a"})
		w.AwaitPorts("a", "udp 5000", "udp 5001")
		w.EditIP("sip", moveTo("b"))
		w.AwaitPorts("b", "udp 5000", "udp 5001")
		w.AwaitPorts("a")

		w.EditFirewall("rtp", func(spec *v1alpha1.ExternalIPFirewallSpec) { spec.Ingress = spec.Ingress[1:] })
		w.AwaitPorts("b", "udp 5001")
		rule := w.Cloud.GCE.Rules()[0]
		rule.Priority, rule.DestinationRanges, rule.TargetTags, rule.Description = 7, nil, []string{"all"}, "mine"
		w.Cloud.GCE.PutRule(rule)
		w.AwaitPorts("b", "udp 5001")
		w.AwaitRest()
		Expect(w.Cloud.GCE.Rules()).To(ConsistOf(HaveField("Priority", int64(7))))
		w.EditIP("sip", moveTo(""))
		w.Await(func(g Gomega) { g.Expect(w.Cloud.GCE.Rules()).To(BeEmpty()) })
	})

	It("opens nothing on an instance that has the address, until that is a node", func() {
		w.AddNode("a", nil)
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "a"})
		id := w.AwaitOn("sip", "a").Status.AddressID
		openForSIP(5000)
		bastion := w.Cloud.Launch(gce.Private)
		w.Cloud.Attach(id, bastion)
		w.AwaitReason("sip", v1alpha1.ReasonAssociatedElsewhere)
		w.AwaitRest()
		Expect(w.Cloud.GCE.Rules()).To(BeEmpty())

		w.Register("bastion", bastion, nil)
		w.AwaitPorts("bastion", "udp 5000")
	})

	It("opens nothing, rather than too much, if the cloud compares a rule with the external IP", func() {
		w.Cloud.GCE.MatchesRulesBeforeNAT = true
		a, b := w.AddNode("a", nil), w.AddNode("b", nil)
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "a"})
		w.AddFirewall("rtp", world.Opening(world.Named("sip"), 5000))
		w.AwaitFirewall("rtp", v1alpha1.ReasonPortsOpen)
		Expect(w.Cloud.GCE.OpenPorts(a, 0)).To(BeEmpty())
		Expect(w.Cloud.GCE.OpenPorts(b, 0)).To(BeEmpty())
	})

	It("shows a quota that its operation reached, and refuses existingGroup", func() {
		w.Cloud.Tune(func(s *cloudmodel.Settings) { s.GroupLimits.Groups = 1 })
		w.AddNode("a", nil)
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "a"})
		shared := world.Opening(world.Named("sip"), 5000)
		shared.ExistingGroup = "sg-0abc"
		w.AddFirewall("shared", shared)
		twoRules := world.Opening(world.Named("sip"), 5000, 5001)
		twoRules.Ingress[1].SourceRanges = []v1alpha1.CIDR{"10.0.0.0/8"}
		w.AddFirewall("rtp", twoRules)
		Expect(w.AwaitFirewall("rtp", v1alpha1.ReasonGroupLimitExceeded).Status.NodeCount).To(BeZero())
		w.AwaitFirewall("shared", v1alpha1.ReasonInvalidSpec)
		w.DeleteFirewall("rtp")
		w.DeleteFirewall("shared")
		w.Await(func(g Gomega) { g.Expect(w.Firewalls()).To(BeEmpty()) })
		Expect(w.Cloud.GCE.Rules()).To(BeEmpty())
	})
})

// writesToAllocate is how many cloud writes a new address takes. Labels that are dropped at creation take a second.
func writesToAllocate() int {
	if w.Cloud.GCE != nil && w.Cloud.GCE.DropsLabelsAtInsert {
		return 2
	}
	return 1
}

// writesToServe adds the binding, and on Google Cloud the removal of the node's ephemeral IP.
func writesToServe() int {
	if w.Cloud.GCE != nil {
		return writesToAllocate() + 2
	}
	return writesToAllocate() + 1
}
