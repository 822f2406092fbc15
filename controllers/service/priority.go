package service

import (
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/internal/kube"
)

// A pass may be what tells an address that its node has lost an endpoint. So those of a namespace go before other work
// for as long as its writes keep to this share, which is enough for five Services to fail over at once.
var quietShare = kube.Share{Burst: 40, Interval: 200 * time.Millisecond}

const (
	// longestPenalty is how long a namespace counts as noisy after its noise has ended.
	longestPenalty = 5 * time.Second
	// workersPerNamespace leaves workers for the others, however long the passes of one namespace take.
	workersPerNamespace = workers / 2
	// workerRetry is how soon a pass that found those all busy is tried again.
	workerRetry = 50 * time.Millisecond
)

// isUrgent is false for a delayed request, since its namespace may be noisy by the time that it is due.
func (r *Reconciler) isUrgent(request reconcile.Request, delayed bool) bool {
	now := r.Timing.Now()
	return !delayed && !r.writes.Next(request.Namespace, quietShare, now).After(now)
}

// countWrite counts one against a namespace, and reports whether it is urgent.
func (r *Reconciler) countWrite(namespace string) (urgent bool) {
	now := r.Timing.Now()
	if r.writes.Next(namespace, quietShare, now).Sub(now) > longestPenalty {
		return false
	}
	return !r.writes.Take(namespace, quietShare, now).After(now)
}

// busyWorkers counts them by namespace.
type busyWorkers struct {
	mu     sync.Mutex
	counts map[string]int
}

// take reports whether a namespace may have one more. If so, the caller must release it.
func (b *busyWorkers) take(namespace string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.counts[namespace] == workersPerNamespace {
		return false
	}
	if b.counts == nil {
		b.counts = map[string]int{}
	}
	b.counts[namespace]++
	return true
}

func (b *busyWorkers) release(namespace string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.counts[namespace]--; b.counts[namespace] == 0 {
		delete(b.counts, namespace)
	}
}
