//go:build node && linux

package node

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/cluster"
)

var _ = Describe("The manual's ingress", Ordered, func() {
	var (
		key           = client.ObjectKey{Namespace: "ingress", Name: "ingress"}
		ip            string
		holder, other *machine
	)
	podOn := func(m *machine) string {
		for _, pod := range podsOf(key.Namespace) {
			if pod.Spec.NodeName == m.name {
				return pod.Name
			}
		}
		return ""
	}
	// awaitAnswers waits until the holder has the address, and each of the Service's ports answers as expected.
	awaitAnswers := func(expected OmegaMatcher) {
		GinkgoHelper()
		began := time.Now()
		w.Await(func(g Gomega) {
			g.Expect(w.On(holder.instance).IP).To(Equal(ip))
			g.Expect(outside.ask("tcp", ip, 80)).To(expected)
			g.Expect(outside.ask("tcp", ip, 443)).To(expected)
			g.Expect(outside.ask("udp", ip, 443)).To(expected)
		})
		GinkgoWriter.Printf("Every port answers on %s after %.1f s\n", holder.name, time.Since(began).Seconds())
		Expect(w.Service(key).Status.LoadBalancer.Ingress).To(ConsistOf(HaveField("IP", ip)))
	}
	edit := func(change func(*corev1.ServiceSpec)) {
		w.EditService(key, func(service *corev1.Service) { change(&service.Spec) })
	}

	BeforeAll(func() {
		kubectl("apply", "-f", cluster.Root("docs", "examples", "ingress.yaml"))
		kubectl("-n", key.Namespace, "rollout", "status", "daemonset/ingress", "--timeout=1m")
		kubectl("-n", key.Namespace, "wait", "service/ingress", "--for=condition=externalip.dev/ready", "--timeout=1m")
		ip, _ = w.AwaitService(key, v1alpha1.ReasonAssociated)
		holder, other = nodeA, nodeB
		if w.On(nodeA.instance).IP != ip {
			holder, other = nodeB, nodeA
		}
	})

	It("answers on its public IP over TCP and UDP, and sees the client's IP", func() {
		awaitAnswers(Equal(reply{podOn(holder), clientIP}))
	})

	It("leaves the node's other ports to the node", func() {
		// The API server gets a pod's log from the kubelet, on the private IP.
		kubectl("-n", key.Namespace, "logs", podOn(holder))
	})

	It("moves to the other node when the holder loses its endpoint", func() {
		// The pods stay without their DaemonSet, so that nothing replaces the one that is deleted.
		kubectl("-n", key.Namespace, "delete", "daemonset/ingress", "--cascade=orphan")
		kubectl("-n", key.Namespace, "delete", "pod", podOn(holder), "--wait=false")
		holder, other = other, holder
		awaitAnswers(Equal(reply{podOn(holder), clientIP}))
	})

	It("under the policy Cluster, moves to a node without an endpoint and answers from the other", func() {
		edit(func(spec *corev1.ServiceSpec) {
			spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyCluster
		})
		kubectl("label", "node", holder.name, "role-")
		DeferCleanup(kubectl, "label", "node", holder.name, "role=edge")
		holder, other = other, holder
		awaitAnswers(Equal(reply{podOn(other), holder.privateIP}))
	})

	It("admits only the clients in loadBalancerSourceRanges", func() {
		edit(func(spec *corev1.ServiceSpec) { spec.LoadBalancerSourceRanges = []string{"192.0.2.0/24"} })
		for _, protocol := range []string{"tcp", "udp"} {
			w.Await(func(g Gomega) { g.Expect(outside.ask(protocol, ip, 443)).Error().To(HaveOccurred()) })
		}
		edit(func(spec *corev1.ServiceSpec) { spec.LoadBalancerSourceRanges = []string{clientIP + "/32"} })
		awaitAnswers(HaveField("Pod", podOn(other)))
	})

	It("does not take over a port that the pool does not allow", func() {
		edit(func(spec *corev1.ServiceSpec) {
			spec.Ports = append(spec.Ports, corev1.ServicePort{Name: "kubelet", Port: 10250})
		})
		Expect(w.AwaitEvent(w.Service(key), v1alpha1.ReasonPortNotAllowed)).To(ContainSubstring("10250/TCP"))
		awaitAnswers(HaveField("Pod", podOn(other)))
		kubectl("get", "--raw", "/api/v1/nodes/"+holder.name+"/proxy/healthz")
	})

	It("leaves nothing behind when its namespace is deleted", func() {
		kubectl("delete", "namespace", key.Namespace, "--timeout=1m")
		w.Await(func(g Gomega) {
			left := kubectl("get", "services,endpointslices", "-A", "-o=name", "-l", v1alpha1.LabelServiceName)
			g.Expect(left).To(BeEmpty())
			g.Expect(w.On(holder.instance).IP).To(BeEmpty())
		})
	})
})
