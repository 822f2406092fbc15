package e2e

import (
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

var _ = It("kubectl externalip move switches an address over, or says why not", func() {
	begin(sim.AWS, cluster.Start)
	operator := spawnOperator("operator")
	edge := world.Labels{"role": "edge"}
	for _, node := range []string{"a", "b", "c", "cordoned"} {
		w.AddNode(node, edge)
	}
	w.Cordon("cordoned")
	w.AddNode("other", nil)
	w.AddIP("fixed", v1alpha1.ExternalIPSpec{NodeName: "other"})
	run("kubectl", "apply", "-f", cluster.Root("docs", "examples", "failover.yaml"))
	before := w.AwaitOn("edge", "a")
	fails := func(message string, args ...string) {
		GinkgoHelper()
		_, err := w.Run(w.Ctx, "", "kubectl-externalip", append([]string{"move"}, args...)...)
		Expect(err).To(MatchError(ContainSubstring(message)))
		Expect(w.IP("edge").Annotations).NotTo(HaveKey(v1alpha1.AnnotationMoveTo))
	}

	fails(`there is no ExternalIP "egde"`, "egde")
	fails("only an ExternalIP can be moved", "node/a")
	fails("set spec.nodeName", "fixed")
	fails("--to is empty", "edge", "--to=")
	fails(`no node named "other" matches spec.nodeSelector`, "edge", "--to=other")
	fails("node cordoned is cordoned or about to be removed", "edge", "--to=cordoned")
	Expect(run("kubectl-externalip", "move", "edge", "--to=a")).To(ContainSubstring("is already on node a"))
	Expect(w.IP("edge").Status.History).To(HaveLen(1))

	Expect(run("kubectl", "externalip", "move", "edge")).To(
		Equal(before.Status.PublicIPAddress + " of ExternalIP edge moved from node a to node b\n"))
	Expect(run("kubectl-externalip", "move", "extip/edge", "--to", "c", "-o", "yaml")).To(ContainSubstring("to: c"))
	Expect(w.AwaitOn("edge", "c").Generation).To(Equal(before.Generation))
	Expect(run("kubectl-externalip", "history", "edge")).To(ContainSubstring("somebody requested a move"))

	operator.End(syscall.SIGTERM)
	w.Await(func(g Gomega) { // On a busy machine, the second may pass before the request is made.
		_, err := w.Run(w.Ctx, "", "kubectl-externalip", "move", "edge", "--timeout=1s")
		g.Expect(err).To(MatchError(ContainSubstring("has not ended in 1s, so the request is withdrawn")))
	})
	Expect(w.IP("edge").Annotations).NotTo(HaveKey(v1alpha1.AnnotationMoveTo))
})

var _ = It("The chart spreads its replicas over nodes and zones, unless told otherwise", func() {
	Expect(renderedPod("").TopologySpreadConstraints).To(ConsistOf(
		HaveField("TopologyKey", "kubernetes.io/hostname"), HaveField("TopologyKey", "topology.kubernetes.io/zone")))
	Expect(renderedPod("topologySpreadConstraints: [{topologyKey: rack}]").TopologySpreadConstraints).To(
		ConsistOf(HaveField("TopologyKey", "rack")))
})
