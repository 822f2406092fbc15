package externalip

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"externalip.dev/operator/pkg/lifecycle"
)

// ownNodeWaits are the steps that this replica leaves to another, because they would cut its own node off.
type ownNodeWaits struct {
	mu   sync.Mutex
	byIP map[string]ownNodeWait
	// workedAt is when any object last took a step in the cloud.
	workedAt time.Time
}

type ownNodeWait struct {
	nodes []string
	since time.Time
}

func (w *ownNodeWaits) note(ip string, step lifecycle.Step, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if step.Action != lifecycle.Wait {
		w.workedAt = now
	}
	switch {
	case len(step.LeaderAvoids) == 0:
		delete(w.byIP, ip)
	case w.byIP == nil:
		w.byIP = map[string]ownNodeWait{ip: {step.LeaderAvoids, now}}
	default:
		w.byIP[ip] = ownNodeWait{step.LeaderAvoids, cmp.Or(w.byIP[ip].since, now)}
	}
}

// LeaderMustAvoid returns the nodes that the leader must not run on for a waiting step to be taken, or none. It lets
// this replica finish its other work first, or else two could keep passing the Lease to each other.
func (r *Reconciler) LeaderMustAvoid() []string {
	w := &r.ownNodeWaits
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.byIP) == 0 {
		return nil
	}
	wait := slices.MinFunc(slices.Collect(maps.Values(w.byIP)), func(a, b ownNodeWait) int {
		return cmp.Or(cmp.Compare(len(a.nodes), len(b.nodes)), a.since.Compare(b.since))
	})
	waited, pause := r.Timing.Since(wait.since), r.Timing.ConsistencyWindow/2
	if waited > pause && r.Timing.Since(w.workedAt) > pause || waited > 2*r.Timing.Lost {
		return wait.nodes
	}
	return nil
}
