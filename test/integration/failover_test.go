package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/placement"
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
		found := placement.ProblemOf(w.IP(name).Status.Conditions, kind)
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
		awaitFailover(v1alpha1.ReasonProbeAnswered)
		b, unmatched := addProbedNode("b", edgeRole), addProbedNode("unmatched", nil)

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
			awaitFailover(v1alpha1.ReasonProbeAnswered)
		}
		a.Refuse()
		w.Await(func(g Gomega) { g.Expect(w.Pod("on-b").Labels).To(HaveKey(v1alpha1.LabelActive)) })
		w.AwaitOn("edge", "b")
		Expect(w.Departures()).To(Equal(1))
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
