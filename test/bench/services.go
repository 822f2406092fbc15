package main

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/world"
)

var forTenants = world.Labels{"role": "tenants"}

// beginWithTenants starts an operator whose pool lets the claims and Services of any namespace use that many nodes.
func (r *rig) beginWithTenants(nodes int, args ...string) *cluster.Process {
	r.Must(r.Apply(world.KubeProxyIn("iptables")))
	inParallel(nodes, func(n int) { r.AddNode(fmt.Sprint("node-", n), forTenants) })
	r.AddPool("default", v1alpha1.ExternalIPPoolSpec{Claims: &v1alpha1.ClaimRules{
		NamespaceSelector: &metav1.LabelSelector{}, NodeSelector: &metav1.LabelSelector{MatchLabels: forTenants},
		Services: &v1alpha1.ServiceRules{AllowedPorts: []v1alpha1.PortRange{{Port: 443}}},
	}})
	operator := r.spawn("operator", args...)
	r.AwaitPool("default", v1alpha1.ReasonServed)
	return operator
}

func numbered(namespace string, n int) client.ObjectKey {
	return client.ObjectKey{Namespace: namespace, Name: fmt.Sprint("web-", n)}
}

// addServices returns once each Service has its address on the node of its own number.
func (r *rig) addServices(namespace string, first, count int) {
	inParallel(count, func(n int) {
		key := numbered(namespace, first+n)
		r.Create(&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: namespace, Name: key.Name,
				Annotations: map[string]string{v1alpha1.AnnotationClaimFrom: "default"},
			},
			Spec: corev1.ServiceSpec{
				Type: corev1.ServiceTypeLoadBalancer, LoadBalancerClass: new(v1alpha1.LoadBalancerClass),
				ExternalTrafficPolicy: corev1.ServiceExternalTrafficPolicyLocal,
				Ports:                 []corev1.ServicePort{{Port: 443}},
			},
		})
		r.setEndpoints(key, key.Name, first+n, 1)
	})
	for n := range count {
		r.AwaitService(numbered(namespace, first+n), v1alpha1.ReasonAssociated)
	}
}

// setEndpoints gives one slice of a Service that many endpoints, all on one node.
func (r *rig) setEndpoints(service client.ObjectKey, name string, node, count int) {
	endpoint := discoveryv1.Endpoint{Addresses: []string{"10.244.0.9"}, NodeName: new(fmt.Sprint("node-", node))}
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: service.Namespace, Name: name, Labels: world.Labels{discoveryv1.LabelServiceName: service.Name},
		},
		AddressType: discoveryv1.AddressTypeIPv4, Endpoints: slices.Repeat([]discoveryv1.Endpoint{endpoint}, count),
	}
	if err := r.Client.Update(r.Ctx, slice); apierrors.IsNotFound(err) {
		r.Create(slice)
	} else {
		r.Must(err)
	}
}
