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
)

// errNotSynced ends a pass that needs a cache which is still loading. The cache wakes the Service when it has loaded.
var errNotSynced = errors.New("a cache has not synced")

// caches are apart from the manager's, which can neither start late nor watch the slices of single Services.
type caches struct {
	// ctx ends them all.
	ctx   context.Context
	stop  context.CancelFunc
	mgr   manager.Manager
	queue kube.Queue
	// unneededSince is zero while a pool or a Service needs them.
	unneededSince time.Time

	// services has those that ask for an address, and own has the companions and their slices.
	services, own cache.Cache

	mu sync.Mutex
	// sources has a cache for the slices of each Service that has a claim. All of a cluster's slices would be many,
	// and change often.
	sources map[types.NamespacedName]*sourceCache
}

type sourceCache struct {
	cache.Cache
	stop   context.CancelFunc
	synced chan struct{}
}

// startCaches does not wait for them to load.
func startCaches(ctx context.Context, mgr manager.Manager, own companions, queue kube.Queue) (_ *caches, err error) {
	c := &caches{mgr: mgr, queue: queue, sources: map[types.NamespacedName]*sourceCache{}}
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
	c.own, err = c.start(c.ctx, within(own.namespace, selector), ownChanged,
		&corev1.Service{}, &discoveryv1.EndpointSlice{})
	if err != nil {
		return nil, err
	}
	serviceChanged := func(object client.Object) { c.wake(client.ObjectKeyFromObject(object)) }
	if c.services, err = c.start(c.ctx, onlyAsking, serviceChanged, &corev1.Service{}); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *caches) wake(service types.NamespacedName) {
	c.queue.Add(reconcile.Request{NamespacedName: service})
}

func within(namespace string, selector labels.Selector) func(*cache.Options) {
	return func(options *cache.Options) {
		options.DefaultNamespaces = map[string]cache.Config{namespace: {LabelSelector: selector}}
	}
}

func onlyAsking(options *cache.Options) {
	newInformer := options.NewInformer
	options.NewInformer = func(
		source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers,
	) toolscache.SharedIndexInformer {
		return newInformer(filtered(toolscache.ToListerWatcherWithContext(source)), example, resync, indexers)
	}
}

func (c *caches) start(
	ctx context.Context, narrow func(*cache.Options), changed changeHandler, kinds ...client.Object,
) (cache.Cache, error) {
	options, err := kube.CacheOptions()
	if err != nil {
		return nil, err
	}
	options.HTTPClient, options.Scheme, options.Mapper = c.mgr.GetHTTPClient(), c.mgr.GetScheme(), c.mgr.GetRESTMapper()
	options.ByObject = nil
	narrow(&options)
	made, err := cache.New(c.mgr.GetConfig(), options)
	if err != nil {
		return nil, err
	}
	for _, kind := range kinds {
		informer, err := made.GetInformer(ctx, kind)
		if err != nil {
			return nil, err
		}
		if _, err := informer.AddEventHandler(changed); err != nil {
			return nil, err
		}
	}
	go func() {
		if err := made.Start(ctx); err != nil {
			log.FromContext(ctx).Error(err, "Cannot start a cache")
		}
	}()
	return made, nil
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

// sourcesOf returns a Service's IPv4 slices, which the caller must not change. They are watched from then on.
func (c *caches) sourcesOf(ctx context.Context, service types.NamespacedName) ([]discoveryv1.EndpointSlice, error) {
	source, err := c.watchSources(service)
	if err != nil {
		return nil, err
	}
	select {
	case <-source.synced:
	default:
		return nil, errNotSynced
	}
	var all discoveryv1.EndpointSliceList
	err = source.List(ctx, &all, client.UnsafeDisableDeepCopy)
	var ipv4 []discoveryv1.EndpointSlice
	for _, slice := range all.Items {
		if slice.AddressType == discoveryv1.AddressTypeIPv4 {
			ipv4 = append(ipv4, slice)
		}
	}
	return ipv4, err
}

func (c *caches) watchSources(service types.NamespacedName) (*sourceCache, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if source := c.sources[service]; source != nil {
		return source, nil
	}
	ctx, stop := context.WithCancel(c.ctx)
	selector := labels.SelectorFromSet(labels.Set{discoveryv1.LabelServiceName: service.Name})
	started, err := c.start(ctx, within(service.Namespace, selector), func(client.Object) { c.wake(service) },
		&discoveryv1.EndpointSlice{})
	if err != nil {
		stop()
		return nil, err
	}
	source := &sourceCache{Cache: started, stop: stop, synced: make(chan struct{})}
	c.sources[service] = source
	go func() {
		if started.WaitForCacheSync(ctx) {
			close(source.synced)
			c.wake(service)
		}
	}()
	return source, nil
}

func (c *caches) forgetSources(service types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if source := c.sources[service]; source != nil {
		source.stop()
		delete(c.sources, service)
	}
}
