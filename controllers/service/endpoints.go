package service

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"externalip.dev/operator/api/v1alpha1"
)

// endpointNodes returns nil if any node can deliver the Service's traffic. Where there are too many nodes to list,
// those with the highest rank are kept.
func endpointNodes(
	service *corev1.Service, sources []discoveryv1.EndpointSlice, rank func(node string) int,
) *v1alpha1.EndpointNodes {
	if service.Spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal {
		return nil
	}
	ready, notReady := sets.New[string](), sets.New[string]()
	for _, slice := range sources {
		for _, endpoint := range slice.Endpoints {
			if endpoint.NodeName == nil {
				continue
			}
			switch {
			case ptr.Deref(endpoint.Conditions.Ready, true):
				ready.Insert(*endpoint.NodeName)
			case !ptr.Deref(endpoint.Conditions.Terminating, false):
				notReady.Insert(*endpoint.NodeName)
			}
		}
	}
	return &v1alpha1.EndpointNodes{Ready: bestOf(ready, rank), NotReady: bestOf(notReady.Difference(ready), rank)}
}

func bestOf(nodes sets.Set[string], rank func(node string) int) []string {
	names := sets.List(nodes)
	if len(names) <= v1alpha1.MaxEndpointNodes {
		return names
	}
	ranks := make(map[string]int, len(names))
	for _, name := range names {
		ranks[name] = rank(name)
	}
	slices.SortStableFunc(names, func(a, b string) int { return ranks[b] - ranks[a] })
	return slices.Sorted(slices.Values(names[:v1alpha1.MaxEndpointNodes]))
}
