package integration

import (
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/orphan"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// markedFor returns an address that an ExternalIP of that name has left.
func markedFor(name string, due time.Time) cloudmodel.Address {
	address := owned("blue", name, v1alpha1.ReclaimDelete)
	w.SetDue(address.ID, due)
	return address
}

// unmarked returns the addresses that the cloud would still have once every mark had come due.
func unmarked() []cloudmodel.Address { return slices.DeleteFunc(w.Cloud.Addresses(), world.Marked) }

// deleteAndRelease deletes an ExternalIP with releaseAfter: 0s, for a spec about the release itself.
func deleteAndRelease(name string) {
	w.EditIP(name, func(ip *v1alpha1.ExternalIP) { ip.Spec.ReleaseAfter = duration(0) })
	w.DeleteIP(name)
}

func awaitReport(entries ...any) *corev1.ConfigMap {
	GinkgoHelper()
	var list corev1.ConfigMap
	w.Await(func(g Gomega) {
		g.Expect(w.Client.Get(w.Ctx, client.ObjectKey{Namespace: world.Namespace, Name: report.Name}, &list)).
			To(Succeed())
		g.Expect(report.Read(&list)).To(HaveField("Addresses", ContainElements(entries...)))
	})
	return &list
}

var _ = on(everyCloud, "Undo", func() {
	BeforeEach(func() { w.Strict = true })

	It("brings an IP back, and releases it only when it is due, across a restart", func() {
		wanted := ipSpec{NodeName: "a", AddressSpec: v1alpha1.AddressSpec{ReleaseAfter: duration(time.Hour)}}
		w.AddNode("a", nil)
		w.AddIP("sip", wanted)
		w.Start(sweeping(orphan.Release))
		first := w.AwaitOn("sip", "a")
		id := first.Status.AddressID
		w.DeleteIP("sip")
		Expect(w.AwaitEvent(first, v1alpha1.ReasonReleaseScheduled)).
			To(MatchRegexp("until .*apply ExternalIP sip again"))
		Expect(w.Events(first)).NotTo(ContainElement(HaveField("Message", MatchRegexp("releasing|is released"))))
		awaitReport(HaveField("ReleaseAt", world.DueAt(w.Cloud.Address(id)).Format(time.RFC3339)))
		awaitResyncs(2)

		w.AddIP("sip", wanted)
		Expect(w.AwaitOn("sip", "a").Status.AddressID).To(Equal(id))
		Expect(world.Marked(w.Cloud.Address(id))).To(BeFalse())

		w.EditIP("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.ReleaseAfter = duration(500 * time.Millisecond) })
		w.DeleteIP("sip")
		w.AwaitGone("sip")
		w.Restart()
		awaitGoneFromCloud(cloudmodel.Address{ID: id})
	})

	It("gives each node of a pool its own IP back, after its members or the pool itself are deleted", func() {
		wanted := poolSpec{SpareAddresses: 1}
		w.AddPool("edge", wanted)
		w.Start()
		// The nodes come in another order than their names, so that the order of service cannot pass for memory.
		had := map[string]string{}
		for _, node := range []string{"c", "a", "b"} {
			w.AddNode(node, world.Asking("edge"))
			had[node] = w.AwaitServed(node).ID
		}
		expectAsBefore := func() {
			GinkgoHelper()
			w.AwaitRest()
			for node, id := range had {
				Expect(w.AwaitServed(node).ID).To(Equal(id), "the address of node %s", node)
			}
			Expect(w.Cloud.Addresses()).To(HaveLen(4))
			Expect(w.IPs()).To(HaveLen(4))
		}
		w.AwaitRest()

		for _, member := range w.IPs() {
			w.DeleteIP(member.Name)
		}
		expectAsBefore()

		pool := w.Pool("edge")
		w.DeletePool("edge")
		w.Await(func(g Gomega) {
			g.Expect(w.Events(pool)).
				To(ContainElement(HaveField("Message", MatchRegexp("kept.* until .*apply pool edge"))))
		})
		w.AwaitGone("edge")
		w.Restart()
		w.AddPool("edge", wanted)
		expectAsBefore()
	})
})

var _ = on(theFake, "Undo", func() {
	It("lets a pool of listed addresses shrink, take one back, and release the other", func() {
		w.Strict = true
		one, other := w.Cloud.Create(nil), w.Cloud.Create(nil)
		wanted := poolSpec{IdleTimeout: duration(50 * time.Millisecond), Existing: &v1alpha1.ExistingAddresses{
			Addresses: []v1alpha1.AddressRef{v1alpha1.AddressRef(one.IP), v1alpha1.AddressRef(other.IP)},
		}}
		wanted.Template.Spec = policy(v1alpha1.ReclaimDelete)
		wanted.Template.Spec.ReleaseAfter = duration(time.Hour)
		w.AddPool("edge", wanted)
		w.Start()
		awaitReport(HaveField("ID", one.ID), HaveField("ID", other.ID))
		w.AwaitRest()
		Expect(w.IPs()).To(BeEmpty())

		w.AddNode("a", world.Asking("edge"))
		if w.AwaitServed("a").ID == other.ID {
			one, other = other, one
		}
		w.SetDue(other.ID, time.Now().Add(-time.Second))
		awaitGoneFromCloud(other)
		Expect(w.Cloud.Addresses()).To(ConsistOf(HaveField("ID", one.ID)))
	})

	It("releases an address whose mark is brought forward by hand just after the deletion", func() {
		w.Strict = true
		w.AddNode("a", nil)
		w.AddIP("sip", ipSpec{NodeName: "a"})
		w.Start()
		id := w.AwaitOn("sip", "a").Status.AddressID
		w.DeleteIP("sip")
		w.AwaitGone("sip")
		Expect(world.Marked(w.Cloud.Address(id))).To(BeTrue())

		w.SetDue(id, time.Now().Add(-time.Second))
		awaitGoneFromCloud(cloudmodel.Address{ID: id})
	})

	It("says why a release that is due is refused, and tries again", func() {
		due := markedFor("sip", time.Now().Add(-time.Hour))
		w.Fail(cloudmodel.OpRelease, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
		w.Start()
		list := awaitReport(HaveField("ID", due.ID))
		Expect(w.AwaitEvent(list, v1alpha1.ReasonPermissionDenied)).To(HavePrefix(due.IP + " is due and cannot"))
		w.Heal()
		awaitGoneFromCloud(due)
	})

	It("never releases what is not due, bound, named, paused, retained or unreadable", func() {
		w.Strict = true
		past := time.Now().Add(-time.Hour)
		edit := func(address cloudmodel.Address, key, value string) {
			w.Cloud.Edit(address.ID, func(a *cloudmodel.Address) { a.Tags[key] = value })
		}
		markedFor("early", time.Now().Add(time.Hour))
		w.Cloud.Attach(markedFor("bound", past).ID, w.AddNode("a", nil))
		w.AddIP("heir", ipSpec{Paused: true, Existing: adopting(markedFor("named", past).IP)})
		w.AddPool("edge", poolSpec{Paused: true})
		edit(markedFor("edge-1", past), v1alpha1.TagPool, "edge")
		edit(markedFor("kept", past), v1alpha1.TagReclaim, "Retain")
		edit(markedFor("garbled", past), v1alpha1.TagReleaseDate, "tomorrow")
		due := markedFor("due", past)
		w.Start(sweeping(orphan.Release))
		awaitGoneFromCloud(due)
		awaitReport(HaveField("UnreadableMark", true))
		awaitResyncs(3)
		Expect(w.Cloud.Addresses()).To(HaveLen(6))
	})
})

var _ = on(sim.Simulated, "Undo", func() {
	It("gives a new IP, and loses nothing, to what is applied while the release is on its way", func() {
		past := time.Now().Add(-time.Hour)
		old := markedFor("edge-1", past)
		w.Cloud.Edit(old.ID, func(a *cloudmodel.Address) { a.Tags[v1alpha1.TagPool] = "edge" })
		sent, applied := make(chan struct{}), make(chan struct{})
		noteSent, letLand := sync.OnceFunc(func() { close(sent) }), sync.OnceFunc(func() { close(applied) })
		defer letLand()
		w.Inject(func(call cloudmodel.Call) cloudmodel.Fault {
			if call.Operation == cloudmodel.OpRelease {
				noteSent()
				<-applied
			}
			return cloudmodel.Fault{}
		})
		w.AddNode("a", world.Asking("edge"))
		w.Start()
		Eventually(sent).WithTimeout(world.Patience).Should(BeClosed())

		w.AddPool("edge", poolSpec{})
		w.Await(func(g Gomega) { g.Expect(w.IP("edge-1")).NotTo(BeNil()) })
		letLand()
		Expect(w.AwaitServed("a").ID).NotTo(Equal(old.ID))
		w.AwaitRest()
		Expect(w.IPs()).To(HaveLen(1))
	})
})
