package integration

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/world"
)

func awaitCounts(name string, total, associated, free, waiting int32) {
	GinkgoHelper()
	w.Await(func(g Gomega) {
		status := w.Pool(name).Status
		g.Expect([]int32{status.Total, status.Associated, status.Free, status.WaitingNodes}).
			To(Equal([]int32{total, associated, free, waiting}))
	})
}

func unlabel(node *corev1.Node) { delete(node.Labels, v1alpha1.LabelPool) }

var _ = on(everyCloud, "A pool", func() {
	asking := world.Asking("default")
	BeforeEach(func() {
		w.Strict = true
		w.Start()
	})

	It("brings the same IPs back inside idleTimeout, and releases them down to the spares after it", func() {
		w.AddPool("default", poolSpec{})
		scaleUp := func() []string {
			w.AddNode("a", asking)
			w.AddNode("b", asking)
			return []string{w.AwaitServed("a").IP, w.AwaitServed("b").IP}
		}
		scaleDown := func() {
			w.RemoveNode("a")
			w.DeleteNode("b")
			awaitCounts("default", 2, 0, 2, 0)
		}
		first := scaleUp()
		scaleDown()
		Expect(scaleUp()).To(ConsistOf(first))
		scaleDown()
		Expect(w.Count(cloudmodel.OpAllocate)).To(Equal(2))

		w.EditPool("default", func(spec *poolSpec) { spec.SpareAddresses, spec.IdleTimeout = 1, duration(time.Second) })
		awaitCounts("default", 1, 0, 1, 0)
		w.AwaitRest()
		Expect(unmarked()).To(ConsistOf(HaveField("IP", BeElementOf(first))))
	})

	It("gives twenty addresses to fifty nodes at a maximum of twenty, and tells the other thirty why", func() {
		w.AddPool("default", poolSpec{MaxAddresses: new(int32(20))})
		for n := range 50 {
			w.AddNode(fmt.Sprint("node-", n), asking)
		}
		awaitCounts("default", 20, 20, 0, 30)
		w.AwaitRest()
		Expect(w.Cloud.Addresses()).To(HaveLen(20))
		Expect(w.CloudWrites()).To(Equal(20 * writesToServe()))
		waiting := 0
		for _, node := range w.Nodes() {
			if world.Tainted(&node) {
				Expect(w.AwaitEvent(&node, v1alpha1.ReasonPoolAtMaximum)).To(ContainSubstring("maxAddresses"))
				waiting++
			}
		}
		Expect(waiting).To(Equal(30))
	})

	It("finds its members again when every custom resource is lost", func() {
		adopted := w.Cloud.Create(tags{"use": "edge"})
		spec := poolSpec{Existing: &v1alpha1.ExistingAddresses{Tags: tags{"use": "edge"}, AllowAllocation: true}}
		w.AddPool("default", spec)
		awaitCounts("default", 1, 0, 1, 0)
		had := map[string]cloudmodel.Address{}
		for _, node := range []string{"a", "b", "c"} {
			w.AddNode(node, asking)
			had[node] = w.AwaitServed(node)
		}
		w.EditIP(had["b"].Tags[v1alpha1.TagName], func(ip *v1alpha1.ExternalIP) {
			ip.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain
		})
		w.AwaitRest()

		w.Operator().Kill()
		w.Forget()
		writes := w.CloudWrites()
		w.AddPool("default", spec)
		w.Start()
		awaitCounts("default", 3, 3, 0, 0)
		w.AwaitRest()
		for node, address := range had {
			Expect(w.AwaitServed(node).ID).To(Equal(address.ID))
		}
		Expect(w.CloudWrites()).To(Equal(writes))

		w.DeletePool("default")
		w.AwaitGone("default")
		Expect(unmarked()).To(ConsistOf(HaveField("ID", adopted.ID), HaveField("ID", had["b"].ID)))
	})

	It("passes its current policy on before it deletes its members", func() {
		w.AddPool("default", poolSpec{})
		w.AddNode("a", asking)
		address := w.AwaitServed("a")
		w.Operator().Kill()
		w.EditPool("default", func(spec *poolSpec) { spec.Template.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain })
		w.DeletePool("default")
		w.Start()
		w.AwaitGone("default")
		Expect(w.IPs()).To(BeEmpty())
		Expect(w.Cloud.Address(address.ID).Tags).To(HaveKeyWithValue(v1alpha1.TagReclaim, "Retain"))
	})
})

var _ = on(theFake, "A pool", func() {
	asking := world.Asking("default")
	BeforeEach(func() { w.Start() })

	It("keeps the address of a terminating node, and frees that of an unlabelled one", func() {
		w.AddPool("default", poolSpec{})
		w.AddNode("a", asking, func(node *corev1.Node) { node.Finalizers = []string{"example.com/drain"} })
		w.AddNode("b", asking)
		kept := w.AwaitServed("a")
		w.AwaitServed("b")
		w.DeleteNode("a")
		w.EditNode("b", unlabel)
		awaitCounts("default", 2, 1, 1, 0)
		w.AwaitRest()
		Expect(w.AwaitServed("a").ID).To(Equal(kept.ID))
		Expect(w.Node("b")).To(And(HaveField("Annotations", BeEmpty()), HaveField("Spec.Taints", BeEmpty())))
		w.EditNode("a", func(node *corev1.Node) { node.Finalizers = nil })
		awaitCounts("default", 2, 0, 2, 0)
	})

	It("keeps spares ahead of need", func() {
		w.AddPool("default", poolSpec{SpareAddresses: 2})
		awaitCounts("default", 2, 0, 2, 0)
		spares := w.Cloud.Addresses()
		w.AddNode("a", asking)
		Expect(spares).To(ContainElement(HaveField("ID", w.AwaitServed("a").ID)))
		awaitCounts("default", 3, 1, 2, 0)
	})

	It("takes template changes to its members, and leaves a user's labels", func() {
		w.AddPool("default", poolSpec{
			Template: v1alpha1.MemberTemplate{Metadata: v1alpha1.MemberMetadata{Labels: tags{"old": "1"}}},
		})
		w.AddNode("a", asking)
		id := w.AwaitServed("a").ID
		w.EditIP("default-1", func(ip *v1alpha1.ExternalIP) { ip.Labels["mine"] = "1" })
		w.EditPool("default", func(spec *poolSpec) {
			spec.Template = v1alpha1.MemberTemplate{
				Metadata: v1alpha1.MemberMetadata{Labels: tags{"new": "1"}},
				Spec:     v1alpha1.AddressSpec{Tags: tags{"team": "voice"}},
			}
		})
		w.Await(func(g Gomega) { g.Expect(w.Cloud.Address(id).Tags).To(HaveKeyWithValue("team", "voice")) })
		Expect(w.IP("default-1")).To(And(HaveField("OwnerReferences", BeEmpty()),
			HaveField("Labels", Equal(tags{"new": "1", "mine": "1", v1alpha1.LabelPool: "default"}))))
	})

	It("pauses its members too", func() {
		w.AddPool("default", poolSpec{})
		instance := w.AddNode("a", asking)
		w.AwaitServed("a")
		w.EditPool("default", func(spec *poolSpec) { spec.Paused = true })
		w.AwaitRest()
		w.DeleteNode("a")
		w.AddNode("b", asking)
		w.AwaitEvent(w.Node("b"), v1alpha1.ReasonPaused)
		w.AwaitRest()
		Expect(meta.IsStatusConditionTrue(w.Pool("default").Status.Conditions, v1alpha1.ConditionPaused)).To(BeTrue())
		address := w.On(instance)
		w.EditPool("default", func(spec *poolSpec) { spec.Paused = false })
		Expect(w.AwaitServed("b").ID).To(Equal(address.ID))
	})

	It("gives a freed address to a node whose own is stuck on the quota", func() {
		w.Cloud.Tune(func(s *cloudmodel.Settings) { s.Quota = 1 })
		w.AddPool("default", poolSpec{})
		w.AddNode("a", asking)
		only := w.AwaitServed("a")
		w.AddNode("b", asking)
		w.AwaitPool("default", v1alpha1.ReasonQuotaExceeded)
		w.AwaitEvent(w.Node("b"), v1alpha1.ReasonQuotaExceeded)
		w.RemoveNode("a")
		Expect(w.AwaitServed("b").ID).To(Equal(only.ID))
		awaitCounts("default", 1, 1, 0, 0)
	})

	It("takes no address from a node when its maximum is lowered", func() {
		w.AddPool("default", poolSpec{})
		w.AddNode("a", asking)
		w.AddNode("b", asking)
		awaitCounts("default", 2, 2, 0, 0)
		w.EditPool("default", func(spec *poolSpec) { spec.MaxAddresses = new(int32(1)) })
		w.AwaitPool("default", v1alpha1.ReasonServed)
		w.AddNode("c", asking)
		w.AwaitPool("default", v1alpha1.ReasonPoolAtMaximum)
		Expect(w.Departures()).To(BeZero())
	})

	It("lets the label win over a selector, and the older pool over the newer", func() {
		media := world.Labels{"role": "media"}
		w.AddPool("first", poolSpec{NodeSelector: selecting(media)})
		w.AddPool("second", poolSpec{NodeSelector: selecting(media)})
		w.AwaitPool("second", v1alpha1.ReasonServed)
		w.AddNode("a", media)
		w.AddNode("b", world.Labels{"role": "media", v1alpha1.LabelPool: "second"})
		Expect(w.AwaitServed("a").Tags).To(HaveKeyWithValue(v1alpha1.TagPool, "first"))
		Expect(w.AwaitServed("b").Tags).To(HaveKeyWithValue(v1alpha1.TagPool, "second"))
		w.AwaitEvent(w.AwaitPool("second", v1alpha1.ReasonPoolOverlap), v1alpha1.ReasonPoolOverlap)
		Expect(w.Cloud.Addresses()).To(HaveLen(2))
	})

	It("gives no second address to a node that a user's ExternalIP names, and yields none that it serves", func() {
		w.AddIP("mine", ipSpec{NodeName: "a"})
		w.AwaitReason("mine", v1alpha1.ReasonNodeNotFound)
		w.AddPool("default", poolSpec{})
		w.AddNode("a", asking)
		w.AddNode("b", asking)
		w.AwaitOn("mine", "a")
		w.AwaitServed("b")
		w.AddIP("late", ipSpec{NodeName: "b"})
		w.AwaitReason("late", v1alpha1.ReasonNodeOccupied)
		w.AwaitRest()
		awaitCounts("default", 1, 1, 0, 0)
		Expect(w.Departures()).To(BeZero())
	})

	It("never gives a new member the name of an object or an address", func() {
		w.Cloud.Create(tags{v1alpha1.TagCluster: "blue", v1alpha1.TagName: "default-2", v1alpha1.TagReclaim: "Retain"})
		w.AddIP("default-1", ipSpec{})
		w.AwaitReason("default-1", v1alpha1.ReasonReserved)
		awaitResyncs(2)
		w.AddPool("default", poolSpec{})
		w.AddNode("a", asking)
		w.AwaitOn("default-3", "a")
	})
})
