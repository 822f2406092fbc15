package service

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
)

// filtered keeps the Services that ask for no address out of a cache. The API server cannot select by class.
func filtered(source toolscache.ListerWatcherWithContext) *toolscache.ListWatch {
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			page, err := source.ListWithContext(ctx, options)
			if list, ok := page.(*corev1.ServiceList); ok && err == nil {
				// The clone lets go of the memory of the rest.
				list.Items = slices.Clone(slices.DeleteFunc(list.Items, func(s corev1.Service) bool {
					return !asksForAddress(&s)
				}))
			}
			return page, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			all, err := source.WatchWithContext(ctx, options)
			if err != nil {
				return nil, err
			}
			return filterWatch(all), nil
		},
	}
}

// filterWatch does what watch.Filter would, without leaving a goroutine behind when it is stopped.
func filterWatch(all watch.Interface) watch.Interface {
	events := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(events)
	go func() {
		<-proxy.StopChan()
		all.Stop()
	}()
	go func() {
		defer close(events)
		for event := range all.ResultChan() {
			if service, ok := event.Object.(*corev1.Service); ok && !asksForAddress(service) {
				switch event.Type {
				case watch.Added:
					continue
				case watch.Modified:
					event.Type = watch.Deleted // It may have asked until now.
				default:
				}
			}
			select {
			case events <- event:
			case <-proxy.StopChan():
				return
			}
		}
	}()
	return proxy
}
