package integration

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// addProbedNode registers a node whose kubelet is a port of this test.
func addProbedNode(name string, labels world.Labels) *world.Port {
	port := w.OpenPort()
	w.AddNode(name, labels, port.Kubelet)
	return port
}

func quickProbe() *v1alpha1.Failover {
	return &v1alpha1.Failover{Probe: &v1alpha1.Probe{Period: duration(250 * time.Millisecond)}}
}

// awaitCondition waits until a condition of an ExternalIP has a reason, and returns its message.
func awaitCondition(name, kind string, reason v1alpha1.Reason) (message string) {
	GinkgoHelper()
	w.Await(func(g Gomega) {
		found := problems.Of(w.IP(name).Status.Conditions, kind)
		g.Expect(found.Reason).To(Equal(reason), found.Message)
		message = found.Message
	})
	return message
}

func awaitFailover(reason v1alpha1.Reason) string {
	GinkgoHelper()
	return awaitCondition("edge", v1alpha1.ConditionFailoverReady, reason)
}

func endCauses(ip *v1alpha1.ExternalIP) (causes []v1alpha1.Cause) {
	for _, entry := range ip.Status.History[:len(ip.Status.History)-1] {
		causes = append(causes, entry.EndCause)
	}
	return causes
}

var _ = on(sim.Simulated, "A probed address", func() {
	It("leaves a node that refuses connections, and then one that drops them", func() {
		w.Strict = true
		a := addProbedNode("a", edgeRole)
		w.Start(world.NoResync)
		w.Must(w.Apply(example("fast-failover.yaml")))
		w.EditIP("edge", func(ip *v1alpha1.ExternalIP) { ip.Spec.Failover = quickProbe() })
		Expect(awaitFailover(v1alpha1.ReasonNoStandby)).To(ContainSubstring("answers"))
		b, unmatched := addProbedNode("b", edgeRole), addProbedNode("unmatched", nil)
		awaitFailover(v1alpha1.ReasonProbeAnswered)

		a.Refuse()
		w.AwaitOn("edge", "b")
		Expect(awaitFailover(v1alpha1.ReasonProbeAnswered)).To(ContainSubstring("node b"))
		a.Answer()
		b.Drop()
		Expect(endCauses(w.AwaitOn("edge", "a"))).To(
			HaveExactElements(v1alpha1.CauseProbeFailed, v1alpha1.CauseProbeFailed))
		Expect(w.Departures()).To(Equal(2))
		Expect(unmatched.Accepted()).To(BeZero())
	})

	It("follows the standby pod, although the older one on the silent node is still Ready", func() {
		w.Strict = true
		a := addProbedNode("a", nil)
		addProbedNode("b", nil)
		w.Start(world.NoResync)
		w.AddIP("edge", ipSpec{FollowPod: &v1alpha1.FollowPod{Namespace: world.Namespace}, Failover: quickProbe()})
		for _, node := range []string{"a", "b"} {
			w.AddPod("on-"+node, node, using("edge"))
			w.SetPodCondition("on-"+node, corev1.PodReady, corev1.ConditionTrue)
			w.AwaitOn("edge", "a")
		}
		awaitFailover(v1alpha1.ReasonProbeAnswered)
		a.Refuse()
		w.Await(func(g Gomega) { g.Expect(w.Pod("on-b").Labels).To(HaveKey(v1alpha1.LabelActive)) })
		w.AwaitOn("edge", "b")
		Expect(w.Departures()).To(Equal(1))
	})
})

var _ = on(theFake, "A claim with spec.failover", func() {
	It("probes a port only once its pod declares it, and then follows the standby", func() {
		w.Strict = true
		server, kubelet := w.OpenPort(), addProbedNode("a", edgeRole)
		addProbedNode("b", edgeRole)
		w.AddPool("media", servingClaims())
		w.Start(world.NoResync)
		sip := claimKey("sip")
		w.Must(w.Apply(strings.NewReplacer("voip", sip.Namespace, "5060", fmt.Sprint(server.Number)).
			Replace(example("claim-failover.yaml"))))
		awaitState := func(reason v1alpha1.Reason) {
			GinkgoHelper()
			w.Await(func(g Gomega) {
				state := problems.Of(w.Claim(sip).Status.Conditions, v1alpha1.ConditionFailoverReady)
				g.Expect(state.Reason).To(Equal(reason), state.Message)
			})
		}
		addServer := func(name, node string, hostNetwork bool) {
			w.AddPod(name, node, using("sip"), func(pod *corev1.Pod) {
				pod.Spec.HostNetwork = hostNetwork
				pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: server.Number}}
			})
			w.SetPodCondition(name, corev1.PodReady, corev1.ConditionTrue)
		}

		addServer("private", "a", false)
		awaitState(v1alpha1.ReasonProbePortNotDeclared)
		w.AwaitEvent(w.Claim(sip), v1alpha1.ReasonProbePortNotDeclared)
		Expect(server.Accepted() + kubelet.Accepted()).To(BeZero())
		w.RemovePod("private")
		addServer("active", "a", true)
		awaitState(v1alpha1.ReasonNoStandby)
		Expect(server.Accepted()).NotTo(BeZero())

		w.Cordon("a")
		addServer("standby", "b", true)
		Expect(w.AwaitClaimOn(sip, "b").Status.PodName).To(Equal("standby"))
		Expect(w.Departures()).To(Equal(1))
	})

	It("brings a Service to another node when the kubelet stops answering", func() {
		prepareForServices()
		ports := map[string]*world.Port{"node-a": w.OpenPort(), "node-b": w.OpenPort()}
		for name, port := range ports {
			node := w.Node(name)
			port.Kubelet(node)
			w.Must(w.Client.Status().Update(w.Ctx, node))
		}
		ip := serveIngress(world.NoResync, underIPTables)
		setEndpoints("node-a", "node-b")
		probed := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"failover":{"probe":{"period":"250ms"}}}}`))
		w.Must(w.Client.Patch(w.Ctx, w.Claim(ingress), probed))
		awaitCondition("edge-1", v1alpha1.ConditionFailoverReady, v1alpha1.ReasonProbeAnswered)
		ports["node-a"].Refuse()
		moved, _ := awaitServedOn("node-b")
		Expect(moved).To(Equal(ip))
	})
})

var _ = on(theFake, "An address with spec.failover", func() {
	var a, b *world.Port
	begin := func(failover *v1alpha1.Failover, options ...world.Option) {
		w.Strict = true
		a = addProbedNode("a", edgeRole)
		w.Start(options...)
		w.AddIP("edge", ipSpec{NodeSelector: selecting(edgeRole), Failover: failover})
		w.AwaitOn("edge", "a")
		b = addProbedNode("b", edgeRole)
	}

	It("stays while no node answers, and moves under a new leader that never heard the holder", func() {
		begin(quickProbe())
		awaitFailover(v1alpha1.ReasonProbeAnswered)
		w.AwaitRest()
		b.Refuse()
		a.Refuse()
		Expect(awaitFailover(v1alpha1.ReasonNoStandby)).To(ContainSubstring("no standby answers"))
		w.AwaitEvent(w.IP("edge"), v1alpha1.ReasonNoStandby)
		w.Restart(world.NoResync)
		Expect(w.Departures()).To(BeZero())
		b.Answer()
		w.AwaitOn("edge", "b")
	})

	It("is not moved by a port that its holder never had open", func() {
		closed := w.OpenPort()
		closed.Refuse()
		begin(quickProbe())
		awaitFailover(v1alpha1.ReasonProbeAnswered)
		w.EditIP("edge", func(ip *v1alpha1.ExternalIP) {
			ip.Spec.Failover.Probe.TCPSocket = &v1alpha1.TCPSocket{Port: closed.Number}
		})
		Expect(awaitFailover(v1alpha1.ReasonProbeUnanswered)).To(ContainSubstring("127.0.0.1:%d", closed.Number))
		w.AwaitRest()
		Expect(w.Departures()).To(BeZero())
		closed.Answer()
		awaitFailover(v1alpha1.ReasonProbeAnswered)
	})

	It("leaves a draining node as soon as there is a standby", func() {
		begin(&v1alpha1.Failover{WhenDraining: true}, world.NoResync)
		w.Cordon("b")
		w.EditNode("a", world.Taint("karpenter.sh/disrupted"))
		Expect(awaitFailover(v1alpha1.ReasonNoStandby)).To(ContainSubstring("node a is draining"))
		w.EditNode("b", func(node *corev1.Node) { node.Spec.Unschedulable = false })
		Expect(endCauses(w.AwaitOn("edge", "b"))).To(HaveExactElements(v1alpha1.CauseNodeDraining))
		awaitFailover("")
		Expect(a.Accepted() + b.Accepted()).To(BeZero())
	})

	It("is refused by the API server if it cannot work", func() {
		const floats = "nodeSelector: {matchLabels: {a: b}}, "
		for spec, message := range map[string]string{
			`nodeName: a, failover: {whenDraining: true}`:            "needs nodeSelector or followPod",
			floats + `failover: {probe: {period: 249ms}}`:            "at least 250ms",
			floats + `failover: {probe: {period: 1d}}`:               "there is no d",
			floats + `failover: {probe: {failureThreshold: 0}}`:      "failureThreshold",
			floats + `failover: {probe: {tcpSocket: {port: 65536}}}`: "tcpSocket.port",
			floats + `failover: {probe: {tcpSocket: {port: sip}}}`:   "tcpSocket.port",
		} {
			Expect(w.Apply(manifest("ExternalIP", "sip", "{"+spec+"}"))).To(MatchError(ContainSubstring(message)), spec)
		}
	})
})
