package externalip

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"k8s.io/utils/ptr"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/lifecycle"
)

const (
	// movesAtOnce is a fifth of what AWS lets through in a burst.
	movesAtOnce = 10
	// retriesPerMove, times Timing.Retry, is a second.
	retriesPerMove = 2
)

// namespaceTurns spaces out the moves that the pods of one namespace cause, so that the cloud's rate limit always has
// room for the failovers of others.
type namespaceTurns struct {
	mu sync.Mutex
	// paidUntil is when each namespace has waited out all the turns that it has taken.
	paidUntil map[string]time.Time
}

// take returns when the next move of a namespace may be made.
func (n *namespaceTurns) take(namespace string, now time.Time, interval time.Duration) time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.paidUntil == nil {
		n.paidUntil = map[string]time.Time{}
	}
	maps.DeleteFunc(n.paidUntil, func(_ string, until time.Time) bool { return until.Before(now) })
	n.paidUntil[namespace] = timing.Latest(n.paidUntil[namespace], now).Add(interval)
	return timing.Latest(n.paidUntil[namespace].Add(-movesAtOnce*interval), now)
}

// namespaceBehind names the namespace whose pods or requests cause a step, or returns "".
func namespaceBehind(step lifecycle.Step) string {
	if step.Cause != v1alpha1.CausePodUnavailable && step.Cause != v1alpha1.CauseMoveRequested {
		return ""
	}
	return cmp.Or(step.Object.Claim().Namespace, ptr.Deref(step.Object.Spec.FollowPod, v1alpha1.FollowPod{}).Namespace)
}

// takeTurn returns when a step may be taken. The object keeps its turn if its destination changes meanwhile.
func (p *pass) takeTurn(step lifecycle.Step) time.Time {
	namespace, now := namespaceBehind(step), p.Timing.Now()
	// An address that only leaves a node does so because another needs it.
	if namespace == "" || step.Target.Node.Name == "" {
		return now
	}
	if now.After(p.turn.Add(p.Timing.LockTimeout)) {
		p.turn = p.namespaceTurns.take(namespace, now, retriesPerMove*p.Timing.Retry)
	}
	return p.turn
}
