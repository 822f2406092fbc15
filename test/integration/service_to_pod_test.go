package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/world"
)

var _ = on(onlyAWS, "An address on a pod's own IP", func() {
	It("follows a Service's ready endpoint with no companion, and leaves one that needs kube-proxy", func() {
		prepareForServices()
		w.Start()
		spec := bindingToPods(world.ToPod)
		spec.Claims.Services = &v1alpha1.ServiceRules{AllowedPorts: []v1alpha1.PortRange{{Port: 80}}}
		w.AddPool("media", spec)
		key := client.ObjectKey{Namespace: world.Namespace, Name: "sip"}
		service := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: key.Namespace, Name: key.Name, Annotations: tags{v1alpha1.AnnotationClaimFrom: "media"},
			},
			Spec: corev1.ServiceSpec{
				Type: corev1.ServiceTypeLoadBalancer, LoadBalancerClass: new(v1alpha1.LoadBalancerClass),
				Ports: []corev1.ServicePort{{Port: 5060, TargetPort: intstr.FromInt32(15060)}},
			},
		}
		slice := &discoveryv1.EndpointSlice{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: key.Namespace, Name: key.Name, Labels: tags{discoveryv1.LabelServiceName: key.Name},
			},
			AddressType: discoveryv1.AddressTypeIPv4, Ports: []discoveryv1.EndpointPort{{Port: new(int32(5060))}},
		}
		for _, object := range []client.Object{service, slice} {
			w.Must(w.Client.Create(w.Ctx, object))
			DeferCleanup(func() { w.Must(w.Client.Delete(w.Ctx, object)) })
		}
		podIPs, nodes := map[string]string{}, map[string]string{"a": "node-c", "b": "node-a", "c": "node-a"}
		for pod, node := range nodes {
			podIPs[pod] = w.StartPodWithIP(pod, node, nil)
		}
		ready := func(pods ...string) {
			slice.Endpoints = nil
			for _, pod := range pods {
				slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
					Addresses: []string{podIPs[pod]}, NodeName: new(nodes[pod]),
					TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: key.Namespace, Name: pod},
				})
			}
			w.Must(w.Client.Update(w.Ctx, slice))
		}
		ready("a", "b", "c")
		_, message := w.AwaitService(key, v1alpha1.ReasonInvalidSpec)
		Expect(message).To(ContainSubstring("targetPort 15060"))
		Expect(w.CloudWrites()).To(BeZero())

		By("passing over the endpoint on a node that the pool does not allow")
		w.EditService(key, func(s *corev1.Service) { s.Spec.Ports[0].TargetPort = intstr.FromInt32(5060) })
		ip, _ := w.AwaitService(key, v1alpha1.ReasonAssociated)
		member := w.Claim(key).Status.ExternalIPName
		Expect(w.AwaitAt(member, podIPs["b"]).Status.PublicIPAddress).To(Equal(ip))
		Expect(companions()).To(BeEmpty())

		By("keeping its way of binding when the pool changes")
		w.EditPool("media", func(spec *poolSpec) { spec.Claims.PodBinding = v1alpha1.PodBinding{} })
		ready("c")
		w.AwaitAt(member, podIPs["c"])
		ready()
		w.AwaitAt(member, "")
		w.AwaitService(key, v1alpha1.ReasonNoEligiblePod)
		ready("b")
		w.AwaitAt(member, podIPs["b"])

		w.EditService(key, func(s *corev1.Service) { s.Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/24"} })
		w.AwaitAt(member, "")
		w.AwaitService(key, v1alpha1.ReasonInvalidSpec)
		w.EditService(key, func(s *corev1.Service) { s.Spec.LoadBalancerSourceRanges = nil })
		Expect(w.AwaitAt(member, podIPs["b"]).Status.PublicIPAddress).To(Equal(ip))
		Expect(companions()).To(BeEmpty())
	})

	It("gets a firewall's group through the VPC CNI's copy", func() {
		instance := w.AddNode("a", nil)
		w.Start()
		w.AddIP("sip", ipSpec{FollowPod: &v1alpha1.FollowPod{Namespace: world.Namespace, PodBinding: world.ToPod}})
		w.AwaitAt("sip", w.StartPodWithIP("sip", "a", world.Labels{v1alpha1.LabelUse: "sip"}))
		w.AddFirewall("sip", world.Opening(world.Named("sip"), 5060))
		group := w.AwaitFirewall("sip", v1alpha1.ReasonGroupNotAttached).Status.GroupID
		Expect(w.Cloud.GroupsOf(instance, 0)).To(ContainElement(group))
		Expect(w.Cloud.GroupsOf(instance, 1)).NotTo(ContainElement(group))
		w.Cloud.SetAttached(group, instance, 1, true)
		w.AwaitFirewall("sip", v1alpha1.ReasonPortsOpen)
	})
})
