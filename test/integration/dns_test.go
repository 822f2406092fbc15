package integration

import (
	"net"
	"sync"

	miekg "github.com/miekg/dns"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/controllers/dns"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/test/world"
)

// zone is a DNS server on loopback.
type zone struct {
	mu      sync.Mutex
	records map[string][]string
	silent  bool
}

func (z *zone) set(name string, ips ...string) {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.records[name+"."] = ips
}

func (z *zone) ServeDNS(writer miekg.ResponseWriter, query *miekg.Msg) {
	z.mu.Lock()
	defer z.mu.Unlock()
	name, answer := query.Question[0].Name, new(miekg.Msg).SetReply(query)
	answer.Authoritative, answer.Rcode = true, miekg.RcodeNameError
	for _, ip := range z.records[name] {
		answer.Rcode = miekg.RcodeSuccess
		answer.Answer = append(answer.Answer, &miekg.A{
			Hdr: miekg.RR_Header{Name: name, Rrtype: miekg.TypeA, Class: miekg.ClassINET}, A: net.ParseIP(ip),
		})
	}
	if !z.silent {
		_ = writer.WriteMsg(answer)
	}
}

func (z *zone) start(options ...world.Option) {
	conn, err := new(net.ListenConfig).ListenPacket(w.Ctx, "udp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(conn.Close)
	go func() { _ = (&miekg.Server{PacketConn: conn, Handler: z}).ActivateAndServe() }()
	w.Start(append(options, func(o *app.Options) { o.Resolver = dns.NewResolver(conn.LocalAddr().String()) })...)
}

// published returns the targets of each name that has a DNSEndpoint.
func published(g Gomega) map[string][]string {
	var endpoints unstructured.UnstructuredList
	endpoints.SetAPIVersion("externaldns.k8s.io/v1alpha1")
	endpoints.SetKind("DNSEndpointList")
	g.Expect(w.Client.List(w.Ctx, &endpoints, client.InNamespace(world.Namespace))).To(Succeed())
	targets := map[string][]string{}
	for _, endpoint := range endpoints.Items {
		records, _, _ := unstructured.NestedSlice(endpoint.Object, "spec", "endpoints")
		g.Expect(records).To(ConsistOf(HaveKeyWithValue("recordType", "A")))
		record, _ := records[0].(map[string]any)
		name, _, _ := unstructured.NestedString(record, "dnsName")
		targets[name], _, _ = unstructured.NestedStringSlice(record, "targets")
	}
	return targets
}

var _ = on(theFake, "A dnsName", func() {
	var z *zone
	awaitDNS := func(conditions func() []metav1.Condition, reason v1alpha1.Reason) (message string) {
		GinkgoHelper()
		w.Await(func(g Gomega) {
			found := problems.Of(conditions(), v1alpha1.ConditionDNSReady)
			g.Expect(found.Reason).To(Equal(reason), found.Message)
			message = found.Message
		})
		return message
	}
	ofIP := func(name string) func() []metav1.Condition {
		return func() []metav1.Condition { return w.IP(name).Status.Conditions }
	}
	awaitPublished := func(want map[string][]string) {
		GinkgoHelper()
		w.Await(func(g Gomega) { g.Expect(published(g)).To(Equal(want)) })
	}
	BeforeEach(func() { z = &zone{records: map[string][]string{}} })

	It("is checked without external-dns, and published once its CRD arrives", func() {
		z.start()
		w.AddNode("a", nil)
		w.AddIP("sip", ipSpec{NodeName: "a", DNSName: "sip.example.com"})
		address := w.AwaitReason("sip", v1alpha1.ReasonAssociated).Status.PublicIPAddress
		w.Await(func(g Gomega) {
			g.Expect(awaitDNS(ofIP("sip"), v1alpha1.ReasonDNSPending)).To(ContainSubstring("install external-dns"))
		})
		z.set("sip.example.com", address)
		awaitDNS(ofIP("sip"), v1alpha1.ReasonResolves)
		z.set("sip.example.com", "203.0.113.9")
		Expect(awaitDNS(ofIP("sip"), v1alpha1.ReasonDNSPending)).To(ContainSubstring("203.0.113.9"))

		w.Must(w.Apply(w.Read("test", "testdata", "dnsendpoint-crd.yaml")))
		awaitPublished(map[string][]string{"sip.example.com": {address}})

		By("giving the name to the older of two objects, and then to the other")
		w.AddIP("twin", ipSpec{DNSName: "sip.example.com"})
		twin := w.AwaitReason("twin", v1alpha1.ReasonReserved).Status.PublicIPAddress
		Expect(awaitDNS(ofIP("twin"), v1alpha1.ReasonDNSNameConflict)).To(ContainSubstring("ExternalIP sip"))
		w.EditIP("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.DNSName = "" })
		awaitDNS(ofIP("sip"), "")
		awaitPublished(map[string][]string{"sip.example.com": {twin}})
		w.DeleteIP("twin")
		awaitPublished(map[string][]string{})

		By("following the bound addresses of a pool")
		w.AddPool("media", poolSpec{DNSName: "media.example.com", SpareAddresses: 1})
		w.AddNode("b", world.Asking("media"))
		first := w.AwaitServed("b").IP
		w.AddNode("c", world.Asking("media"))
		second := w.AwaitServed("c").IP
		z.set("media.example.com", second, first)
		awaitDNS(func() []metav1.Condition { return w.Pool("media").Status.Conditions }, v1alpha1.ReasonResolves)
		w.Await(func(g Gomega) { g.Expect(published(g)["media.example.com"]).To(ConsistOf(first, second)) })
		w.RemoveNode("b")
		awaitPublished(map[string][]string{"media.example.com": {second}})
		w.AwaitRest()
		w.DeletePool("media")
		awaitPublished(map[string][]string{})
	})

	It("delays neither Ready nor the taint when the resolver is silent", func() {
		z.silent = true
		z.start()
		w.AddPool("media", poolSpec{DNSName: "media.example.com"})
		w.AddNode("a", world.Asking("media"), world.Taint(v1alpha1.TaintNotReady))
		w.AwaitServed("a")
		w.AwaitPool("media", v1alpha1.ReasonServed)
	})
})
