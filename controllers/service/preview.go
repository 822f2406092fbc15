package service

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/problems"
)

// AsksForAddress reports whether a Service is of our class.
func AsksForAddress(service *corev1.Service) bool { return asksForAddress(service) }

// Preview makes and deletes the claims of one Service in a copy of the cluster, by the reconciler's rules, and says why
// the Service would be refused. The copy has no other Services and no endpoints, so a new claim has no node to go to.
func Preview(ctx context.Context, cluster client.Client, service *corev1.Service) (problems.Problem, error) {
	var claims v1alpha1.ExternalIPClaimList
	if err := cluster.List(ctx, &claims, client.InNamespace(service.Namespace)); err != nil {
		return problems.Problem{}, err
	}
	in, name := input{service: service, proxyMode: ProxyModeIPTables}, claimNameOf(service, claims.Items)
	usedAlone := func(claim *v1alpha1.ExternalIPClaim) bool {
		return madeByOperator(claim) && claim.DeletionTimestamp == nil &&
			slices.Equal(recordedUsers(claim), []string{service.Name})
	}
	var err error
	for i := range claims.Items {
		if claim := &claims.Items[i]; claim.Name == name && wantsAddress(service) {
			in.claim = claim
			var memberErr error
			in.member, memberErr = lookup.MemberOf(ctx, cluster, claim)
			err = errors.Join(err, memberErr)
		} else if usedAlone(claim) {
			err = errors.Join(err, cluster.Delete(ctx, claim))
		}
	}
	if err != nil || !wantsAddress(service) {
		return problems.Problem{}, err
	}
	if in.pool, err = kube.Find[v1alpha1.ExternalIPPool](ctx, cluster, in.poolName()); err != nil {
		return problems.Problem{}, err
	}
	switch d := decide(in, nil); {
	case in.claim == nil && d.wantsClaim:
		return problems.Problem{}, cluster.Create(ctx, newClaim(in, &v1alpha1.EndpointNodes{}))
	case in.tie() == outdated && usedAlone(in.claim) && (group{services: []input{in}}).replacesClaim():
		return problems.Problem{}, cluster.Delete(ctx, in.claim)
	case len(d.ports) == 0 && !d.state.Routine():
		return d.state, nil
	default:
		return d.unserved, nil
	}
}
