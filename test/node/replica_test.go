//go:build node && linux

package node

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/test/cluster"
)

const brokers = `
apiVersion: externalip.dev/v1alpha1
kind: ExternalIPPool
metadata: {name: brokers}
spec:
  claims:
    namespaceSelector: {}
    nodeSelector: {matchLabels: {role: edge}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: broker, namespace: default}
spec:
  selector: {matchLabels: {app: broker}}
  template:
    metadata:
      labels: {app: broker, externalip.dev/use: ""}
      annotations: {externalip.dev/claim-from: brokers}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 1
      readinessGates: [{conditionType: externalip.dev/ready}]
      initContainers:
        - name: wait-for-address
          image: ` + operatorImage + ":" + operatorTag + `
          args: [wait-for-address]
          volumeMounts: [{name: externalip, mountPath: /etc/externalip}]
      containers:
        - name: print
          image: ` + shellImage + `
          args: [-c, 'cat /etc/externalip/address; echo; sleep infinity']
          volumeMounts: [{name: externalip, mountPath: /etc/externalip}]
        - name: server
          image: ` + ingressImage + `
      volumes:
        - name: externalip
          downwardAPI:
            items: [{path: address, fieldRef: {fieldPath: "metadata.annotations['externalip.dev/address']"}}]
`

var _ = It("A StatefulSet's pod prints the same IP after it is made again on another node, and answers on it", func() {
	// awaitPrinted returns the IP that the pod prints, once it runs on a node.
	awaitPrinted := func(on *machine) (ip string) {
		GinkgoHelper()
		w.Await(func(g Gomega) {
			g.Expect(podsOf("default")).To(ConsistOf(HaveField("Spec.NodeName", on.name)))
			log, err := w.Run(w.Ctx, "", cluster.Tool("kubectl"), "logs", "broker-0", "--container=print")
			g.Expect(err).NotTo(HaveOccurred())
			ip = strings.TrimSpace(log)
			g.Expect(ip).NotTo(BeEmpty())
			g.Expect(outside.ask("tcp", ip, 8443)).To(Equal(reply{on.name, clientIP}))
		})
		kubectl("wait", "pod/broker-0", "--for=condition=Ready", "--timeout=1m")
		return ip
	}
	DeferCleanup(func() {
		kubectl("uncordon", nodeA.name, nodeB.name)
		kubectl("delete", "statefulset/broker", "externalipclaim/broker-0", "externalippool/brokers",
			"--cascade=foreground", "--timeout=1m")
	})

	kubectl("cordon", nodeB.name)
	w.Must(w.Apply(brokers))
	first := awaitPrinted(nodeA)

	kubectl("cordon", nodeA.name)
	kubectl("uncordon", nodeB.name)
	kubectl("delete", "pod/broker-0")
	Expect(awaitPrinted(nodeB)).To(Equal(first))
})
