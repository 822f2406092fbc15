package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/world"
)

var _ = on(everyCloud, "Drift", func() {
	var (
		a       string
		address cloudmodel.Address
	)
	retain := func(ip *v1alpha1.ExternalIP) { ip.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain }
	BeforeEach(func() {
		w.Strict = true
		a = w.AddNode("a", nil)
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "a"})
		w.AwaitOn("sip", "a")
		address = w.On(a)
		// With no write of its own to remember, the operator believes the first read that it gets.
		w.Restart()
		awaitResyncs(1)
	})

	It("puts a detached address back", func() {
		w.Cloud.Detach(address.ID)
		w.AwaitEvent(w.IP("sip"), v1alpha1.ReasonDetached)
		Expect(w.AwaitOn("sip", "a").Status.AddressID).To(Equal(address.ID))
	})

	It("leaves an address that was moved by hand, and does not release it", func() {
		other := w.Cloud.Launch()
		w.Cloud.Attach(address.ID, other)
		Expect(world.Message(w.AwaitReason("sip", v1alpha1.ReasonAssociatedElsewhere))).To(ContainSubstring(other))
		w.DeleteIP("sip")
		Expect(world.Message(w.AwaitReason("sip", v1alpha1.ReasonAssociatedElsewhere))).To(ContainSubstring("Retain"))
		w.EditIP("sip", retain)
		w.AwaitGone("sip")
		Expect(w.On(other).Tags).To(HaveKeyWithValue(v1alpha1.TagReclaim, "Retain"))
		w.Await(func(g Gomega) { g.Expect(w.Node("a").Labels).NotTo(HaveKey(v1alpha1.LabelAddress)) })
	})

	It("leaves a node that has been given somebody else's address", func() {
		foreign := w.Cloud.Create(nil)
		w.Cloud.Attach(foreign.ID, a)
		Expect(world.Message(w.AwaitReason("sip", v1alpha1.ReasonNodeOccupied))).To(ContainSubstring(foreign.IP))
		w.Cloud.Detach(foreign.ID)
		w.AwaitOn("sip", "a")
	})

	It("reports a released address as Lost, and replaces it only when told to", func() {
		w.Cloud.Destroy(address.ID)
		Expect(w.AwaitReason("sip", v1alpha1.ReasonLost).Status).
			To(And(HaveField("State", v1alpha1.StateLost), HaveField("PublicIPAddress", address.IP)))
		w.AwaitRest()
		Expect(w.Count(cloudmodel.OpAllocate)).To(Equal(1))

		w.EditIP("sip", func(ip *v1alpha1.ExternalIP) { delete(ip.Annotations, v1alpha1.AnnotationAddressID) })
		Expect(w.AwaitOn("sip", "a").Status.AddressID).NotTo(Equal(address.ID))
	})

	It("ends Lost when the address reappears", func() {
		w.Cloud.Destroy(address.ID)
		w.AwaitReason("sip", v1alpha1.ReasonLost)
		w.Cloud.ByHand(func(tx *cloudmodel.Tx) { tx.Put(address) })
		Expect(w.AwaitOn("sip", "a").Status.AddressID).To(Equal(address.ID))
	})

	It("leaves an address that has lost its cluster tag", func() {
		w.Cloud.Edit(address.ID, func(a *cloudmodel.Address) { clear(a.Tags) })
		w.AwaitReason("sip", v1alpha1.ReasonUntagged)
		w.DeleteIP("sip")
		w.AwaitRest()
		Expect(w.CloudWrites()).To(Equal(writesToServe()))

		w.Cloud.Edit(address.ID, func(a *cloudmodel.Address) { a.Tags[v1alpha1.TagCluster] = "blue" })
		w.AwaitGone("sip")
		Expect(w.Cloud.Addresses()).To(ConsistOf(Satisfy(world.Marked)))
	})

	It("restores the other ownership tags", func() {
		w.Cloud.Edit(address.ID, func(a *cloudmodel.Address) { a.Tags = tags{v1alpha1.TagCluster: "blue"} })
		w.Await(func(g Gomega) {
			g.Expect(w.On(a).Tags).
				To(And(HaveKeyWithValue(v1alpha1.TagName, "sip"), HaveKeyWithValue(v1alpha1.TagOrigin, "allocated")))
		})
	})

	It("never touches an address that names another cluster", func() {
		w.Cloud.Edit(address.ID, func(a *cloudmodel.Address) { a.Tags[v1alpha1.TagCluster] = "green" })
		w.Cloud.Detach(address.ID)
		Expect(world.Message(w.AwaitReason("sip", v1alpha1.ReasonOwnedElsewhere))).To(ContainSubstring("green"))
		w.DeleteIP("sip")
		w.AwaitGone("sip")
		writes := writesToServe()
		if w.Cloud.GCE != nil {
			writes++ // The node gets an ephemeral IP again.
		}
		Expect(w.CloudWrites()).To(Equal(writes))
	})

	It("waits when the instance goes before its Node", func() {
		w.Cloud.Terminate(a)
		w.AwaitReason("sip", v1alpha1.ReasonInstanceNotFound)
		w.DeleteNode("a")
		w.AddNode("a", nil)
		Expect(w.AwaitOn("sip", "a").Status.AddressID).To(Equal(address.ID))
	})

	It("keeps a locked address's object until the policy is Retain", func() {
		w.Cloud.Edit(address.ID, func(a *cloudmodel.Address) { a.Locked = true })
		deleteAndRelease("sip")
		Expect(world.Message(w.AwaitReason("sip", v1alpha1.ReasonCloudRejected))).To(ContainSubstring("Retain"))
		w.EditIP("sip", retain)
		w.AwaitGone("sip")
		Expect(w.Cloud.Addresses()).To(HaveLen(1))
	})
})
