package service

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"externalip.dev/operator/api/v1alpha1"
)

// nodeRank says how well a node suits a claim's address.
type nodeRank int

const (
	rankNotAllowed nodeRank = iota
	rankExcluded
	rankAllowed
	rankHolder
)

// endpointSets are the nodes that have a ready endpoint, and those that have one which is ready or may become so.
type endpointSets struct {
	ready, possible sets.Set[string]
	// nodeOf is set if those are not nodes, but pods.
	nodeOf map[string]string
}

// endpointSetsOf returns nil if any node can deliver the Service's traffic.
func endpointSetsOf(service *corev1.Service, sources []discoveryv1.EndpointSlice) *endpointSets {
	if service.Spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal {
		return nil
	}
	nodes := &endpointSets{ready: sets.New[string](), possible: sets.New[string]()}
	for _, slice := range sources {
		for _, endpoint := range slice.Endpoints {
			switch {
			case endpoint.NodeName == nil:
			case ptr.Deref(endpoint.Conditions.Ready, true):
				nodes.ready.Insert(*endpoint.NodeName)
				nodes.possible.Insert(*endpoint.NodeName)
			case !ptr.Deref(endpoint.Conditions.Terminating, false):
				nodes.possible.Insert(*endpoint.NodeName)
			}
		}
	}
	return nodes
}

// and returns the nodes that serve both. Either may be nil.
func (a *endpointSets) and(b *endpointSets) *endpointSets {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return &endpointSets{a.ready.Intersection(b.ready), a.possible.Intersection(b.possible), a.nodeOf}
}

// listed keeps the nodes with the highest rank where there are too many to list.
func (a *endpointSets) listed(rank func(node string) nodeRank) *v1alpha1.EndpointNodes {
	if a == nil {
		return nil
	}
	return &v1alpha1.EndpointNodes{Ready: bestOf(a.ready, rank), NotReady: bestOf(a.possible.Difference(a.ready), rank)}
}

func bestOf(nodes sets.Set[string], rank func(node string) nodeRank) []string {
	names := sets.List(nodes)
	if len(names) <= v1alpha1.MaxEndpointNodes {
		return names
	}
	ranks := make(map[string]nodeRank, len(names))
	for _, name := range names {
		ranks[name] = rank(name)
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(ranks[b], ranks[a]) })
	return slices.Sorted(slices.Values(names[:v1alpha1.MaxEndpointNodes]))
}
