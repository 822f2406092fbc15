package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/controllers/orphan"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/metrics"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

func sweeping(policy orphan.Policy) world.Option {
	return func(o *app.Options) { o.OrphanPolicy, o.OrphanGrace = policy, 50*time.Millisecond }
}

func owned(cluster, name string, reclaim v1alpha1.ReclaimPolicy) cloudmodel.Address {
	return w.Cloud.Create(tags{
		v1alpha1.TagCluster: cluster,
		v1alpha1.TagName:    name,
		v1alpha1.TagOrigin:  "allocated",
		v1alpha1.TagReclaim: string(reclaim),
	})
}

func awaitGoneFromCloud(address cloudmodel.Address) {
	GinkgoHelper()
	w.Await(func(g Gomega) { g.Expect(w.Cloud.Address(address.ID).ID).To(BeEmpty()) })
}

var _ = on(sim.Simulated, "The orphan sweep", func() {
	BeforeEach(func() { w.Strict = true })

	It("reports by default, as a metric, an Event, a log line and a list", func() {
		stray, retained := owned("blue", "gone", v1alpha1.ReclaimDelete), owned("blue", "kept", v1alpha1.ReclaimRetain)
		w.Start(sweeping(orphan.Report))
		var list corev1.ConfigMap
		w.Await(func(g Gomega) {
			key := client.ObjectKey{Namespace: world.Namespace, Name: "externalip-report"}
			g.Expect(w.Client.Get(w.Ctx, key, &list)).To(Succeed())
			g.Expect(report.Read(&list)).To(HaveField("Addresses", ConsistOf(
				report.Entry{
					ID:   stray.ID,
					IP:   stray.IP,
					Name: "gone",
				},
				report.Entry{ID: retained.ID, IP: retained.IP, Name: "kept", Retained: true},
			)))
		})
		Expect(w.AwaitEvent(&list, v1alpha1.ReasonOrphaned)).To(ContainSubstring(stray.IP))
		Expect(testutil.ToFloat64(metrics.Orphans)).To(Equal(1.0))
		Expect(w.History()).To(MatchRegexp(`"Orphan".*` + stray.ID))
		w.Await(func(g Gomega) {
			key := client.ObjectKey{Namespace: world.Namespace, Name: report.InstallationName}
			g.Expect(w.Client.Get(w.Ctx, key, &corev1.ConfigMap{})).To(Succeed())
		})

		operator := w.Restart(sweeping(orphan.Report))
		awaitResyncs(3)
		Expect(operator.Writes()).To(BeZero())
		Expect(w.CloudWrites()).To(BeZero())
	})

	It("releases on request, and only what is free, ours, without an object and marked Delete", func() {
		bound := owned("blue", "bound", v1alpha1.ReclaimDelete)
		filtered := owned("blue", "filtered", v1alpha1.ReclaimDelete)
		w.Cloud.Attach(bound.ID, w.AddNode("a", nil))
		owned("blue", "kept", v1alpha1.ReclaimRetain)
		owned("green", "theirs", v1alpha1.ReclaimDelete)
		w.Cloud.Create(nil)
		w.AddIP("filtered", ipSpec{})
		stray := owned("blue", "gone", v1alpha1.ReclaimDelete)
		w.Start(sweeping(orphan.Release), func(o *app.Options) { o.Scope = "another" })
		awaitGoneFromCloud(stray)
		awaitResyncs(2)
		Expect(w.Cloud.Addresses()).To(And(HaveLen(5), ContainElement(HaveField("ID", filtered.ID))))
		Expect(w.History()).To(MatchRegexp(`Wrote to the cloud.*%s.*"gone".*had no ExternalIP`, stray.IP))
	})

	It("does not spare an address for an object of its name that adopts another", func() {
		wanted, stray := owned("blue", "sip", v1alpha1.ReclaimRetain), owned("blue", "sip", v1alpha1.ReclaimDelete)
		w.AddIP("sip", ipSpec{Existing: adopting("203.0.113.7")})
		w.AddIP("heir", ipSpec{Existing: adopting(wanted.IP)})
		w.Start(sweeping(orphan.Release))
		awaitGoneFromCloud(stray)
		w.AwaitReason("heir", v1alpha1.ReasonReserved)
	})

	It("trusts the API server and not the cache", func() {
		w.Start(sweeping(orphan.Release))
		awaitResyncs(1)
		w.Operator().Stall("externalips")
		w.AddIP("unseen", ipSpec{})
		recorded := owned("blue", "unseen", v1alpha1.ReclaimDelete)
		awaitGoneFromCloud(owned("blue", "gone", v1alpha1.ReclaimDelete))
		awaitResyncs(2)
		Expect(w.Cloud.Addresses()).To(ConsistOf(HaveField("ID", recorded.ID)))
	})

	It("does nothing while listings fail", func() {
		stray := owned("blue", "gone", v1alpha1.ReclaimDelete)
		for range 100 {
			w.Cloud.Create(nil)
		}
		w.Inject(func(call cloudmodel.Call) cloudmodel.Fault {
			if call.Continuation || w.Cloud.Name == sim.AWS {
				return cloudmodel.Fault{Err: cloudmodel.ErrInternal}
			}
			return cloudmodel.Fault{}
		})
		operator := w.Start(sweeping(orphan.Release))
		w.Await(func(g Gomega) {
			g.Expect(len(w.Cloud.Calls(func(call cloudmodel.Call) bool { return call.Err != nil }))).
				To(BeNumerically(">=", 6))
			g.Expect(operator.Writes()).To(BeEquivalentTo(1), "the record of the cluster id is the only write")
		})
		Expect(w.Count(cloudmodel.OpRelease)).To(BeZero())
		w.Heal()
		awaitGoneFromCloud(stray)
	})
})
