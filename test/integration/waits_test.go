package integration

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/world"
)

// impatient makes a wait overdue soon. The operator's other intervals are as short as ever.
func impatient(o *app.Options) { o.Timing.Overdue = 2 * time.Second }

// hangOnce lets the next operation of a kind run until the returned function is called.
func hangOnce(operation cloudmodel.Operation) (end func()) {
	return hangOnceWith(operation, cloudmodel.Fault{})
}

func hangOnceWith(operation cloudmodel.Operation, fault cloudmodel.Fault) (end func()) {
	hang := make(chan struct{})
	fault.Hang = hang
	w.FailOnce(operation, fault)
	end = sync.OnceFunc(func() { close(hang) })
	DeferCleanup(end)
	return end
}

// refuseAdditions is a policy under which an external IP can be removed from an instance, and none added.
func refuseAdditions() {
	w.Inject(func(call cloudmodel.Call) (fault cloudmodel.Fault) {
		if call.Action == "instances.addAccessConfig" {
			fault.Err = cloudmodel.ErrDenied
		}
		return fault
	})
}

var _ = on(onlyGCP, "An operation that hangs", func() {
	It("does not keep a pool's next node from another address", func() {
		w.Start(impatient)
		w.AddPool("edge", poolSpec{})
		w.AddNode("old", world.Asking("edge"))
		stuck := w.AwaitServed("old")
		end := hangOnce(cloudmodel.OpDisassociate)
		w.DeleteNode("old")
		w.Await(func(g Gomega) { g.Expect(w.Count(cloudmodel.OpDisassociate)).To(Equal(1)) })
		w.AddNode("new", world.Asking("edge"))
		Expect(w.AwaitServed("new").ID).NotTo(Equal(stuck.ID))
		w.Await(func(g Gomega) {
			g.Expect(w.Events(w.IP("edge-1"))).To(ContainElement(And(
				HaveField("Reason", BeEquivalentTo(v1alpha1.ReasonOverdue)),
				HaveField("Message", ContainSubstring("taking the address off")))))
		})
		end()
	})

	It("does not leave a node without an external IP", func() {
		a := w.AddNode("a", nil)
		w.Cloud.GCE.RefusesConcurrentWrites = false
		w.Start(impatient)
		end := hangOnce(cloudmodel.OpAssociate)
		w.AddIP("sip", ipSpec{NodeName: "a"})
		Expect(world.Message(w.AwaitReason("sip", v1alpha1.ReasonOverdue))).To(ContainSubstring("to node a"))
		awaitEphemeralIP(a)
		end()
		w.AwaitOn("sip", "a")
	})
})

var _ = on(onlyGCP, "A node that gets no external IP back", func() {
	var first, second string
	BeforeEach(func() {
		first, second = w.AddNode("first", nil), w.AddNode("second", nil)
		w.AddNode("holder", nil)
		w.Start()
		w.AddIP("held", ipSpec{NodeName: "holder"})
		w.AwaitOn("held", "holder")
		refuseAdditions()
		w.AddIP("first", ipSpec{NodeName: "first"})
		w.AwaitReason("first", v1alpha1.ReasonRestoringEphemeralIP)
	})

	It("is the only one, also after a restart, until an addition has worked", func() {
		before := w.Ephemeral(second)
		w.Restart()
		w.AddIP("second", ipSpec{NodeName: "second"})
		w.EditIP("held", moveTo(""))
		Expect(world.Message(w.AwaitReason("second", v1alpha1.ReasonAdditionRefused))).
			To(ContainSubstring("node first"))
		w.AwaitReason("held", v1alpha1.ReasonAdditionRefused)
		Expect(w.Ephemeral(second)).To(Equal(before))
		Expect(w.Count(cloudmodel.OpDisassociate)).To(BeZero())

		w.Heal()
		w.AwaitOn("second", "second")
		w.AwaitOn("first", "first")
		w.AwaitReason("held", v1alpha1.ReasonReserved)
	})

	It("is remembered after its instance has ended, until the remedy is followed", func() {
		w.Await(func(g Gomega) {
			record := w.IP("first").Status.ReplacedIPs[0]
			g.Expect(record.RefusedAt.Sub(record.Since.Time)).To(BeNumerically(">=", world.Quick.SlowRetry))
		})
		w.Cloud.Terminate(first)
		w.DeleteNode("first")
		w.AddIP("second", ipSpec{NodeName: "second"})
		remedy := w.AwaitReason("first", v1alpha1.ReasonAdditionRefused).Status.Remedy
		Expect(remedy).To(ContainSubstring("annotate externalip first " + v1alpha1.AnnotationForgetRefusal))
		w.AwaitReason("second", v1alpha1.ReasonAdditionRefused)

		w.Heal()
		w.EditIP("first", func(ip *v1alpha1.ExternalIP) { ip.Annotations[v1alpha1.AnnotationForgetRefusal] = "true" })
		w.AwaitOn("second", "second")
	})
})

var _ = on(onlyGCP, "A machine that comes back under its old Node", func() {
	It("has its address again with no resync, once the Node shows a new boot id or another IP", func() {
		a := w.AddNode("a", nil)
		w.Start(world.NoResync)
		w.AddIP("sip", ipSpec{NodeName: "a"})
		id := w.AwaitOn("sip", "a").Status.AddressID
		for _, change := range []func(*corev1.NodeStatus){
			func(status *corev1.NodeStatus) { status.NodeInfo.BootID = "second" },
			func(status *corev1.NodeStatus) {
				status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeExternalIP, Address: w.Ephemeral(a).IP}}
			},
		} {
			w.Cloud.GCE.Recreate(a)
			w.EditNodeStatus("a", change)
			w.Await(func(g Gomega) { g.Expect(w.On(a).ID).To(Equal(id)) })
			w.AwaitOn("sip", "a")
		}
	})
})

var _ = on(onlyGCP, "A quota that only an operation reports", func() {
	It("is tried by one address at a time, and costs the others no write", func() {
		const waiting = 20
		w.Cloud.GCE.FailsInOperation = true
		w.Cloud.Tune(func(s *cloudmodel.Settings) { s.Quota = 0 })
		// On a busy machine, an attempt would be given up before its operation has been read.
		w.Start(func(o *app.Options) { o.Timing.Outcome = 20 * time.Second })
		for n := range waiting {
			w.AddIP(fmt.Sprint("x", n), ipSpec{})
		}
		for n := range waiting {
			w.AwaitReason(fmt.Sprint("x", n), v1alpha1.ReasonQuotaExceeded)
		}
		var writes atomic.Int64
		w.InjectAPI(func(request world.Request) (none world.APIFault) {
			if request.Write() {
				writes.Add(1)
			}
			return none
		})
		began, before := time.Now(), w.Count(cloudmodel.OpAllocate)
		awaitResyncs(4)
		tries := w.Count(cloudmodel.OpAllocate) - before
		AddReportEntry("at rest", fmt.Sprint(tries, " tries, ", writes.Load(), " writes in ", time.Since(began)))
		Expect(tries).To(BeNumerically("<=", 2+time.Since(began)/world.Quick.SlowRetry))
		Expect(writes.Load()).To(BeNumerically("<=", 4*(tries+1)))

		w.Cloud.Tune(func(s *cloudmodel.Settings) { s.Quota = waiting })
		for n := range waiting {
			w.AwaitReason(fmt.Sprint("x", n), v1alpha1.ReasonReserved)
		}
	})
})
