package inventory

import (
	"cmp"
	"context"
	"time"

	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
)

var errBehindPace = &provider.Error{
	Kind: provider.Throttled, Action: "pacing", Message: "the cloud has asked for fewer calls",
}

// caller decides when a call to the provider may go out: under its rate limit, while we lead, and on fresh reads.
type caller struct {
	timing timing.Timing
	fence  func() error
	pacers map[provider.Operation]*pacer
	// beforeWrites make the reads that writes rely on.
	beforeWrites []*batcher
}

func newCaller(cloud provider.Provider, options Options) *caller {
	c := &caller{timing: options.Timing, fence: options.Fence, pacers: map[provider.Operation]*pacer{}}
	for operation, limit := range cloud.Capabilities().Limits {
		limit = cmp.Or(options.Limits[operation], limit)
		c.pacers[operation] = newPacer(operation, limit, options.Timing, options.Observer)
	}
	c.pacers[provider.OpAllocate].endsLater = cloud.Parts().Tracker != nil
	return c
}

// write makes one call, if we still lead and the reads behind it are still fresh.
func (c *caller) write(
	ctx context.Context, operation provider.Operation, reads []time.Time, call func() error,
) error {
	pacer := c.pacers[operation]
	if err := c.awaitToken(ctx, pacer, reads); err != nil {
		return err
	}
	if c.fence != nil {
		if err := c.fence(); err != nil {
			return &provider.Error{Kind: provider.Busy, Action: string(operation), Message: err.Error()}
		}
	}
	began := c.timing.Now()
	err := call()
	pacer.observe(began, err)
	return err
}

// awaitToken takes a token only if the reads will still be fresh when it comes. Otherwise, at a slow pace, every
// token could go to a write that is then not sent, and no success would ever speed the pace up again.
func (c *caller) awaitToken(ctx context.Context, pacer *pacer, reads []time.Time) error {
	deadline := c.timing.Now().Add(c.timing.Fresh)
	for _, readAt := range reads {
		deadline = timing.Earliest(deadline, readAt.Add(c.maxReadAge()))
	}
	patience, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := pacer.wait(patience)
	for _, readAt := range reads {
		if c.timing.Since(readAt) > c.maxReadAge() {
			return ErrUnsettled
		}
	}
	if err != nil {
		return errBehindPace
	}
	return nil
}

// read makes one call that changes nothing.
func (c *caller) read(ctx context.Context, operation provider.Operation, read func() error) error {
	pacer := c.pacers[operation]
	if err := pacer.wait(ctx); err != nil {
		return err
	}
	began := c.timing.Now()
	err := read()
	pacer.observe(began, err)
	return err
}

// takeTurns returns zero if a write may go on now, or else when to ask again. No worker sleeps on a rate limit.
func (c *caller) takeTurns(w Write, needs needs) time.Time {
	if needs.turn == "" {
		return time.Time{}
	}
	if needs.beginsMove {
		priority := Urgent
		if w.Priority == Failover {
			priority = Failover
		}
		if turn := c.pacers[provider.OpAssociate].awaitTurn(w.Requester, priority, c.timing.Now()); !turn.IsZero() {
			return turn
		}
	}
	return c.pacers[needs.turn].takeTurn(w.Requester, w.Priority, c.timing.Now())
}

// maxReadAge is how old the reads behind a write may be. Where the cloud answers slowly no read could be as fresh as
// Timing.Fresh, so the limit leaves room for one read to queue behind another, twice over.
func (c *caller) maxReadAge() time.Duration {
	const readsInARow = 4
	var latency time.Duration
	for _, b := range c.beforeWrites {
		latency = max(latency, time.Duration(b.latency.Load()))
	}
	return max(c.timing.Fresh, readsInARow*latency)
}

// shareable leaves a read half of its life for the Kubernetes writes that come before the call.
func (c *caller) shareable(readAt time.Time) bool {
	return c.timing.Since(readAt) < c.maxReadAge()/2
}

// aged reports whether a read may not last until the call. The Kubernetes writes between the two can take any
// time, and starting over would only load a slow API server further, so such a read is repeated on its own.
func (c *caller) aged(readAt time.Time) bool { return c.timing.Since(readAt) > c.maxReadAge()*3/4 }
