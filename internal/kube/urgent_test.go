package kube

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestAnUrgentRequestGoesFirstInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		newQueue := UrgentFirst(func(r reconcile.Request, _ bool) bool { return r.Name == "serving" })
		queue := newQueue("", workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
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
		Enqueue(queue, false, Requests("new", "serving"))
		g.Expect(drain()).To(HaveExactElements("serving", "new"))

		Enqueue(queue, true, Requests("serving"))
		Enqueue(queue, false, Requests("new"))
		g.Expect(drain()).To(HaveExactElements("new", "serving"), "a resync is no cause for haste")

		Enqueue(queue, false, Requests("new"))
		afterResync := priorityqueue.AddOpts{After: time.Second, Priority: new(handler.LowPriority)}
		queue.(urgentFirst).AddWithOpts(afterResync, Requests("serving")...)
		g.Expect(drain()).To(HaveExactElements("serving", "new"), "a failover that is due is")
	})
}

// hangingServer counts the requests that reach it, and answers none before their context ends.
type hangingServer struct{ reached atomic.Int64 }

func (s *hangingServer) RoundTrip(request *http.Request) (*http.Response, error) {
	s.reached.Add(1)
	<-request.Context().Done()
	return nil, request.Context().Err()
}

func TestOnlyOrdinaryWritesWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, server := NewWithT(t), &hangingServer{}
		transport := LimitWrites(server)
		reachedAfter := func(ctx context.Context, method string, count int) int {
			for range count {
				//nolint:bodyclose // There is no reply.
				go func() { _, _ = transport.RoundTrip(httptest.NewRequestWithContext(ctx, method, "/", nil)) }()
			}
			synctest.Wait()
			return int(server.reached.Swap(0))
		}
		g.Expect(reachedAfter(t.Context(), http.MethodPut, 100)).To(Equal(ordinaryWrites))
		g.Expect(reachedAfter(t.Context(), http.MethodGet, 100)).To(Equal(100))
		g.Expect(reachedAfter(Urgent(t.Context()), http.MethodPut, 100)).To(Equal(100))
		g.Expect(reachedAfter(UrgentIf(t.Context(), func() bool { return false }), http.MethodPut, 1)).To(BeZero())

		time.Sleep(slowWrite)
		g.Expect(reachedAfter(t.Context(), http.MethodPut, 0)).To(Equal(ordinaryWrites), "once the first ones hang")
	})
}
