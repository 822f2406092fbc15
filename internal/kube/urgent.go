package kube

import (
	"context"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// This file lets a failover go before all other work, in a controller's queue and at the API server.

const (
	// ordinaryWrites may be at the API server at once. More would only wait there, and an urgent write behind them.
	ordinaryWrites = 6
	// slowWrite is when a write stops counting, so that a distant API server or a slow webhook holds up no others.
	slowWrite = 50 * time.Millisecond
)

type urgentKey struct{}

// Urgent returns a context whose writes wait for no others.
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgentKey{}, true) }

// LimitWrites wraps the transport of a client, so that writes take turns unless they are Urgent.
func LimitWrites(next http.RoundTripper) http.RoundTripper {
	return &writeLimiter{next: next, sent: make(chan struct{}, ordinaryWrites)}
}

type writeLimiter struct {
	next http.RoundTripper
	sent chan struct{}
}

func (l *writeLimiter) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if request.Method == http.MethodGet || ctx.Value(urgentKey{}) != nil {
		return l.next.RoundTrip(request)
	}
	select {
	case l.sent <- struct{}{}:
		done := sync.OnceFunc(func() { <-l.sent })
		defer done()
		defer time.AfterFunc(slowWrite, done).Stop()
	case <-ctx.Done(): // The next transport says so, and closes the body.
	}
	return l.next.RoundTrip(request)
}

// UrgentFirst is for a controller's option NewQueue. The requests that isUrgent picks go before all others, except in
// a resync.
func UrgentFirst(
	isUrgent func(reconcile.Request) bool,
) func(string, workqueue.TypedRateLimiter[reconcile.Request]) Queue {
	return func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) Queue {
		queue := priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) { o.RateLimiter = limiter })
		return urgentFirst{queue, isUrgent}
	}
}

type urgentFirst struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	isUrgent func(reconcile.Request) bool
}

func (q urgentFirst) Add(request reconcile.Request) { q.AddWithOpts(priorityqueue.AddOpts{}, request) }

func (q urgentFirst) AddWithOpts(options priorityqueue.AddOpts, requests ...reconcile.Request) {
	given := ptr.Deref(options.Priority, 0)
	// A delayed request inherits the priority of the pass before, which may have been a resync.
	resync := given < 0 && options.After == 0 && !options.RateLimited
	for _, request := range requests {
		options.Priority = new(min(given, 0))
		if !resync && q.isUrgent(request) {
			options.Priority = new(1)
		}
		q.PriorityQueue.AddWithOpts(options, request)
	}
}
