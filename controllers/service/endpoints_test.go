package service

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"externalip.dev/operator/api/v1alpha1"
)

func TestEndpointNodes(t *testing.T) {
	g, service := NewWithT(t), served().service
	notReady := discoveryv1.EndpointConditions{Ready: new(false)}
	terminating := discoveryv1.EndpointConditions{Ready: new(false), Terminating: new(true)}
	sources := []discoveryv1.EndpointSlice{
		{Endpoints: []discoveryv1.Endpoint{
			{NodeName: new("unstated")},
			{NodeName: new("both"), Conditions: notReady},
			{NodeName: new("starting"), Conditions: notReady},
			{NodeName: new("ending"), Conditions: terminating},
			{},
		}},
		{Endpoints: []discoveryv1.Endpoint{
			{NodeName: new("both"), Conditions: discoveryv1.EndpointConditions{Ready: new(true)}},
		}},
	}
	rank := func(node string) int { return map[string]int{"unstated": 1}[node] }
	g.Expect(endpointNodes(service, sources, rank)).To(BeNil())

	service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	g.Expect(endpointNodes(service, sources, rank)).
		To(Equal(&v1alpha1.EndpointNodes{Ready: []string{"both", "unstated"}, NotReady: []string{"starting"}}))

	for n := range v1alpha1.MaxEndpointNodes {
		sources[1].Endpoints = append(sources[1].Endpoints, discoveryv1.Endpoint{NodeName: new(fmt.Sprint("node-", n))})
	}
	g.Expect(endpointNodes(service, sources, rank).Ready).
		To(And(HaveLen(v1alpha1.MaxEndpointNodes), ContainElement("unstated")))
}
