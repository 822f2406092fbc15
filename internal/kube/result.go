package kube

import (
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/internal/timing"
)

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

// IsRefusal reports whether a quota, a policy or a lack of permission stands in the way of a write, so that a retry
// will not help.
func IsRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}
