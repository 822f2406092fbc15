package kube

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/placement"
)

type pointer[T any] interface {
	*T
	client.Object
}

// Find returns the cluster-scoped object of that name, or nil if there is none.
func Find[T any, P pointer[T]](ctx context.Context, reader client.Reader, name string) (P, error) {
	if name == "" {
		return nil, nil
	}
	object := P(new(T))
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// Demand reads every pool.
func Demand(ctx context.Context, reader client.Reader) (placement.Demand, error) {
	var pools v1alpha1.ExternalIPPoolList
	err := reader.List(ctx, &pools, client.UnsafeDisableDeepCopy)
	return placement.NewDemand(pools.Items), err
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

// Requests names cluster-scoped objects, leaving out empty names.
func Requests(names ...string) (requests []reconcile.Request) {
	for _, name := range names {
		if name != "" {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Name: name}})
		}
	}
	return requests
}

// RequestsFor names the objects of a list.
func RequestsFor[T any, P pointer[T]](items []T) []reconcile.Request {
	requests := make([]reconcile.Request, len(items))
	for i := range items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(P(&items[i]))
	}
	return requests
}
