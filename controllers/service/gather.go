package service

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/facts"
)

// byKey is the index of claims and of Services. Its values come from the functions below.
const byKey = "serviceKey"

func named(claim string) string    { return "claim/" + claim }
func withIP(ip string) string      { return ipPrefix + ip }
func usedBy(service string) string { return "service/" + service }

func bindingTo(pod v1alpha1.PodName) string { return "pod/" + string(pod) }

func keysOfService(service *corev1.Service) []string {
	keys := []string{named(cmp.Or(namedClaim(service), service.Name))}
	if ip := service.Spec.LoadBalancerIP; ip != "" {
		keys = append(keys, withIP(ip))
	}
	return keys
}

func keysOfClaim(claim *v1alpha1.ExternalIPClaim) (keys []string) {
	if !claim.ForService() {
		return nil
	}
	for _, name := range recordedUsers(claim) {
		keys = append(keys, usedBy(name))
	}
	if pod := chosenPod(claim); pod != "" {
		keys = append(keys, bindingTo(pod))
	}
	return append(keys, ipKeysOf(claim)...)
}

func ipKeysOf(claim *v1alpha1.ExternalIPClaim) (keys []string) {
	for _, ip := range slices.Compact([]string{claim.Status.PublicIPAddress, claim.Spec.Address}) {
		if ip != "" {
			keys = append(keys, withIP(ip))
		}
	}
	return keys
}

func (r *Reconciler) claimsBy(ctx context.Context, namespace, key string) ([]v1alpha1.ExternalIPClaim, error) {
	var list v1alpha1.ExternalIPClaimList
	err := r.Client.List(ctx, &list, client.InNamespace(namespace), client.MatchingFields{byKey: key},
		client.UnsafeDisableDeepCopy)
	return list.Items, err
}

func (r *Reconciler) servicesBy(ctx context.Context, namespace, key string) ([]corev1.Service, error) {
	var list corev1.ServiceList
	err := r.caches.services.List(ctx, &list, client.InNamespace(namespace), client.MatchingFields{byKey: key})
	return list.Items, err
}

// claimKeyOf names the claim that a Service is to use, which is always in its own namespace.
func (r *Reconciler) claimKeyOf(ctx context.Context, service *corev1.Service) (types.NamespacedName, error) {
	claims, err := r.claimsBy(ctx, service.Namespace, withIP(service.Spec.LoadBalancerIP))
	return types.NamespacedName{Namespace: service.Namespace, Name: claimNameOf(service, claims)}, err
}

// group is a claim and the Services that ask for it.
type group struct {
	// claim is nil if it does not exist.
	claim *v1alpha1.ExternalIPClaim
	// services are oldest first.
	services []input
	// elsewhere are those that another installation handles.
	elsewhere []types.NamespacedName
}

func (r *Reconciler) gather(ctx context.Context, key types.NamespacedName) (g group, err error) {
	if g.claim, err = kube.FindIn[v1alpha1.ExternalIPClaim](ctx, r.Client, key); err != nil {
		return g, err
	}
	services, err := r.servicesAskingFor(ctx, key, g.claim)
	if err != nil {
		return g, err
	}
	for _, service := range services {
		in, err := r.gatherService(ctx, service, g.claim)
		if err != nil {
			return g, err
		}
		if r.handles(in) {
			g.services = append(g.services, in)
		} else {
			g.elsewhere = append(g.elsewhere, client.ObjectKeyFromObject(service))
		}
	}
	return g, nil
}

func (r *Reconciler) servicesAskingFor(
	ctx context.Context, key types.NamespacedName, claim *v1alpha1.ExternalIPClaim,
) ([]*corev1.Service, error) {
	keys, found := []string{named(key.Name)}, map[string]*corev1.Service{}
	if claim != nil {
		keys = append(keys, ipKeysOf(claim)...)
	}
	for _, value := range keys {
		services, err := r.servicesBy(ctx, key.Namespace, value)
		if err != nil {
			return nil, err
		}
		for i := range services {
			service := &services[i]
			asked, err := r.claimKeyOf(ctx, service)
			if err != nil {
				return nil, err
			}
			if asked == key && wantsAddress(service) {
				found[service.Name] = service
			}
		}
	}
	return slices.SortedFunc(maps.Values(found), byAge), nil
}

func (r *Reconciler) gatherService(
	ctx context.Context, service *corev1.Service, claim *v1alpha1.ExternalIPClaim,
) (in input, err error) {
	in = input{service: service, claim: claim, proxyMode: r.proxyMode(ctx)}
	key := r.companions().keyFor(client.ObjectKeyFromObject(service))
	if in.companion, err = kube.FindIn[corev1.Service](ctx, r.caches.own, key); err != nil {
		return in, err
	}
	if claim != nil {
		if in.member, err = lookup.MemberOf(ctx, r.Client, claim); err != nil {
			return in, err
		}
	}
	if in.member != nil {
		node, err := kube.Find[corev1.Node](ctx, r.Client, in.member.Status.NodeName)
		if err != nil {
			return in, err
		}
		in.holderReady = node != nil && facts.NodeOf(node, func(*corev1.Node) (string, error) { return "", nil }).Ready
	}
	in.pool, err = kube.Find[v1alpha1.ExternalIPPool](ctx, r.Client, in.poolName())
	return in, err
}
