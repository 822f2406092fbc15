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
)

const workers = 8

// SetupWithManager registers the controller.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	cache := mgr.GetCache()
	anyNode := func(ctx context.Context, _ *corev1.Node) ([]reconcile.Request, error) { return r.all(ctx) }
	anyFirewall := func(ctx context.Context, _ *v1alpha1.ExternalIPFirewall) ([]reconcile.Request, error) {
		return r.all(ctx)
	}
	return kube.NewController(mgr, "firewall", workers, r.Timing).
		WatchesRawSource(kube.Watch(cache, kube.SpecChanged, kube.Itself[*v1alpha1.ExternalIPFirewall])).
		WatchesRawSource(kube.Watch(cache, waitsForRoomChanged, anyFirewall)).
		WatchesRawSource(kube.Watch(cache, targetsChanged, r.selecting)).
		WatchesRawSource(kube.Watch(cache, r.nodeChanged, anyNode)).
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

func (r *Reconciler) all(ctx context.Context) ([]reconcile.Request, error) {
	firewalls, err := r.Firewalls(ctx)
	return kube.RequestsFor(firewalls), err
}

func (r *Reconciler) selecting(ctx context.Context, ip *v1alpha1.ExternalIP) (requests []reconcile.Request, _ error) {
	firewalls, err := r.Firewalls(ctx)
	for i := range firewalls {
		if selects, _ := firewall.Selector(&firewalls[i]); selects(ip) {
			requests = append(requests, kube.Requests(firewalls[i].Name)...)
		}
	}
	return requests, err
}

func (r *Reconciler) watchCloud(ctx context.Context, queue kube.Queue) error {
	r.Inventory.Subscribe(func(change inventory.Change) {
		if change.Everything || change.Groups {
			requests, _ := r.all(ctx) // The cache only fails while it stops.
			kube.Enqueue(queue, false, requests)
		}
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
