package probe

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// maxTimeout is how long a probe waits at most, however long its period.
const maxTimeout = 5 * time.Second

// Prober probes each Target for as long as somebody watches it. A nil Prober probes nothing.
type Prober struct {
	ctx     context.Context
	connect func(context.Context, netip.AddrPort) error
	wake    func(watcher string)

	mu      sync.RWMutex
	loops   map[Target]*loop
	watched map[string][]Target
}

// loop is the probing of one Target.
type loop struct {
	result Result
	// thresholds has, for each watcher, the number of failures in a row that it wants to hear of.
	thresholds map[string]int
	stop       context.CancelFunc
}

// New returns a Prober that works until ctx ends. It wakes a watcher when one of its Targets has a first result,
// begins to answer or to fail, or reaches the watcher's threshold. wake must not block or use the Prober.
func New(ctx context.Context, connect func(context.Context, netip.AddrPort) error, wake func(watcher string)) *Prober {
	return &Prober{ctx: ctx, connect: connect, wake: wake, loops: map[Target]*loop{}, watched: map[string][]Target{}}
}

// Result returns zero for a Target that nobody watches.
func (p *Prober) Result(target Target) Result {
	if p == nil {
		return Result{}
	}
	p.mu.RLock()
	defer p.mu.RUnlock()
	if l := p.loops[target]; l != nil {
		return l.result
	}
	return Result{}
}

// Watch replaces the Targets of a watcher.
func (p *Prober) Watch(watcher string, threshold int, targets []Target) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, target := range targets {
		l := p.loops[target]
		if l == nil {
			l = p.start(target)
		}
		if _, watching := l.thresholds[watcher]; !watching && l.result.Known() {
			p.wake(watcher) // The result may have changed since the watcher read it.
		}
		l.thresholds[watcher] = threshold
	}
	for _, target := range p.watched[watcher] {
		if l := p.loops[target]; l != nil && !slices.Contains(targets, target) {
			delete(l.thresholds, watcher)
			if len(l.thresholds) == 0 {
				l.stop()
				delete(p.loops, target)
			}
		}
	}
	if len(targets) == 0 {
		delete(p.watched, watcher)
	} else {
		p.watched[watcher] = targets
	}
}

func (p *Prober) start(target Target) *loop {
	ctx, stop := context.WithCancel(p.ctx)
	l := &loop{thresholds: map[string]int{}, stop: stop}
	p.loops[target] = l
	go func() {
		ticker := time.NewTicker(target.Period)
		defer ticker.Stop()
		for ctx.Err() == nil {
			p.probe(ctx, target, l)
			select {
			case <-ctx.Done():
			case <-ticker.C:
			}
		}
	}()
	return l
}

// probe ends within the period, so a node that drops packets fails as often as one that refuses them.
func (p *Prober) probe(ctx context.Context, target Target, l *loop) {
	attempt, cancel := context.WithTimeout(ctx, min(target.Period*4/5, maxTimeout))
	defer cancel()
	began := time.Now()
	err := p.connect(attempt, target.Address)
	ended := time.Now()
	if ctx.Err() != nil || isLocal(err) {
		return
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	before := l.result
	if err == nil {
		l.result = before.withAnswer(ended)
	} else {
		l.result = before.withFailure(began)
	}
	if before.Answering() && l.result.Answering() {
		return
	}
	for watcher, threshold := range l.thresholds {
		if failures := l.result.Failures; failures <= 1 || failures == threshold {
			p.wake(watcher)
		}
	}
}
