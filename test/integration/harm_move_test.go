package integration

import (
	"fmt"
	"maps"
	"sync/atomic"
	"time"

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

var (
	onlyAWS     = []sim.Name{sim.AWS}
	onlyTencent = []sim.Name{sim.Tencent}

	edgeRole  = world.Labels{"role": "edge"}
	throttled = cloudmodel.Fault{Err: cloudmodel.ErrThrottled}
)

// startBound starts an operator with one ExternalIP, sip, and returns its address once that is on the new node n1.
func startBound(spec ipSpec, options ...world.Option) cloudmodel.Address {
	GinkgoHelper()
	instance := w.AddNode("n1", edgeRole)
	w.Start(options...)
	w.AddIP("sip", spec)
	w.AwaitOn("sip", "n1")
	return w.On(instance)
}

// awaitCalls waits until that many calls of a kind have reached the cloud.
func awaitCalls(operation cloudmodel.Operation, count int) {
	GinkgoHelper()
	w.Await(func(g Gomega) { g.Expect(w.Count(operation)).To(BeNumerically(">=", count)) })
}

// expectUntouched requires an address to be as it was, down to the id of its association.
func expectUntouched(address cloudmodel.Address) {
	GinkgoHelper()
	Expect(w.Cloud.Address(address.ID)).To(Equal(address))
}

func expectNoEventOnSIP(reason v1alpha1.Reason) {
	GinkgoHelper()
	Expect(w.Events(w.IP("sip"))).NotTo(ContainElement(HaveField("Reason", string(reason))))
}

func refusingBindings(refuses bool) func(*cloudmodel.Instance) {
	return func(instance *cloudmodel.Instance) { instance.RefusesBinding = refuses }
}

var _ = on(sim.Simulated, "An address that works", func() {
	BeforeEach(func() { w.Strict = true })

	It("stays on its node after a typo in nodeName, and when the instance named has ended", func() {
		address := startBound(ipSpec{NodeName: "n1"})
		w.EditIP("sip", moveTo("n11"))
		ip := w.AwaitReason("sip", v1alpha1.ReasonNodeNotFound)
		Expect(world.Message(ip)).To(ContainSubstring("n11"))
		Expect(ip.Status.NodeName).To(Equal("n1"))
		Expect(meta.IsStatusConditionFalse(ip.Status.Conditions, v1alpha1.ConditionReady)).To(BeTrue())

		w.AddEndedNode("n11", nil)
		w.AwaitReason("sip", v1alpha1.ReasonInstanceNotFound)
		awaitResyncs(1)
		expectUntouched(address)
		Expect(w.Node("n1").Labels).To(HaveKeyWithValue(v1alpha1.LabelAddress, address.IP))

		w.EditIP("sip", moveTo(""))
		w.AwaitReason("sip", v1alpha1.ReasonReserved)
		Expect(w.Cloud.Address(address.ID).Bound()).To(BeFalse())
	})

	It("waits on its node for another that it swaps with, and then both move", func() {
		// A swap is undone after one resync period, which in tests is too short for a busy machine.
		address := startBound(ipSpec{NodeName: "n1"}, func(o *app.Options) { o.Timing.Resync *= 5 })
		w.AddNode("n2", nil)
		w.AddIP("other", ipSpec{NodeName: "n2"})
		w.AwaitOn("other", "n2")
		w.EditIP("sip", moveTo("n2"))
		w.AwaitReason("sip", v1alpha1.ReasonNodeOccupied)
		expectUntouched(address)

		w.EditIP("other", moveTo("n1"))
		w.AwaitOn("sip", "n2")
		w.AwaitOn("other", "n1")
		Expect(w.Count(cloudmodel.OpAssociate)).To(Equal(4), "each was bound once and moved once")
	})
})

var _ = on(onlyAWS, "A move", func() {
	It("is one call, and a refusal changes nothing", func() {
		w.Strict = true
		address := startBound(ipSpec{NodeName: "n1"})
		w.AddNode("n2", nil)
		writes := w.CloudWrites()
		w.EditIP("sip", moveTo("n2"))
		w.AwaitOn("sip", "n2")
		Expect(w.CloudWrites()).To(Equal(writes + 1))

		address = w.Cloud.Address(address.ID)
		refusing := w.Cloud.Launch(refusingBindings(true))
		w.Register("n3", refusing, nil)
		w.EditIP("sip", moveTo("n3"))
		Expect(w.AwaitReason("sip", v1alpha1.ReasonCloudRejected).Status.NodeName).To(Equal("n2"))
		expectUntouched(address)

		w.Cloud.EditInstance(refusing, refusingBindings(false))
		w.AwaitOn("sip", "n3")
		Expect(w.Count(cloudmodel.OpDisassociate)).To(BeZero())
	})
})

var _ = on(onlyTencent, "A move", func() {
	BeforeEach(func() { w.Strict = true })
	// seldomAgain keeps a second try from starting while the spec looks at the result of the first.
	seldomAgain := func(o *app.Options) { o.Timing.SlowRetry = time.Hour }
	awaitBack := func(address cloudmodel.Address) {
		GinkgoHelper()
		awaitCalls(cloudmodel.OpDisassociate, 1)
		w.Await(func(g Gomega) {
			g.Expect(w.On(address.Instance).ID).To(Equal(address.ID))
			g.Expect(w.IP("sip").Status.NodeName).To(Equal("n1"))
			g.Expect(w.Node("n1").Labels).To(HaveKeyWithValue(v1alpha1.LabelAddress, address.IP))
		})
	}

	It("goes back when the new node refuses the address", func() {
		address := startBound(ipSpec{NodeName: "n1"}, seldomAgain)
		w.Register("n2", w.Cloud.Launch(refusingBindings(true)), nil)
		w.EditIP("sip", moveTo("n2"))
		w.AwaitReason("sip", v1alpha1.ReasonCloudRejected)
		awaitBack(address)
		awaitResyncs(2)
		Expect(w.Count(cloudmodel.OpDisassociate)).To(Equal(1))
		w.AwaitReason("sip", v1alpha1.ReasonCloudRejected)
	})

	It("finishes although a tag is empty and the first binding is throttled", func() {
		startBound(ipSpec{NodeName: "n1"})
		w.AddNode("n2", nil)
		w.Must(w.Apply(manifest("ExternalIP", "sip", `{nodeName: n1, tags: {team: ""}}`)))
		w.AwaitReason("sip", v1alpha1.ReasonInvalidSpec)
		w.FailOnce(cloudmodel.OpAssociate, throttled)
		w.EditIP("sip", moveTo("n2"))
		w.AwaitOn("sip", "n2")
		Expect(world.Message(w.AwaitReason("sip", v1alpha1.ReasonInvalidSpec))).To(ContainSubstring("team"))
		Expect(w.Count(cloudmodel.OpAssociate)).To(Equal(3))
	})

	It("works without the permission for DescribeInstances, and goes back from an instance that has ended", func() {
		w.Cloud.Tencent.DeniesDescribeInstances = true
		address := startBound(ipSpec{NodeName: "n1"}, seldomAgain)
		w.AddEndedNode("ended", nil)
		w.EditIP("sip", moveTo("ended"))
		w.AwaitReason("sip", v1alpha1.ReasonInstanceNotFound)
		awaitBack(address)

		w.AddNode("n2", nil)
		w.EditIP("sip", moveTo("n2"))
		w.AwaitOn("sip", "n2")
		expectNoEventOnSIP(v1alpha1.ReasonPermissionDenied)
	})
})

var _ = on(sim.Simulated, "A floating address", func() {
	floating := ipSpec{NodeSelector: selecting(edgeRole)}

	It("returns to its node although the repair is throttled", func() {
		// On a first choice n0 would win, by its name and by its age.
		w.AddNode("n0", edgeRole)
		w.Cordon("n0")
		address := startBound(floating)
		w.EditNode("n0", func(node *corev1.Node) { node.Spec.Unschedulable = false })
		w.FailOnce(cloudmodel.OpAssociate, throttled)
		w.Cloud.Detach(address.ID)
		awaitCalls(cloudmodel.OpAssociate, 3)
		w.AwaitOn("sip", "n1")
		w.AwaitEvent(w.IP("sip"), v1alpha1.ReasonDetached)
	})

	It("does not try node after node while every binding is denied", func() {
		const nodes = 30
		for n := range nodes {
			w.AddNode(fmt.Sprint("n", n), edgeRole)
		}
		w.Fail(cloudmodel.OpAssociate, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
		w.Start(func(o *app.Options) { o.Timing.SlowRetry = time.Minute })
		w.AddIP("sip", floating)
		w.AwaitReason("sip", v1alpha1.ReasonPermissionDenied)
		awaitResyncs(2)
		w.AwaitReason("sip", v1alpha1.ReasonPermissionDenied)
		Expect(w.Count(cloudmodel.OpAssociate)).To(BeNumerically("<=", 3))
	})
})

var _ = on(theFake, "A floating address", func() {
	It("starts its clock again after an outage of every node, and says when and where it will move", func() {
		const failoverAfter = time.Hour
		w.AddNode("spare", nil)
		address := startBound(ipSpec{NodeSelector: selecting(edgeRole), FailoverAfter: duration(failoverAfter)})
		w.SetReady("spare", false)
		w.EditNode("spare", func(node *corev1.Node) { maps.Copy(node.Labels, edgeRole) })
		w.SetReady("n1", false)
		w.Await(func(g Gomega) { g.Expect(w.IP("sip").Status.PlannedMove).To(HaveField("NodeName", "")) })
		changedAt := func(node string) time.Time { return w.Node(node).Status.Conditions[0].LastTransitionTime.Time }
		// A condition's time has whole seconds, so the return must fall in a later one to tell the two clocks apart.
		w.Await(func(g Gomega) { g.Expect(time.Since(changedAt("n1"))).To(BeNumerically(">", time.Second)) })

		w.SetReady("spare", true)
		w.Await(func(g Gomega) {
			planned := w.IP("sip").Status.PlannedMove
			g.Expect(planned).To(HaveField("NodeName", "spare"))
			g.Expect(planned.At.Time).To(BeTemporally("==", changedAt("spare").Add(failoverAfter)))
		})
		w.SetReady("n1", true)
		w.Await(func(g Gomega) { g.Expect(w.IP("sip").Status.PlannedMove).To(BeNil()) })
		expectUntouched(address)
	})
})

var _ = on(onlyAWS, "An address on an interface", func() {
	It("is reported once it has been moved by hand to interface 1", func() {
		address := startBound(ipSpec{NodeName: "n1"})
		w.Cloud.AttachToInterface(address.ID, address.Instance, 1)
		moved := w.Cloud.Address(address.ID)
		Expect(world.Message(w.AwaitReason("sip", v1alpha1.ReasonAssociatedElsewhere))).
			To(ContainSubstring(moved.Interface))
		expectUntouched(moved)

		w.Cloud.Detach(address.ID)
		w.AwaitOn("sip", "n1")
		Expect(w.On(address.Instance).Interface).To(Equal(address.Interface))
	})

	It("fails over when the interface outlives its instance", func() {
		address := startBound(ipSpec{NodeSelector: selecting(edgeRole)})
		w.AddNode("n2", edgeRole)
		w.Cloud.TerminateLeavingInterface(address.Instance)
		Expect(w.AwaitOn("sip", "n2").Status.AddressID).To(Equal(address.ID))
	})

	It("is not called denied when its association goes just before the unbinding", func() {
		address := startBound(ipSpec{NodeName: "n1"}, func(o *app.Options) { o.Timing.SlowRetry = time.Hour })
		var detached atomic.Bool
		w.Inject(func(call cloudmodel.Call) cloudmodel.Fault {
			if call.Operation == cloudmodel.OpDisassociate && !detached.Swap(true) {
				w.Cloud.Detach(address.ID)
			}
			return cloudmodel.Fault{}
		})
		w.EditIP("sip", moveTo(""))
		w.AwaitReason("sip", v1alpha1.ReasonReserved)
		awaitResyncs(1)
		Expect(w.Cloud.Calls(cloudmodel.Call.Write)).To(ContainElement(HaveField("Err", cloudmodel.ErrDenied)))
		expectNoEventOnSIP(v1alpha1.ReasonPermissionDenied)
	})
})
