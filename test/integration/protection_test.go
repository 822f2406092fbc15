package integration

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/world"
)

func unprotect(ip *v1alpha1.ExternalIP) { ip.Spec.DeletionProtection = false }

// installAdmissionPolicy applies the shipped policy for one spec, and waits for the API server to load and drop it.
func installAdmissionPolicy() {
	probe := &v1alpha1.ExternalIP{
		ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: ipSpec{Paused: true, DeletionProtection: true},
	}
	w.Create(probe)
	awaitRefusal := func(refused bool) {
		w.Await(func(g Gomega) { g.Expect(w.Client.Delete(w.Ctx, probe, client.DryRunAll) != nil).To(Equal(refused)) })
	}
	DeferCleanup(awaitRefusal, false)

	objects, err := world.Decode(w.Read("config", "operator", "generated.yaml"))
	w.Must(err)
	for _, object := range objects {
		if strings.HasPrefix(object.GetKind(), "ValidatingAdmissionPolicy") {
			w.Must(w.Client.Create(w.Ctx, object))
			DeferCleanup(func() { w.Must(w.Client.Delete(w.Ctx, object)) })
		}
	}
	awaitRefusal(true)
}

var _ = on(theFake, "Protection", func() {
	It("refuses deletions under the shipped policy, and still lets a pool shrink and go", func() {
		installAdmissionPolicy()
		w.Start()
		w.AddNode("node-a", nil)
		w.AddNode("b", world.Asking("p"))
		w.AddNode("c", world.Asking("p"))
		w.AddIP("sip", ipSpec{NodeName: "node-a", DeletionProtection: true})
		w.AddPool("p", poolSpec{DeletionProtection: true, IdleTimeout: duration(0)})
		w.AwaitServed("node-a")
		kept, surplus := w.AwaitServed("b").Tags[v1alpha1.TagName], w.AwaitServed("c").Tags[v1alpha1.TagName]

		const patch = ` --type=merge -p '{"spec":{"deletionProtection":false}}'`
		foreground := client.PropagationPolicy(metav1.DeletePropagationForeground)
		Expect(w.Client.Delete(w.Ctx, w.IP("sip"))).To(MatchError(HaveSuffix("patch externalips sip" + patch)))
		Expect(w.Client.Delete(w.Ctx, w.IP(kept))).To(MatchError(HaveSuffix("patch externalippools p" + patch)))
		Expect(w.Client.Delete(w.Ctx, w.Pool("p"), foreground)).
			To(MatchError(HaveSuffix("patch externalippools p" + patch)))
		Expect(w.Client.DeleteAllOf(w.Ctx, &v1alpha1.ExternalIP{})).
			To(MatchError(ContainSubstring("has spec.deletionProtection")))

		w.DeleteNode("c")
		w.AwaitGone(surplus)
		w.EditPool("p", func(spec *poolSpec) { spec.DeletionProtection = false })
		w.DeletePool("p")
		w.AwaitGone(kept)
		Expect(unmarked()).To(ConsistOf(HaveField("Tags", HaveKeyWithValue(v1alpha1.TagName, "sip"))))
	})

	It("fails a deleted address over without the policy, and keeps its IP by the steps in its message", func() {
		edge := world.Labels{"role": "edge"}
		spec := ipSpec{
			NodeSelector: selecting(edge), FailoverAfter: duration(time.Millisecond), DeletionProtection: true,
		}
		w.AddNode("a", edge)
		w.Start()
		w.AddIP("edge", spec)
		ip := w.AwaitOn("edge", "a").Status.PublicIPAddress
		w.DeleteIP("edge")
		Expect(w.AwaitEvent(w.IP("edge"), v1alpha1.ReasonDeletionProtected)).To(ContainSubstring("cannot be cancelled"))
		w.AddNode("b", edge)
		w.SetReady("a", false)
		w.AwaitOn("edge", "b")
		w.AwaitRest()

		w.EditIP("edge", func(ip *v1alpha1.ExternalIP) { ip.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain })
		w.EditIP("edge", unprotect)
		w.AwaitGone("edge")
		w.AddIP("edge", spec)
		Expect(w.AwaitOn("edge", "b").Status.PublicIPAddress).To(Equal(ip))
	})

	It("serves from a deleted pool and a deleted member without the policy, until the field is unset", func() {
		w.AddNode("a", world.Asking("p"))
		w.Start()
		w.AddPool("p", poolSpec{DeletionProtection: true})
		first := w.AwaitServed("a")
		w.DeleteIP("p-1")
		w.DeletePool("p")
		w.AwaitEvent(w.Pool("p"), v1alpha1.ReasonDeletionProtected)
		w.RemoveNode("a")
		w.AwaitReason("p-1", v1alpha1.ReasonReserved)
		w.AddNode("b", world.Asking("p"))
		Expect(w.AwaitServed("b").ID).To(Equal(first.ID))
		w.AddNode("c", world.Asking("p"))
		w.AwaitServed("c")
		w.AwaitRest()
		Expect(w.Count(cloudmodel.OpRelease)).To(BeZero())

		w.EditPool("p", func(spec *poolSpec) { spec.DeletionProtection = false })
		w.Await(func(g Gomega) { g.Expect(w.Pools()).To(BeEmpty()) })
		Expect(w.Cloud.Addresses()).To(HaveEach(Satisfy(world.Marked)))
	})

	It("admits only selected nodes under selectorOnly, and leaves a working address where it is", func() {
		const partner = "node-restriction.kubernetes.io/partner"
		Expect(w.Client.Create(w.Ctx, &v1alpha1.ExternalIPPool{
			ObjectMeta: metav1.ObjectMeta{Name: "partner"}, Spec: poolSpec{SelectorOnly: new(true)},
		})).To(MatchError(ContainSubstring("selectorOnly requires nodeSelector")))
		w.AddNode("early", world.Asking("partner"))
		w.Start()
		w.AddPool("partner", poolSpec{})
		early := w.AwaitServed("early")
		w.Must(w.Apply(example("protected-pool.yaml")))
		w.AwaitPool("partner", v1alpha1.ReasonNodeNotSelected)

		late := w.AddNode("late", world.Asking("partner"))
		Expect(w.AwaitEvent(w.Node("late"), v1alpha1.ReasonNodeNotSelected)).To(ContainSubstring(partner))
		w.AwaitRest()
		Expect(w.Cloud.Addresses()).To(HaveLen(1))

		w.EditNode("late", func(node *corev1.Node) { node.Labels[partner] = "true" })
		w.AwaitServed("late")
		w.EditNode("late", func(node *corev1.Node) { delete(node.Labels, partner) })
		w.Await(func(g Gomega) { g.Expect(w.On(late).ID).To(BeEmpty()) })
		w.AwaitRest()
		Expect(w.AwaitServed("early").ID).To(Equal(early.ID))
	})
})
