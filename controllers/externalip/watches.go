package externalip

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/podaddress"
)

// SetupWithManager registers the controller.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	options := kube.ControllerOptions(workers, r.Timing)
	options.NewQueue = kube.UrgentFirst(r.isUrgent)
	controller := kube.NewController(mgr, "externalip", workers, r.Timing).WithOptions(options)
	for _, watch := range r.Watches(mgr.GetCache()) {
		controller.WatchesRawSource(watch)
	}
	return controller.Complete(r)
}

// Watches returns all that wakes an ExternalIP.
func (r *Reconciler) Watches(from cache.Cache) []source.Source {
	return []source.Source{
		kube.Watch(from, nil, kube.Itself[*v1alpha1.ExternalIP]),
		kube.Watch(from, addressOrNodeChanged, r.rivalsOf),
		kube.Watch(from, lookup.PlacementChanged(r.Cloud.InstanceID), r.concernedByNode),
		kube.Watch(from, needChanged, r.inTheWayOf),
		kube.Watch(from, refusalsChanged, r.heldBy),
		kube.Watch(from, machineChanged, r.doubt),
		kube.Watch(from, nil, r.concernedByPod),
		kube.Watch(from, pausedChanged, r.membersOf),
		source.Func(r.watchCloud),
		source.Func(r.startProber),
		source.Func(r.startSeekerWakes),
	}
}

// lookups gathers the ExternalIPs that a change concerns.
type lookups struct {
	cache      client.Reader
	requests   []reconcile.Request
	err        error
	reconciler *Reconciler
}

func (r *Reconciler) lookups() *lookups { return &lookups{cache: r.Client, reconciler: r} }

func (l *lookups) add(ctx context.Context, index kube.Index, wanted func(*v1alpha1.ExternalIP) bool, values ...string) {
	for _, value := range slices.Compact(values) {
		ips, err := index.IPs(ctx, l.cache, value)
		l.err = errors.Join(l.err, err)
		for i := range ips {
			if wanted(&ips[i]) {
				l.requests = append(l.requests, kube.Requests(ips[i].Name)...)
			}
		}
	}
}

func anyIP(*v1alpha1.ExternalIP) bool { return true }

func unready(ip *v1alpha1.ExternalIP) bool {
	return !ip.SpecMet()
}

// isHeld reports whether a node has an address that belongs there.
func (l *lookups) isHeld(ctx context.Context, node string) bool {
	holders, err := kube.ByNode.IPs(ctx, l.cache, node)
	l.err = errors.Join(l.err, err)
	staysThere := func(ip v1alpha1.ExternalIP) bool { return ip.HeldNode() == node && ip.SpecMet() }
	return slices.ContainsFunc(holders, staysThere)
}

// addSeekers adds those that have no good node, and that might go to this one.
func (l *lookups) addSeekers(ctx context.Context, node *corev1.Node) {
	pods, err := kube.ByNode.Pods(ctx, l.cache, node.Name)
	l.err = errors.Join(l.err, err)
	if !l.isHeld(ctx, node.Name) {
		l.addFirstSeekers(ctx, node)
	}
	for i := range pods {
		l.addMeantBy(ctx, &pods[i], kube.IsSeeking)
	}
}

func selecting(node *corev1.Node) func(*v1alpha1.ExternalIP) bool {
	return func(ip *v1alpha1.ExternalIP) bool {
		selector, err := facts.Selector(ip.Spec.NodeSelector)
		return ip.Spec.NodeSelector == nil || err == nil && selector.Matches(labels.Set(node.Labels))
	}
}

// addMeantBy adds those that may follow a pod.
func (l *lookups) addMeantBy(ctx context.Context, pod *corev1.Pod, wanted func(*v1alpha1.ExternalIP) bool) {
	named, err := kube.Find[v1alpha1.ExternalIP](ctx, l.cache, pod.Labels[v1alpha1.LabelUse])
	if l.err = errors.Join(l.err, err); named != nil && wanted(named) {
		l.requests = append(l.requests, kube.Requests(named.Name)...)
	}
	claim := client.ObjectKey{Namespace: pod.Namespace, Name: podaddress.ClaimNameOf(pod)}
	l.add(ctx, kube.ByTrait, wanted, kube.Serving(claim), kube.Naming(client.ObjectKeyFromObject(pod)))
}

// addStandbyWatchers adds those that count on a node as their standby, and those with none that it could stand by for.
func (l *lookups) addStandbyWatchers(ctx context.Context, node *corev1.Node) {
	l.add(ctx, kube.ByTrait, anyIP, kube.CountingOn(node.Name))
	holders, err := kube.ByNode.IPs(ctx, l.cache, node.Name)
	l.err = errors.Join(l.err, err)
	if slices.ContainsFunc(holders, func(ip v1alpha1.ExternalIP) bool { return ip.HeldNode() == node.Name }) {
		return
	}
	l.add(ctx, kube.ByTrait, selecting(node), kube.WithoutStandby)
}

// addressOrNodeChanged reports a change to what an ExternalIP has or wants, which others may wait for.
func addressOrNodeChanged(old, current *v1alpha1.ExternalIP) bool {
	before, after := &old.Status, &current.Status
	return old.AddressID() != current.AddressID() || kube.SpecChanged(old, current) ||
		after.Blocked != before.Blocked && after.InstanceID != "" ||
		!equality.Semantic.DeepEqual(before.Binding, after.Binding) ||
		!equality.Semantic.DeepEqual(before.Move, after.Move)
}

// rivalsOf finds those that wait for ip's node or address, and a claim's address whose pods ip would take.
func (r *Reconciler) rivalsOf(ctx context.Context, ip *v1alpha1.ExternalIP) ([]reconcile.Request, error) {
	l := r.lookups()
	l.add(ctx, kube.ByNode, unready, kube.NodesOf(ip)...)
	if move := records.MoveOf(&ip.Status); move.GoingBack {
		l.add(ctx, kube.ByInstance, anyIP, move.From.InstanceID)
	}
	l.add(ctx, kube.ByAddress, unready, append(ip.AddressRefs(), ip.Status.PublicIPAddress)...)
	for _, name := range slices.Compact(kube.NodesOf(ip)) {
		node, err := kube.Find[corev1.Node](ctx, r.Client, name)
		if l.err = errors.Join(l.err, err); node != nil {
			l.addStandbyWatchers(ctx, node)
			l.addSeekers(ctx, node)
		}
	}
	if follow := ip.Spec.FollowPod; follow != nil {
		l.add(ctx, kube.ByTrait, anyIP, kube.Serving(client.ObjectKey{Namespace: follow.Namespace, Name: ip.Name}))
	}
	return l.requests, l.err
}

func needChanged(old, current *v1alpha1.ExternalIP) bool {
	return kube.FindsNoVacantNode(old) != kube.FindsNoVacantNode(current) || kube.SpecChanged(old, current)
}

// inTheWayOf finds those that may have to leave a node for ip, because they serve nothing there.
func (r *Reconciler) inTheWayOf(ctx context.Context, ip *v1alpha1.ExternalIP) ([]reconcile.Request, error) {
	l := r.lookups()
	if kube.FindsNoVacantNode(ip) {
		l.add(ctx, kube.ByTrait, anyIP, kube.UnreadyOnNode)
	}
	return l.requests, l.err
}

func refusalsChanged(old, current *v1alpha1.ExternalIP) bool {
	return records.RefusedNodes(&old.Status) != records.RefusedNodes(&current.Status)
}

// heldBy finds those that may wait because ip has left a node which the cloud refuses an external IP.
func (r *Reconciler) heldBy(ctx context.Context, ip *v1alpha1.ExternalIP) ([]reconcile.Request, error) {
	if records.RefusedNodes(&ip.Status) == 0 {
		return nil, nil
	}
	var all v1alpha1.ExternalIPList
	err := r.Client.List(ctx, &all, client.UnsafeDisableDeepCopy)
	waiting := slices.DeleteFunc(all.Items, func(ip v1alpha1.ExternalIP) bool { return !unready(&ip) })
	return kube.RequestsFor(waiting), err
}

func (r *Reconciler) concernedByNode(ctx context.Context, node *corev1.Node) ([]reconcile.Request, error) {
	l := r.lookups()
	instance, _ := r.Cloud.InstanceID(node)
	l.add(ctx, kube.ByNode, anyIP, node.Name)
	l.add(ctx, kube.ByInstance, anyIP, instance)
	l.addStandbyWatchers(ctx, node)
	l.addSeekers(ctx, node)
	return l.requests, l.err
}

func (r *Reconciler) concernedByPod(ctx context.Context, pod *corev1.Pod) ([]reconcile.Request, error) {
	l := r.lookups()
	l.addMeantBy(ctx, pod, anyIP)
	l.add(ctx, kube.ByNode, func(ip *v1alpha1.ExternalIP) bool {
		return unready(ip) && !ip.BindsToPod() || ip.OnPod() && records.BindingOf(&ip.Status).PodUID == pod.UID
	}, pod.Spec.NodeName)
	return l.requests, l.err
}

func pausedChanged(old, current *v1alpha1.ExternalIPPool) bool {
	return old.Spec.Paused != current.Spec.Paused
}

func (r *Reconciler) membersOf(ctx context.Context, pool *v1alpha1.ExternalIPPool) ([]reconcile.Request, error) {
	members, err := kube.ByTrait.IPs(ctx, r.Client, kube.Membership(pool.Name))
	return kube.RequestsFor(members), err
}

func (r *Reconciler) watchCloud(ctx context.Context, queue kube.Queue) error {
	r.Inventory.Subscribe(func(change inventory.Change) {
		requests, err := r.concernedByCloud(ctx, change)
		if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot tell whom a change in the cloud concerns")
		}
		if change.Everything { // A new leader first looks for addresses whose pods have gone.
			l := r.lookups()
			l.add(ctx, kube.ByTrait, anyIP, kube.OnPod)
			kube.Enqueue(queue, false, l.requests)
		}
		kube.Enqueue(queue, change.Everything, requests)
	})
	return nil
}

func (r *Reconciler) concernedByCloud(ctx context.Context, change inventory.Change) ([]reconcile.Request, error) {
	if change.Everything {
		var all v1alpha1.ExternalIPList
		err := r.Client.List(ctx, &all, client.UnsafeDisableDeepCopy)
		return kube.RequestsFor(all.Items), err
	}
	l := r.lookups()
	for _, address := range change.Versions {
		l.add(ctx, kube.ByAddress, anyIP, address.Refs()...)
		if address.Tags[v1alpha1.TagCluster] == r.ClusterID {
			l.requests = append(l.requests, kube.Requests(address.Tags[v1alpha1.TagName])...)
		}
	}
	for _, instance := range change.Instances {
		nodes, err := kube.ByInstance.Nodes(ctx, r.Client, instance)
		l.err = errors.Join(l.err, err)
		for i := range nodes {
			l.add(ctx, kube.ByNode, unready, nodes[i].Name)
			l.addStandbyWatchers(ctx, &nodes[i])
			l.addSeekers(ctx, &nodes[i])
		}
	}
	return l.requests, l.err
}
