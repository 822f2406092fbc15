package inventory

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"externalip.dev/operator/pkg/provider"
)

// batcher has one read in flight, and gathers the next one meanwhile. A lone caller waits for no window.
type batcher struct {
	pacer *pacer
	read  func(ctx context.Context, ids []string) error

	// likelyNext, if set, returns ids that are read along with those that were asked for, best first.
	likelyNext func() []string
	// failedAt is when a read last failed. Only drain uses it.
	failedAt time.Time
	// latency is how long the last successful read took, in nanoseconds.
	latency atomic.Int64

	mu      sync.Mutex
	queue   []*batch
	running bool
}

type batch struct {
	ids  []string
	done chan struct{}
	err  error
}

// join returns once reads of the ids that began after this call have ended.
func (b *batcher) join(ctx context.Context, ids ...string) error {
	for _, joined := range b.enqueue(ctx, ids) {
		select {
		case <-joined.done:
			if joined.err != nil {
				return joined.err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// enqueue returns the batches that the ids are in.
func (b *batcher) enqueue(ctx context.Context, ids []string) (joined []*batch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range ids {
		if len(b.queue) == 0 || len(b.queue[len(b.queue)-1].ids) == provider.BatchSize {
			b.queue = append(b.queue, &batch{done: make(chan struct{})})
		}
		last := b.queue[len(b.queue)-1]
		if !slices.Contains(last.ids, id) {
			last.ids = append(last.ids, id)
		}
		joined = append(joined, last)
	}
	if !b.running && len(b.queue) > 0 {
		b.running = true
		// The read serves others too, and the provider bounds its time.
		go b.drain(context.WithoutCancel(ctx))
	}
	return slices.Compact(joined)
}

func (b *batcher) drain(ctx context.Context) {
	for more := true; more; {
		err := b.pacer.wait(ctx)
		b.mu.Lock()
		next := b.queue[0]
		b.queue = b.queue[1:]
		b.mu.Unlock()

		next.err = err
		if err == nil {
			began := b.pacer.intervals.Now()
			next.err = b.read(ctx, b.filled(next.ids))
			b.pacer.observe(began, next.err)
			if next.err == nil {
				b.latency.Store(int64(b.pacer.intervals.Since(began)))
			} else {
				b.failedAt = began
			}
		}
		close(next.done)

		b.mu.Lock()
		more = len(b.queue) > 0
		b.running = more
		b.mu.Unlock()
	}
}

// filled adds the ids that are likely to be asked for next. It adds none for a while after a failure, which one of
// those may have caused, as it does if its zone is down.
func (b *batcher) filled(ids []string) []string {
	if intervals := b.pacer.intervals; b.likelyNext == nil || intervals.Since(b.failedAt) < intervals.Resync {
		return ids
	}
	for _, id := range b.likelyNext() {
		if len(ids) < provider.BatchSize && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}
