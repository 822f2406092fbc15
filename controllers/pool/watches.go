package pool

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/provider"
)

// SetupWithManager registers the controller.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	controller := kube.NewController(mgr, "pool", 1, r.Timing)
	for _, watch := range r.Watches(mgr.GetCache()) {
		controller.WatchesRawSource(watch)
	}
	return controller.Complete(r)
}

// Watches returns all that wakes a pool.
func (r *Reconciler) Watches(from cache.Cache) []source.Source {
	return []source.Source{
		kube.Watch(from, nil, kube.Itself[*v1alpha1.ExternalIPPool]),
		kube.Watch(from, kube.SpecChanged, r.allPools),
		kube.Watch(from, nil, r.concernedByIP),
		kube.Watch(from, lookup.PlacementChanged(r.Cloud.InstanceID), r.concernedByNode),
		kube.Watch(from, nil, poolOfClaim),
		kube.Watch(from, kube.SpecChanged, r.poolsWithClaimRules),
		source.Func(r.watchCloud),
	}
}

func poolOfClaim(_ context.Context, claim *v1alpha1.ExternalIPClaim) ([]reconcile.Request, error) {
	return kube.Requests(claim.Spec.PoolName), nil
}

func (r *Reconciler) poolsWithClaimRules(ctx context.Context, _ *corev1.Namespace) ([]reconcile.Request, error) {
	return r.pools(ctx, func(pool *v1alpha1.ExternalIPPool) bool { return pool.Spec.Claims != nil })
}

// allPools wakes every pool, since one pool's spec can change which pool a node asks.
func (r *Reconciler) allPools(ctx context.Context, _ *v1alpha1.ExternalIPPool) ([]reconcile.Request, error) {
	return r.pools(ctx, func(*v1alpha1.ExternalIPPool) bool { return true })
}

func (r *Reconciler) pools(
	ctx context.Context, wanted func(*v1alpha1.ExternalIPPool) bool,
) (requests []reconcile.Request, err error) {
	var pools v1alpha1.ExternalIPPoolList
	err = r.Client.List(ctx, &pools, client.UnsafeDisableDeepCopy)
	for i := range pools.Items {
		if pool := &pools.Items[i]; wanted(pool) {
			requests = append(requests, kube.Requests(pool.Name)...)
		}
	}
	return requests, err
}

// concernedByNode finds the pools that a node asks or matches, and those that have a member for it.
func (r *Reconciler) concernedByNode(ctx context.Context, node *corev1.Node) ([]reconcile.Request, error) {
	demand, err := lookup.Demand(ctx, r.Client)
	if err != nil {
		return nil, err
	}
	ips, err := kube.ByNode.IPs(ctx, r.Client, node.Name)
	if err != nil {
		return nil, err
	}
	return r.pools(ctx, func(pool *v1alpha1.ExternalIPPool) bool {
		hasMember := slices.ContainsFunc(ips, func(ip v1alpha1.ExternalIP) bool { return ip.Pool() == pool.Name })
		return hasMember || demand.Asks(pool.Name, node.Labels) || demand.Selects(pool.Name, node.Labels)
	})
}

// concernedByIP finds an object's own pool, those that might adopt or have its address, and those of its nodes.
func (r *Reconciler) concernedByIP(ctx context.Context, ip *v1alpha1.ExternalIP) ([]reconcile.Request, error) {
	tagged := r.Inventory.Find(string(ip.AddressRef())).Tags[v1alpha1.TagPool]
	requests, err := r.pools(ctx, func(pool *v1alpha1.ExternalIPPool) bool {
		return pool.Name == tagged || pool.Spec.Existing != nil
	})
	if err != nil {
		return nil, err
	}
	requests = append(requests, kube.Requests(ip.Pool())...) // Even if it has gone, for the status of its claims.
	for _, name := range slices.Compact(kube.NodesOf(ip)) {
		node, err := kube.Find[corev1.Node](ctx, r.Client, name)
		if node != nil {
			var asked []reconcile.Request
			asked, err = r.concernedByNode(ctx, node)
			requests = append(requests, asked...)
		}
		if err != nil {
			return requests, err
		}
	}
	return requests, nil
}

func (r *Reconciler) watchCloud(ctx context.Context, queue kube.Queue) error {
	r.Inventory.Subscribe(func(change inventory.Change) {
		// The cache only fails while it stops.
		requests, _ := r.pools(ctx, func(pool *v1alpha1.ExternalIPPool) bool { return concerns(change, pool) })
		kube.Enqueue(queue, false, requests)
	})
	return nil
}

// concerns reports whether a change in the cloud could change a pool's plan.
func concerns(change inventory.Change, pool *v1alpha1.ExternalIPPool) bool {
	if change.Everything || len(change.Instances) > 0 && pool.Status.WaitingNodes > 0 {
		return true
	}
	anyAddressMatters := pool.Spec.Existing != nil || pool.Status.WaitingNodes > 0
	return slices.ContainsFunc(change.Versions, func(address provider.Address) bool {
		return anyAddressMatters || address.Tags[v1alpha1.TagPool] == pool.Name
	})
}
