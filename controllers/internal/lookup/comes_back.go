package lookup

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/poolplan"
	"externalip.dev/operator/pkg/provider"
)

// This file says whether a pool will give the address of a deleted member back to the node or claim that had it. Such
// an address may stay in the pool's DNS record.

// releaseIsFar reports whether a record could still be withdrawn, and forgotten by resolvers, before a release.
func releaseIsFar(pool *v1alpha1.ExternalIPPool, untilRelease time.Duration) bool {
	const timeToWithdraw = 10 * time.Minute
	return untilRelease > timeToWithdraw+pool.Spec.DNS.RecordTTL()
}

// MemberComesBack answers for a member that is being deleted. releaseAfter is the operator's default.
func MemberComesBack(
	ctx context.Context, cache client.Reader, pool *v1alpha1.ExternalIPPool, member *v1alpha1.ExternalIP,
	releaseAfter time.Duration,
) (bool, error) {
	retained := cmp.Or(member.Spec.ReclaimPolicy, member.Status.ReclaimPolicy) == v1alpha1.ReclaimRetain
	if !retained && !releaseIsFar(pool, member.ReleaseAfter(&pool.Spec, releaseAfter)) {
		return false, nil
	}
	node, err := kube.Find[corev1.Node](ctx, cache, member.Spec.NodeName)
	switch {
	case err != nil:
		return false, err
	case node != nil:
		return anyNodeAsks(ctx, cache, pool, *node)
	}
	return claimAsks(ctx, cache, pool, member.Claim())
}

// AddressComesBack answers, from its tags, for an address whose member has gone.
func AddressComesBack(
	ctx context.Context, cache client.Reader, pool *v1alpha1.ExternalIPPool, address provider.Address, now time.Time,
) (bool, error) {
	if ownership.AwaitsRelease(address.Tags) && !releaseIsFar(pool, ownership.MarkOf(address.Tags).Due.Sub(now)) {
		return false, nil
	}
	owner := ownership.Of(address.Tags)
	allocatedForIt := owner.Pool == pool.Name && owner.Origin == v1alpha1.OriginAllocated
	anotherObjects := owner.Name != "" && owner.Pool != pool.Name
	if anotherObjects || !allocatedForIt && !poolplan.SelectsAddress(pool, address) {
		return false, nil
	}
	if owner.Claim.Name != "" && !address.Bound() {
		return claimAsks(ctx, cache, pool, owner.Claim)
	}
	instance := cmp.Or(address.Association.InstanceID, address.Tags[v1alpha1.TagLastInstance])
	nodes, err := kube.ByInstance.Nodes(ctx, cache, instance)
	if err != nil {
		return false, err
	}
	return anyNodeAsks(ctx, cache, pool, nodes...)
}

func anyNodeAsks(
	ctx context.Context, cache client.Reader, pool *v1alpha1.ExternalIPPool, nodes ...corev1.Node,
) (bool, error) {
	demand, err := Demand(ctx, cache)
	asks := func(node corev1.Node) bool { return demand.MustServe(pool.Name, node.Labels) }
	return !pool.Deleting() && slices.ContainsFunc(nodes, asks), err
}

func claimAsks(
	ctx context.Context, cache client.Reader, pool *v1alpha1.ExternalIPPool, key types.NamespacedName,
) (bool, error) {
	claim, err := kube.FindIn[v1alpha1.ExternalIPClaim](ctx, cache, key)
	return !pool.Deleting() && claim != nil && claim.Spec.PoolName == pool.Name, err
}
