package kube

import (
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/internal/timing"
)

// Component names the operator in Events, and starts the name of its Lease.
const Component = "externalip-operator"

// Cluster is a controller's access to Kubernetes.
type Cluster struct {
	// Client reads from the cache.
	Client client.Client
	// Live reads from the API server.
	Live   client.Reader
	Events *Announcer
	Scope  Scope
}

// NewCluster returns the access that a manager gives.
func NewCluster(mgr manager.Manager, scope Scope) Cluster {
	return Cluster{
		Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Scope: scope,
		Events: NewAnnouncer(mgr.GetEventRecorder(Component), mgr.GetScheme()),
	}
}

// maxBackoff bounds how long work that failed waits once the API server is back. The default is a quarter of an hour.
const maxBackoff = 10 * time.Second

// NewController starts a controller's definition.
func NewController(mgr manager.Manager, name string, workers int, intervals timing.Timing) *builder.Builder {
	return builder.ControllerManagedBy(mgr).Named(name).WithOptions(ControllerOptions(workers, intervals))
}

// ControllerOptions are those that NewController sets.
func ControllerOptions(workers int, intervals timing.Timing) controller.Options {
	const retriesPerPoll = 10 // The first retry is quick, since most follow a cache that is a moment behind.
	firstDelay, maxDelay := intervals.Poll/retriesPerPoll, min(intervals.Resync, maxBackoff)
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstDelay, maxDelay)
	return controller.Options{MaxConcurrentReconciles: workers, RateLimiter: backoff}
}
