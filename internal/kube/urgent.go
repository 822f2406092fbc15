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
func Urgent(ctx context.Context) context.Context { return UrgentIf(ctx, func() bool { return true }) }

// UrgentIf returns a context for each of whose writes a function decides that.
func UrgentIf(ctx context.Context, admit func() bool) context.Context {
	return context.WithValue(ctx, urgentKey{}, admit)
}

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
	admit, mayBeUrgent := ctx.Value(urgentKey{}).(func() bool)
	if request.Method == http.MethodGet || mayBeUrgent && admit() {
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

// Urgency reports whether a request goes before others. One that is delayed keeps that answer until it is due.
type Urgency func(request reconcile.Request, delayed bool) bool

// UrgentFirst is for a controller's option NewQueue. No request is urgent in a resync.
func UrgentFirst(isUrgent Urgency) func(string, workqueue.TypedRateLimiter[reconcile.Request]) Queue {
	return func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) Queue {
		queue := priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) { o.RateLimiter = limiter })
		return urgentFirst{queue, isUrgent}
	}
}

type urgentFirst struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	isUrgent Urgency
}

func (q urgentFirst) Add(request reconcile.Request) { q.AddWithOpts(priorityqueue.AddOpts{}, request) }

func (q urgentFirst) AddWithOpts(options priorityqueue.AddOpts, requests ...reconcile.Request) {
	given := ptr.Deref(options.Priority, 0)
	// A delayed request inherits the priority of the pass before, which may have been a resync.
	delayed := options.After > 0 || options.RateLimited
	resync := given < 0 && !delayed
	for _, request := range requests {
		options.Priority = new(min(given, 0))
		if !resync && q.isUrgent(request, delayed) {
			options.Priority = new(1)
		}
		q.PriorityQueue.AddWithOpts(options, request)
	}
}
