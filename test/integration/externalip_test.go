package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

var _ = on(everyCloud, "An ExternalIP", func() {
	var a, b string
	BeforeEach(func() {
		w.Strict = true
		a, b = w.AddNode("a", nil), w.AddNode("b", nil)
		w.Start(func(o *app.Options) { o.DefaultTags = tags{"cost": "media"} })
	})

	It("is bound, moved, unbound and released, with one write for each", func() {
		w.AddIP("sip", ipSpec{NodeName: "a"})
		ip := w.AwaitOn("sip", "a")
		address := w.On(a)
		Expect(ip.Status).To(And(
			HaveField("State", v1alpha1.StateAssociated),
			HaveField("PublicIPAddress", address.IP),
			HaveField("InstanceID", a),
			HaveField("PrivateIPAddress", address.PrivateIP),
			HaveField("Zone", w.Cloud.Style.Region+"a"),
			HaveField("ObservedGeneration", int64(1)),
		))
		Expect(ip.Annotations).To(HaveKeyWithValue(v1alpha1.AnnotationAddressID, address.ID))
		// Where Google Cloud drops labels at the insert, they follow the binding in an operation of their own.
		Eventually(func() tags { return w.On(a).Tags }).Should(And(
			HaveKeyWithValue(v1alpha1.TagCluster, "blue"),
			HaveKeyWithValue(v1alpha1.TagName, "sip"),
			HaveKeyWithValue("cost", "media"),
			HaveKeyWithValue(v1alpha1.TagOrigin, "allocated"),
			HaveKeyWithValue(v1alpha1.TagReclaim, "Delete"),
		))
		Expect(w.Node("a").Annotations).To(And(
			HaveKeyWithValue(v1alpha1.AnnotationName, "sip"),
			HaveKeyWithValue(v1alpha1.AnnotationAddressID, address.ID),
		))
		Expect(w.AwaitEvent(ip, v1alpha1.ReasonAssociated)).To(ContainSubstring(address.IP))
		Expect(w.CloudWrites()).To(Equal(writesToServe()))

		w.EditIP("sip", moveTo("b"))
		w.AwaitOn("sip", "b")
		Expect(w.On(b).IP).To(Equal(address.IP))
		w.EditIP("sip", moveTo(""))
		Expect(w.AwaitReason("sip", v1alpha1.ReasonReserved).Status.State).To(Equal(v1alpha1.StateReserved))
		w.AwaitRest()
		Expect(w.Node("a").Annotations).To(BeEmpty())

		deleteAndRelease("sip")
		w.AwaitGone("sip")
		Expect(w.Cloud.Addresses()).To(BeEmpty())
		writes := writesToServe() + 3
		if w.Cloud.GCE != nil {
			writes += 2 // A move is an unbinding, the removal of an ephemeral IP, and a binding.
			if !w.Cloud.GCE.GivesEphemeralIPBack {
				writes += 2 // Each node gets one again.
			}
		}
		if w.Cloud.Name == sim.Tencent {
			writes++ // It has no call that moves an address.
		}
		Expect(w.CloudWrites()).To(Equal(writes))
	})

	It("gets a retained address back by name", func() {
		w.AddIP("sip", ipSpec{NodeName: "a"})
		first := w.AwaitOn("sip", "a").Status.AddressID
		w.EditIP("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain })
		w.DeleteIP("sip")
		w.AwaitGone("sip")
		Expect(w.Cloud.Address(first).Bound()).To(BeFalse())

		w.Restart()
		w.AddIP("sip", ipSpec{NodeName: "b"})
		Expect(w.AwaitOn("sip", "b").Status).
			To(And(HaveField("AddressID", first), HaveField("ReclaimPolicy", v1alpha1.ReclaimRetain)))
		Expect(w.Count(cloudmodel.OpAllocate)).To(Equal(1))
	})

	It("keeps its own tags in step and leaves others alone", func() {
		w.AddIP("sip", ipSpec{
			AddressSpec: v1alpha1.AddressSpec{Tags: tags{"team": "voice", "tier": "gold", "cost": "sip"}},
		})
		id := w.AwaitReason("sip", v1alpha1.ReasonReserved).Status.AddressID
		w.Cloud.Edit(id, func(a *cloudmodel.Address) { a.Tags[world.ForeignTag] = "theirs" })
		site := "a=b, c"
		if w.Cloud.GCE != nil {
			site = "a-b_c" // A label can hold no more than that.
		}
		w.EditIP("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.Tags = tags{"team": "video", "site": site} })
		w.AwaitReason("sip", v1alpha1.ReasonReserved)
		Expect(w.Cloud.Address(id).Tags).To(And(HaveKeyWithValue("team", "video"), HaveKeyWithValue("site", site),
			Not(HaveKey("tier")), HaveKeyWithValue("cost", "media"), HaveKeyWithValue(world.ForeignTag, "theirs")))
	})

	It("does nothing while paused, deletion included", func() {
		w.AddIP("sip", ipSpec{NodeName: "a"})
		w.AwaitOn("sip", "a")
		w.EditIP("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.Paused, ip.Spec.NodeName = true, "b" })
		w.DeleteIP("sip")
		w.AwaitRest()
		conditions := w.IP("sip").Status.Conditions
		Expect(meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionPaused)).To(BeTrue())
		Expect(meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady)).To(BeTrue())
		Expect(w.CloudWrites()).To(Equal(writesToServe()))

		w.EditIP("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.Paused = false })
		w.AwaitGone("sip")
		Expect(w.Cloud.Addresses()).To(ConsistOf(Satisfy(world.Marked)))
	})

	It("waits for its node, for that node's providerID, and for its return", func() {
		w.AddIP("sip", ipSpec{NodeName: "c"})
		w.AwaitEvent(w.AwaitReason("sip", v1alpha1.ReasonNodeNotFound), v1alpha1.ReasonNodeNotFound)
		instance := w.AddNode("c", nil, func(node *corev1.Node) { node.Spec.ProviderID = "" })
		w.AwaitReason("sip", v1alpha1.ReasonNodeUninitialized)
		w.EditNode("c", func(node *corev1.Node) { node.Spec.ProviderID = w.Cloud.ProviderID(instance) })
		id := w.AwaitOn("sip", "c").Status.AddressID

		w.DeleteNode("c")
		Expect(w.AwaitReason("sip", v1alpha1.ReasonNodeNotFound).Status.State).To(Equal(v1alpha1.StateReserved))
		Expect(w.On(instance).ID).To(BeEmpty())
		w.AddNode("c", nil)
		Expect(w.AwaitOn("sip", "c").Status.AddressID).To(Equal(id))
	})

	It("lets the holder of a node stay, and binds once that has left", func() {
		w.AddIP("first", ipSpec{NodeName: "a"})
		w.AwaitOn("first", "a")
		w.AddIP("second", ipSpec{NodeName: "a"})
		Expect(world.Message(w.AwaitReason("second", v1alpha1.ReasonNodeOccupied))).To(ContainSubstring("first"))
		w.DeleteIP("first")
		w.AwaitOn("second", "a")
	})

	It("binds only one of many that ask for a node at once", func() {
		for _, name := range []string{"one", "two", "three", "four", "five"} {
			w.AddIP(name, ipSpec{NodeName: "a"})
		}
		w.AwaitRest()
		Expect(w.Count(cloudmodel.OpAssociate)).To(Equal(1))
	})

	It("swaps nodes with another", func() {
		w.AddIP("one", ipSpec{NodeName: "a"})
		w.AddIP("two", ipSpec{NodeName: "b"})
		w.AwaitRest()
		w.EditIP("one", moveTo("b"))
		w.EditIP("two", moveTo("a"))
		w.AwaitOn("one", "b")
		w.AwaitOn("two", "a")
	})

	It("survives a replace that drops its annotation and finalizer", func() {
		w.AddIP("sip", ipSpec{NodeName: "a"})
		id := w.AwaitOn("sip", "a").Status.AddressID
		w.EditIP("sip", func(ip *v1alpha1.ExternalIP) { ip.Annotations, ip.Finalizers = nil, nil })
		w.Await(func(g Gomega) {
			g.Expect(w.IP("sip").ObjectMeta).
				To(And(HaveField("Finalizers", HaveLen(1)), HaveField("Annotations", ContainElement(id))))
		})
		w.AwaitRest()
		Expect(w.CloudWrites()).To(Equal(writesToServe()))
	})

	It("keeps its address through a replace that names another, or that has the IP for its id", func() {
		w.AddIP("sip", ipSpec{})
		status := w.AwaitReason("sip", v1alpha1.ReasonReserved).Status
		awaitRecorded := func() {
			w.Await(func(g Gomega) { g.Expect(w.IP("sip").Annotations).To(ContainElement(status.AddressID)) })
			w.AwaitRest()
		}
		w.EditIP("sip", func(ip *v1alpha1.ExternalIP) {
			ip.Annotations[v1alpha1.AnnotationAddressID] = status.PublicIPAddress
		})
		awaitRecorded()
		w.EditIP("sip", func(ip *v1alpha1.ExternalIP) {
			ip.Annotations, ip.Spec.Existing = nil, adopting(w.Cloud.Create(nil).IP)
		})
		w.AwaitReason("sip", v1alpha1.ReasonInvalidSpec)
		awaitRecorded()
		Expect(w.CloudWrites()).To(Equal(writesToAllocate()))
	})

	It("stays on its node when it is restored from a backup", func() {
		w.AddIP("sip", ipSpec{NodeName: "a"})
		backup := w.AwaitOn("sip", "a")
		w.Operator().Kill()
		w.Forget()
		backup.ResourceVersion, backup.UID = "", ""
		w.Create(backup)
		w.Start()
		w.AwaitOn("sip", "a")
		w.AwaitRest()
		Expect(w.CloudWrites()).To(Equal(writesToServe()))
	})
})
