// Package podaddress decides which address a labelled pod means.
package podaddress

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/compare"
	"externalip.dev/operator/pkg/problems"
)

// Use is the address that a labelled pod means. With neither field set, a pod whose label is empty means its node's
// address, unless it has a claim of its own to wait for.
type Use struct {
	// IP is nil if there is none yet.
	IP *v1alpha1.ExternalIP
	// Claim is set if the pod means a claim.
	Claim *v1alpha1.ExternalIPClaim
}

// Candidates are the objects that a pod could mean.
type Candidates struct {
	// Labelled is the ExternalIP that the pod's label names.
	Labelled *v1alpha1.ExternalIP
	// Claim is the one that ClaimNameOf names, and Member serves it.
	Claim  *v1alpha1.ExternalIPClaim
	Member *v1alpha1.ExternalIP
	// Naming are the ExternalIPs whose followPod names the pod.
	Naming []v1alpha1.ExternalIP
	// NamingClaims are the claims whose podName does.
	NamingClaims []v1alpha1.ExternalIPClaim
}

// ClaimsFrom returns the pool from which a pod gets a claim of its own, and whether it asks for one.
func ClaimsFrom(pod *corev1.Pod) (pool string, asks bool) {
	name, labelled := pod.Labels[v1alpha1.LabelUse]
	pool, annotated := pod.Annotations[v1alpha1.AnnotationClaimFrom]
	return pool, annotated && labelled && name == ""
}

// ClaimNameOf returns the name of the claim that a pod could mean, or "".
func ClaimNameOf(pod *corev1.Pod) string {
	if _, asks := ClaimsFrom(pod); asks {
		return pod.Name
	}
	return pod.Labels[v1alpha1.LabelUse]
}

// UseOf decides which address a pod means.
func UseOf(pod *corev1.Pod, from Candidates) Use {
	labelled := from.Labelled
	_, hasOwnClaim := ClaimsFrom(pod)
	switch {
	case labelled != nil && !labelled.Claimed() && followsIn(labelled, pod.Namespace):
		return Use{IP: labelled}
	case from.Claim != nil:
		return Use{IP: from.Member, Claim: from.Claim}
	case hasOwnClaim:
		return Use{}
	case pod.Labels[v1alpha1.LabelUse] != "":
		return Use{IP: labelled}
	case len(from.Naming) == 0 && len(from.NamingClaims) > 0:
		first := slices.MinFunc(from.NamingClaims, func(a, b v1alpha1.ExternalIPClaim) int {
			return cmp.Compare(a.Name, b.Name)
		})
		return Use{Claim: &first}
	case len(from.Naming) == 0:
		return Use{}
	}
	// One that names the pod later does not displace the one that is there.
	first := slices.MinFunc(from.Naming, func(a, b v1alpha1.ExternalIP) int {
		here := func(ip *v1alpha1.ExternalIP) bool {
			return ip.Status.NodeName != "" && ip.Status.NodeName == pod.Spec.NodeName
		}
		return cmp.Or(compare.TrueFirst(here(&a), here(&b)), compare.TrueFirst(!a.Claimed(), !b.Claimed()),
			cmp.Compare(a.Name, b.Name))
	})
	for _, claim := range from.NamingClaims {
		if claim.Name == first.Claim().Name {
			return Use{IP: &first, Claim: &claim}
		}
	}
	return Use{IP: &first}
}

// Attracts reports whether the address follows this pod, which means it.
func (u Use) Attracts(pod *corev1.Pod) bool {
	if u.IP == nil || !followsIn(u.IP, pod.Namespace) {
		return false
	}
	if name := u.IP.Spec.FollowPod.Name; name != "" {
		return string(name) == pod.Name
	}
	return u.Claim != nil || !u.IP.Claimed()
}

func followsIn(ip *v1alpha1.ExternalIP, namespace string) bool {
	return ip.PlacementMode() == v1alpha1.PlacementFollowing && ip.Spec.FollowPod.Namespace == namespace
}

// Refusal says why a pod may not be told the address that it means, if that is so.
func (u Use) Refusal(pod *corev1.Pod) problems.Problem {
	_, hasOwnClaim := ClaimsFrom(pod)
	if hasOwnClaim && u.Claim != nil && u.Claim.Spec.PodName != "" && string(u.Claim.Spec.PodName) != pod.Name {
		cause := "claim " + u.Claim.Name + " has this pod's name, but is for pod " + string(u.Claim.Spec.PodName)
		return problems.Because(v1alpha1.ReasonClaimConflict, cause).
			WithRemedy("delete that claim, or change its spec.podName")
	}
	if u.IP == nil || u.Claim != nil {
		return problems.Problem{}
	}
	ip, relabel := u.IP, "change its label "+v1alpha1.LabelUse
	if claim := ip.LastClaim(); claim.Name != "" && claim.Namespace != pod.Namespace {
		return problems.Because(v1alpha1.ReasonNoEligiblePod,
			"ExternalIP "+ip.Name+" belongs to another namespace's claim").
			WithRemedy("make a claim in the pod's namespace, and " + relabel)
	}
	named := pod.Labels[v1alpha1.LabelUse] != ""
	if named && ip.PlacementMode() == v1alpha1.PlacementFollowing && ip.Spec.FollowPod.Namespace != pod.Namespace {
		cause := "ExternalIP " + ip.Name + " only follows pods in namespace " + ip.Spec.FollowPod.Namespace
		return problems.Because(v1alpha1.ReasonNoEligiblePod, cause).WithRemedy("run the pod there, or " + relabel)
	}
	return problems.Problem{}
}

// NothingNamed words a label that names no object.
func NothingNamed(pod *corev1.Pod) problems.Problem {
	name := pod.Labels[v1alpha1.LabelUse]
	cause := "there is no ExternalIP " + name + ", and no claim of that name in namespace " + pod.Namespace
	return problems.Because(v1alpha1.ReasonExternalIPNotFound, cause).
		WithRemedy("create it or change the label " + v1alpha1.LabelUse)
}
