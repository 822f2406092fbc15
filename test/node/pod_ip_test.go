//go:build node && linux

package node

import (
	"net/netip"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/world"
)

var _ = It("Two pods of a node answer on one port at two IPs, and a pod that gets one's private IP is not reached",
	func() {
		start := func(name string, labels world.Labels) (podIP string) {
			w.AddPod(name, nodeA.name, labels, func(pod *corev1.Pod) { pod.Spec.Containers[0].Image = ingressImage })
			DeferCleanup(func() { kubectl("delete", "pod/"+name, "--ignore-not-found") })
			kubectl("wait", "pod/"+name, "--for=condition=Ready", "--timeout=1m")
			return w.Pod(name).Status.PodIP
		}
		public := map[string]string{}
		for _, name := range []string{"sip-1", "sip-2"} {
			w.AddIP(name, v1alpha1.ExternalIPSpec{
				FollowPod: &v1alpha1.FollowPod{Namespace: world.Namespace, PodBinding: world.ToPod},
			})
			DeferCleanup(func() {
				w.DeleteIP(name)
				w.AwaitGone(name)
			})
			podIP := start(name, world.Labels{v1alpha1.LabelUse: name})
			public[name] = w.AwaitAt(name, podIP).Status.PublicIPAddress
		}
		for name, ip := range public {
			for _, protocol := range []string{"tcp", "udp"} {
				w.Await(func(g Gomega) { g.Expect(outside.ask(protocol, ip, 8443)).To(Equal(reply{name, clientIP})) })
			}
		}

		reused := netip.MustParseAddr(w.Pod("sip-1").Status.PodIP)
		kubectl("delete", "pod/sip-1")
		Eventually(func() bool { return w.Cloud.Address(w.IP("sip-1").AddressID()).Bound() }).
			WithTimeout(30*time.Second).Should(BeFalse(), "the VPC CNI keeps the IP unused only for that long")
		// The plugin host-local hands out the IP after the one in this file.
		nodeA.script("printf %s >/var/lib/cni/networks/pods/last_reserved_ip.0", reused.Prev())
		Expect(start("stranger", nil)).To(Equal(reused.String()))
		w.Await(func(g Gomega) { g.Expect(nodeA.ask("tcp", reused.String(), 8443)).To(HaveField("Pod", "stranger")) })
		Consistently(func() error {
			_, err := outside.ask("tcp", public["sip-1"], 8443)
			return err
		}, 3*time.Second).Should(HaveOccurred())
		w.Await(func(g Gomega) {
			g.Expect(outside.ask("tcp", public["sip-2"], 8443)).To(Equal(reply{"sip-2", clientIP}))
		})
	})
