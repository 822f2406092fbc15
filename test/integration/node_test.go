package integration

import (
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

func awaitTaints(node string, keys ...string) {
	GinkgoHelper()
	w.Await(func(g Gomega) {
		var found []string
		for _, taint := range w.Node(node).Spec.Taints {
			found = append(found, taint.Key)
		}
		g.Expect(found).To(ConsistOf(keys))
	})
}

var _ = on(theFake, "A node", func() {
	const foreign = "example.com/gpu"
	asking := world.Asking("default")

	It("is tainted while it waits, and keeps what is not ours", func() {
		w.Start()
		w.AddNode("a", asking, world.Taint(foreign), func(node *corev1.Node) {
			node.Annotations = tags{"example.com/note": "kept"}
		})
		w.AddNode("b", asking, world.Taint(v1alpha1.TaintAutoscalerStartup))
		Expect(w.AwaitEvent(w.Node("b"), v1alpha1.ReasonPoolNotFound)).To(ContainSubstring("default"))
		awaitTaints("a", foreign, v1alpha1.TaintNotReady)
		awaitTaints("b", v1alpha1.TaintAutoscalerStartup)

		w.AddPool("default", poolSpec{})
		awaitTaints("a", foreign)
		awaitTaints("b")
		w.EditNode("a", world.Taint(v1alpha1.TaintNotReady))
		awaitTaints("a", foreign)

		w.EditNode("a", unlabel)
		w.Await(func(g Gomega) { g.Expect(w.Node("a").Annotations).To(Equal(tags{"example.com/note": "kept"})) })
		Expect(w.Node("a").Finalizers).To(BeEmpty())
	})

	It("uses the taint keys that it is given", func() {
		w.Start(func(o *app.Options) { o.TaintKeys = []string{"example.com/first", "example.com/second"} })
		w.AddNode("a", asking, world.Taint(v1alpha1.TaintNotReady))
		awaitTaints("a", v1alpha1.TaintNotReady, "example.com/first")
		w.EditNode("a", world.Taint("example.com/second"))
		w.AddPool("default", poolSpec{})
		awaitTaints("a", v1alpha1.TaintNotReady)
	})

	It("gets an Event, no taint and no address if it cannot hold one", func() {
		w.Start()
		w.AddPool("default", poolSpec{})
		w.AddNode("a", asking, func(node *corev1.Node) { node.Spec.ProviderID = "gce://project/zone/vm" })
		Expect(w.AwaitEvent(w.Node("a"), v1alpha1.ReasonNodeUnsupported)).To(ContainSubstring("gce://"))
		w.AwaitPool("default", v1alpha1.ReasonServed)
		awaitTaints("a")
		Expect(w.IPs()).To(BeEmpty())
	})

	It("is let go after the taint timeout, and gets no address until the user says so", func() {
		w.Fail(cloudmodel.OpAllocate, cloudmodel.Fault{Err: cloudmodel.ErrQuota})
		w.Start()
		w.AddPool("default", poolSpec{Taint: v1alpha1.TaintOptions{Timeout: duration(300 * time.Millisecond)}})
		w.AddNode("a", asking, world.Taint(v1alpha1.TaintNotReady))
		w.AwaitEvent(w.Node("a"), v1alpha1.ReasonNodeTimedOut)
		awaitTaints("a")
		awaitCounts("default", 0, 0, 0, 0)
		w.Heal()
		w.EditPool("default", func(spec *poolSpec) { spec.SpareAddresses, spec.Taint.Timeout = 1, duration(time.Hour) })
		awaitCounts("default", 1, 0, 1, 0)

		w.EditNode("a", func(node *corev1.Node) { delete(node.Annotations, v1alpha1.AnnotationTimedOut) })
		w.AwaitServed("a")
	})

	It("stays tainted until its status shows the address, if the pool says so", func() {
		w.Start()
		w.AddPool("default", poolSpec{Taint: v1alpha1.TaintOptions{WaitForNodeAddress: true}})
		w.AddNode("a", asking, world.Taint(v1alpha1.TaintNotReady))
		w.AwaitEvent(w.Node("a"), v1alpha1.ReasonNodeAddressPending)
		awaitTaints("a", v1alpha1.TaintNotReady)
		w.EditNodeStatus("a", func(status *corev1.NodeStatus) {
			status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeExternalIP, Address: w.Cloud.Addresses()[0].IP}}
		})
		awaitTaints("a")
	})

	It("is served only by the installation whose watch filter its pool has", func() {
		w.Start(func(o *app.Options) { o.Scope, o.ClusterID = "one", "blue-one" })
		for _, name := range []string{"one", "two"} {
			w.Create(&v1alpha1.ExternalIPPool{
				ObjectMeta: metav1.ObjectMeta{Name: name, Labels: tags{v1alpha1.LabelWatchFilter: name}},
			})
		}
		w.AddNode("b", world.Asking("two"))
		w.AddNode("a", world.Asking("one"))
		w.AwaitServed("a")
		awaitResyncs(2)
		Expect(w.IPs()).To(ConsistOf(HaveField("Labels", HaveKeyWithValue(v1alpha1.LabelWatchFilter, "one"))))
		Expect(w.Node("b")).To(And(HaveField("Annotations", BeEmpty()), HaveField("Spec.Taints", BeEmpty())))

		w.Start(func(o *app.Options) { o.Scope, o.ClusterID = "two", "blue-two" })
		w.AwaitServed("b")
		version := w.Node("a").ResourceVersion
		awaitResyncs(2)
		Expect(w.Node("a").ResourceVersion).To(Equal(version))
	})
})

var _ = on(sim.Simulated, "The scheduler", func() {
	It("keeps a pod Pending until its node has an address", func() {
		scheduler, err := control.SpawnComponent("kube-scheduler")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(scheduler.End, syscall.SIGKILL)
		w.Start()
		w.AddNode("a", world.Asking("default"), world.Taint(v1alpha1.TaintNotReady), func(node *corev1.Node) {
			node.Status.Allocatable = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("10")}
		})
		w.AddPod("server", "", nil)
		w.Await(func(g Gomega) {
			g.Expect(w.Pod("server").Status.Conditions).
				To(ContainElement(HaveField("Message", ContainSubstring("untolerated taint"))))
		})
		Expect(w.Pod("server").Spec.NodeName).To(BeEmpty())

		w.AddPool("default", poolSpec{})
		w.Await(func(g Gomega) { g.Expect(w.Pod("server").Spec.NodeName).To(Equal("a")) })
		Expect(w.Node("a").Labels).To(HaveKey(v1alpha1.LabelAddress))
	})
})
