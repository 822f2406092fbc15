// Package orphan looks after what the cloud has under this cluster's id with no object. It reports such addresses and
// security groups. It releases a marked address when that is due or a user asks, and an orphan if the policy says so.
package orphan

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/backoff"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/provider"
)

// Policy is the value of --orphan-policy.
type Policy string

// The policies.
const (
	Report  Policy = "Report"
	Release Policy = "Release"
)

const (
	// parallelReleases is enough to keep up with the fastest rate that a cloud allows.
	parallelReleases = 16
	// pollsPerBusySweep, times Timing.Poll, is the pause between sweeps while a release is under way.
	pollsPerBusySweep = 4
)

// Sweeper runs on the leader, once the caches have synced. It makes no listing of addresses.
type Sweeper struct {
	kube.Cluster
	Inventory *inventory.Inventory
	Timing    timing.Timing
	ClusterID string
	// Namespace is where the report goes.
	Namespace string
	Policy    Policy
	Grace     time.Duration

	// orphanSince is in memory, so a restart begins the grace again and releases nothing.
	orphanSince map[string]time.Time
	// groupSince is the same for security groups.
	groupSince map[string]time.Time
	// releasing has the releases that the cloud has accepted, and may still fail.
	releasing []release
	// delays has, by id, the addresses whose release has failed.
	delays map[string]backoff.Delay
	// configMap is nil until it has been read.
	configMap *corev1.ConfigMap
	reported  report.Report
}

// Start sweeps until ctx ends: twice in a resync period, and whenever a release comes due.
func (s *Sweeper) Start(ctx context.Context) error {
	logger := log.FromContext(ctx).WithName("orphan")
	for {
		next, err := s.sweep(log.IntoContext(ctx, logger), parallelReleases)
		if err != nil && ctx.Err() == nil {
			logger.Error(err, "Cannot finish the sweep")
		}
		if !s.sleepUntil(ctx, next) {
			return nil
		}
	}
}

// Sweep sweeps once. It releases one address at a time, so that a plan shows them in a fixed order.
func (s *Sweeper) Sweep(ctx context.Context) error {
	_, err := s.sweep(ctx, 1)
	return err
}

// sleepUntil returns false if ctx has ended.
func (s *Sweeper) sleepUntil(ctx context.Context, at time.Time) bool {
	select {
	case <-ctx.Done():
	case <-time.After(at.Sub(s.Timing.Now())):
	}
	return ctx.Err() == nil
}

// sweep returns when to sweep again. Its parts fail apart, so that no release waits for the report.
func (s *Sweeper) sweep(ctx context.Context, workers int) (next time.Time, err error) {
	next = s.Timing.Now().Add(s.Timing.Resync / 2)
	listing := s.Inventory.Listing()
	if listing.At.IsZero() || listing.Err != nil {
		return next, nil //nolint:nilerr // The inventory reports a failed listing, and the sweep only has to wait.
	}
	loadErr := s.loadReport(ctx)
	s.followReleases(ctx)
	seen, err := s.survey(ctx, listing.At)
	if err != nil {
		return next, errors.Join(loadErr, err)
	}
	found := seen.judge()
	s.orphanSince, s.delays = found.orphanSince, found.delays

	requested, requestErr := s.answerRequest(ctx, seen)
	groups, groupsErr := s.orphanGroups(ctx)
	reportErr := s.saveReport(ctx, found.entries, groups)
	due := append(requested, found.due...)
	releaseErr := s.releaseAll(ctx, seen, due, workers, next)

	if len(due) > 0 && len(seen.boundByOtherCluster) == 0 || len(s.releasing) > 0 {
		next = timing.Earliest(next, s.Timing.Now().Add(pollsPerBusySweep*s.Timing.Poll))
	}
	return timing.Earliest(next, found.nextDue), errors.Join(loadErr, requestErr, groupsErr, reportErr, releaseErr)
}

// survey gathers what a sweep decides by.
func (s *Sweeper) survey(ctx context.Context, listedAt time.Time) (survey, error) {
	// The cloud is read first: an address exists only after its object does.
	addresses := s.Inventory.Addresses()
	index, indexErr := lookup.AllWanted(ctx, s.Client)
	shared, sharedErr := lookup.BoundByOtherCluster(ctx, s.Client, s.ClusterID, addresses)
	return survey{
		now: s.Timing.Now(), listedAt: listedAt, clusterID: s.ClusterID, policy: s.Policy, grace: s.Grace,
		addresses: byID(addresses), wanted: index, boundByOtherCluster: shared,
		orphanSince: s.orphanSince, delays: s.delays, reportedOrphans: reportedOrphans(s.reported),
	}, errors.Join(indexErr, sharedErr)
}

func byID(addresses []provider.Address) map[string]*provider.Address {
	index := make(map[string]*provider.Address, len(addresses))
	for i := range addresses {
		index[addresses[i].ID] = &addresses[i]
	}
	return index
}
