package integration

import (
	"cmp"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/world"
)

func inIngress(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: ingress.Namespace, Name: name}
}

// addService makes a Service like the manual's, with only port 443, and with an endpoint on each node of the pool.
func addService(key client.ObjectKey, protocol corev1.Protocol, edits ...func(*corev1.Service)) {
	var service corev1.Service
	w.Must(yaml.UnmarshalStrict([]byte(strings.Split(example("ingress.yaml"), "---\n")[2]), &service))
	service.Namespace, service.Name = key.Namespace, key.Name
	service.Spec.Ports = []corev1.ServicePort{{Name: "https", Protocol: protocol, Port: 443}}
	for _, edit := range edits {
		edit(&service)
	}
	w.Create(&service)
	setEndpointsOf(key, "node-a", "node-b")
}

func onClaim(name string) func(*corev1.Service) {
	return func(s *corev1.Service) { s.Annotations = tags{v1alpha1.AnnotationClaim: name} }
}

func onIP(ip string) func(*corev1.Service) {
	return func(s *corev1.Service) { s.Spec.LoadBalancerIP = ip }
}

// addEdgePool applies the manual's pool and namespace. With any IPs, the pool is closed and has those.
func addEdgePool(ips ...string) {
	w.Must(w.Apply(strings.Join(strings.Split(example("ingress.yaml"), "---\n")[:2], "---\n")))
	for _, ip := range ips {
		w.EditPool("edge", func(spec *poolSpec) {
			spec.Existing = cmp.Or(spec.Existing, &v1alpha1.ExistingAddresses{})
			spec.Existing.Addresses = append(spec.Existing.Addresses, v1alpha1.AddressRef(ip))
		})
	}
}

func awaitShowing(key client.ObjectKey, reason v1alpha1.Reason, ip string) {
	GinkgoHelper()
	w.Await(func(g Gomega) {
		shown, _ := w.AwaitService(key, reason)
		g.Expect(shown).To(Equal(ip))
	})
}

func deleteService(key client.ObjectKey) { w.Must(w.Client.Delete(w.Ctx, w.Service(key))) }

var _ = on(theFake, "Services", func() {
	const served = v1alpha1.ReasonAssociated
	tcp, udp, renamed := inIngress("tcp"), inIngress("udp"), inIngress("renamed")
	BeforeEach(prepareForServices)

	It("share a team's claim, which goes where all have an endpoint and outlives them", func() {
		addEdgePool()
		w.Start(underIPTables, world.NoResync)
		addService(tcp, "TCP", onClaim("shared"))
		addService(udp, "UDP", onClaim("shared"))
		setEndpointsOf(udp, "node-b")
		awaitShowing(tcp, v1alpha1.ReasonClaimNotFound, "")
		shared := inIngress("shared")
		w.AddClaim(shared, claimSpec{PoolName: "edge"})
		ip := w.AwaitClaimOn(shared, "node-b").Status.PublicIPAddress
		awaitShowing(tcp, served, ip)
		awaitShowing(udp, served, ip)

		By("staying where it is when no node has both")
		setEndpointsOf(tcp, "node-b")
		w.Await(func(g Gomega) { // Each Service has a watch of its own, so the next change could overtake this one.
			g.Expect(mirroredSlices()).To(And(HaveLen(2), HaveEach(HaveField("Endpoints", HaveLen(1)))))
		})
		setEndpointsOf(udp, "node-a")
		Expect(w.AwaitEvent(w.Service(udp), v1alpha1.ReasonNoEligibleNode)).To(ContainSubstring("node-b"))
		awaitShowing(tcp, served, ip)
		setEndpointsOf(tcp, "node-a")
		w.AwaitClaimOn(shared, "node-a")

		By("giving a port to a younger Service only when the older has gone")
		addService(renamed, "TCP", onClaim("shared"))
		Expect(w.AwaitEvent(w.Service(renamed),
			v1alpha1.ReasonPortInUse)).To(ContainSubstring("Service tcp has 443/TCP"))
		awaitShowing(renamed, v1alpha1.ReasonPortInUse, "")
		deleteService(tcp)
		awaitShowing(renamed, served, ip)

		deleteService(udp)
		deleteService(renamed)
		awaitNoCompanion()
		claim := w.AwaitClaim(shared, v1alpha1.ReasonNoEligiblePod)
		Expect(claim.Status.PublicIPAddress).To(Equal(ip))
		Expect(claim.Generation).To(BeEquivalentTo(1))
		Expect(w.Claims()).To(ConsistOf(HaveField("OwnerReferences", BeEmpty())))
	})

	It("share the IP that they name, and keep it through a renaming in either order", func() {
		ip := w.Cloud.Create(nil).IP
		addEdgePool(ip)
		addService(tcp, "TCP", onIP(ip))
		addService(udp, "UDP", onIP(ip))
		w.Start(underIPTables, world.NoResync)
		awaitShowing(tcp, served, ip)
		awaitShowing(udp, served, ip)
		w.Await(func(g Gomega) { g.Expect(w.Claims()).To(ConsistOf(HaveField("OwnerReferences", HaveLen(2)))) })

		addService(renamed, "TCP", onIP(ip))
		awaitShowing(renamed, v1alpha1.ReasonPortInUse, "")
		deleteService(tcp)
		awaitShowing(renamed, served, ip)
		Expect(w.Count(cloudmodel.OpAssociate)).To(Equal(1))

		deleteService(udp)
		deleteService(renamed)
		w.Await(func(g Gomega) { g.Expect(w.Claims()).To(BeEmpty()) })
		addService(inIngress("again"), "TCP", onIP(ip))
		awaitShowing(inIngress("again"), served, ip)
	})

	It("get the IP of a claim that is deleted just as they come", func() {
		ip := w.Cloud.Create(nil).IP
		addEdgePool(ip)
		addService(tcp, "TCP", onIP(ip))
		operator := w.Start(underIPTables, world.NoResync)
		awaitShowing(tcp, served, ip)
		claim := w.AwaitClaim(tcp, served)
		w.AwaitCached(claim)
		resume := operator.Stall("externalipclaims")
		DeferCleanup(resume)
		deleteService(tcp)
		// The operator's own deletion would fail if a late write had left its cache behind.
		w.Must(client.IgnoreNotFound(w.Client.Delete(w.Ctx, claim)))
		awaitNoCompanion()

		var triedToJoin atomic.Bool
		w.InjectAPI(func(r world.Request) world.APIFault {
			if r.Method == http.MethodPatch && r.Resource == "externalipclaims" {
				triedToJoin.Store(true)
			}
			return world.APIFault{}
		})
		addService(renamed, "TCP", onIP(ip))
		w.Await(func(g Gomega) { g.Expect(triedToJoin.Load()).To(BeTrue()) })
		resume()
		awaitShowing(renamed, served, ip)
	})

	It("get the IP that they name or none, and never one of another namespace", func() {
		first, second := w.Cloud.Create(nil).IP, w.Cloud.Create(nil).IP
		addEdgePool(first, second)
		w.EditPool("edge", func(spec *poolSpec) { spec.Claims.NamespaceSelector = selecting(nil) })
		w.Start(underIPTables, world.NoResync)
		addService(tcp, "TCP", onIP(second))
		awaitShowing(tcp, served, second)

		stranger := claimKey("udp")
		addService(stranger, "UDP", onIP(second))
		shown, message := w.AwaitService(stranger, v1alpha1.ReasonAddressUnavailable)
		Expect(shown).To(BeEmpty())
		Expect(message).NotTo(ContainSubstring(ingress.Namespace))
		deleteService(stranger)

		w.EditService(tcp, onIP("192.0.2.1"))
		awaitShowing(tcp, v1alpha1.ReasonAddressUnavailable, "")
		w.EditService(tcp, onIP(second))
		awaitShowing(tcp, served, second)
	})

	It("take their claim back after a restore, and still delete it in the end", func() {
		ip := serveIngress(underIPTables)
		claim := w.Claim(ingress)
		w.Operator().Kill()
		deleteService(ingress)
		w.DeleteClaim(ingress)
		w.Create(&v1alpha1.ExternalIPClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: claim.Namespace, Name: claim.Name, Labels: claim.Labels},
			Spec:       claimSpec{PoolName: "edge", FailoverAfter: duration(time.Minute)},
		})
		w.Start(underIPTables)
		w.AwaitClaim(ingress, served)
		awaitNoCompanion()
		w.Must(w.Apply(example("ingress.yaml")))
		awaitShowing(ingress, served, ip)
		Expect(w.Claim(ingress).Spec.FailoverAfter).NotTo(BeNil())
		deleteService(ingress)
		w.Await(func(g Gomega) { g.Expect(w.Claims()).To(BeEmpty()) })
	})

	It("leave a restored IP to its claim while that may yet come, although one of them names it", func() {
		ip := serveIngress(underIPTables)
		backup := w.Backup()
		w.Operator().Kill()
		deleteService(ingress)
		w.Forget()
		w.Start(underIPTables)
		restoreKinds(backup, &v1alpha1.ExternalIP{}, &v1alpha1.ExternalIPPool{})
		addService(udp, "UDP", onIP(ip))
		w.AwaitClaim(udp, v1alpha1.ReasonAddressUnavailable)

		restoreKinds(backup, &v1alpha1.ExternalIPClaim{})
		addService(ingress, "TCP")
		awaitShowing(ingress, served, ip)
		awaitShowing(udp, served, ip)
	})

	It("lose a restored claim if they do not come back themselves", func() {
		serveIngress(underIPTables)
		backup := w.Backup()
		w.Operator().Kill()
		deleteService(ingress)
		w.Forget()
		for _, object := range backup {
			w.Restore(object)
		}
		w.Start(underIPTables, func(options *app.Options) { options.Timing.Restore = 10 * time.Second })
		w.Await(func(g Gomega) { g.Expect(w.Claims()).To(BeEmpty()) })
	})

	It("keep off a node that is excluded from load balancers, and are told of a missing class", func() {
		addEdgePool()
		w.Start(underIPTables, world.NoResync)
		addService(udp, "UDP", func(s *corev1.Service) { s.Spec.LoadBalancerClass = nil })
		Expect(w.AwaitEvent(w.Service(udp), v1alpha1.ReasonClassMissing)).To(ContainSubstring("cannot be added"))
		Expect(w.Service(udp).Status).To(BeZero())

		w.EditNode("node-a", func(node *corev1.Node) { node.Labels[corev1.LabelNodeExcludeBalancers] = "" })
		w.AwaitCached(w.Node("node-a"))
		addService(tcp, "TCP")
		w.AwaitClaimOn(tcp, "node-b")
		Expect(w.Claims()).To(HaveLen(1))
	})
})
