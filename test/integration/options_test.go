package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

func withAWS(node string, options v1alpha1.AWSOptions) ipSpec {
	return ipSpec{NodeName: node, AddressSpec: v1alpha1.AddressSpec{CloudOptions: v1alpha1.CloudOptions{AWS: &options}}}
}

func withTencent(node string, options v1alpha1.TencentOptions) ipSpec {
	return ipSpec{
		NodeName:    node,
		AddressSpec: v1alpha1.AddressSpec{CloudOptions: v1alpha1.CloudOptions{Tencent: &options}},
	}
}

var _ = on(sim.Simulated, "The other cloud's options", func() {
	It("give a reason and no allocation", func() {
		spec := withTencent("", v1alpha1.TencentOptions{BandwidthMbps: 10})
		if w.Cloud.Name == sim.Tencent {
			spec = withAWS("", v1alpha1.AWSOptions{DeviceIndex: 1})
		}
		w.Start()
		w.AddIP("sip", spec)
		w.AddPool("default", poolSpec{Template: v1alpha1.MemberTemplate{Spec: spec.AddressSpec}})
		w.AddNode("a", world.Asking("default"))
		Expect(world.Message(w.AwaitReason("sip", v1alpha1.ReasonInvalidSpec))).
			To(ContainSubstring("--provider=" + string(w.Cloud.Name)))
		w.AwaitEvent(w.Node("a"), v1alpha1.ReasonInvalidSpec)
		Expect(w.CloudWrites()).To(BeZero())
	})
})

var _ = on([]sim.Name{sim.AWS}, "Options", func() {
	It("choose the source, the interface and the border group", func() {
		a := w.AddNode("a", nil)
		w.Start()
		w.AddIP("sip", withAWS("a", v1alpha1.AWSOptions{PublicIPv4Pool: "ipv4pool-ec2-01", DeviceIndex: 5}))
		Expect(world.Message(w.AwaitReason("sip", v1alpha1.ReasonCloudRejected))).To(ContainSubstring("deviceIndex 5"))
		w.EditIP("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.AWS.DeviceIndex = 1 })
		w.AwaitOn("sip", "a")
		Expect(w.On(a)).To(And(HaveField("Source", "ipv4pool-ec2-01"), HaveField("PrivateIP", HavePrefix("10.1."))))

		w.AddIP("local", withAWS("", v1alpha1.AWSOptions{NetworkBorderGroup: "eu-west-1-lz-1"}))
		id := w.AwaitReason("local", v1alpha1.ReasonReserved).Status.AddressID
		Expect(w.Cloud.Address(id).BorderGroup).To(Equal("eu-west-1-lz-1"))
		deleteAndRelease("local")
		w.AwaitGone("local")
		Expect(w.Cloud.Addresses()).To(HaveLen(1))
	})
})

var _ = on([]sim.Name{sim.AWS}, "An IP that aws.address asks for", func() {
	asking := func(ip string) ipSpec { return withAWS("a", v1alpha1.AWSOptions{Address: v1alpha1.IPv4Address(ip)}) }

	It("passes on from a deleted ExternalIP, and stays on its node", func() {
		w.AddNode("a", nil)
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "a"})
		old := w.AwaitOn("sip", "a").Status
		w.AddIP("renamed", asking(old.PublicIPAddress))
		w.AwaitReason("renamed", v1alpha1.ReasonCloudRejected)
		w.DeleteIP("sip")
		Expect(w.AwaitOn("renamed", "a").Status.AddressID).To(Equal(old.AddressID))
		Expect(w.Count(cloudmodel.OpDisassociate) + w.Count(cloudmodel.OpRelease)).To(BeZero())
	})

	It("is taken back while it waits for its release under another name", func() {
		w.AddNode("a", nil)
		address := markedFor("sip", time.Now().Add(time.Hour))
		w.Start()
		w.AddIP("renamed", asking(address.IP))
		Expect(w.AwaitOn("renamed", "a").Status.AddressID).To(Equal(address.ID))
		Expect(w.Cloud.Address(address.ID)).To(And(
			Not(Satisfy(world.Marked)), HaveField("Tags", HaveKeyWithValue(v1alpha1.TagName, "renamed"))))
	})
})

var _ = on([]sim.Name{sim.Tencent}, "An address", func() {
	It("is anycast at 100 Mbps unless told otherwise, and its bandwidth can change", func() {
		w.Cloud.Tencent.TagsMustExist = true
		w.Cloud.Tune(func(s *cloudmodel.Settings) { s.TagLag = world.Quick.ConsistencyWindow / 4 })
		w.Start()
		w.AddIP("sip", ipSpec{})
		id := w.AwaitReason("sip", v1alpha1.ReasonReserved).Status.AddressID
		Expect(w.Cloud.Address(id)).To(And(HaveField("Kind", "AnycastEIP"), HaveField("BandwidthMbps", int32(100))))
		w.EditIP("sip", func(ip *v1alpha1.ExternalIP) {
			ip.Spec.Tencent = &v1alpha1.TencentOptions{BandwidthMbps: 500}
		})
		w.AwaitReason("sip", v1alpha1.ReasonReserved)
		Expect(w.Cloud.Addresses()).To(ConsistOf(HaveField("BandwidthMbps", int32(500))))
	})

	It("is not taken for ours because a repeated token names it", func() {
		w.Strict = true
		w.AddNode("a", nil)
		w.FailOnce(cloudmodel.OpAllocate, cloudmodel.Fault{LoseReply: true, Then: func() {
			w.Cloud.Edit(w.Cloud.Addresses()[0].ID, func(a *cloudmodel.Address) {
				a.Tags[v1alpha1.TagCluster] = "green"
			})
		}})
		w.Start(world.NoResync)
		w.AddIP("sip", ipSpec{NodeName: "a"})
		w.AwaitReason("sip", v1alpha1.ReasonOwnedElsewhere)
		Expect(w.Count(cloudmodel.OpAssociate)).To(BeZero())
	})

	DescribeTable("replaces an ordinary public IP only when told to", func(blocks bool) {
		w.Cloud.Tencent.OrdinaryIPBlocks = blocks
		w.Register("a", w.Cloud.Launch(func(i *cloudmodel.Instance) { i.OrdinaryIP = "203.0.113.50" }), nil)
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "a"})
		Expect(world.Message(w.AwaitReason("sip", v1alpha1.ReasonNodeHasPublicIP))).
			To(And(ContainSubstring("203.0.113.50"), ContainSubstring("replacePublicIP")))
		Expect(w.Count(cloudmodel.OpAssociate)).To(BeZero())
		w.EditIP("sip", func(ip *v1alpha1.ExternalIP) {
			ip.Spec.Tencent = &v1alpha1.TencentOptions{ReplacePublicIP: true}
		})
		w.AwaitOn("sip", "a")
	}, Entry("where binding frees it", false), Entry("where it must be returned first", true))

	It("is asked for with a new token after a failed delivery", func() {
		w.FailOnce(cloudmodel.OpAllocate, cloudmodel.Fault{Doom: true})
		w.Start()
		w.AddIP("sip", ipSpec{})
		Expect(w.AwaitReason("sip", v1alpha1.ReasonReserved).Status.Attempt.ID).To(HaveSuffix("-2"))
		Expect(w.Cloud.Addresses()).To(HaveLen(1))
	})

	DescribeTable("survives a task that is accepted and then fails", func(operation cloudmodel.Operation) {
		w.AddNode("a", nil)
		w.FailOnce(operation, cloudmodel.Fault{Doom: true})
		w.Start(world.ReleasingAtOnce)
		w.AddIP("sip", ipSpec{NodeName: "a"})
		ip := w.AwaitOn("sip", "a")
		w.DeleteIP("sip")
		w.AwaitGone("sip")
		Expect(w.AwaitEvent(ip, v1alpha1.ReasonCloudRejected)).To(ContainSubstring("did not carry it out"))
		Expect(w.Cloud.Addresses()).To(BeEmpty())
		Expect(w.Count(operation)).To(Equal(2))
	},
		Entry("binding", cloudmodel.OpAssociate),
		Entry("unbinding", cloudmodel.OpDisassociate),
		Entry("releasing", cloudmodel.OpRelease),
	)

	It("waits long on the daily quota", func() {
		w.Cloud.Tencent.DailyQuota = 1
		w.Start()
		w.AddIP("first", ipSpec{})
		w.AwaitReason("first", v1alpha1.ReasonReserved)
		w.AddIP("second", ipSpec{})
		w.AwaitReason("second", v1alpha1.ReasonDailyQuota)
		w.EditIP("second", moveTo("a"))
		w.AwaitReason("second", v1alpha1.ReasonDailyQuota)
		Expect(w.Count(cloudmodel.OpAllocate)).To(Equal(2))
	})

	It("is never unbound if that would release it", func() {
		a, address := w.AddNode("a", nil), w.Cloud.Create(nil)
		w.AddNode("b", nil)
		w.Cloud.Attach(address.ID, a)
		w.Cloud.Edit(address.ID, func(a *cloudmodel.Address) { a.CascadeRelease = true })
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "a", Existing: adopting(address.ID)})
		w.AwaitOn("sip", "a")
		w.EditIP("sip", moveTo("b"))
		w.AwaitReason("sip", v1alpha1.ReasonReleasedOnUnbind)
		w.DeleteIP("sip")
		w.AwaitGone("sip")
		Expect(w.On(a).ID).To(Equal(address.ID))
	})
})
