package externalip

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/internal/kube"
)

func TestAnAddressThatMayFailOverGoesFirstInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, r := NewWithT(t), &Reconciler{memories: map[string]*memory{"serving": {mayFailOver: true}}}
		queue := r.newQueue("", workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
		defer queue.ShutDown()
		drain := func() (names []string) {
			time.Sleep(time.Minute)
			for queue.Len() > 0 {
				request, _ := queue.Get()
				queue.Done(request)
				names = append(names, request.Name)
			}
			return names
		}
		kube.Enqueue(queue, false, kube.Requests("new", "serving"))
		g.Expect(drain()).To(HaveExactElements("serving", "new"))

		kube.Enqueue(queue, true, kube.Requests("serving"))
		kube.Enqueue(queue, false, kube.Requests("new"))
		g.Expect(drain()).To(HaveExactElements("new", "serving"), "a resync is no cause for haste")

		kube.Enqueue(queue, false, kube.Requests("new"))
		afterResync := priorityqueue.AddOpts{After: time.Second, Priority: new(handler.LowPriority)}
		queue.(servingFirst).AddWithOpts(afterResync, kube.Requests("serving")...)
		g.Expect(drain()).To(HaveExactElements("serving", "new"), "a failover that is due is")
	})
}
