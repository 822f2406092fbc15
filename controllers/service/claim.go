package service

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
)

// This file decides which claim a Service uses, and what a claim records of its Services.

func namedClaim(service *corev1.Service) string { return service.Annotations[v1alpha1.AnnotationClaim] }

// claimNameOf returns the claim in a Service's annotation, or else the one of claims that it shares by its
// loadBalancerIP, or else its own name.
func claimNameOf(service *corev1.Service, claims []v1alpha1.ExternalIPClaim) string {
	var shared *v1alpha1.ExternalIPClaim
	for i := range claims {
		if claim := &claims[i]; sharesByIP(service, claim) && (shared == nil || precedes(claim, shared)) {
			shared = claim
		}
	}
	if shared != nil {
		return cmp.Or(namedClaim(service), shared.Name)
	}
	return cmp.Or(namedClaim(service), service.Name)
}

// sharesByIP reports whether a claim of Services has a Service's loadBalancerIP, or waits for it in the same pool.
func sharesByIP(service *corev1.Service, claim *v1alpha1.ExternalIPClaim) bool {
	ip, pool := service.Spec.LoadBalancerIP, input{service: service}.askedPool()
	awaitsIt := claim.Spec.Address == ip && (pool == "" || pool == claim.Spec.PoolName)
	return ip != "" && claim.ForService() && (claim.Status.PublicIPAddress == ip || awaitsIt)
}

// precedes puts the claim that has an IP before those that wait for it.
func precedes(a, b *v1alpha1.ExternalIPClaim) bool {
	return cmp.Or(cmp.Compare(b.Status.PublicIPAddress, a.Status.PublicIPAddress),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name)) < 0
}

// byAge breaks a tie of creation times, which are whole seconds, in favour of the Service that shows an IP.
func byAge(a, b *corev1.Service) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(len(b.Status.LoadBalancer.Ingress), len(a.Status.LoadBalancer.Ingress)), cmp.Compare(a.Name,
			b.Name))
}

// madeByOperator also knows a claim that was restored without its owner, from a backup older than the label.
func madeByOperator(claim *v1alpha1.ExternalIPClaim) bool {
	return claim.MadeForService() || claim.Spec.EndpointNodes != nil && claim.Status.Services == nil
}

// tie is how a Service stands to the claim that it asks for.
type tie int

const (
	noClaim tie = iota
	usesClaim
	// outdated is a claim that was made for the Service when that asked for another pool or IP.
	outdated
	// notItsClaim has the Service's name by chance, and servesPod is one that its annotation names.
	notItsClaim
	servesPod
)

func (in input) tie() tie {
	claim, ip := in.claim, in.service.Spec.LoadBalancerIP
	switch {
	case claim == nil:
		return noClaim
	case namedClaim(in.service) != "":
		if claim.Spec.PodName != "" || claim.Status.PodName != "" && !claim.ForService() {
			return servesPod
		}
		return usesClaim
	case sharesByIP(in.service, claim):
		return usesClaim
	case !madeByOperator(claim):
		return notItsClaim
	case in.member == nil && (claim.Spec.PoolName != in.askedPool() || claim.Spec.Address != ip),
		in.member != nil && ip != "" && ip != in.member.Status.PublicIPAddress:
		return outdated
	}
	return usesClaim
}

func (g group) users() (users []*corev1.Service) {
	for _, in := range g.services {
		if in.tie() == usesClaim {
			users = append(users, in.service)
		}
	}
	return users
}

func isService(owner metav1.OwnerReference) bool {
	return owner.APIVersion == "v1" && owner.Kind == "Service"
}

// recordedUsers names the Services that a claim served when it was last saved.
func recordedUsers(claim *v1alpha1.ExternalIPClaim) (names []string) {
	if services := claim.Status.Services; services != nil {
		return services.Names
	}
	for _, owner := range claim.OwnerReferences {
		if isService(owner) && claim.MadeForService() {
			names = append(names, owner.Name)
		}
	}
	return names
}

// newClaim returns the claim for a Service that has none.
func newClaim(in input, nodes *v1alpha1.EndpointNodes) *v1alpha1.ExternalIPClaim {
	return withUsers(&v1alpha1.ExternalIPClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: in.service.Namespace, Name: in.service.Name,
			Labels: map[string]string{v1alpha1.LabelServiceName: in.service.Name},
		},
		Spec: v1alpha1.ExternalIPClaimSpec{PoolName: in.askedPool(), Address: in.service.Spec.LoadBalancerIP},
	}, []*corev1.Service{in.service}, nodes)
}

// withUsers returns a claim that records its Services and their endpoints. One that the operator made is owned by them
// all, and so lasts as long as any. One that a team wrote changes only in its status.
func withUsers(
	claim *v1alpha1.ExternalIPClaim, users []*corev1.Service, nodes *v1alpha1.EndpointNodes,
) *v1alpha1.ExternalIPClaim {
	claim, made := claim.DeepCopy(), madeByOperator(claim)
	if made {
		claim.OwnerReferences = slices.DeleteFunc(claim.OwnerReferences, isService)
	}
	if made && !takenOverByTeam(claim.Name, users) {
		metav1.SetMetaDataLabel(&claim.ObjectMeta, v1alpha1.LabelServiceName, claim.Name)
		for _, user := range users {
			owner := controlledBy(user)
			owner.Controller = new(user.Name == claim.Name)
			claim.OwnerReferences = append(claim.OwnerReferences, owner)
		}
		claim.Spec.EndpointNodes, claim.Status.Services = nodes, nil
		return claim
	}
	if made {
		delete(claim.Labels, v1alpha1.LabelServiceName)
		claim.Spec.EndpointNodes = nil
	}
	claim.Status.Services = &v1alpha1.ClaimServices{EndpointNodes: nodes}
	for _, user := range users {
		claim.Status.Services.Names = append(claim.Status.Services.Names, user.Name)
	}
	return claim
}

// takenOverByTeam reports whether an annotation names a claim that the operator made, and its first Service no longer
// relies on having the same name. The claim then outlives its Services, like any that an annotation names.
func takenOverByTeam(claim string, users []*corev1.Service) bool {
	annotated := func(user *corev1.Service) bool { return namedClaim(user) != "" }
	return slices.ContainsFunc(users, annotated) &&
		!slices.ContainsFunc(users, func(user *corev1.Service) bool { return user.Name == claim && !annotated(user) })
}

// replacesClaim reports whether a claim without users is outdated and may go. One that has an address stays for as
// long as its Service could get no other claim, so that a typo costs nothing.
func (g group) replacesClaim() bool {
	return slices.ContainsFunc(g.services, func(in input) bool {
		fresh := input{service: in.service, pool: in.pool, proxyMode: in.proxyMode}
		return in.tie() == outdated && (in.member == nil || decide(fresh, nil).wantsClaim)
	})
}
