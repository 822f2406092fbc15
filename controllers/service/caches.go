package service

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/timing"
)

// errNotSynced ends a pass that needs a cache which is still loading. The cache wakes the Service when it has loaded.
var errNotSynced = errors.New("a cache has not synced")

// caches are apart from the manager's, which can neither start late nor watch the slices of single Services.
type caches struct {
	// ctx ends them all.
	ctx    context.Context
	stop   context.CancelFunc
	mgr    manager.Manager
	queue  kube.Queue
	timing timing.Timing
	// unneededSince is zero while a pool or a Service needs them.
	unneededSince time.Time

	// services has those that ask for an address or seem to, and own has the companions and their slices.
	services, own cache.Cache

	mu sync.Mutex
	// sources has a cache for the slices of each Service that has a claim. All of a cluster's slices would be many,
	// and change often.
	sources    map[types.NamespacedName]*sourceCache
	allowances map[string]*allowance
}

// startCaches does not wait for them to load.
func startCaches(
	ctx context.Context, mgr manager.Manager, own companions, queue kube.Queue, intervals timing.Timing,
) (_ *caches, err error) {
	c := &caches{mgr: mgr, queue: queue, timing: intervals}
	c.sources, c.allowances = map[types.NamespacedName]*sourceCache{}, map[string]*allowance{}
	c.ctx, c.stop = context.WithCancel(ctx)
	defer func() {
		if err != nil {
			c.stop()
		}
	}()
	selector, err := own.selector()
	if err != nil {
		return nil, err
	}
	ownChanged := func(object client.Object) { c.wake(servedBy(object)) }
	if c.own, err = c.newCache(own.namespace, selector, nil); err != nil {
		return nil, err
	}
	if c.services, err = c.newCache(cache.AllNamespaces, nil, concernsUs); err != nil {
		return nil, err
	}
	serviceChanged := func(object client.Object) { c.wake(client.ObjectKeyFromObject(object)) }
	served := func(slice *discoveryv1.EndpointSlice) []string { return []string{servedBy(slice).String()} }
	return c, errors.Join(
		kube.AddIndex(c.ctx, c.own, byKey, served), kube.AddIndex(c.ctx, c.services, byKey, keysOfService),
		start(c.ctx, c.own, ownChanged, &corev1.Service{}, &discoveryv1.EndpointSlice{}),
		start(c.ctx, c.services, serviceChanged, &corev1.Service{}),
	)
}

func concernsUs(object runtime.Object, _ bool) bool {
	service, ok := object.(*corev1.Service)
	return ok && (asksForAddress(service) || lacksClass(service))
}

func (c *caches) wake(service types.NamespacedName) {
	c.queue.Add(reconcile.Request{NamespacedName: service})
}

// newCache takes nil for no selector, and for no filter.
func (c *caches) newCache(namespace string, selector labels.Selector, keep filter) (cache.Cache, error) {
	options, err := kube.CacheOptions()
	if err != nil {
		return nil, err
	}
	options.HTTPClient, options.Scheme, options.Mapper = c.mgr.GetHTTPClient(), c.mgr.GetScheme(), c.mgr.GetRESTMapper()
	options.ByObject, options.DefaultLabelSelector = nil, selector
	if namespace != cache.AllNamespaces {
		options.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	}
	if newInformer := options.NewInformer; keep != nil {
		options.NewInformer = func(
			source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers,
		) toolscache.SharedIndexInformer {
			return newInformer(filtered(toolscache.ToListerWatcherWithContext(source), keep), example, resync, indexers)
		}
	}
	return cache.New(c.mgr.GetConfig(), options)
}

func start(ctx context.Context, made cache.Cache, changed changeHandler, kinds ...client.Object) error {
	for _, kind := range kinds {
		informer, err := made.GetInformer(ctx, kind)
		if err != nil {
			return err
		}
		if _, err := informer.AddEventHandler(changed); err != nil {
			return err
		}
	}
	go func() {
		if err := made.Start(ctx); err != nil {
			log.FromContext(ctx).Error(err, "Cannot start a cache")
		}
	}()
	return nil
}

// changeHandler is an informer's handler for every event.
type changeHandler func(client.Object)

func (h changeHandler) OnAdd(item any, _ bool) { h.handle(item) }
func (h changeHandler) OnUpdate(_, item any)   { h.handle(item) }
func (h changeHandler) OnDelete(item any)      { h.handle(item) }

func (h changeHandler) handle(item any) {
	if tombstone, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
		item = tombstone.Obj
	}
	if object, ok := item.(client.Object); ok {
		h(object)
	}
}
