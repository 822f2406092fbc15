package service

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"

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
	rank := func(node string) nodeRank { return map[string]nodeRank{"unstated": rankAllowed}[node] }
	g.Expect(endpointSetsOf(service, sources).listed(rank)).To(BeNil())

	service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	g.Expect(endpointSetsOf(service, sources).listed(rank)).
		To(Equal(&v1alpha1.EndpointNodes{Ready: []string{"both", "unstated"}, NotReady: []string{"starting"}}))

	for n := range v1alpha1.MaxEndpointNodes {
		sources[1].Endpoints = append(sources[1].Endpoints, discoveryv1.Endpoint{NodeName: new(fmt.Sprint("node-", n))})
	}
	g.Expect(endpointSetsOf(service, sources).listed(rank).Ready).
		To(And(HaveLen(v1alpha1.MaxEndpointNodes), ContainElement("unstated")))
}

func TestServicesThatShareAnAddressNeedAnEndpointEach(t *testing.T) {
	var anyNode *endpointSets
	tcp := &endpointSets{sets.New("a", "b"), sets.New("a", "b", "c"), nil}
	udp := &endpointSets{sets.New("a", "d"), sets.New("a", "b", "d"), nil}
	NewWithT(t).Expect(anyNode.and(tcp).and(anyNode).and(udp).listed(nil)).
		To(Equal(&v1alpha1.EndpointNodes{Ready: []string{"a"}, NotReady: []string{"b"}}))
}

func TestTheEndpointsOfANamespaceAreBounded(t *testing.T) {
	g, shared := NewWithT(t), &allowance{}
	first := &sourceCache{allowance: shared, costs: map[string]int{}}
	second := &sourceCache{allowance: shared, costs: map[string]int{}}
	admit := func(to *sourceCache, name string, endpoints int, deleted bool) bool {
		slice := &discoveryv1.EndpointSlice{AddressType: discoveryv1.AddressTypeIPv4}
		slice.Name, slice.Endpoints = name, make([]discoveryv1.Endpoint, endpoints)
		admitted, _ := to.admit(slice, deleted, time.Now())
		return admitted
	}
	const most = maxEndpoints - sliceCost
	g.Expect(admit(first, "a", most, false)).To(BeTrue())
	g.Expect(admit(first, "a", most, false)).To(BeTrue(), "a new version takes the place of the old")
	g.Expect(admit(second, "b", 0, false)).To(BeFalse())
	g.Expect(first.overflowed()).To(BeZero())
	g.Expect(second.overflowed()).NotTo(BeZero())

	admit(first, "a", most, true)
	g.Expect(admit(second, "b", most, false)).To(BeTrue())
	second.release()
	g.Expect(admit(second, "b", 1, false)).To(BeFalse(), "an event that comes after the cache has stopped")
	g.Expect(shared.used).To(BeZero())
}
