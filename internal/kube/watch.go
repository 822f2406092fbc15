package kube

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
)

// Queue is a controller's work queue.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Watch wakes the requests that concerns names, for both versions of an object. If changed is not nil, it
// filters updates.
func Watch[T any, P Object[T]](
	from cache.Cache, changed func(old, current P) bool, concerns func(context.Context, P) ([]reconcile.Request, error),
) source.Source {
	wake := handler.TypedEnqueueRequestsFromMapFunc(func(ctx context.Context, object P) []reconcile.Request {
		requests, err := concerns(ctx, object)
		if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot tell whom a change concerns",
				"changed", client.ObjectKeyFromObject(object))
		}
		return requests
	})
	return source.Kind(from, P(new(T)), wake, predicate.TypedFuncs[P]{
		UpdateFunc: func(e event.TypedUpdateEvent[P]) bool {
			return changed == nil || e.ObjectOld.GetUID() != e.ObjectNew.GetUID() || changed(e.ObjectOld, e.ObjectNew)
		},
	})
}

// Itself is the concern of a controller for its own kind.
func Itself[P client.Object](_ context.Context, object P) ([]reconcile.Request, error) {
	return []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(object)}}, nil
}

// NodeChanged ignores heartbeats.
func NodeChanged(old, current *corev1.Node) bool {
	return !maps.Equal(old.Labels, current.Labels) || !maps.Equal(old.Annotations, current.Annotations) ||
		!old.DeletionTimestamp.Equal(current.DeletionTimestamp) ||
		!equality.Semantic.DeepEqual(old.Spec, current.Spec) || !equality.Semantic.DeepEqual(old.Status, current.Status)
}

// SpecChanged ignores status.
func SpecChanged[P client.Object](old, current P) bool {
	return old.GetGeneration() != current.GetGeneration() || !maps.Equal(old.GetLabels(), current.GetLabels())
}

// LocationChanged ignores all but the address of an ExternalIP, and where it is.
func LocationChanged(old, current *v1alpha1.ExternalIP) bool {
	a, b := &old.Status, &current.Status
	return SpecChanged(old, current) || a.PublicIPAddress != b.PublicIPAddress || a.NodeName != b.NodeName ||
		a.InstanceID != b.InstanceID || old.OnPod() != current.OnPod() || records.Lost(a) != records.Lost(b)
}

// Enqueue adds requests, behind all other work if they are only a resync.
func Enqueue(queue Queue, resync bool, requests []reconcile.Request) {
	if prioritised, ok := queue.(priorityqueue.PriorityQueue[reconcile.Request]); ok && resync {
		prioritised.AddWithOpts(priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, requests...)
		return
	}
	for _, request := range requests {
		queue.Add(request)
	}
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
func RequestsFor[T any, P Object[T]](items []T) []reconcile.Request {
	requests := make([]reconcile.Request, len(items))
	for i := range items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(P(&items[i]))
	}
	return requests
}
