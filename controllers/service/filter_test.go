package service

import (
	"context"
	"testing"
	"testing/synctest"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"externalip.dev/operator/api/v1alpha1"
)

// synctest also fails if a goroutine outlives the watch.
func TestOnlyServicesThatAskReachTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, all, other := NewWithT(t), watch.NewRaceFreeFake(), &corev1.Service{}
		ours := &corev1.Service{Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, LoadBalancerClass: new(v1alpha1.LoadBalancerClass),
		}}
		source := filtered(&toolscache.ListWatch{
			ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
				return &corev1.ServiceList{Items: []corev1.Service{*other, *ours}}, nil
			},
			WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
				return all, nil
			},
		}, concernsUs)
		g.Expect(source.ListWithContext(t.Context(), metav1.ListOptions{})).To(HaveField("Items", ConsistOf(*ours)))

		events, err := source.WatchWithContext(t.Context(), metav1.ListOptions{})
		g.Expect(err).NotTo(HaveOccurred())
		all.Add(other)
		all.Add(ours)
		all.Modify(other)
		all.Action(watch.Bookmark, other)
		all.Modify(ours) // This one is never read.
		g.Expect(<-events.ResultChan()).To(Equal(watch.Event{Type: watch.Added, Object: ours}))
		g.Expect(<-events.ResultChan()).To(Equal(watch.Event{Type: watch.Deleted, Object: other}))
		g.Expect(<-events.ResultChan()).To(HaveField("Type", watch.Bookmark))
		events.Stop()
		synctest.Wait()
		g.Expect(all.IsStopped()).To(BeTrue())
	})
}
