package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// metricTotal adds up the series of a counter or gauge that have these labels.
func metricTotal(name string, labels tags) (total float64) {
	families, err := ctrlmetrics.Registry.Gather()
	Expect(err).NotTo(HaveOccurred())
	for _, family := range families {
		for _, series := range family.GetMetric() {
			matched := 0
			for _, label := range series.GetLabel() {
				if value, wanted := labels[label.GetName()]; wanted && value == label.GetValue() {
					matched++
				}
			}
			if family.GetName() == name && matched == len(labels) {
				total += series.GetCounter().GetValue() + series.GetGauge().GetValue()
			}
		}
	}
	return total
}

var _ = on(sim.Simulated, "An operator that sees the cloud badly", func() {
	It("allocates, taints and loses nothing in the wrong account, and names that account", func() {
		const mismatch = "externalip_cloud_mismatch"
		address := startBound(ipSpec{NodeName: "n1"})
		w.AddPool("default", poolSpec{})
		w.AddNode("n2", world.Asking("default"))
		w.AwaitServed("n2")
		w.AwaitRest()
		versions := []string{w.Node("n1").ResourceVersion, w.Node("n2").ResourceVersion}

		other, misled := w.AnotherAccount()
		DeferCleanup(other.Close)
		w.Restart(misled)
		w.AddIP("new", ipSpec{})
		namesIt := And(ContainSubstring(world.OtherAccountID), ContainSubstring(w.Cloud.Style.Region))
		for _, name := range []string{"sip", "default-1", "new"} {
			Expect(world.Message(w.AwaitReason(name, v1alpha1.ReasonCloudMismatch))).To(namesIt)
		}
		Expect(awaitDefaultNotReady(v1alpha1.ReasonCloudMismatch)).To(namesIt)
		// By a read after this time, an address that does not show would have been called Lost.
		lostBy := time.Now().Add(world.Quick.Lost + world.Quick.Resync)
		w.Await(func(g Gomega) {
			g.Expect(other.Calls(func(call cloudmodel.Call) bool { return call.At.After(lostBy) })).NotTo(BeEmpty())
			g.Expect(metricTotal(mismatch, tags{"account": world.OtherAccountID, "region": w.Cloud.Style.Region})).
				To(Equal(1.0))
		})
		Expect(other.Calls(cloudmodel.Call.Write)).To(BeEmpty())
		Expect(w.IPs()).To(And(HaveLen(3), HaveEach(HaveField("Status.State", Not(Equal(v1alpha1.StateLost))))))
		Expect([]string{w.Node("n1").ResourceVersion, w.Node("n2").ResourceVersion}).To(Equal(versions))

		w.Restart()
		w.AwaitReason("sip", v1alpha1.ReasonAssociated)
		w.AwaitReason("new", v1alpha1.ReasonReserved)
		w.Await(func(g Gomega) { g.Expect(metricTotal(mismatch, nil)).To(BeZero()) })
		expectUntouched(address)
	})

	It("binds and moves although every read takes longer than a read stays fresh", func() {
		w.Cloud.Tune(func(s *cloudmodel.Settings) { s.ReadLatency = world.Quick.Fresh * 5 / 4 })
		w.AddNode("n2", nil)
		startBound(ipSpec{NodeName: "n1"})
		w.EditIP("sip", moveTo("n2"))
		w.AwaitOn("sip", "n2")
	})

	It("reports no drift when a first binding gets no reply and is tried again", func() {
		const drift = "externalip_drift_total"
		before := metricTotal(drift, nil)
		w.FailOnce(cloudmodel.OpAssociate, cloudmodel.Fault{Err: cloudmodel.ErrNoReply})
		startBound(ipSpec{NodeName: "n1"})
		awaitResyncs(1)
		Expect(w.Count(cloudmodel.OpAssociate)).To(Equal(2))
		expectNoEventOnSIP(v1alpha1.ReasonDetached)
		Expect(metricTotal(drift, nil)).To(Equal(before))
	})
})

var _ = on(onlyTencent, "An operator that sees the cloud badly", func() {
	It("reports a binding that fails after the consistency window, and backs off", func() {
		w.Start(func(o *app.Options) { o.Timing.SlowRetry = time.Hour })
		w.AddNode("n1", nil)
		w.AddIP("sip", ipSpec{})
		w.AwaitReason("sip", v1alpha1.ReasonReserved)
		w.Cloud.Tune(func(s *cloudmodel.Settings) { s.Settle = 2 * world.Quick.ConsistencyWindow })
		w.Fail(cloudmodel.OpAssociate, cloudmodel.Fault{Doom: true})
		w.EditIP("sip", moveTo("n1"))
		ip := w.AwaitReason("sip", v1alpha1.ReasonCloudRejected)
		Expect(world.Message(ip)).To(ContainSubstring("did not carry it out"))
		awaitResyncs(2)
		Expect(w.Count(cloudmodel.OpAssociate)).To(Equal(1))
		Expect(w.Node("n1").Labels).NotTo(HaveKey(v1alpha1.LabelAddress))
		expectNoEventOnSIP(v1alpha1.ReasonDetached)
	})

	It("serves a node while somebody else's addresses change between the pages of each listing", func() {
		const morePagesThanOne = 150
		for range morePagesThanOne {
			w.Cloud.Create(nil)
		}
		w.Inject(func(call cloudmodel.Call) cloudmodel.Fault {
			if call.Continuation {
				w.Cloud.Create(nil)
			}
			return cloudmodel.Fault{}
		})
		w.AddPool("default", poolSpec{})
		w.AddNode("n1", world.Asking("default"))
		w.Start()
		w.AwaitServed("n1")
		Expect(w.Cloud.Calls(func(call cloudmodel.Call) bool { return call.Continuation })).NotTo(BeEmpty())
	})
})

var _ = on(onlyAWS, "A node in a Wavelength Zone", func() {
	It("gets a carrier IP, which is published as its address", func() {
		zone := w.Cloud.Style.Region + "-wl1-bos-wlz-1"
		instance := w.Cloud.Launch(func(i *cloudmodel.Instance) { i.BorderGroup = zone })
		w.Register("n1", instance, world.Labels{corev1.LabelTopologyZone: zone})
		w.Start()
		w.AddIP("sip", ipSpec{NodeName: "n1"})
		ip := w.AwaitOn("sip", "n1")
		Expect(ip.Status.PublicIPAddress).NotTo(BeEmpty())
		Expect(w.On(instance)).To(And(HaveField("IP", ip.Status.PublicIPAddress), HaveField("BorderGroup", zone)))
	})
})
