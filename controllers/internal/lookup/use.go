package lookup

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/podaddress"
)

// UseOf returns the address that a pod means, from the cache.
func UseOf(ctx context.Context, cluster kube.Cluster, pod *corev1.Pod) (podaddress.Use, error) {
	var (
		from                            podaddress.Candidates
		labelErr, claimErr, namingError error
	)
	from.Labelled, labelErr = kube.Find[v1alpha1.ExternalIP](ctx, cluster.Client, pod.Labels[v1alpha1.LabelUse])
	from.Naming, namingError = kube.ByTrait.IPs(ctx, cluster.Client, kube.Naming(client.ObjectKeyFromObject(pod)))
	key := client.ObjectKey{Namespace: pod.Namespace, Name: podaddress.ClaimNameOf(pod)}
	if key.Name != "" {
		from.Claim, from.Member, claimErr = claimAndMember(ctx, cluster, key)
	} else {
		from.NamingClaims, claimErr = claimsNaming(ctx, cluster.Client, pod)
	}
	return podaddress.UseOf(pod, from), errors.Join(labelErr, claimErr, namingError)
}

func claimsNaming(ctx context.Context, cache client.Reader, pod *corev1.Pod) ([]v1alpha1.ExternalIPClaim, error) {
	var list v1alpha1.ExternalIPClaimList
	err := cache.List(ctx, &list, kube.ByTrait.Is(kube.Naming(client.ObjectKeyFromObject(pod))),
		client.UnsafeDisableDeepCopy)
	return list.Items, err
}

// claimAndMember lets a member stand in for a claim that the cache lacks. Only the pool decides that a claim has
// gone, so a working address keeps its pod even if the CRD of claims is deleted.
func claimAndMember(
	ctx context.Context, cluster kube.Cluster, key client.ObjectKey,
) (*v1alpha1.ExternalIPClaim, *v1alpha1.ExternalIP, error) {
	claim, err := kube.FindIn[v1alpha1.ExternalIPClaim](ctx, cluster.Client, key)
	if err != nil {
		return nil, nil, err
	}
	if claim != nil {
		member, err := MemberOf(ctx, cluster.Client, claim)
		return claim, member, err
	}
	members, err := kube.ByTrait.IPs(ctx, cluster.Client, kube.Serving(key))
	if len(members) == 0 {
		return nil, nil, err
	}
	claim = &v1alpha1.ExternalIPClaim{Spec: v1alpha1.ExternalIPClaimSpec{PoolName: members[0].Pool()}}
	claim.Namespace, claim.Name = key.Namespace, key.Name
	return claim, &members[0], nil
}

// MemberOf returns the cached ExternalIP that serves a claim, or nil.
func MemberOf(ctx context.Context, cache client.Reader, claim *v1alpha1.ExternalIPClaim) (*v1alpha1.ExternalIP, error) {
	members, err := kube.ByTrait.IPs(ctx, cache, kube.Serving(client.ObjectKeyFromObject(claim)))
	var found *v1alpha1.ExternalIP
	for i := range members {
		member := &members[i]
		if member.Spec.ClaimRef.UID == claim.UID && (found == nil || member.Name == claim.Status.ExternalIPName) {
			found = member
		}
	}
	return found, err
}

// PodsThatMayMean returns the pods that could mean a following address. Those without the label are left out.
func PodsThatMayMean(ctx context.Context, reader client.Reader, ip *v1alpha1.ExternalIP) ([]corev1.Pod, error) {
	follow, label, name := ip.Spec.FollowPod, ip.Name, string(ip.Spec.FollowPod.Name)
	var list corev1.PodList
	if ip.Claimed() {
		label = ip.Claim().Name
	}
	if name == "" {
		using := client.MatchingLabels{v1alpha1.LabelUse: label}
		err := reader.List(ctx, &list, client.InNamespace(follow.Namespace), using)
		if err != nil || !ip.Claimed() {
			return list.Items, err
		}
		name = label // A claim may have been made ahead of the replica that it is named after.
	}
	pod, err := kube.FindIn[corev1.Pod](ctx, reader, client.ObjectKey{Namespace: follow.Namespace, Name: name})
	if pod == nil {
		return list.Items, err
	}
	value, labelled := pod.Labels[v1alpha1.LabelUse]
	listed := follow.Name == "" && value == label
	if labelled && !listed {
		list.Items = append(list.Items, *pod)
	}
	return list.Items, nil
}
