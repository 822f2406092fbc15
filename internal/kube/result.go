package kube

import (
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/internal/timing"
)

// Behind reports whether a cached object is older than the version that we last wrote.
func Behind(cached client.Object, written string) bool {
	order, err := resourceversion.CompareResourceVersion(cached.GetResourceVersion(), written)
	return err == nil && order < 0
}

// ErrBehind means that the cache has yet to show a change.
var ErrBehind = errors.New("the cache is behind")

// Result ends a pass. A stale cache is no error, but the pass is retried with backoff: the change that it lacks
// may be one that the controller's watch ignores.
func Result(recheck time.Time, err error) (reconcile.Result, error) {
	switch {
	case apierrors.IsConflict(err), errors.Is(err, ErrBehind):
		return reconcile.Result{Requeue: true}, nil // The only way to back off without logging an error.
	case err != nil:
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return reconcile.Result{RequeueAfter: timing.Until(recheck)}, nil
}
