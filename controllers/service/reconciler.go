// Package service makes a Service of our class reachable on the address of a claim.
//
// The cloud translates an address, so packets reach a node with its private IP as their destination. kube-proxy takes
// those for a Service only if that IP is in the Service's status. The user's Service must show the public IP alone, so
// the private one goes into a companion: a Service in the operator's namespace, with the same ports and endpoints.
//
// Several Services may use one claim, so a pass handles a claim with all its Services, even if it does not exist yet.
package service

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/timing"
)

const (
	workers = 16
	// passTimeout ends the wait for a cache that cannot load, such as for want of a permission.
	passTimeout = time.Minute
)

// Reconciler writes a Service's status, its claim and its companion.
type Reconciler struct {
	kube.Cluster
	Timing timing.Timing
	// Namespace is where companions go.
	Namespace string
	// ProxyMode is what the administrator says. It counts where the cluster does not show the mode.
	ProxyMode ProxyMode

	writes        kube.Turns
	busy          busyWorkers
	lastProxyMode lastProxyMode
	startCaches   func() (*caches, error)
	// mu is held for reading throughout a pass, so that no companion appears while the caches are being stopped.
	mu sync.RWMutex
	// caches is nil while no Service needs them.
	caches *caches
}

func (r *Reconciler) companions() companions {
	return companions{namespace: r.Namespace, scope: r.Scope}
}

// These start the name in a request for a claim, or for the Services that name an IP. Any other is for one Service.
const (
	claimPrefix = "claim/"
	ipPrefix    = "ip/"
)

func requestForClaim(key types.NamespacedName) reconcile.Request {
	return reconcile.Request{NamespacedName: types.NamespacedName{Namespace: key.Namespace,
		Name: claimPrefix + key.Name}}
}

// Reconcile handles a claim, a Service, or the caches.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	if request == cachesRequest {
		return kube.Result(r.startOrStopCaches(ctx))
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.caches == nil {
		return reconcile.Result{}, nil
	}
	if strings.HasPrefix(request.Name, ipPrefix) {
		services, err := r.servicesBy(ctx, request.Namespace, request.Name)
		kube.Enqueue(r.caches.queue, false, kube.RequestsFor(services))
		return kube.Result(time.Time{}, err)
	}
	name, forClaim := strings.CutPrefix(request.Name, claimPrefix)
	if !forClaim {
		return kube.Result(time.Time{}, r.reconcileService(ctx, request.NamespacedName))
	}
	if !r.busy.take(request.Namespace) {
		return reconcile.Result{RequeueAfter: workerRetry}, nil
	}
	defer r.busy.release(request.Namespace)
	ctx = kube.UrgentIf(ctx, func() bool { return r.countWrite(request.Namespace) })
	recheck, err := r.reconcileClaim(ctx, types.NamespacedName{Namespace: request.Namespace, Name: name})
	if errors.Is(err, errNotSynced) {
		// That Service may leave before its cache has loaded, and then nothing would wake the others.
		return reconcile.Result{RequeueAfter: r.Timing.Fresh}, nil
	}
	return kube.Result(recheck, err)
}

// reconcileService wakes the claims that a Service uses or has used. If it asks for no address, it removes what was
// made for it.
func (r *Reconciler) reconcileService(ctx context.Context, key types.NamespacedName) error {
	service, err := kube.FindIn[corev1.Service](ctx, r.caches.services, key)
	if err != nil {
		return err
	}
	used, err := r.claimsBy(ctx, key.Namespace, usedBy(key.Name))
	if err != nil {
		return err
	}
	for i := range used {
		r.caches.queue.Add(requestForClaim(client.ObjectKeyFromObject(&used[i])))
	}
	if service != nil && wantsAddress(service) {
		claim, err := r.claimKeyOf(ctx, service)
		r.caches.queue.Add(requestForClaim(claim))
		return err
	}
	if service != nil && lacksClass(service) {
		err = r.announceMissingClass(ctx, service)
	}
	return errors.Join(err, r.forget(ctx, key))
}

// announceMissingClass writes no status, which is another controller's.
func (r *Reconciler) announceMissingClass(ctx context.Context, service *corev1.Service) error {
	pool, err := kube.Find[v1alpha1.ExternalIPPool](ctx, r.Client, input{service: service}.askedPool())
	if err == nil && r.handles(input{pool: pool}) {
		r.Events.Announce(service, classMissing(service))
	}
	return err
}

func (r *Reconciler) forget(ctx context.Context, service types.NamespacedName) error {
	r.caches.forgetSources(service)
	companion, err := kube.FindIn[corev1.Service](ctx, r.caches.own, r.companions().keyFor(service))
	if err != nil {
		return err
	}
	return r.removeCompanion(ctx, service, companion)
}

func (r *Reconciler) reconcileClaim(ctx context.Context, key types.NamespacedName) (recheck time.Time, err error) {
	g, err := r.gather(ctx, key)
	if err != nil {
		return recheck, err
	}
	for _, service := range g.elsewhere {
		if err := r.forget(ctx, service); err != nil {
			return recheck, err
		}
	}
	if len(g.services) == 0 {
		if len(g.elsewhere) == 0 {
			recheck, err = r.deleteRestoredClaim(ctx, g.claim)
		}
		return recheck, errors.Join(err, r.saveUnusedClaim(ctx, g))
	}
	// No watch tells when kube-proxy's mode changes, or when the API server would stop refusing a write.
	return r.Timing.Now().Add(r.Timing.Resync), r.serve(ctx, g)
}

// handles reports whether a Service is this installation's, which its pool decides. Where the pool does not exist, an
// installation with a filter only finishes with a Service that it has served.
func (r *Reconciler) handles(in input) bool {
	if in.pool != nil {
		return r.Scope.Has(in.pool)
	}
	return r.Scope == "" || in.companion != nil
}
