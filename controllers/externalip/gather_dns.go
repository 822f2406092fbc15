package externalip

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/dnsendpoint"
	"externalip.dev/operator/pkg/lifecycle"
)

// publication finds a DNSEndpoint that still has the IP of a deleted object: its own, or its pool's. pool may be nil.
func (g *gatherer) publication(
	ctx context.Context, in lifecycle.Input, pool *v1alpha1.ExternalIPPool,
) lifecycle.Publication {
	var endpoints []*unstructured.Unstructured
	if mayBePublished(g.ip.Spec.DNSName, g.ip.Status.Conditions) {
		endpoints = append(endpoints, dnsendpoint.For(g.Namespace, dnsendpoint.KindIP, g.ip.Name))
	}
	if pool != nil && mayBePublished(pool.Spec.DNSName, pool.Status.Conditions) {
		endpoints = append(endpoints, dnsendpoint.For(g.Namespace, dnsendpoint.KindPool, pool.Name))
	}
	if !in.Address.Exists || in.Address.Bound() {
		return lifecycle.Publication{} // No release is near.
	}
	hasIP := func(record dnsendpoint.Record) bool { return slices.Contains(record.Targets, in.Address.IP) }
	for _, endpoint := range endpoints {
		name := g.Namespace + "/" + endpoint.GetName()
		_, err := dnsendpoint.Read(ctx, g.Live, endpoint)
		if err != nil || slices.ContainsFunc(dnsendpoint.Records(endpoint), hasIP) {
			return lifecycle.Publication{Endpoint: name, Err: err}
		}
	}
	return lifecycle.Publication{}
}

// mayBePublished counts the condition too, since that outlasts the DNSEndpoint of a name that has been unset.
func mayBePublished(name v1alpha1.DNSName, conditions []metav1.Condition) bool {
	return name != "" || meta.FindStatusCondition(conditions, v1alpha1.ConditionDNSReady) != nil
}
