//go:build node && linux

package node

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
)

var _ = Describe("Two Services that name one IP", Ordered, func() {
	var ip string
	addService := func(name, protocol string) {
		w.Must(w.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: %s, namespace: shared, annotations: {externalip.dev/claim-from: shared}}
spec:
  type: LoadBalancer
  loadBalancerClass: externalip.dev/address
  loadBalancerIP: %s
  externalTrafficPolicy: Local
  selector: {app: echo}
  ports: [{protocol: %s, port: 443, targetPort: 8443}]`, name, ip, protocol)))
	}
	podOn := func(m *machine) string { return "echo-" + m.name }
	addPod := func(m *machine) {
		kubectl("-n", "shared", "run", podOn(m), "--image="+ingressImage, "--labels=app=echo",
			`--overrides={"spec":{"nodeName":"`+m.name+`"}}`)
	}
	awaitAnswersFrom := func(m *machine) {
		GinkgoHelper()
		w.Await(func(g Gomega) {
			g.Expect(outside.ask("tcp", ip, 443)).To(Equal(reply{podOn(m), clientIP}))
			g.Expect(outside.ask("udp", ip, 443)).To(Equal(reply{podOn(m), clientIP}))
		})
	}

	BeforeAll(func() {
		ip = w.Cloud.Create(nil).IP
		kubectl("create", "namespace", "shared")
		kubectl("-n", "shared", "wait", "serviceaccount/default", "--for=create")
		w.Must(w.Apply(`
apiVersion: externalip.dev/v1alpha1
kind: ExternalIPPool
metadata: {name: shared}
spec:
  existing: {addresses: [` + ip + `]}
  claims:
    namespaceSelector: {}
    nodeSelector: {matchLabels: {role: edge}}
    services: {allowedPorts: [{protocol: TCP, port: 443}, {protocol: UDP, port: 443}]}`))
		DeferCleanup(func() {
			kubectl("delete", "namespace", "shared", "--timeout=1m")
			kubectl("delete", "externalippool", "shared", "--timeout=1m")
		})
	})

	It("answer on it over TCP and UDP", func() {
		addPod(nodeA)
		addService("tcp", "TCP")
		addService("udp", "UDP")
		awaitAnswersFrom(nodeA)
	})

	It("still do after a move", func() {
		addPod(nodeB)
		kubectl("-n", "shared", "delete", "pod", podOn(nodeA))
		awaitAnswersFrom(nodeB)
	})

	It("and after one is renamed, which the garbage collector must not end", func() {
		departures := w.Departures()
		addService("renamed", "TCP")
		renamed := client.ObjectKey{Namespace: "shared", Name: "renamed"}
		w.AwaitService(renamed, v1alpha1.ReasonPortInUse)
		kubectl("-n", "shared", "delete", "service", "tcp")
		shown, _ := w.AwaitService(renamed, v1alpha1.ReasonAssociated)
		Expect(shown).To(Equal(ip))
		awaitAnswersFrom(nodeB)
		Expect(w.Departures()).To(Equal(departures))
	})
})
