// Package service makes a Service of our class reachable on the address of a claim.
//
// The cloud translates an address, so packets reach a node with its private IP as their destination. kube-proxy takes
// those for a Service only if that IP is in the Service's status. The user's Service must show the public IP alone, so
// the private one goes into a companion: a Service in the operator's namespace, with the same ports and endpoints.
package service

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/timing"
)

const (
	workers = 4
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

// Reconcile serves one Service, or removes what was made for it.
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
	recheck, err := r.reconcile(ctx, request.NamespacedName)
	if errors.Is(err, errNotSynced) {
		return reconcile.Result{}, nil
	}
	return kube.Result(recheck, err)
}

func (r *Reconciler) reconcile(ctx context.Context, key types.NamespacedName) (recheck time.Time, err error) {
	in, err := r.gather(ctx, key)
	if err != nil {
		return recheck, err
	}
	if in.service == nil || in.service.DeletionTimestamp != nil {
		r.caches.forgetSources(key)
		return recheck, errors.Join(r.removeCompanion(ctx, key, in.companion), r.removeClaimOfNoService(ctx, in.claim))
	}
	if !r.handles(in) {
		r.caches.forgetSources(key)
		return recheck, r.removeCompanion(ctx, key, in.companion)
	}
	in.proxyMode = r.proxyMode(ctx)
	// No watch tells when kube-proxy's mode changes, or when the API server would stop refusing a write.
	return r.Timing.Now().Add(r.Timing.Resync), r.serve(ctx, in)
}

func (r *Reconciler) gather(ctx context.Context, key types.NamespacedName) (in input, err error) {
	if in.service, err = kube.FindIn[corev1.Service](ctx, r.caches.services, key); err != nil {
		return in, err
	}
	if in.companion, err = kube.FindIn[corev1.Service](ctx, r.caches.own, r.companions().keyFor(key)); err != nil {
		return in, err
	}
	if in.claim, err = kube.FindIn[v1alpha1.ExternalIPClaim](ctx, r.Client, key); err != nil || in.service == nil {
		return in, err
	}
	if in.ownsClaim() {
		if in.member, err = lookup.MemberOf(ctx, r.Client, in.claim); err != nil {
			return in, err
		}
	}
	in.pool, err = kube.Find[v1alpha1.ExternalIPPool](ctx, r.Client, in.poolName())
	return in, err
}

// handles reports whether a Service is this installation's, which its pool decides. Where the pool does not exist, an
// installation with a filter only finishes with a Service that it has served.
func (r *Reconciler) handles(in input) bool {
	if in.pool != nil {
		return r.Scope.Has(in.pool)
	}
	return r.Scope == "" || in.companion != nil
}
