// Package orphan finds addresses whose tags name this cluster and that have no object. It also releases
// those that were marked for a later release, once they are due.
package orphan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/provider"
)

// Policy is the value of --orphan-policy.
type Policy string

// The policies.
const (
	Report  Policy = "Report"
	Release Policy = "Release"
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
	// releasing has the addresses whose release the cloud has accepted, and may still fail.
	releasing []provider.Address
	// refusedAt is when the cloud last refused to release a marked address.
	refusedAt map[string]time.Time
	// configMap is nil until it has been read.
	configMap *corev1.ConfigMap
	reported  []report.Entry
}

// Start sweeps until ctx ends.
func (s *Sweeper) Start(ctx context.Context) error {
	logger := log.FromContext(ctx).WithName("orphan")
	wait.UntilWithContext(log.IntoContext(ctx, logger), func(ctx context.Context) {
		if err := s.Sweep(ctx); err != nil && ctx.Err() == nil {
			logger.Error(err, "Cannot finish the sweep")
		}
	}, s.Timing.Resync/2)
	return nil
}

// Sweep looks once at the addresses and security groups that have no object.
func (s *Sweeper) Sweep(ctx context.Context) error {
	return errors.Join(s.sweepAddresses(ctx), s.sweepGroups(ctx))
}

func (s *Sweeper) sweepAddresses(ctx context.Context) error {
	listing := s.Inventory.Listing()
	if listing.At.IsZero() || listing.Err != nil {
		return nil // The inventory logs it.
	}
	// The cloud is read first: an address exists only after its object does.
	addresses := s.Inventory.Addresses()
	refs, err := readReferences(ctx, s.Client)
	if err != nil {
		return err
	}
	if err := s.loadReport(ctx); err != nil {
		return err
	}

	defer s.announceReleased(ctx)

	addresses = slices.DeleteFunc(addresses, func(address provider.Address) bool {
		return ownership.Of(address.Tags).Cluster != s.ClusterID || refs.cover(address)
	})
	slices.SortFunc(addresses, func(a, b provider.Address) int { return cmp.Compare(a.ID, b.ID) })
	marked, others := splitMarked(addresses)
	s.forgetRefusals(marked)
	s.startClocks(others)
	entries, due := s.judge(others, listing.At)
	markedEntries, markedDue := s.judgeMarked(marked, s.Timing.Now())
	entries, due = append(entries, markedEntries...), append(due, markedDue...)
	if err := s.saveReport(ctx, entries); err != nil {
		return err
	}
	if len(due) == 0 {
		return nil
	}
	used, err := lookup.BoundByOtherCluster(ctx, s.Client, s.ClusterID, s.Inventory.Addresses())
	if err != nil {
		return err
	}
	if len(used) > 0 {
		s.Events.Announce(s.configMap.DeepCopy(), lifecycle.ClusterIDShared(s.ClusterID, used))
		return nil
	}
	return s.releaseAll(ctx, due)
}

// startClocks begins the grace of addresses that have just lost their object, and ends that of all the others.
func (s *Sweeper) startClocks(addresses []provider.Address) {
	since := make(map[string]time.Time, len(addresses))
	for _, address := range addresses {
		since[address.ID] = cmp.Or(s.orphanSince[address.ID], s.Timing.Now())
	}
	s.orphanSince = since
}

// judge sorts addresses that have no object into those to report, and those of them to release.
func (s *Sweeper) judge(addresses []provider.Address, listedAt time.Time) (
	entries []report.Entry, due []provider.Address,
) {
	for _, address := range addresses {
		owner := ownership.Of(address.Tags)
		graceOver := listedAt.After(s.orphanSince[address.ID].Add(s.Grace))
		retained := owner.Reclaim != v1alpha1.ReclaimDelete
		unreadable := ownership.AwaitsRelease(address.Tags) // Those with a time are judged by that.
		if graceOver || retained || unreadable || s.wasReported(address.ID) {
			entries = append(entries, report.Entry{
				ID: address.ID, IP: address.IP, Name: owner.Name, Retained: retained, Bound: address.Bound(),
				UnreadableMark: unreadable,
			})
		}
		if graceOver && !retained && !unreadable && !address.Bound() && !address.Busy && s.Policy == Release {
			due = append(due, address)
		}
	}
	return entries, due
}
