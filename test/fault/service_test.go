package fault

import (
	"fmt"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/world"
)

var servingHTTPS = &v1alpha1.ServiceRules{
	AllowedPorts: []v1alpha1.PortRange{{Protocol: "TCP", Port: 443}, {Protocol: "UDP", Port: 443}},
}

func inDefault(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: world.Namespace, Name: name}
}

func deleteService(w *world.World, name string) {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: world.Namespace, Name: name}}
	w.Must(client.IgnoreNotFound(w.Client.Delete(w.Ctx, service)))
}

// addService takes the annotation by which the Service asks, and the IP that it names, if any.
func addService(w *world.World, name string, protocol corev1.Protocol, key, value, ip string) {
	w.Create(&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: world.Namespace, Name: name,
			Annotations: map[string]string{key: value}},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, LoadBalancerClass: new(v1alpha1.LoadBalancerClass),
			LoadBalancerIP:                ip,
			AllocateLoadBalancerNodePorts: new(false), Ports: []corev1.ServicePort{{Protocol: protocol, Port: 443}},
		},
	})
}

func serviceMoves() []move {
	return []move{
		{"make a Service, or make it again", 6, func(h *history) {
			name, protocol := h.named("s", 3), oneOf(h, corev1.ProtocolTCP, corev1.ProtocolUDP)
			key, value := v1alpha1.AnnotationClaimFrom, h.Name("p0")
			if h.chance(40) {
				key, value = v1alpha1.AnnotationClaim, h.claim().Name
			}
			deleteService(h.World, name)
			addService(h.World, name, protocol, key, value, oneOf(h, "", h.someIP()))
		}},
		{"be a noisy tenant", 2, (*history).makeNoise},
		{"delete a Service", 2, func(h *history) { deleteService(h.World, h.named("s", 3)) }},
		{"make a claim that names an IP", 3, func(h *history) {
			key := h.claim()
			h.DeleteClaim(key)
			h.AddClaim(key, v1alpha1.ExternalIPClaimSpec{PoolName: h.Name("p0"), Address: h.someIP()})
		}},
	}
}

// makeNoise makes claims and deletes them again, and sends a pod from node to node, with no pause in between.
func (h *history) makeNoise() {
	const times = 6
	claim, pod := h.claim(), h.pod()
	for n := range times {
		passing := inDefault(h.Name(fmt.Sprint("noise", n)))
		h.AddClaim(passing, v1alpha1.ExternalIPClaimSpec{PoolName: h.Name("p0")})
		defer h.DeleteClaim(passing)
		if h.podExists(pod) {
			h.RemovePod(pod)
		}
		h.AddPod(pod, h.node(), world.Labels{v1alpha1.LabelUse: claim.Name})
		h.SetPodCondition(pod, corev1.PodReady, corev1.ConditionTrue)
	}
}

// someIP is one of the account's, whoever has it, or one that the account lacks.
func (h *history) someIP() string {
	ips := []string{"192.0.2.1"}
	for _, address := range h.Cloud.Addresses() {
		if address.IP != "" {
			ips = append(ips, address.IP)
		}
	}
	return oneOf(h, ips...)
}

// sharingStory puts two Services on the only IP of a closed pool, and renames one.
var sharingStory = story{"shared IP", func(w *world.World) {
	twoNodes(w)
	only := v1alpha1.AddressRef(w.Cloud.Create(nil).IP)
	w.AddPool(w.Name("pool"), poolSpec{
		Existing: &v1alpha1.ExistingAddresses{Addresses: []v1alpha1.AddressRef{only}},
		Claims: &v1alpha1.ClaimRules{NamespaceSelector: &metav1.LabelSelector{}, NodeSelector: &metav1.LabelSelector{
			MatchLabels: map[string]string{v1alpha1.LabelWatchFilter: w.ID},
		}, Services: servingHTTPS},
	})
	w.Await(func(g gomega.Gomega) { g.Expect(w.Pool(w.Name("pool")).Status.Free).To(gomega.BeEquivalentTo(1)) })
}, func(w *world.World) {
	ip := w.Cloud.Addresses()[0].IP
	add := func(name string, protocol corev1.Protocol) {
		addService(w, w.Name(name), protocol, v1alpha1.AnnotationClaimFrom, w.Name("pool"), ip)
	}
	await := func(name string) {
		shown, _ := w.AwaitService(inDefault(w.Name(name)), v1alpha1.ReasonAssociated)
		w.Expect(shown).To(gomega.Equal(ip))
	}
	add("tcp", "TCP")
	await("tcp")
	add("udp", "UDP")
	add("renamed", "TCP")
	await("udp")
	deleteService(w, w.Name("tcp"))
	await("renamed")
}}
