package externalip

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/dnsendpoint"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/pkg/lifecycle"
)

// publication finds a DNSEndpoint that must lose the IP of a deleted object: its own, or its pool's. pool may be nil.
func (g *gatherer) publication(
	ctx context.Context, in lifecycle.Input, pool *v1alpha1.ExternalIPPool,
) lifecycle.Publication {
	var endpoints []*unstructured.Unstructured
	if dnsendpoint.MayExist(g.ip.Spec.DNSName, g.ip.Status.Conditions) {
		endpoints = append(endpoints, dnsendpoint.For(g.Namespace, dnsendpoint.KindIP, g.ip.Name))
	}
	if pool != nil && dnsendpoint.MayExist(pool.Spec.DNSName, pool.Status.Conditions) {
		comesBack, err := lookup.MemberComesBack(ctx, g.Client, pool, g.ip, g.ReleaseAfter)
		if g.check(err); !comesBack {
			endpoints = append(endpoints, dnsendpoint.For(g.Namespace, dnsendpoint.KindPool, pool.Name))
		}
	}
	if !in.Address.Exists || in.Address.Bound() {
		return lifecycle.Publication{} // No release is near.
	}
	for _, endpoint := range endpoints {
		name := g.Namespace + "/" + endpoint.GetName()
		if published, err := dnsendpoint.HasIP(ctx, g.Live, endpoint, in.Address.IP); published || err != nil {
			return lifecycle.Publication{Endpoint: name, Err: err}
		}
	}
	return lifecycle.Publication{}
}
