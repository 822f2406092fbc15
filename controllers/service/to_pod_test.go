package service

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"externalip.dev/operator/api/v1alpha1"
)

func TestWhichEndpointGetsTheAddress(t *testing.T) {
	service := &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "sip", Port: 5060}}}}
	rank := func(node string) nodeRank {
		return map[string]nodeRank{"edge": rankAllowed, "excluded": rankExcluded}[node]
	}
	// A pod's name says what is wrong with it.
	for name, c := range map[string]struct{ pods, current, want string }{
		"the first":                   {"b a", "", "a"},
		"the one that has it":         {"a b", "b", "b"},
		"a ready one":                 {"unready z", "unready", "z"},
		"an unready one keeps it":     {"unready", "unready", "unready"},
		"but does not get it":         {"unready", "", ""},
		"one on an allowed node":      {"inner z", "inner", "z"},
		"one on a node for balancers": {"excluded z", "", "z"},
		"or else on another":          {"excluded inner", "", "excluded"},
		"which keeps it":              {"excluded z", "excluded", "excluded"},
		"one that is free":            {"taken z", "taken", "z"},
		"not one with another port":   {"mapped", "mapped", ""},
		"not one that is no endpoint": {"", "a", ""},
		"not one with a forged name":  {"A_", "", ""},
	} {
		var sources []discoveryv1.EndpointSlice
		for pod := range strings.FieldsSeq(c.pods) {
			node, port := "edge", int32(5060)
			switch pod {
			case "inner", "excluded":
				node = pod
			case "mapped":
				port++
			}
			sources = append(sources, discoveryv1.EndpointSlice{
				Ports: []discoveryv1.EndpointPort{{Name: new("sip"), Port: &port}},
				Endpoints: []discoveryv1.Endpoint{{
					NodeName: &node, TargetRef: &corev1.ObjectReference{Name: pod},
					Conditions: discoveryv1.EndpointConditions{Ready: new(pod != "unready")},
				}},
			})
		}
		taken := func(pod v1alpha1.PodName) bool { return pod == "taken" }
		chosen := podsOf(service, sources).choosePod(v1alpha1.PodName(c.current), rank, taken)
		NewWithT(t).Expect(chosen).To(BeEquivalentTo(c.want), name)
	}
}

func TestWhichClaimKeepsAPodThatTwoHaveChosen(t *testing.T) {
	var a, b v1alpha1.ExternalIPClaim
	a.Name, b.Name = "a", "b"
	yielding := func() []bool {
		both := []v1alpha1.ExternalIPClaim{a, b}
		return []bool{yields(&a, "sip", both), yields(&b, "sip", both), yields(nil, "sip", both)}
	}
	NewWithT(t).Expect(yielding()).To(Equal([]bool{false, true, true}))
	b.Status.PodName = "sip"
	NewWithT(t).Expect(yielding()).To(Equal([]bool{true, false, true}))
}
