// Package node is the only writer of Nodes: their label, annotations and taint.
package node

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/metrics"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/poolplan"
)

const workers = 16

// Reconciler shows on each Node which address it holds, and keeps pods off one that waits.
type Reconciler struct {
	kube.Cluster
	ClusterID string
	Timing    timing.Timing
	Identify  facts.Identify
	// TaintKeys are all lifted. The first is added.
	TaintKeys []string
	// Inventory, if set, spares the taint to a node that has an address which its pool is about to adopt.
	Inventory *inventory.Inventory

	nameLabels nameLabels
}

// SetupWithManager registers the controller.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	cache := mgr.GetCache()
	return kube.NewController(mgr, "node", workers, r.Timing).
		WatchesRawSource(kube.Watch(cache, nil, r.awaitingPorts)).
		WatchesRawSource(kube.Watch(cache, kube.NodeChanged, kube.Itself[*corev1.Node])).
		WatchesRawSource(kube.Watch(cache, kube.LocationChanged, holderOf)).
		WatchesRawSource(kube.Watch(cache, kube.SpecChanged, r.nodesOf)).
		WatchesRawSource(source.Func(r.watchCloud)).
		Complete(r)
}

func holderOf(_ context.Context, ip *v1alpha1.ExternalIP) ([]reconcile.Request, error) {
	return kube.Requests(ip.Status.NodeName), nil
}

func (r *Reconciler) nodesOf(ctx context.Context, pool *v1alpha1.ExternalIPPool) ([]reconcile.Request, error) {
	var requests []reconcile.Request
	var nodes corev1.NodeList
	err := r.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy)
	demand := poolplan.NewDemand([]v1alpha1.ExternalIPPool{*pool})
	for i := range nodes.Items {
		if node := &nodes.Items[i]; demand.Asks(pool.Name, node.Labels) {
			requests = append(requests, kube.Requests(node.Name)...)
		}
	}
	return requests, err
}

// Reconcile brings one Node up to date in one write.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	old, err := kube.Find[corev1.Node](ctx, r.Client, request.Name)
	if err != nil || old == nil {
		return reconcile.Result{}, err
	}
	in, err := r.gather(ctx, old)
	if err != nil {
		return reconcile.Result{}, err
	}
	if err := r.settleName(ctx, old); err != nil {
		return reconcile.Result{}, err
	}
	if outlived, err := r.addressOutlivedObject(ctx, in); outlived || err != nil {
		return reconcile.Result{}, err
	}
	closed, err := r.gatherPorts(ctx, in)
	if err != nil {
		return reconcile.Result{}, err
	}
	out := keepTaint(in, closed, edit(in))
	withheld, err := r.withholdName(ctx, old, out.node)
	if err != nil {
		return reconcile.Result{}, err
	}
	if kube.NodeChanged(old, out.node) {
		if err := kube.PatchNode(ctx, r.Client, old, out.node); err != nil {
			r.nameLabels.writes.Sent(old, r.Timing.Now().Add(r.Timing.LateCall))
			return kube.Result(out.recheck, err)
		}
		if out.waited > 0 {
			metrics.TimeToAddress.Observe(out.waited.Seconds())
		}
	}
	if out.news.Reason != "" {
		r.Events.Announce(old, out.news)
	}
	if withheld {
		return kube.Result(out.recheck, kube.ErrBehind)
	}
	return kube.Result(out.recheck, nil)
}

func (r *Reconciler) gather(ctx context.Context, node *corev1.Node) (input, error) {
	in := input{
		node: node, facts: facts.NodeOf(node, r.Identify), now: r.Timing.Now(),
		taintKeys: r.TaintKeys, minTimeout: r.Timing.Fresh,
	}
	demand, err := lookup.Demand(ctx, r.Client)
	if err != nil {
		return in, err
	}
	in.asks = demand.Winner(node.Labels)
	in.pool = demand.Pool(in.asks)
	in.refusal = demand.Refusal(node.Labels)
	in.undecided = in.asks == "" && !demand.Complete() || in.pool != nil && demand.Unreadable(in.asks)
	in.existing = r.existingOn(in.facts.Instance, in.pool)
	in.bound, err = lookup.Holder(ctx, r.Client, in.facts)
	if err != nil {
		return in, err
	}
	shown, err := kube.Find[v1alpha1.ExternalIP](ctx, r.Client, node.Annotations[v1alpha1.AnnotationName])
	if err != nil {
		return in, err
	}

	// Each installation writes only what follows from its own objects.
	ip := cmp.Or(in.bound, shown)
	in.ownsAddress = ip == nil || r.Scope.Has(ip)
	if in.pool != nil {
		in.ownsWait = r.Scope.Has(in.pool)
	} else {
		in.ownsWait = in.asks == "" || r.Scope == ""
	}
	return in, nil
}
