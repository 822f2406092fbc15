package service

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/compare"
	"externalip.dev/operator/pkg/problems"
)

// This file is about Services whose address is bound to the own IP of one endpoint. Their packets pass no kube-proxy,
// so they need no companion, and nothing translates or filters them.

func (in input) toPod() bool { return in.pool.BindsServiceToPod(in.member) }

// whyNotToPod names what only kube-proxy could do for the Service.
func (in input) whyNotToPod() problems.Problem {
	if !in.toPod() {
		return problems.Problem{}
	}
	because := ", since pool " + in.poolName() + " binds the address to a pod's own IP"
	service := in.service
	if len(service.Spec.LoadBalancerSourceRanges) > 0 ||
		service.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey] != "" {
		return problems.Because(v1alpha1.ReasonInvalidSpec, "loadBalancerSourceRanges cannot be enforced"+because).
			WithRemedy("remove them, and limit the sources with a NetworkPolicy or an ExternalIPFirewall")
	}
	for _, p := range service.Spec.Ports {
		if target := p.TargetPort; target.Type == intstr.Int && cmp.Or(target.IntVal, p.Port) != p.Port {
			return problems.Because(v1alpha1.ReasonInvalidSpec,
				fmt.Sprintf("port %s cannot lead to targetPort %d%s", portOf(p), target.IntVal, because)).
				WithRemedy("make the two equal")
		}
	}
	return problems.Problem{}
}

// podsOf returns the endpoints that are pods, and that listen on the Service's own ports, which a named targetPort
// leaves open. One that is terminating is still possible, so that it keeps the address until another is ready.
func podsOf(service *corev1.Service, sources []discoveryv1.EndpointSlice) *endpointSets {
	pods := &endpointSets{sets.New[string](), sets.New[string](), map[string]string{}}
	for _, slice := range sources {
		lacks := func(wanted corev1.ServicePort) bool {
			return !slices.ContainsFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool {
				return ptr.Deref(p.Name, "") == wanted.Name && ptr.Deref(p.Port, 0) == wanted.Port
			})
		}
		if slices.ContainsFunc(service.Spec.Ports, lacks) {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if pod := endpoint.TargetRef; pod != nil && len(validation.IsDNS1123Subdomain(pod.Name)) == 0 {
				pods.nodeOf[pod.Name] = ptr.Deref(endpoint.NodeName, "")
				if pods.possible.Insert(pod.Name); ptr.Deref(endpoint.Conditions.Ready, true) {
					pods.ready.Insert(pod.Name)
				}
			}
		}
	}
	return pods
}

// chosenPod returns the pod that a claim records, which may be nil.
func chosenPod(claim *v1alpha1.ExternalIPClaim) v1alpha1.PodName {
	if claim == nil || claim.EndpointNodes() == nil {
		return ""
	}
	return claim.EndpointNodes().Pod
}

// yields reports whether a claim, which may be nil, leaves a pod to one of the rivals that have chosen it. A pod's IP
// takes one address: the one that is there, or else that of the first name.
func yields(claim *v1alpha1.ExternalIPClaim, pod v1alpha1.PodName, rivals []v1alpha1.ExternalIPClaim) bool {
	return slices.ContainsFunc(rivals, func(rival v1alpha1.ExternalIPClaim) bool {
		return claim == nil ||
			claim.Status.PodName != string(pod) && (rival.Status.PodName == string(pod) || rival.Name < claim.Name)
	})
}

// choosePod prefers, in this order, a pod on a node that the pool allows, one that no other claim has taken, a ready
// one, the current one, and one on a node that is not excluded from load balancers. No pod that is not ready gets the
// address, unless it is the current one.
func (a *endpointSets) choosePod(
	current v1alpha1.PodName, rank func(node string) nodeRank, taken func(v1alpha1.PodName) bool,
) v1alpha1.PodName {
	candidates := sets.List(a.ready)
	if a.possible.Has(string(current)) {
		candidates = append(candidates, string(current))
	}
	if len(candidates) == 0 {
		return ""
	}
	return v1alpha1.PodName(slices.MinFunc(candidates, func(p, q string) int {
		return cmp.Or(
			compare.TrueFirst(rank(a.nodeOf[p]) > rankNotAllowed, rank(a.nodeOf[q]) > rankNotAllowed),
			compare.TrueFirst(!taken(v1alpha1.PodName(p)), !taken(v1alpha1.PodName(q))),
			compare.TrueFirst(a.ready.Has(p), a.ready.Has(q)),
			compare.TrueFirst(p == string(current), q == string(current)),
			compare.TrueFirst(rank(a.nodeOf[p]) >= rankAllowed, rank(a.nodeOf[q]) >= rankAllowed))
	}))
}
