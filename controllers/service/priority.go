package service

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/internal/kube"
)

// A pass may be what tells an address that its node has lost an endpoint. So those of a namespace go before other work
// for as long as it keeps to its share, which is enough for five Services to fail over at once.
var quietShare = kube.Share{Burst: 40, Interval: 200 * time.Millisecond}

// longestPenalty is how long a namespace counts as noisy after its noise has ended.
const longestPenalty = 5 * time.Second

func (r *Reconciler) isUrgent(request reconcile.Request) bool {
	now := r.Timing.Now()
	return !r.passes.Next(request.Namespace, quietShare, now).After(now)
}

// countPass counts one against its namespace, and reports whether it is urgent.
func (r *Reconciler) countPass(request reconcile.Request) (urgent bool) {
	now := r.Timing.Now()
	if r.passes.Next(request.Namespace, quietShare, now).Sub(now) > longestPenalty {
		return false
	}
	return !r.passes.Take(request.Namespace, quietShare, now).After(now)
}
