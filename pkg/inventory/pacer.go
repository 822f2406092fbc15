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
	// Failover writes bring an address that was serving back into service. They go before all that wait, and so
	// do the few writes of a namespace or of nodes that would otherwise wait behind another namespace's many.
	Failover
	// Bulk writes tidy up. They leave part of the rate and half of the burst to the urgent ones.
	Bulk
	// Retrial writes repeat one that was refused for good. Until some call succeeds, few of them go out.
	Retrial
)

const (
	// headroom absorbs the jitter between our clock and the cloud's.
	headroom  = 0.99
	bulkShare = 0.8
	// The rate halves on throttling, down to the share slowest, and regains the share recovery with each success.
	slowest  = 0.1
	recovery = 0.1
	// maxRetrials go out in each Timing.SlowRetry.
	maxRetrials = 5
)

// pacer mirrors the cloud's token bucket for one operation.
type pacer struct {
	operation provider.Operation
	intervals timing.Timing
	observer  Observer
	// wire spaces the calls themselves, since the reads and Kubernetes writes after a turn take varying time.
	wire     *rate.Limiter
	retrials *rate.Limiter

	mu sync.Mutex
	// A write gets its turn from the main queue. One of the priority Bulk passes the bulk queue first.
	main, bulk *queue
	tickets    map[string]ticket
	share      float64
	// failure is the kind of the last call's, or empty after a success.
	failure provider.Kind
	// endsLater means that a call which the cloud accepts has not succeeded yet. See noteEnd.
	endsLater bool
	slowedAt  time.Time
	sweptAt   time.Time
}

// ticket is a requester's place in one of the queues.
type ticket struct {
	queue   *queue
	place   place
	expires time.Time
}

func newPacer(operation provider.Operation, limit provider.Limit, intervals timing.Timing, observer Observer) *pacer {
	perSecond, burst := limit.PerSecond*headroom, max(limit.Burst-1, 1)
	observer.RateChanged(operation, perSecond)
	return &pacer{
		operation: operation, intervals: intervals, observer: observer, tickets: map[string]ticket{}, share: 1,
		wire:     rate.NewLimiter(rate.Limit(perSecond), burst),
		retrials: rate.NewLimiter(rate.Every(intervals.SlowRetry/maxRetrials), maxRetrials),
		main:     newQueue(perSecond, burst),
		bulk:     newQueue(perSecond*bulkShare, max(burst/2, 1)),
	}
}

// takeTurn returns zero and uses up the requester's turn, or else returns when to ask again.
func (p *pacer) takeTurn(requester string, priority Priority, now time.Time) time.Time {
	askAgain := p.awaitTurn(requester, priority, now)
	if askAgain.IsZero() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.tickets, requester)
	}
	return askAgain
}

// awaitTurn does the same, but keeps a turn that has come for a later takeTurn.
func (p *pacer) awaitTurn(requester string, priority Priority, now time.Time) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropExpiredTickets(now)

	t, queued := p.tickets[requester]
	becameUrgent := t.queue == p.bulk && priority == Urgent || !t.place.inFront && priority == Failover
	if !queued || now.After(t.expires) || becameUrgent {
		if priority == Retrial && p.failure != "" && !p.retrials.AllowN(now, p.retrialCost()) {
			return now.Add(wait.Jitter(p.intervals.SlowRetry, 1))
		}
		t.queue = p.main
		if priority == Bulk {
			t.queue = p.bulk
		}
		t.place = t.queue.join(now, priority == Failover)
	}
	delay := t.queue.wait(t.place, now, p.intervals.Poll)
	if delay == 0 && t.queue == p.bulk {
		t.queue, t.place = p.main, p.main.join(now, false)
		delay = t.queue.wait(t.place, now, p.intervals.Poll)
	}
	if delay == 0 {
		t.place = place{inFront: true} // Nobody takes a turn away that has come.
	}
	t.expires = now.Add(delay + p.intervals.LockTimeout)
	p.tickets[requester] = t
	if delay == 0 {
		return time.Time{}
	}
	return now.Add(delay)
}

// retrialCost lets only one retrial out at a time while a quota is full, since that refuses them all alike.
func (p *pacer) retrialCost() int {
	if p.failure == provider.Quota {
		return maxRetrials
	}
	return 1
}

// noteEnd notes how a call went that the cloud had accepted.
func (p *pacer) noteEnd(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failure = provider.KindOf(err)
}

func (p *pacer) dropExpiredTickets(now time.Time) {
	if now.Sub(p.sweptAt) > p.intervals.LockTimeout {
		maps.DeleteFunc(p.tickets, func(_ string, t ticket) bool { return now.After(t.expires) })
		p.sweptAt = now
	}
}

func (p *pacer) wait(ctx context.Context) error { return p.wire.Wait(ctx) }

// observe counts a call that has ended, and adapts the pace to it.
func (p *pacer) observe(began time.Time, err error) {
	p.observer.CallEnded(p.operation, p.intervals.Since(began), err)

	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil || !p.endsLater {
		p.failure = provider.KindOf(err)
	}
	now := p.intervals.Now()
	if err == nil && p.share < 1 {
		p.setShare(min(p.share+recovery, 1), now)
	}
	// Calls that were already in flight say nothing about the new pace.
	if provider.KindOf(err) == provider.Throttled && began.After(p.slowedAt) {
		p.slowedAt = now
		p.setShare(max(p.share/2, slowest), now)
		p.main.drain()
		p.bulk.drain()
		p.wire.AllowN(now, max(int(p.wire.TokensAt(now)), 0))
	}
}

func (p *pacer) setShare(share float64, now time.Time) {
	p.share = share
	p.main.setShare(share, now)
	p.bulk.setShare(share, now)
	p.wire.SetLimit(rate.Limit(p.main.rate))
	p.observer.RateChanged(p.operation, p.main.rate)
}
