package integration

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/operator"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

var _ = on(everyCloud, "An unkind cloud", func() {
	BeforeEach(func() { w.AddNode("a", nil) })

	It("yields one address when the reply is lost and reads lag", func() {
		w.Strict = true
		w.Cloud.Tune(func(s *cloudmodel.Settings) { s.Lag = world.Quick.Distrust / 4 })
		w.FailOnce(provider.OpAllocate, cloudmodel.Fault{LoseReply: true})
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "a"})
		w.AwaitEvent(w.AwaitOn("sip", "a"), v1alpha1.ReasonOutcomeUnknown)
		w.AwaitRest()
		Expect(w.CloudWrites()).To(Equal(2))
	})

	It("holds a deletion until an unanswered allocation has shown its result", func() {
		w.FailOnce(provider.OpAllocate, cloudmodel.Fault{LandAfter: world.Quick.Outcome / 2})
		w.Start(func(o *operator.Options) { o.Timing.Outcome = time.Minute })
		w.AddIP("sip", ipSpec{})
		w.AwaitReason("sip", v1alpha1.ReasonOutcomeUnknown)
		w.DeleteIP("sip")
		w.AwaitGone("sip")
		Expect(w.Count(provider.OpRelease)).To(Equal(1))
		Expect(w.Cloud.Addresses()).To(BeEmpty())
	})

	It("ends with the published address when a call lands after the search for it", func() {
		w.FailOnce(provider.OpAllocate, cloudmodel.Fault{LandAfter: 2 * world.Quick.Outcome})
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "a"})
		id := w.AwaitOn("sip", "a").Status.AddressID
		w.AwaitRest()
		Expect(w.Cloud.Addresses()).To(ConsistOf(HaveField("ID", id)))
	})

	DescribeTable("gives a reason, retries slowly and recovers", func(operation provider.Operation, refusal error, reason v1alpha1.Reason) {
		w.Fail(operation, cloudmodel.Fault{Err: refusal})
		w.Start()
		began := time.Now()
		w.AddIP("sip", ipSpec{NodeName: "a"})
		ip := w.AwaitReason("sip", reason)
		w.Await(func(g Gomega) { g.Expect(w.Count(operation)).To(BeNumerically(">=", 6)) })
		Expect(time.Since(began)).To(BeNumerically(">", 20*world.Quick.Retry), "the retries back off")
		Expect(len(w.Events(ip))).To(BeNumerically("<=", 3))
		Expect(fmt.Sprint(w.History(), ip.Status, w.Events(ip))).NotTo(Or(ContainSubstring(sim.SecretAccessKey), ContainSubstring("simulated-secret")))
		w.Heal()
		w.AwaitOn("sip", "a")
	},
		Entry("with no right to list", provider.OpRead, cloudmodel.ErrDenied, v1alpha1.ReasonPermissionDenied),
		Entry("over quota", provider.OpAllocate, cloudmodel.ErrQuota, v1alpha1.ReasonQuotaExceeded),
		Entry("throttled", provider.OpAssociate, cloudmodel.ErrThrottled, v1alpha1.ReasonThrottled),
	)
})

var _ = on(theFake, "A stuck object", func() {
	It("holds up no other, and many of them share a bounded rate of retries", func() {
		const stuck = 30
		w.AddNode("a", nil)
		w.AddNode("b", nil)
		slow := time.Second
		w.Start(func(o *operator.Options) { o.Timing.SlowRetry = slow })
		w.AddIP("sip", ipSpec{NodeName: "a"})
		w.AwaitOn("sip", "a")

		w.Fail(provider.OpAllocate, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
		began := time.Now()
		for n := range stuck {
			w.AddIP(fmt.Sprint("stuck-", n), ipSpec{})
		}
		w.EditIP("sip", moveTo("b"))
		w.AwaitOn("sip", "b")
		w.Await(func(g Gomega) { g.Expect(w.Count(provider.OpAllocate)).To(BeNumerically(">", 1+stuck+8)) })
		retries := w.Count(provider.OpAllocate) - 1 - stuck
		Expect(float64(retries)).To(BeNumerically("<=", 5+5*time.Since(began).Seconds()/slow.Seconds()))
	})
})

var _ = on(theFake, "A stale cache", func() {
	// Each spec lets the operator act on what it knows, stalls that knowledge, and changes the truth.
	var refusals atomic.Int64
	BeforeEach(func() {
		refusals.Store(0)
		w.AddNode("a", world.Asking("default"))
		w.Start()
	})
	// awaitLiveReads waits until the operator has asked the API server about an object, and so has had its chance.
	awaitLiveReads := func(resource string) {
		w.InjectAPI(func(r world.Request) world.APIFault {
			if r.Resource == resource && r.Name != "" {
				refusals.Add(1)
			}
			return world.APIFault{}
		})
		w.Heal()
		w.Await(func(g Gomega) { g.Expect(refusals.Load()).To(BeNumerically(">", 0)) })
		awaitResyncs(2)
	}

	It("does not release an address whose policy has become Retain", func() {
		w.AddIP("sip", ipSpec{})
		w.AwaitReason("sip", v1alpha1.ReasonReserved)
		w.Fail(provider.OpRelease, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
		w.DeleteIP("sip")
		w.AwaitReason("sip", v1alpha1.ReasonPermissionDenied)
		w.Fail(provider.OpRead, cloudmodel.Fault{Err: cloudmodel.ErrThrottled})
		w.AwaitReason("sip", v1alpha1.ReasonThrottled)

		resume := w.Operator().Stall("externalips")
		w.EditIP("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain })
		awaitLiveReads("externalips")
		resume()
		w.AwaitGone("sip")
		Expect(w.Cloud.Addresses()).To(HaveLen(1))
	})

	It("does not take an address from a node that the cache has yet to see", func() {
		awaitResyncs(1)
		resume := w.Operator().Stall("nodes")
		instance := w.AddNode("b", nil)
		address := w.Cloud.Create(nil)
		w.Cloud.Attach(address.ID, instance)
		w.AddIP("sip", ipSpec{NodeName: "b", Existing: adopting(address.ID)})
		w.AwaitReason("sip", v1alpha1.ReasonAssociatedElsewhere)
		resume()
		w.AwaitOn("sip", "b")
		Expect(w.Count(provider.OpDisassociate)).To(BeZero())
	})

	It("does not make a pool create its members twice", func() {
		awaitResyncs(1)
		resume := w.Operator().Stall("externalips")
		w.AddPool("default", poolSpec{})
		w.Await(func(g Gomega) { g.Expect(w.IPs()).To(HaveLen(1)) })
		w.AddNode("b", world.Asking("default"))
		awaitResyncs(2)
		Expect(w.IPs()).To(HaveLen(1))
		resume()
		w.AwaitServed("a")
		w.AwaitServed("b")
		Expect(w.Count(provider.OpAllocate)).To(Equal(2))
	})

	It("is not the only fault: an admission policy that refuses members is named", func() {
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
