package node

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/poolplan"
	"externalip.dev/operator/pkg/provider"
)

// existingAddress says whether an instance already has an address that its pool selects or has tagged.
type existingAddress int

const (
	existingNone existingAddress = iota
	// existingUnknown means that the pool adopts addresses and the cloud has not been listed yet.
	existingUnknown
	// existingUntagged was put there by somebody else, so the node has nothing to wait for.
	existingUntagged
	// existingTagged may have been bound a moment ago, so a wait ends only when an ExternalIP shows it.
	existingTagged
	// existingForeign belongs to another cluster, so no ExternalIP may ever show it.
	existingForeign
)

func (r *Reconciler) existingOn(instance string, pool *v1alpha1.ExternalIPPool) existingAddress {
	if r.Inventory == nil || pool == nil {
		return existingNone
	}
	if pool.Spec.Existing != nil && r.Inventory.Listing().At.IsZero() {
		return existingUnknown
	}
	address := r.Inventory.AddressOn(instance).Address
	return classify(address, instance, r.ClusterID, pool)
}

func classify(address provider.Address, instance, clusterID string, pool *v1alpha1.ExternalIPPool) existingAddress {
	settled := instance != "" && address.Association.InstanceID == instance && !address.Busy
	belongs := address.Tags[v1alpha1.TagPool] == pool.Name || poolplan.SelectsAddress(pool, address)
	switch {
	case !settled || !belongs:
		return existingNone
	case address.Tags[v1alpha1.TagCluster] == "":
		return existingUntagged
	case address.Tags[v1alpha1.TagCluster] != clusterID:
		return existingForeign
	}
	return existingTagged
}

// watchCloud wakes the nodes whose instances gain or lose an address.
func (r *Reconciler) watchCloud(ctx context.Context, queue kube.Queue) error {
	if r.Inventory == nil {
		return nil
	}
	// The cache only fails while it stops.
	r.Inventory.Subscribe(func(change inventory.Change) {
		if change.Everything {
			var nodes corev1.NodeList
			_ = r.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy)
			kube.Enqueue(queue, false, kube.RequestsFor(nodes.Items))
			return
		}
		for _, address := range change.Versions {
			nodes, _ := kube.ByInstance.Nodes(ctx, r.Client, address.Association.InstanceID)
			kube.Enqueue(queue, false, kube.RequestsFor(nodes))
		}
	})
	return nil
}
