package kube

import (
	"maps"
	"sync"
	"time"

	"externalip.dev/operator/internal/timing"
)

// Share is how much of something each namespace may cause: Burst at once, and then one in each Interval.
type Share struct {
	Burst    int
	Interval time.Duration
}

// Turns holds each namespace to one Share. The zero value is ready for use.
type Turns struct {
	mu sync.Mutex
	// restedAt is when each namespace has its whole burst again.
	restedAt map[string]time.Time
}

// Next returns when a namespace's next turn comes, which is now at the earliest.
func (t *Turns) Next(namespace string, share Share, now time.Time) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.next(namespace, share, now)
}

// Take does the same, and uses that turn up.
func (t *Turns) Take(namespace string, share Share, now time.Time) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.restedAt == nil {
		t.restedAt = map[string]time.Time{}
	}
	turn := t.next(namespace, share, now)
	maps.DeleteFunc(t.restedAt, func(_ string, at time.Time) bool { return at.Before(now) })
	t.restedAt[namespace] = timing.Latest(t.restedAt[namespace], now).Add(share.Interval)
	return turn
}

func (t *Turns) next(namespace string, share Share, now time.Time) time.Time {
	return timing.Latest(t.restedAt[namespace].Add(-time.Duration(share.Burst-1)*share.Interval), now)
}
