package inventory

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"

	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
)

// Priority says how urgent a write is.
type Priority int

// The priorities.
const (
	// Urgent writes get an address to a node.
	Urgent Priority = iota
	// Bulk writes tidy up. They leave part of the rate and half of the burst to the urgent ones.
	Bulk
	// Retrial writes repeat one that was refused for good. Until some call succeeds, few of them go out.
	Retrial
)

const (
	// headroom absorbs the jitter between our clock and the cloud's.
	headroom  = 0.99
	bulkShare = 0.8
	// The rate halves on throttling, down to slowest, and regains recovery with each success.
	slowest  = 0.05
	recovery = 0.05
)

// pacer mirrors the cloud's token bucket for one operation.
type pacer struct {
	operation provider.Operation
	limit     provider.Limit
	intervals timing.Timing
	observer  Observer
	// A write passes bulk or retrials if it is in that lane, then admission before its reads and Kubernetes
	// writes. Those take varying time, so wire spaces the calls themselves.
	bulk, retrials, admission, wire *rate.Limiter

	mu       sync.Mutex
	tickets  map[string]ticket
	share    float64
	failing  bool
	slowedAt time.Time
	sweptAt  time.Time
}

type ticket struct {
	due time.Time
	// admits is false for a place in the bulk lane, which only leads to the main queue.
	admits bool
}

func newPacer(operation provider.Operation, limit provider.Limit, intervals timing.Timing, observer Observer) *pacer {
	perSecond := rate.Limit(limit.PerSecond * headroom)
	burst := max(limit.Burst-1, 1)
	observer.RateChanged(operation, float64(perSecond))
	return &pacer{
		operation: operation, limit: limit, intervals: intervals, observer: observer, tickets: map[string]ticket{}, share: 1,
		bulk:      rate.NewLimiter(perSecond*bulkShare, max(burst/2, 1)),
		retrials:  rate.NewLimiter(rate.Every(intervals.SlowRetry/5), 5),
		admission: rate.NewLimiter(perSecond, burst),
		wire:      rate.NewLimiter(perSecond, burst),
	}
}

func (p *pacer) admit(key string, priority Priority, now time.Time) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	stale := func(_ string, t ticket) bool { return now.Sub(t.due) > p.intervals.LockTimeout }
	if now.Sub(p.sweptAt) > p.intervals.LockTimeout {
		maps.DeleteFunc(p.tickets, stale)
		p.sweptAt = now
	}

	t, queued := p.tickets[key]
	if !queued || stale(key, t) || !t.admits && priority == Urgent {
		t = ticket{due: now}
		if priority == Retrial && p.failing && !p.retrials.AllowN(now, 1) {
			return now.Add(wait.Jitter(p.intervals.SlowRetry, 1))
		}
		if priority == Bulk {
			t.due = reserve(p.bulk, now)
		}
	}
	if !t.admits && !t.due.After(now) {
		t = ticket{due: reserve(p.admission, now), admits: true}
	}
	if t.due.After(now) {
		p.tickets[key] = t
		return t.due
	}
	delete(p.tickets, key)
	return time.Time{}
}

func reserve(limiter *rate.Limiter, now time.Time) time.Time {
	return now.Add(limiter.ReserveN(now, 1).DelayFrom(now))
}

func (p *pacer) wait(ctx context.Context) error { return p.wire.Wait(ctx) }

// observe counts a call that has ended, and adapts the pace to it.
func (p *pacer) observe(began time.Time, err error) {
	kind := provider.KindOf(err)
	p.observer.CallEnded(p.operation, time.Since(began), err)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.failing = err != nil
	switch now := time.Now(); {
	case err == nil && p.share < 1:
		p.setShare(min(p.share+recovery, 1))
	// Calls that were already in flight say nothing about the new pace.
	case kind == provider.Throttled && began.After(p.slowedAt):
		p.slowedAt = now
		p.setShare(max(p.share/2, slowest))
		for _, limiter := range []*rate.Limiter{p.bulk, p.admission, p.wire} {
			limiter.AllowN(now, max(int(limiter.TokensAt(now)), 0))
		}
	}
}

func (p *pacer) setShare(share float64) {
	p.share = share
	perSecond := rate.Limit(p.limit.PerSecond * headroom * share)
	p.bulk.SetLimit(perSecond * bulkShare)
	p.admission.SetLimit(perSecond)
	p.wire.SetLimit(perSecond)
	p.observer.RateChanged(p.operation, float64(perSecond))
}
