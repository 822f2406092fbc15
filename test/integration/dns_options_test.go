package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

func emptyDNSEndpoint() *unstructured.Unstructured {
	endpoint := &unstructured.Unstructured{}
	endpoint.SetAPIVersion("externaldns.k8s.io/v1alpha1")
	endpoint.SetKind("DNSEndpoint")
	return endpoint
}

func dnsEndpoint(name string) *unstructured.Unstructured {
	endpoint := emptyDNSEndpoint()
	w.Must(w.Client.Get(w.Ctx, client.ObjectKey{Namespace: world.Namespace, Name: name}, endpoint))
	return endpoint
}

// These specs have an API server of their own, since another one begins without the DNSEndpoint CRD.
var _ = Describe("With external-dns's CRD", Ordered, ContinueOnFailure, func() {
	var (
		withCRD *cluster.Cluster
		z       *zone
	)
	awaitTargets := func(name string, ips ...string) {
		GinkgoHelper()
		w.Await(func(g Gomega) { g.Expect(published(g)[name]).To(ConsistOf(ips)) })
	}
	quickDNS := func(o *app.Options) { o.Timing.DNS = 50 * time.Millisecond }
	BeforeAll(func() { withCRD = startCluster() })
	BeforeEach(func() {
		cloud, err := sim.New(sim.Fake, world.Roomy)
		Expect(err).NotTo(HaveOccurred())
		w = newWorld(withCRD, cloud, "blue")
		w.Must(w.Apply(w.Read("test", "testdata", "dnsendpoint-crd.yaml")))
		w.Await(func(g Gomega) { published(g) })
		// No garbage collector has removed those whose owners went with the spec before.
		w.Must(w.Client.DeleteAllOf(w.Ctx, emptyDNSEndpoint(), client.InNamespace(world.Namespace)))
		z = &zone{records: map[string][]string{}}
		z.start(quickDNS)
	})

	It("a pool publishes its healthy nodes and each member, and tells a pod its name", func() {
		w.Must(w.Apply(example("dns-pool.yaml")))
		w.AddNode("a", world.Asking("media"))
		a := w.AwaitServed("a").IP
		w.AddNode("b", world.Asking("media"))
		b := w.AwaitServed("b").IP
		w.AddPod("server", "b", using(""))
		awaitTargets("media.example.com", a, b)
		awaitTargets("media-1.nodes.example.com", a)
		awaitTargets("media-2.nodes.example.com", b)
		w.Await(func(g Gomega) {
			g.Expect(w.Pod("server").Annotations[v1alpha1.AnnotationDNSName]).To(Equal("media-2.nodes.example.com"))
		})
		for _, name := range []string{"externalippool-media", "externalip-media-1"} {
			endpoint := dnsEndpoint(name)
			Expect(endpoint.GetLabels()).To(Equal(tags{"dns": "public"}))
			Expect(endpoint.Object["spec"]).To(
				HaveKeyWithValue("endpoints", ConsistOf(HaveKeyWithValue("recordTTL", int64(30)))))
		}

		w.Cordon("a")
		awaitTargets("media.example.com", b)
		w.SetReady("b", false)
		awaitTargets("media.example.com", a)
		w.SetReady("a", false)
		awaitTargets("media.example.com", a, b)
		w.AwaitRest()

		w.EditPool("media", func(spec *poolSpec) { spec.DNS = v1alpha1.PoolDNS{} })
		w.Await(func(g Gomega) {
			g.Expect(published(g)).To(HaveLen(1))
			g.Expect(dnsEndpoint("externalippool-media").GetLabels()).To(BeEmpty())
			g.Expect(w.Pod("server").Annotations).NotTo(HaveKey(v1alpha1.AnnotationDNSName))
		})

		By("keeping a member's address while the pool's record has it")
		refuseWrites("dnsendpoints", "externalippool-media")
		w.DeletePool("media")
		w.AwaitReason("media-1", v1alpha1.ReasonDNSWithdrawing)
		Expect(w.Count(cloudmodel.OpRelease)).To(BeZero())
		w.InjectAPI(nil)
		w.AwaitGone("media")
		Expect(published(Default)).To(BeEmpty())
	})

	It("a claim and its pod are told a name that goes with the claim", func() {
		spec := servingClaims()
		spec.DNS.MemberDomain = "nodes.example.com"
		w.AddPool("media", spec)
		ip := reserve(claimKey("sip"))
		w.AddPod("server", "", using("sip"))
		const name = "sip.default.nodes.example.com"
		awaitTargets(name, ip)
		w.Await(func(g Gomega) {
			g.Expect(w.Claim(claimKey("sip")).Status.DNSName).To(BeEquivalentTo(name))
			g.Expect(w.Pod("server").Annotations[v1alpha1.AnnotationDNSName]).To(Equal(name))
		})
		w.DeleteClaim(claimKey("sip"))
		awaitTargets(name)
	})

	It("a pool's record outlasts the replacement of its only node", func() {
		w.AddPool("media", poolSpec{DNSName: "media.example.com"})
		w.AddNode("a", world.Asking("media"))
		ip := w.AwaitServed("a").IP
		awaitTargets("media.example.com", ip)
		before := dnsEndpoint("externalippool-media").GetResourceVersion()
		w.RemoveNode("a")
		w.AwaitReason("media-1", v1alpha1.ReasonReserved)
		awaitResyncs(1)
		w.AddNode("b", world.Asking("media"))
		Expect(w.AwaitServed("b").IP).To(Equal(ip))
		Expect(dnsEndpoint("externalippool-media").GetResourceVersion()).To(Equal(before))
		w.DeletePool("media")
		w.AwaitGone("media")
	})

	DescribeTable("a pool's record outlasts the deletion of its only member", func(reclaim v1alpha1.ReclaimPolicy) {
		w.Operator().Kill()
		z.start(quickDNS, world.NoResync) // After a resync period, the deletion would go on in any case.
		spec := poolSpec{DNSName: "media.example.com"}
		spec.Template.Spec.ReclaimPolicy = reclaim
		w.AddPool("media", spec)
		w.AddNode("a", world.Asking("media"))
		ip := w.AwaitServed("a").IP
		awaitTargets("media.example.com", ip)
		before, deleted := dnsEndpoint("externalippool-media").GetResourceVersion(), w.IP("media-1").UID
		w.DeleteIP("media-1")
		w.Await(func(g Gomega) { g.Expect(w.IPs()).To(ConsistOf(HaveField("UID", Not(Equal(deleted))))) })
		Expect(w.AwaitOn(w.IPs()[0].Name, "a").Status.PublicIPAddress).To(Equal(ip))
		Expect(dnsEndpoint("externalippool-media").GetResourceVersion()).To(Equal(before))

		if reclaim == v1alpha1.ReclaimDelete { // The pool makes a retained address a member again at once.
			By("still losing the IP of a member that nobody waits for")
			w.RemoveNode("a")
			w.DeleteIP(w.IPs()[0].Name)
			w.Await(func(g Gomega) { g.Expect(published(g)).To(BeEmpty()) })
		}
		w.DeletePool("media")
		w.AwaitGone("media")
	}, Entry("under Delete", v1alpha1.ReclaimDelete), Entry("under Retain", v1alpha1.ReclaimRetain))

	It("a marked address is not released while its pool's record has it", func() {
		w.AddPool("media", poolSpec{DNSName: "media.example.com"})
		w.AddNode("a", world.Asking("media"))
		address := w.AwaitServed("a")
		awaitTargets("media.example.com", address.IP)
		w.EditPool("media", func(spec *poolSpec) { spec.MaxAddresses = new(int32(0)) })
		w.AwaitRest()
		w.DeleteIP("media-1")
		w.AwaitGone("media-1")

		refuseWrites("dnsendpoints", "externalippool-media")
		w.SetDue(address.ID, time.Now().Add(-time.Hour))
		w.Await(func(g Gomega) {
			var warnings corev1.EventList
			w.Must(w.Client.List(w.Ctx, &warnings, client.MatchingFields{"reason": string(v1alpha1.ReasonOverdue)}))
			g.Expect(warnings.Items).To(
				ContainElement(HaveField("Message", ContainSubstring("its pool's DNS record still has it"))))
		})
		Expect(w.Count(cloudmodel.OpRelease)).To(BeZero())
		w.InjectAPI(nil)
		awaitGoneFromCloud(address)
		Expect(published(Default)).To(BeEmpty())
		w.DeletePool("media")
		w.AwaitGone("media")
	})

	It("an address is released after its record is withdrawn, with a warning if the name still resolves", func() {
		short := v1alpha1.DNSOptions{TTL: duration(time.Second)}
		ips := map[string]*v1alpha1.ExternalIP{}
		for _, name := range []string{"synced", "stale"} {
			w.AddIP(name, ipSpec{DNSName: v1alpha1.DNSName(name + ".example.com"), DNS: short})
			ips[name] = w.AwaitReason(name, v1alpha1.ReasonReserved)
			awaitTargets(name+".example.com", ips[name].Status.PublicIPAddress)
		}
		z.set("stale.example.com", ips["stale"].Status.PublicIPAddress)
		deleteAndRelease("synced")
		w.AwaitGone("synced")

		refuseWrites("dnsendpoints", "externalip-stale")
		deleteAndRelease("stale")
		Expect(world.Message(w.AwaitReason("stale", v1alpha1.ReasonDNSWithdrawing))).
			To(ContainSubstring("default/externalip-stale"))
		Expect(w.Count(cloudmodel.OpRelease)).To(Equal(1))
		w.InjectAPI(nil)
		w.AwaitGone("stale")
		Expect(w.AwaitEvent(ips["stale"], v1alpha1.ReasonDNSRecordStale)).To(ContainSubstring("--policy=sync"))
		Expect(w.Events(ips["synced"])).NotTo(ContainElement(HaveField("Reason", "DNSRecordStale")))
	})

	It("a mistake in the options is named, and other people's labels stay", func() {
		for spec, message := range map[string]string{
			`{dns: {readyOnly: true}}`:            "requires dnsName",
			`{dns: {ttl: 500ms}}`:                 "at least 1s",
			`{dns: {memberDomain: Example.com.}}`: "spec.dns.memberDomain",
			`{handover: {maxConcurrent: -1}}`:     "spec.handover.maxConcurrent",
		} {
			Expect(w.Apply(manifest("ExternalIPPool", "media", spec))).To(MatchError(ContainSubstring(message)), spec)
		}

		w.AddIP("sip", ipSpec{DNSName: "sip.example.com", DNS: v1alpha1.DNSOptions{Labels: tags{"dns": "not valid"}}})
		Expect(awaitCondition("sip", v1alpha1.ConditionDNSReady, v1alpha1.ReasonInvalidSpec)).
			To(ContainSubstring(`spec.dns.labels: Invalid value: "not valid"`))
		endpoint := dnsEndpoint("externalip-sip")
		endpoint.SetLabels(tags{"team": "voice"})
		w.Must(w.Client.Update(w.Ctx, endpoint))
		w.EditIP("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.DNS.Labels["dns"] = "public" })
		w.Await(func(g Gomega) {
			g.Expect(dnsEndpoint("externalip-sip").GetLabels()).To(Equal(tags{"team": "voice", "dns": "public"}))
		})
		w.DeleteIP("sip")
		w.AwaitGone("sip")
	})
})
