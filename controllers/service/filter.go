package service

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
)

// filter reports whether a cache is to have an object. It also sees those that were deleted.
type filter func(object runtime.Object, deleted bool) bool

// filtered keeps objects out of a cache that the API server cannot select, such as the Services of other classes.
func filtered(source toolscache.ListerWatcherWithContext, keep filter) *toolscache.ListWatch {
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			page, err := source.ListWithContext(ctx, options)
			if err != nil {
				return nil, err
			}
			items, err := meta.ExtractList(page)
			if err != nil {
				return nil, err
			}
			return page, meta.SetList(page,
				slices.DeleteFunc(items, func(o runtime.Object) bool { return !keep(o, false) }))
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			all, err := source.WatchWithContext(ctx, options)
			if err != nil {
				return nil, err
			}
			return filterWatch(all, keep), nil
		},
	}
}

// filterWatch does what watch.Filter would, without leaving a goroutine behind when it is stopped.
func filterWatch(all watch.Interface, keep filter) watch.Interface {
	events := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(events)
	go func() {
		<-proxy.StopChan()
		all.Stop()
	}()
	go func() {
		defer close(events)
		for event := range all.ResultChan() {
			isObject := event.Type != watch.Bookmark && event.Type != watch.Error
			if isObject && !keep(event.Object, event.Type == watch.Deleted) {
				if event.Type == watch.Added {
					continue
				}
				event.Type = watch.Deleted // It may have been kept until now.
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
