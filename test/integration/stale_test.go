package integration

import (
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/world"
)

var _ = on(theFake, "A stale cache", func() {
	// Each spec lets the operator act on what it knows, stalls that knowledge, and changes the truth.
	var liveReads atomic.Int64
	BeforeEach(func() {
		liveReads.Store(0)
		w.AddNode("a", world.Asking("default"))
		w.Start()
	})
	// awaitLiveReads waits until the operator has asked the API server about an object, and so has had its chance.
	awaitLiveReads := func(resource string) {
		w.InjectAPI(func(r world.Request) world.APIFault {
			if r.Resource == resource && r.Name != "" {
				liveReads.Add(1)
			}
			return world.APIFault{}
		})
		w.Heal()
		w.Await(func(g Gomega) { g.Expect(liveReads.Load()).To(BeNumerically(">", 0)) })
		awaitResyncs(2)
	}

	It("does not release an address whose policy has become Retain", func() {
		w.AddIP("sip", ipSpec{})
		w.AwaitReason("sip", v1alpha1.ReasonReserved)
		w.Fail(cloudmodel.OpRelease, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
		deleteAndRelease("sip")
		w.AwaitReason("sip", v1alpha1.ReasonPermissionDenied)
		w.Fail(cloudmodel.OpRead, cloudmodel.Fault{Err: cloudmodel.ErrThrottled})
		w.AwaitReason("sip", v1alpha1.ReasonThrottled)

		w.AwaitCached(w.IP("sip"))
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
		Expect(w.Departures()).To(BeZero())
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
		Expect(w.Count(cloudmodel.OpAllocate)).To(Equal(2))
	})
})
