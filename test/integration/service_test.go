package integration

import (
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/controllers/service"
	"externalip.dev/operator/test/world"
)

// ingress is the Service of the manual's example.
var ingress = client.ObjectKey{Namespace: "ingress", Name: "ingress"}

func underIPTables(options *app.Options) { options.ProxyMode = service.ProxyModeIPTables }

// prepareForServices adds three nodes, of which the pool allows the first two.
func prepareForServices() {
	w.AddNode("node-a", edgeRole)
	w.AddNode("node-b", edgeRole)
	w.AddNode("node-c", nil)
	DeferCleanup(func() {
		w.Operator().Kill()
		// A request of the operator's may still be on its way.
		Eventually(func() []corev1.Service {
			for _, kind := range []client.Object{&corev1.Service{}, &discoveryv1.EndpointSlice{}} {
				w.Must(w.Client.DeleteAllOf(w.Ctx, kind, client.InNamespace(ingress.Namespace)))
				w.Must(w.Client.DeleteAllOf(w.Ctx, kind, client.InNamespace(world.Namespace), madeForAService))
			}
			return companions()
		}).Should(BeEmpty())
	})
}

var madeForAService = client.HasLabels{v1alpha1.LabelServiceName}

func companions() []corev1.Service {
	var list corev1.ServiceList
	w.Must(w.Client.List(w.Ctx, &list, madeForAService))
	return list.Items
}

func mirroredSlices() []discoveryv1.EndpointSlice {
	var list discoveryv1.EndpointSliceList
	w.Must(w.Client.List(w.Ctx, &list, madeForAService))
	return list.Items
}

// setEndpoints does what the EndpointSlice controller would for a ready pod on each node.
func setEndpoints(nodes ...string) { setEndpointsOf(ingress, nodes...) }

func setEndpointsOf(service client.ObjectKey, nodes ...string) {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: service.Namespace, Name: service.Name, Labels: tags{discoveryv1.LabelServiceName: service.Name},
		},
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new("https"), Port: new(int32(8443))}},
	}
	for _, node := range nodes {
		endpoint := discoveryv1.Endpoint{Addresses: []string{"10.244.0.9"}, NodeName: &node}
		slice.Endpoints = append(slice.Endpoints, endpoint)
	}
	w.Must(client.IgnoreAlreadyExists(w.Client.Create(w.Ctx, slice.DeepCopy())))
	w.Must(w.Client.Update(w.Ctx, slice))
}

// awaitServedOn waits until the companion has the private IP of a node that has the Service's address.
func awaitServedOn(node string) (ip string, companion corev1.Service) {
	GinkgoHelper()
	w.Await(func(g Gomega) {
		address := w.On(world.InstanceOf(w.Node(node)))
		g.Expect(w.Service(ingress).Status.LoadBalancer.Ingress).To(Equal([]corev1.LoadBalancerIngress{
			{IP: address.IP, IPMode: new(corev1.LoadBalancerIPModeProxy)},
		}))
		found := companions()
		g.Expect(found).To(ConsistOf(HaveField("Status.LoadBalancer.Ingress", []corev1.LoadBalancerIngress{
			{IP: address.PrivateIP, IPMode: new(corev1.LoadBalancerIPModeVIP)},
		})))
		ip, companion = address.IP, found[0]
	})
	return ip, companion
}

func serveIngress(options ...world.Option) (ip string) {
	GinkgoHelper()
	w.Start(options...)
	w.Must(w.Apply(example("ingress.yaml")))
	setEndpoints("node-a")
	awaitServedOn("node-a")
	ip, _ = w.AwaitService(ingress, v1alpha1.ReasonAssociated)
	return ip
}

func awaitCompanionPorts(ports ...int32) {
	GinkgoHelper()
	w.Await(func(g Gomega) {
		var have []int32
		for _, companion := range companions() {
			for _, port := range companion.Spec.Ports {
				have = append(have, port.Port)
			}
		}
		g.Expect(have).To(Equal(ports))
	})
}

func awaitNoCompanion() {
	GinkgoHelper()
	w.Await(func(g Gomega) {
		g.Expect(companions()).To(BeEmpty())
		g.Expect(mirroredSlices()).To(BeEmpty())
	})
}

func askPool(name string) {
	w.EditService(ingress, func(s *corev1.Service) { s.Annotations[v1alpha1.AnnotationClaimFrom] = name })
}

var _ = on(everyCloud, "The manual's ingress", func() {
	BeforeEach(prepareForServices)

	It("has its IP before any pod, and that follows the ready endpoints among the pool's nodes", func() {
		w.Start(underIPTables, world.NoResync)
		w.Must(w.Apply(example("ingress.yaml")))
		setEndpoints("node-c")
		_, message := w.AwaitService(ingress, v1alpha1.ReasonNoEligibleNode)
		Expect(message).To(MatchRegexp("no ready endpoint on a node that matches !node.*balancers,role=edge"))
		ip := w.AwaitClaim(ingress, v1alpha1.ReasonNoEligibleNode).Status.PublicIPAddress

		for _, node := range []string{"node-b", "node-a"} {
			setEndpoints(node, "node-c")
			shown, companion := awaitServedOn(node)
			Expect(shown).To(Equal(ip))
			Expect(companion.Namespace).To(Equal(world.Namespace))
			Expect(companion.Spec.ExternalTrafficPolicy).To(Equal(corev1.ServiceExternalTrafficPolicyLocal))
			Expect(companion.Annotations).To(HaveKey("external-dns.alpha.kubernetes.io/controller"))
			Expect(mirroredSlices()).To(ConsistOf(And(
				HaveField("Labels", HaveKeyWithValue(discoveryv1.LabelServiceName, companion.Name)),
				HaveField("Endpoints", ContainElement(HaveField("NodeName", &node))),
			)))
		}
		Expect(w.IP("edge-1").Status.History[0].EndCause).To(Equal(v1alpha1.CausePodUnavailable))
	})
})

var _ = on(theFake, "A Service", func() {
	BeforeEach(prepareForServices)

	It("is watched only while a pool allows Services, and loses its IP with the pool", func() {
		var watches atomic.Int64
		w.InjectAPI(func(r world.Request) world.APIFault {
			if r.Watch && (r.Resource == "services" || r.Resource == "endpointslices") {
				watches.Add(1)
			}
			return world.APIFault{}
		})
		w.Start(underIPTables)
		w.AddPool("media", servingClaims())
		reserve(claimKey("sip"))
		Expect(watches.Load()).To(BeZero())

		w.Must(w.Apply(example("ingress.yaml")))
		w.AwaitService(ingress, v1alpha1.ReasonNoEligibleNode)
		Expect(watches.Load()).NotTo(BeZero())

		w.DeletePool("edge")
		shown, _ := w.AwaitService(ingress, v1alpha1.ReasonPoolNotFound)
		Expect(shown).To(BeEmpty())
		awaitNoCompanion()

		By("seeing the watches of Services, companions and both kinds of slices begin anew for the next pool")
		w.Await(func(g Gomega) { g.Expect(w.Operator().Watches("services")).To(BeFalse()) })
		watches.Store(0)
		w.Must(w.Apply(example("ingress.yaml")))
		w.AwaitService(ingress, v1alpha1.ReasonNoEligibleNode)
		w.Await(func(g Gomega) { g.Expect(watches.Load()).To(BeNumerically(">=", 4)) })
	})

	It("costs no write at rest or on a restart", func() {
		serveIngress(underIPTables)
		w.AwaitRest()
		w.Restart(underIPTables)
		awaitResyncs(3)
		Expect(w.Operator().Writes()).To(BeZero())
	})

	It("gets only the ports that the pool allows, and keeps them under narrower rules", func() {
		ip := serveIngress(underIPTables)
		Expect(w.Apply(strings.Replace(example("ingress.yaml"), "port: 80}", "port: 80, endPort: 79}", 1))).
			To(MatchError(ContainSubstring("endPort must not be less than port")))
		w.EditService(ingress, func(s *corev1.Service) {
			s.Spec.Ports = append(s.Spec.Ports[1:], corev1.ServicePort{Name: "ssh", Port: 22})
		})
		Expect(w.AwaitEvent(w.Service(ingress), v1alpha1.ReasonPortNotAllowed)).
			To(ContainSubstring("does not serve 22/TCP, since pool edge allows 80/TCP, 443/TCP, 443/UDP"))
		awaitCompanionPorts(443, 443)

		By("still following a move when no pool allows Services, also after a restart")
		w.EditPool("edge", func(spec *poolSpec) { spec.Claims.Services = nil })
		w.Restart(underIPTables)
		setEndpoints("node-b")
		moved, companion := awaitServedOn("node-b")
		Expect(moved).To(Equal(ip))

		By("closing the ports when an administrator deletes the companion")
		w.Must(w.Client.Delete(w.Ctx, &companion))
		shown, _ := w.AwaitService(ingress, v1alpha1.ReasonServicesNotAllowed)
		Expect(shown).To(BeEmpty())
		awaitNoCompanion()
	})

	It("is refused unless kube-proxy is known not to use IPVS, and is withdrawn when it begins to", func() {
		w.Start()
		w.Must(w.Apply(example("ingress.yaml")))
		setEndpoints("node-a")
		w.AwaitEvent(w.Service(ingress), v1alpha1.ReasonProxyModeUnknown)
		Expect(w.Claims()).To(BeEmpty())

		DeferCleanup(func() {
			name := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "kube-proxy"}
			w.Force(&appsv1.DaemonSet{ObjectMeta: name})
			w.Force(&corev1.ConfigMap{ObjectMeta: name})
		})
		w.Must(w.Apply(world.KubeProxyIn("nftables")))
		ip, _ := awaitServedOn("node-a")

		w.Must(w.Apply(world.KubeProxyIn("ipvs")))
		w.Restart(underIPTables) // What the cluster shows counts for more than the flag.
		shown, _ := w.AwaitService(ingress, v1alpha1.ReasonProxyModeUnsupported)
		Expect(shown).To(BeEmpty())
		awaitNoCompanion()
		w.Await(func(g Gomega) { g.Expect(w.Claim(ingress).Status.PublicIPAddress).To(Equal(ip)) })
	})

	It("leaves somebody else's claim alone, and gets that IP once the claim is deleted", func() {
		w.Must(w.Apply(example("ingress.yaml")))
		w.AddClaim(ingress, claimSpec{PoolName: "edge"})
		setEndpoints("node-a")
		w.Start(underIPTables)
		w.AwaitService(ingress, v1alpha1.ReasonClaimConflict)
		claim := w.AwaitClaim(ingress, v1alpha1.ReasonNoEligiblePod)
		Expect(claim.OwnerReferences).To(BeEmpty())

		w.DeleteClaim(ingress)
		ip, _ := awaitServedOn("node-a")
		Expect(ip).To(Equal(claim.Status.PublicIPAddress))
	})

	It("recovers from a typo in its pool's name, and keeps its IP through a later one", func() {
		w.Must(w.Apply(example("ingress.yaml")))
		askPool("egde")
		setEndpoints("node-a")
		w.Start(underIPTables)
		Expect(w.AwaitEvent(w.Service(ingress), v1alpha1.ReasonPoolNotFound)).To(ContainSubstring(`"egde"`))
		askPool("edge")
		ip, _ := awaitServedOn("node-a")

		askPool("egde")
		shown, _ := w.AwaitService(ingress, v1alpha1.ReasonClaimConflict)
		Expect(shown).To(Equal(ip))
		awaitServedOn("node-a")
	})

	It("gets its IP back when it is made again while the operator is down", func() {
		ip := serveIngress(underIPTables)
		w.Operator().Kill()
		w.Must(w.Client.Delete(w.Ctx, w.Service(ingress)))
		w.Must(w.Apply(example("ingress.yaml")))
		w.Start(underIPTables)
		again, _ := awaitServedOn("node-a")
		Expect(again).To(Equal(ip))
		Expect(metav1.IsControlledBy(w.Claim(ingress), w.Service(ingress))).To(BeTrue())
	})

	It("gives up its companion and its claim when it gets another type", func() {
		serveIngress(underIPTables, world.NoResync)
		w.EditService(ingress, func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeClusterIP })
		awaitNoCompanion()
		w.Await(func(g Gomega) { g.Expect(w.Claims()).To(BeEmpty()) })
		Expect(w.Service(ingress).Status).To(BeZero())
	})

	It("leaves no companion when it is deleted together with the pool's rules, while the operator is down", func() {
		serveIngress(underIPTables)
		w.Operator().Kill()
		w.Must(w.Client.Delete(w.Ctx, w.Service(ingress)))
		w.Forget()
		w.Start(underIPTables)
		awaitNoCompanion()
	})

	It("says why the API server refuses its claim or its companion, and goes on once that ends", func() {
		refuse := func(resource string) {
			w.InjectAPI(func(r world.Request) (fault world.APIFault) {
				if r.Method == http.MethodPost && r.Resource == resource {
					fault.Status = http.StatusForbidden
				}
				return fault
			})
		}
		refuse("externalipclaims")
		w.Start(underIPTables)
		w.Must(w.Apply(example("ingress.yaml")))
		setEndpoints("node-a")
		w.AwaitEvent(w.Service(ingress), v1alpha1.ReasonClaimRefused)

		refuse("services")
		shown, _ := w.AwaitService(ingress, v1alpha1.ReasonCompanionRefused)
		Expect(shown).To(BeEmpty())
		w.InjectAPI(nil)
		awaitServedOn("node-a")
	})
})
