package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

var _ = on(sim.Simulated, "The owner of an address", func() {
	It("is renamed with no unbinding and no release", func() {
		w.Strict = true
		address := startBound(ipSpec{NodeName: "n1"})
		w.AddIP("renamed", ipSpec{NodeName: "n1", Existing: adopting(address.IP)})
		Expect(world.Message(w.AwaitReason("renamed", v1alpha1.ReasonAddressInUse))).To(ContainSubstring("delete sip"))
		w.DeleteIP("sip")
		w.AwaitGone("sip")
		Expect(w.AwaitOn("renamed", "n1").Status.PublicIPAddress).To(Equal(address.IP))
		w.AwaitRest()
		Expect(w.Cloud.Addresses()).To(ConsistOf(And(
			HaveField("Holder", address.Holder), HaveField("Tags", HaveKeyWithValue(v1alpha1.TagName, "renamed")))))
		Expect(w.Count(cloudmodel.OpDisassociate)).To(BeZero())
	})

	It("adopts it again when our tags are stripped, and can still move it", func() {
		address := startBound(ipSpec{NodeName: "n1", Existing: adopting(w.Cloud.Create(nil).IP)})
		w.Cloud.Edit(address.ID, func(a *cloudmodel.Address) { clear(a.Tags) })
		w.Await(func(g Gomega) { g.Expect(w.Cloud.Address(address.ID)).To(Equal(address)) })
		w.AddNode("n2", nil)
		w.EditIP("sip", moveTo("n2"))
		Expect(w.AwaitOn("sip", "n2").Status.AddressID).To(Equal(address.ID))
	})
})

var _ = on(theFake, "The owner of an address", func() {
	apply := func(name, spec string) error { return w.Apply(manifest("ExternalIP", name, spec)) }
	observing := func(address string) string { return "{existing: {observeOnly: true, address: " + address + "}}" }

	It("cannot become the observer of another, and an observer cannot drop what it observes", func() {
		own, other := startBound(ipSpec{NodeName: "n1"}), w.Cloud.Create(nil)
		Expect(apply("sip", observing(other.IP))).To(MatchError(ContainSubstring("cannot observe that one")))
		Expect(apply("sip", observing(own.IP))).To(Succeed())

		Expect(apply("observer", observing(other.IP))).To(Succeed())
		w.Await(func(g Gomega) { g.Expect(w.IP("observer").Status.PublicIPAddress).To(Equal(other.IP)) })
		Expect(apply("observer", "{paused: false}")).
			To(MatchError(ContainSubstring("cannot be removed from an observer")))
		Expect(w.Cloud.Address(other.ID).Tags).To(BeEmpty())

		Expect(apply("observer", "{existing: {address: "+other.IP+"}}")).To(Succeed())
		w.Await(func(g Gomega) {
			g.Expect(w.Cloud.Address(other.ID).Tags).To(HaveKeyWithValue(v1alpha1.TagName, "observer"))
		})
		Expect(w.IP("sip").Status.PublicIPAddress).To(Equal(own.IP))
	})

	It("stays Lost through a replace that drops its annotation and finalizer", func() {
		address := startBound(ipSpec{NodeName: "n1"})
		w.Cloud.Destroy(address.ID)
		w.AwaitReason("sip", v1alpha1.ReasonLost)
		w.EditIP("sip", func(ip *v1alpha1.ExternalIP) { ip.Annotations, ip.Finalizers = nil, nil })
		w.Await(func(g Gomega) {
			g.Expect(w.IP("sip").Annotations).To(HaveKeyWithValue(v1alpha1.AnnotationAddressID, address.ID))
		})
		awaitResyncs(2)
		w.AwaitReason("sip", v1alpha1.ReasonLost)
		Expect(w.Count(cloudmodel.OpAllocate)).To(Equal(1))
	})
})

var _ = on(sim.Simulated, "A copy of the cluster under the same id", func() {
	It("releases nothing when it is torn down, until the original's address is unbound", func() {
		inUse := owned(w.ID, "in-use", v1alpha1.ReclaimDelete)
		w.Cloud.Attach(inUse.ID, w.Cloud.Launch())
		free, retained := owned(w.ID, "free", v1alpha1.ReclaimDelete), owned(w.ID, "retained", v1alpha1.ReclaimDelete)
		w.AddNode("of-the-copy", nil)
		w.AddIP("in-use", ipSpec{})
		w.AddIP("free", ipSpec{})
		w.AddIP("retained", ipSpec{})
		w.Start(world.ReleasingAtOnce)
		for _, name := range []string{"free", "retained"} {
			w.AwaitReason(name, v1alpha1.ReasonReserved)
			w.DeleteIP(name)
			Expect(world.Message(w.AwaitReason(name, v1alpha1.ReasonClusterIDShared))).To(ContainSubstring(inUse.IP))
		}
		w.EditIP("retained", func(ip *v1alpha1.ExternalIP) { ip.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain })
		w.AwaitGone("retained")
		Expect(w.Count(cloudmodel.OpRelease)).To(BeZero())

		w.Cloud.Detach(inUse.ID)
		w.AwaitGone("free")
		awaitGoneFromCloud(free)
		Expect(w.Cloud.Addresses()).To(ConsistOf(HaveField("ID", inUse.ID), HaveField("ID", retained.ID)))
	})
})
