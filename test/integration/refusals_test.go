package integration

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// leaveUnanswered gives the next allocation a fault, and holds every read after it until letRead is called.
func leaveUnanswered(fault cloudmodel.Fault) (letRead func()) {
	var sent atomic.Bool
	held := make(chan struct{})
	w.Inject(func(call cloudmodel.Call) cloudmodel.Fault {
		if call.Operation == cloudmodel.OpAllocate && !sent.Swap(true) {
			return fault
		}
		if !call.Write() && sent.Load() {
			<-held
		}
		return cloudmodel.Fault{}
	})
	letRead = sync.OnceFunc(func() { close(held) })
	DeferCleanup(letRead)
	return letRead
}

var _ = on(everyCloud, "An unkind cloud", func() {
	BeforeEach(func() { w.AddNode("a", nil) })

	It("yields one address when the reply is lost and reads lag", func() {
		w.Strict = true
		w.Cloud.Tune(func(s *cloudmodel.Settings) { s.Lag = world.Quick.ConsistencyWindow / 4 })
		letRead := leaveUnanswered(cloudmodel.Fault{LoseReply: true})
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "a"})
		w.AwaitReason("sip", v1alpha1.ReasonOutcomeUnknown)
		letRead()
		w.AwaitEvent(w.AwaitOn("sip", "a"), v1alpha1.ReasonOutcomeUnknown)
		w.AwaitRest()
		Expect(w.CloudWrites()).To(Equal(writesToServe()))
	})

	It("delays a deletion until an unanswered allocation has shown its result", func() {
		letRead := leaveUnanswered(cloudmodel.Fault{LandAfter: world.Quick.Outcome / 2})
		w.Start(world.ReleasingAtOnce, func(o *app.Options) { o.Timing.Outcome = time.Minute })
		w.AddIP("sip", ipSpec{})
		w.AwaitReason("sip", v1alpha1.ReasonOutcomeUnknown)
		w.DeleteIP("sip")
		letRead()
		w.AwaitGone("sip")
		Expect(w.Count(cloudmodel.OpRelease)).To(Equal(1))
		Expect(w.Cloud.Addresses()).To(BeEmpty())
	})

	It("ends with the published address when a call lands after the search for it", func() {
		w.FailOnce(cloudmodel.OpAllocate, cloudmodel.Fault{LandAfter: 2 * world.Quick.Outcome})
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "a"})
		id := w.AwaitOn("sip", "a").Status.AddressID
		w.AwaitRest()
		Expect(w.Cloud.Addresses()).To(ConsistOf(HaveField("ID", id)))
	})

	It("does not repeat an unanswered tag write on a read that lags", func() {
		address := w.Cloud.Create(nil)
		w.Start()
		w.AddIP("sip", ipSpec{Existing: adopting(address.ID)})
		w.AwaitReason("sip", v1alpha1.ReasonReserved)
		w.AwaitRest()
		w.Cloud.Tune(func(s *cloudmodel.Settings) { s.Lag = world.Quick.ConsistencyWindow / 2 })
		w.FailOnce(cloudmodel.OpTag, cloudmodel.Fault{LoseReply: true})
		w.DeleteIP("sip")
		w.AwaitGone("sip")
		Expect(w.Count(cloudmodel.OpTag)).To(Equal(2), "one write to adopt it, and one to let it go")
	})

	It("binds to an instance once that has finished starting", func() {
		instance := w.Cloud.Launch(func(i *cloudmodel.Instance) { i.Pending = true })
		w.Register("b", instance, nil)
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "b"})
		w.AwaitReason("sip", v1alpha1.ReasonCloudBusy)
		w.Cloud.ByHand(func(tx *cloudmodel.Tx) {
			started, _ := tx.Instance(instance)
			started.Pending = false
			tx.PutInstance(started)
		})
		w.AwaitOn("sip", "b")
		Expect(w.Count(cloudmodel.OpAllocate)).To(Equal(1))
	})

	DescribeTable(
		"gives a reason, retries slowly and recovers",
		func(operation cloudmodel.Operation, refusal error, reason v1alpha1.Reason) {
			w.Fail(operation, cloudmodel.Fault{Err: refusal})
			// Six tries at the usual SlowRetry would take a quarter of a minute.
			w.Start(func(o *app.Options) { o.Timing.SlowRetry = 2 * world.Quick.Retry })
			began := time.Now()
			w.AddIP("sip", ipSpec{NodeName: "a"})
			ip := w.AwaitReason("sip", reason)
			w.Await(func(g Gomega) { g.Expect(w.Count(operation)).To(BeNumerically(">=", 6)) })
			Expect(time.Since(began)).To(BeNumerically(">", 20*world.Quick.Retry), "the retries back off")
			Expect(len(w.Events(ip))).To(BeNumerically("<=", 3))
			Expect(fmt.Sprint(w.History(), ip.Status, w.Events(ip))).
				NotTo(Or(ContainSubstring(sim.SecretAccessKey), ContainSubstring("simulated-secret")))
			w.Heal()
			w.AwaitOn("sip", "a")
		},
		Entry("with no right to list", cloudmodel.OpRead, cloudmodel.ErrDenied, v1alpha1.ReasonPermissionDenied),
		Entry("over quota", cloudmodel.OpAllocate, cloudmodel.ErrQuota, v1alpha1.ReasonQuotaExceeded),
		Entry("throttled", cloudmodel.OpAssociate, cloudmodel.ErrThrottled, v1alpha1.ReasonThrottled),
	)
})

var _ = on(theFake, "A stuck object", func() {
	It("delays no other, and many of them share a bounded rate of retries", func() {
		const stuck = 30
		w.AddNode("a", nil)
		w.AddNode("b", nil)
		slow := time.Second
		w.Start(func(o *app.Options) { o.Timing.SlowRetry = slow })
		w.AddIP("sip", ipSpec{NodeName: "a"})
		w.AwaitOn("sip", "a")

		w.Fail(cloudmodel.OpAllocate, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
		began := time.Now()
		for n := range stuck {
			w.AddIP(fmt.Sprint("stuck-", n), ipSpec{})
		}
		w.EditIP("sip", moveTo("b"))
		w.AwaitOn("sip", "b")
		w.Await(func(g Gomega) { g.Expect(w.Count(cloudmodel.OpAllocate)).To(BeNumerically(">", 1+stuck+8)) })
		retries := w.Count(cloudmodel.OpAllocate) - 1 - stuck
		Expect(float64(retries)).To(BeNumerically("<=", 5+5*time.Since(began).Seconds()/slow.Seconds()))
	})
})

var _ = on(theFake, "An admission policy", func() {
	It("that refuses members is named", func() {
		w.AddNode("a", world.Asking("default"))
		w.Start()
		w.InjectAPI(func(r world.Request) world.APIFault {
			if r.Resource == "externalips" && r.Method == http.MethodPost {
				return world.APIFault{Status: http.StatusForbidden}
			}
			return world.APIFault{}
		})
		w.AddPool("default", poolSpec{})
		w.AwaitPool("default", v1alpha1.ReasonMemberRefused)
	})
})
