package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

const (
	// maxEndpoints bounds what the Services of one namespace make us keep in memory and copy. Two Services with a pod
	// on each of 5,000 nodes take about half of it.
	maxEndpoints = 20000
	// sliceCost is what a slice counts beside its endpoints and ports, so that empty ones are bounded too.
	sliceCost = 10
)

// sources are a Service's IPv4 slices, which the caller must not change.
type sources struct {
	slices []discoveryv1.EndpointSlice
	// overflow says that some were left out, if that is so.
	overflow problems.Problem
}

// allowance is what the slices of one namespace have used of maxEndpoints.
type allowance struct {
	mu   sync.Mutex
	used int
	// caches counts those that share it. caches.mu guards that.
	caches int
}

// sourceCache has the slices of one Service. Its allowance's lock guards costs and overflowedAt.
type sourceCache struct {
	cache.Cache
	stop   context.CancelFunc
	synced chan struct{}

	allowance *allowance
	// costs has that of each slice in the cache. It is nil once the cache has stopped.
	costs        map[string]int
	overflowedAt time.Time
}

// admit reports whether there is room for a slice, in place of any earlier version. It trims the slice to what
// kube-proxy reads, and the names of its pods.
func (s *sourceCache) admit(slice *discoveryv1.EndpointSlice, deleted bool, now time.Time) (admitted, overflows bool) {
	s.allowance.mu.Lock()
	defer s.allowance.mu.Unlock()
	s.allowance.used -= s.costs[slice.Name]
	delete(s.costs, slice.Name)
	if deleted || s.costs == nil || slice.AddressType != discoveryv1.AddressTypeIPv4 {
		return false, false
	}
	cost := sliceCost + len(slice.Endpoints) + len(slice.Ports)
	if s.allowance.used+cost > maxEndpoints {
		s.overflowedAt = cmp.Or(s.overflowedAt, now)
		return false, true
	}
	s.allowance.used, s.costs[slice.Name] = s.allowance.used+cost, cost
	slice.Annotations, slice.OwnerReferences, slice.Finalizers = nil, nil, nil
	slice.Labels = map[string]string{discoveryv1.LabelServiceName: slice.Labels[discoveryv1.LabelServiceName]}
	for i, endpoint := range slice.Endpoints {
		slice.Endpoints[i] = discoveryv1.Endpoint{
			Addresses:  slices.Clone(endpoint.Addresses[:min(len(endpoint.Addresses), 1)]),
			Conditions: endpoint.Conditions, NodeName: endpoint.NodeName,
		}
		if pod := endpoint.TargetRef; pod != nil && pod.Kind == "Pod" && pod.Namespace == slice.Namespace {
			slice.Endpoints[i].TargetRef = &corev1.ObjectReference{Kind: "Pod", Name: pod.Name}
		}
	}
	return true, false
}

func (s *sourceCache) overflowed() time.Time {
	s.allowance.mu.Lock()
	defer s.allowance.mu.Unlock()
	return s.overflowedAt
}

// release gives back all that the slices cost.
func (s *sourceCache) release() {
	s.allowance.mu.Lock()
	defer s.allowance.mu.Unlock()
	for _, cost := range s.costs {
		s.allowance.used -= cost
	}
	s.costs = nil
}

// sourcesOf returns a Service's slices, which are watched from then on.
func (c *caches) sourcesOf(ctx context.Context, service types.NamespacedName) (found sources, err error) {
	source, err := c.watchSources(service)
	if err != nil {
		return found, err
	}
	select {
	case <-source.synced:
	default:
		return found, errNotSynced
	}
	if since := source.overflowed(); !since.IsZero() {
		if c.timing.Since(since) >= c.timing.Resync { // Only a new list shows whether they fit by now.
			c.forgetSources(service)
			return c.sourcesOf(ctx, service)
		}
		found.overflow = problems.Because(v1alpha1.ReasonTooManyEndpoints, fmt.Sprintf(
			"some endpoints get no traffic, because the Services of namespace %s have more than %d between them",
			service.Namespace, maxEndpoints)).WithRemedy("give those Services fewer endpoints")
	}
	var list discoveryv1.EndpointSliceList
	err = source.List(ctx, &list, client.UnsafeDisableDeepCopy)
	found.slices = list.Items
	return found, err
}

func (c *caches) watchSources(service types.NamespacedName) (_ *sourceCache, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if source := c.sources[service]; source != nil {
		return source, nil
	}
	ctx, stop := context.WithCancel(c.ctx)
	source := &sourceCache{
		stop: stop, synced: make(chan struct{}), costs: map[string]int{},
		allowance: cmp.Or(c.allowances[service.Namespace], &allowance{}),
	}
	keep := func(object runtime.Object, deleted bool) bool {
		slice, ok := object.(*discoveryv1.EndpointSlice)
		if !ok {
			return false
		}
		admitted, overflows := source.admit(slice, deleted, c.timing.Now())
		if overflows {
			c.wake(service)
		}
		return admitted
	}
	selector := labels.SelectorFromSet(labels.Set{discoveryv1.LabelServiceName: service.Name})
	if source.Cache, err = c.newCache(service.Namespace, selector, keep); err == nil {
		err = start(ctx, source.Cache, func(client.Object) { c.wake(service) }, &discoveryv1.EndpointSlice{})
	}
	if err != nil {
		stop()
		return nil, err
	}
	c.sources[service], c.allowances[service.Namespace] = source, source.allowance
	source.allowance.caches++
	go func() {
		if source.WaitForCacheSync(ctx) {
			close(source.synced)
			c.wake(service)
		}
	}()
	return source, nil
}

func (c *caches) forgetSources(service types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	source := c.sources[service]
	if source == nil {
		return
	}
	source.stop()
	source.release()
	delete(c.sources, service)
	if source.allowance.caches--; source.allowance.caches == 0 {
		delete(c.allowances, service.Namespace)
	}
}
