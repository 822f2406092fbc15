//go:build node && linux

package node

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/world"
)

var _ = It("An ExternalIP brings a client to the pod that it follows, on either node", func() {
	w.AddIP("turn", v1alpha1.ExternalIPSpec{FollowPod: &v1alpha1.FollowPod{Namespace: world.Namespace}})
	DeferCleanup(func() {
		w.DeleteIP("turn")
		w.AwaitGone("turn")
	})
	for _, m := range []*machine{nodeA, nodeB} {
		w.AddPod("turn", m.name, world.Labels{v1alpha1.LabelUse: "turn"}, func(pod *corev1.Pod) {
			pod.Spec.HostNetwork, pod.Spec.Containers[0].Image = true, ingressImage
			pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: v1alpha1.ReadinessGate}}
		})
		kubectl("wait", "pod/turn", "--for=condition=Ready", "--timeout=1m")
		ip := w.AwaitOn("turn", m.name).Status.PublicIPAddress
		for _, protocol := range []string{"tcp", "udp"} {
			// A pod on the host's network has the node's host name.
			w.Await(func(g Gomega) { g.Expect(outside.ask(protocol, ip, 8443)).To(Equal(reply{m.name, clientIP})) })
		}
		Expect(outside.ask("tcp", m.privateIP, 8443)).Error().To(HaveOccurred(), "only the public IP leads there")
		kubectl("delete", "pod/turn")
	}
})
