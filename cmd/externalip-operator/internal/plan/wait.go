package plan

import (
	"context"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
)

const (
	// horizon is how long after the last write a plan looks for another. An object that is stuck retries for ever.
	horizon = 366 * 24 * time.Hour
	// precision makes each skip at least this part of the time since the last write, so that a year of retries takes
	// a few hundred rounds. A delay is too long by no more than that part.
	precision = 25
)

// nextWait returns how far to skip after a round without a write, or false if nothing is left to wait for. quiet is
// the time since the last write.
func (s *simulation) nextWait(ctx context.Context, quiet time.Duration) (time.Duration, bool) {
	var next time.Time
	for _, at := range s.due {
		next = timing.Earliest(next, at)
	}
	// The sweeper does not say when it has work, so it gets every round while there is something that it may release.
	if slices.ContainsFunc(s.cloud.all(), func(address provider.Address) bool { return s.mayBeSwept(ctx, address) }) {
		next = timing.Earliest(next, s.clock.Now().Add(s.options.Timing.Fresh))
	}
	if next.IsZero() || quiet > horizon {
		return 0, false
	}
	return max(next.Sub(s.clock.Now()), quiet/precision, s.options.Timing.Poll), true
}

func (s *simulation) mayBeSwept(ctx context.Context, address provider.Address) bool {
	owner := ownership.Of(address.Tags)
	if owner.Cluster != s.options.ClusterID || owner.Reclaim != v1alpha1.ReclaimDelete || address.Bound() {
		return false
	}
	users, err := kube.ByAddress.IPs(ctx, s.cluster, address.ID)
	return err != nil || len(users) == 0
}
