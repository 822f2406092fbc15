//go:build node && linux

package node

import (
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/test/cluster"
)

var _ = It("The manual's broker prints and answers on the same IP after it is made again on another node", func() {
	awaitAdvertised := func(on *machine) (ip string) {
		GinkgoHelper()
		w.Await(func(g Gomega) {
			g.Expect(podsOf("voip")).To(ConsistOf(HaveField("Spec.NodeName", on.name)))
			log, err := w.Run(w.Ctx, "", cluster.Tool("kubectl"), "-n", "voip", "logs", "kafka-0", "--container=broker")
			g.Expect(err).NotTo(HaveOccurred())
			listener := regexp.MustCompile(`EXTERNAL://(.+):9094`).FindStringSubmatch(log)
			g.Expect(listener).NotTo(BeEmpty(), log)
			ip = listener[1]
			g.Expect(w.On(on.instance).IP).To(Equal(ip))
			g.Expect(outside.ask("tcp", ip, 9094)).To(Equal(reply{"kafka-0", clientIP}))
		})
		kubectl("-n", "voip", "wait", "pod/kafka-0", "--for=condition=Ready", "--timeout=1m")
		return ip
	}
	kubectl("create", "namespace", "voip")
	kubectl("label", "namespace", "voip", "team=voice")
	kubectl("cordon", nodeB.name)
	DeferCleanup(func() {
		kubectl("uncordon", nodeA.name, nodeB.name)
		kubectl("-n", "voip", "delete", "statefulset/kafka", "--cascade=foreground", "--timeout=1m")
		kubectl("-n", "voip", "delete", "externalipclaim/kafka-0")
		w.Await(func(g Gomega) { g.Expect(w.On(nodeA.instance).IP + w.On(nodeB.instance).IP).To(BeEmpty()) })
	})

	w.Must(w.Apply(w.Read("docs", "examples", "claims-pool.yaml")))
	// One replica leaves it a node to move to.
	w.Must(w.Apply(strings.Replace(w.Read("docs", "examples", "kafka.yaml"), "replicas: 3", "replicas: 1", 1)))
	first := awaitAdvertised(nodeA)

	kubectl("cordon", nodeA.name)
	kubectl("uncordon", nodeB.name)
	// kubectl may take the pod's replacement for the pod, and would then wait for ever.
	kubectl("-n", "voip", "delete", "pod/kafka-0", "--wait=false")
	Expect(awaitAdvertised(nodeB)).To(Equal(first))
})
