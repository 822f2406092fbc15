package inventory

import (
	"context"
	"slices"
	"sync"
	"time"

	"externalip.dev/operator/pkg/provider"
)

// batcher has one read in flight, and gathers the next one meanwhile. A lone caller waits for no window.
type batcher struct {
	pacer *pacer
	read  func(ctx context.Context, ids []string) error

	mu      sync.Mutex
	queue   []*batch
	running bool
}

type batch struct {
	ids  []string
	done chan struct{}
	err  error
}

// join returns once a read of id that began after this call has ended.
func (b *batcher) join(ctx context.Context, id string) error {
	b.mu.Lock()
	if len(b.queue) == 0 || len(b.queue[len(b.queue)-1].ids) == provider.BatchSize {
		b.queue = append(b.queue, &batch{done: make(chan struct{})})
	}
	joined := b.queue[len(b.queue)-1]
	if !slices.Contains(joined.ids, id) {
		joined.ids = append(joined.ids, id)
	}
	if !b.running {
		b.running = true
		// The read serves others too, and the provider bounds its time.
		go b.drain(context.WithoutCancel(ctx))
	}
	b.mu.Unlock()

	select {
	case <-joined.done:
		return joined.err
	case <-ctx.Done():
		return ctx.Err()
	}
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
			began := time.Now()
			next.err = b.read(ctx, next.ids)
			b.pacer.observe(began, next.err)
		}
		close(next.done)

		b.mu.Lock()
		more = len(b.queue) > 0
		b.running = more
		b.mu.Unlock()
	}
}
