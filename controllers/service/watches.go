package service

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
)

// cachesRequest asks whether Services are to be watched at all. No Service has its empty name.
var cachesRequest = reconcile.Request{}

// SetupWithManager registers the controller.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	if err := kube.AddIndex(context.Background(), mgr.GetFieldIndexer(), byKey, keysOfClaim); err != nil {
		return err
	}
	onDemand := func(ctx context.Context, queue kube.Queue) error {
		r.startCaches = func() (*caches, error) { return startCaches(ctx, mgr, r.companions(), queue, r.Timing) }
		queue.Add(cachesRequest)
		return nil
	}
	cache := mgr.GetCache()
	options := kube.ControllerOptions(workers, r.Timing)
	options.NewQueue = kube.UrgentFirst(r.isUrgent)
	return kube.NewController(mgr, "service", workers, r.Timing).WithOptions(options).
		WatchesRawSource(source.Func(onDemand)).
		WatchesRawSource(kube.Watch(cache, kube.SpecChanged, concernedByPool)).
		WatchesRawSource(kube.Watch(cache, nil, concernedByClaim)).
		WatchesRawSource(kube.Watch(cache, nil, concernedByMember)).
		Complete(r)
}

func concernedByPool(context.Context, *v1alpha1.ExternalIPPool) ([]reconcile.Request, error) {
	return []reconcile.Request{cachesRequest}, nil
}

// concernedByClaim also wakes its Services, which have to ask for another claim once it has gone. So do those that name
// its IP, and that it has yet to record.
func concernedByClaim(_ context.Context, claim *v1alpha1.ExternalIPClaim) ([]reconcile.Request, error) {
	requests := []reconcile.Request{requestForClaim(client.ObjectKeyFromObject(claim))}
	for _, name := range slices.Concat(recordedUsers(claim), ipKeysOf(claim)) {
		key := client.ObjectKey{Namespace: claim.Namespace, Name: name}
		requests = append(requests, reconcile.Request{NamespacedName: key})
	}
	return requests, nil
}

func concernedByMember(_ context.Context, ip *v1alpha1.ExternalIP) ([]reconcile.Request, error) {
	if !ip.Claimed() {
		return nil, nil
	}
	return []reconcile.Request{requestForClaim(ip.Claim())}, nil
}

// startOrStopCaches watches Services while a pool allows them, or one is left that a pool allowed earlier. It goes on
// for one resync period more, in which the last Services are told why they have no address.
func (r *Reconciler) startOrStopCaches(ctx context.Context) (recheck time.Time, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.Timing.Now()
	needed, err := r.aPoolAllowsServices(ctx)
	if err == nil && !needed {
		needed, err = r.aServiceIsLeft(ctx)
		recheck = now.Add(r.Timing.Resync)
	}
	switch {
	case err != nil, !needed && r.caches == nil:
		return time.Time{}, err
	case r.caches == nil:
		if r.caches, err = r.startCaches(); err != nil {
			return time.Time{}, err
		}
	case needed:
		r.caches.unneededSince = time.Time{}
	case r.caches.unneededSince.IsZero():
		r.caches.unneededSince = now
	case now.Sub(r.caches.unneededSince) >= r.Timing.Resync:
		r.caches.stop()
		r.caches = nil
		return time.Time{}, nil
	}
	return recheck, r.wakeAll(ctx)
}

// wakeAll wakes the Services, since the rules of their pool may have changed, and the claims that were made for
// Services, since those may have changed while nothing watched them.
func (r *Reconciler) wakeAll(ctx context.Context) error {
	var (
		services corev1.ServiceList
		claims   v1alpha1.ExternalIPClaimList
	)
	r.caches.services.WaitForCacheSync(ctx) // If it fails, so does the list.
	r.caches.own.WaitForCacheSync(ctx)
	err := errors.Join(r.caches.services.List(ctx, &services, client.UnsafeDisableDeepCopy),
		r.Client.List(ctx, &claims, client.UnsafeDisableDeepCopy))
	requests := kube.RequestsFor(services.Items)
	for i := range claims.Items {
		if claim := &claims.Items[i]; claim.ForService() {
			requests = append(requests, requestForClaim(client.ObjectKeyFromObject(claim)))
		}
	}
	kube.Enqueue(r.caches.queue, false, requests)
	return err
}

func (r *Reconciler) aPoolAllowsServices(ctx context.Context) (bool, error) {
	var pools v1alpha1.ExternalIPPoolList
	err := r.Client.List(ctx, &pools, client.UnsafeDisableDeepCopy)
	allows := func(pool v1alpha1.ExternalIPPool) bool { return r.Scope.Has(&pool) && pool.ServiceRules() != nil }
	return slices.ContainsFunc(pools.Items, allows), err
}

// aServiceIsLeft looks for a member that serves a Service, or a companion.
func (r *Reconciler) aServiceIsLeft(ctx context.Context) (bool, error) {
	var ips v1alpha1.ExternalIPList
	err := r.Client.List(ctx, &ips, client.UnsafeDisableDeepCopy)
	servesOne := func(ip v1alpha1.ExternalIP) bool {
		floats := ip.Claimed() && ip.PlacementMode() == v1alpha1.PlacementFloating
		return r.Scope.Has(&ip) && (floats || ip.FollowsEndpoint())
	}
	if err != nil || slices.ContainsFunc(ips.Items, servesOne) {
		return true, err
	}
	selector, err := r.companions().selector()
	if err != nil {
		return false, err
	}
	var served corev1.ServiceList
	err = r.Live.List(ctx, &served, client.InNamespace(r.Namespace), client.MatchingLabelsSelector{Selector: selector})
	return len(served.Items) > 0, err
}
