package firewall

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/firewall"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/provider"
)

const workers = 8

// SetupWithManager registers the controller.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	cache := mgr.GetCache()
	anyFirewall := func(ctx context.Context, _ *v1alpha1.ExternalIPFirewall) ([]reconcile.Request, error) {
		return r.all(ctx)
	}
	return kube.NewController(mgr, "firewall", workers, r.Timing).
		WatchesRawSource(kube.Watch(cache, kube.SpecChanged, kube.Itself[*v1alpha1.ExternalIPFirewall])).
		WatchesRawSource(kube.Watch(cache, waitsForRoomChanged, anyFirewall)).
		WatchesRawSource(kube.Watch(cache, targetsChanged, r.selecting)).
		WatchesRawSource(kube.Watch(cache, r.nodeChanged, r.concernedByNode)).
		WatchesRawSource(source.Func(r.watchCloud)).
		Complete(r)
}

// waitsForRoomChanged reports whether a firewall has begun or ceased to need younger ones to give way.
func waitsForRoomChanged(old, current *v1alpha1.ExternalIPFirewall) bool {
	waits := func(fw *v1alpha1.ExternalIPFirewall) (interfaces []string) {
		for _, node := range fw.Status.Nodes {
			if node.FullWith > 0 && !fw.Spec.Paused {
				interfaces = append(interfaces, node.InterfaceID)
			}
		}
		return interfaces
	}
	return !slices.Equal(waits(old), waits(current))
}

func targetsChanged(old, current *v1alpha1.ExternalIP) bool {
	return kube.LocationChanged(old, current) || old.Status.PrivateIPAddress != current.Status.PrivateIPAddress ||
		records.BindingOf(&old.Status).Phase != records.BindingOf(&current.Status).Phase
}

func (r *Reconciler) nodeChanged(old, current *corev1.Node) bool {
	return old.Spec.ProviderID != current.Spec.ProviderID || r.managedByKarpenter(old) != r.managedByKarpenter(current)
}

func (r *Reconciler) those(
	ctx context.Context, concerned func(*v1alpha1.ExternalIPFirewall) bool,
) (requests []reconcile.Request, _ error) {
	firewalls, err := r.Firewalls(ctx)
	for i := range firewalls {
		if concerned(&firewalls[i]) {
			requests = append(requests, kube.Requests(firewalls[i].Name)...)
		}
	}
	return requests, err
}

func (r *Reconciler) all(ctx context.Context) ([]reconcile.Request, error) {
	return r.those(ctx, func(*v1alpha1.ExternalIPFirewall) bool { return true })
}

func selectsAny(fw *v1alpha1.ExternalIPFirewall, ips ...v1alpha1.ExternalIP) bool {
	if len(ips) == 0 {
		return false
	}
	selects, _ := firewall.Selector(fw)
	return slices.ContainsFunc(ips, func(ip v1alpha1.ExternalIP) bool { return selects(&ip) })
}

func (r *Reconciler) selecting(ctx context.Context, ip *v1alpha1.ExternalIP) ([]reconcile.Request, error) {
	return r.those(ctx, func(fw *v1alpha1.ExternalIPFirewall) bool { return selectsAny(fw, *ip) })
}

// concernedByNode includes the firewalls that have no group yet, since any node shows the network to create it in.
func (r *Reconciler) concernedByNode(ctx context.Context, node *corev1.Node) ([]reconcile.Request, error) {
	instance, _ := r.Cloud.InstanceID(node)
	ips, err := kube.ByInstance.IPs(ctx, r.Client, instance)
	if err != nil {
		return nil, err
	}
	isThere := func(entry v1alpha1.FirewallNode) bool { return entry.InstanceID == instance }
	return r.those(ctx, func(fw *v1alpha1.ExternalIPFirewall) bool {
		return fw.Status.GroupID == "" || slices.ContainsFunc(fw.Status.Nodes, isThere) || selectsAny(fw, ips...)
	})
}

func (r *Reconciler) concernedByCloud(ctx context.Context, change inventory.Change) ([]reconcile.Request, error) {
	switch {
	case change.Everything || change.GroupsListed:
		return r.all(ctx)
	case len(change.GroupVersions) == 0:
		return nil, nil
	}
	return r.those(ctx, func(fw *v1alpha1.ExternalIPFirewall) bool {
		return slices.ContainsFunc(change.GroupVersions, func(group provider.Group) bool {
			return group.FirewallIn(r.ClusterID) == fw.Name || slices.Contains(firewall.GroupIDs(fw), group.ID)
		})
	})
}

func (r *Reconciler) watchCloud(ctx context.Context, queue kube.Queue) error {
	r.Inventory.Subscribe(func(change inventory.Change) {
		requests, _ := r.concernedByCloud(ctx, change) // The cache only fails while it stops.
		kube.Enqueue(queue, false, requests)
	})
	return nil
}

// Start lists the security groups once a resync period, for all firewalls, until ctx ends. Only the leader runs it.
func (r *Reconciler) Start(ctx context.Context) error {
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		if err := r.ListOnce(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot list the cloud's security groups")
		}
	}, r.Timing.Resync)
	return nil
}

// ListOnce makes no call while the installation has no firewall.
func (r *Reconciler) ListOnce(ctx context.Context) error {
	firewalls, err := r.Firewalls(ctx)
	var (
		ids  []string
		ours bool
	)
	for i := range firewalls {
		if fw := &firewalls[i]; r.Scope.Has(fw) {
			ids, ours = append(ids, firewall.GroupIDs(fw)...), true
		}
	}
	if err != nil || !ours || r.Cloud.Parts().Firewalls() == nil {
		return err
	}
	return r.Inventory.Groups.List(ctx, ids)
}
