// Package orphan finds addresses whose tags name this cluster and that no object claims.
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
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/internal/timing"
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

var errClaimed = errors.New("the address is claimed or retained after all")

// Sweeper runs on the leader, once the caches have synced. It makes no listing of its own.
type Sweeper struct {
	kube.Cluster
	Inventory *inventory.Inventory
	Timing    timing.Timing
	ClusterID string
	// Namespace is where the report goes.
	Namespace string
	Policy    Policy
	Grace     time.Duration

	// unclaimedSince is in memory, so a restart begins the grace again and releases nothing.
	unclaimedSince map[string]time.Time
	// configMap is nil until it has been read.
	configMap *corev1.ConfigMap
	reported  []report.Unclaimed
}

// Start sweeps until ctx ends.
func (s *Sweeper) Start(ctx context.Context) error {
	logger := log.FromContext(ctx).WithName("orphan")
	wait.UntilWithContext(log.IntoContext(ctx, logger), func(ctx context.Context) {
		if err := s.sweep(ctx); err != nil && ctx.Err() == nil {
			logger.Error(err, "Cannot finish the sweep")
		}
	}, s.Timing.Resync/2)
	return nil
}

func (s *Sweeper) sweep(ctx context.Context) error {
	listing := s.Inventory.Listing()
	if listing.At.IsZero() || listing.Err != nil {
		return nil //nolint:nilerr // The inventory logs it.
	}
	// The cloud is read first: an address exists only after its object does.
	addresses := s.Inventory.Addresses()
	claims, err := readClaims(ctx, s.Client)
	if err != nil {
		return err
	}
	if err := s.loadReport(ctx); err != nil {
		return err
	}

	var (
		unclaimed []report.Unclaimed
		due       []provider.Address
		since     = map[string]time.Time{}
	)
	for _, address := range addresses {
		owner := ownership.Of(address.Tags)
		if owner.Cluster != s.ClusterID || claims.cover(address) {
			continue
		}
		since[address.ID] = cmp.Or(s.unclaimedSince[address.ID], time.Now())
		expired, retained := listing.At.After(since[address.ID].Add(s.Grace)), owner.Reclaim != v1alpha1.ReclaimDelete
		if expired || retained || s.wasReported(address.ID) {
			unclaimed = append(unclaimed, report.Unclaimed{ID: address.ID, IP: address.IP, Name: owner.Name, Retained: retained, Bound: address.Bound()})
		}
		if expired && !retained && !address.Bound() && !address.Busy && s.Policy == Release {
			due = append(due, address)
		}
	}
	s.unclaimedSince = since
	slices.SortFunc(unclaimed, func(a, b report.Unclaimed) int { return cmp.Compare(a.ID, b.ID) })
	if err := s.saveReport(ctx, unclaimed); err != nil {
		return err
	}
	for _, address := range due {
		if !s.Inventory.Admit(provider.OpRelease, address.ID, inventory.Bulk).IsZero() {
			break
		}
		if releaseErr := s.release(ctx, address); releaseErr != nil {
			// One that cannot be released waits another grace period, and holds up no other.
			s.unclaimedSince[address.ID], err = time.Now(), errors.Join(err, releaseErr)
		}
	}
	return err
}

func (s *Sweeper) release(ctx context.Context, address provider.Address) error {
	unlock, locked := s.Inventory.Lock(address.ID)
	if !locked {
		return nil
	}
	defer unlock()
	err := s.Inventory.Release(ctx, address.ID, ownership.Of(address.Tags).Name, func(fresh provider.Address) error {
		claims, err := readClaims(ctx, s.Live)
		if err != nil {
			return err
		}
		uninstalling, err := kube.Uninstalling(ctx, s.Live, "externalips")
		if err == nil && (uninstalling || claims.cover(fresh) || ownership.Of(fresh.Tags).Reclaim != v1alpha1.ReclaimDelete) {
			return errClaimed
		}
		return err
	})
	if err == nil {
		s.announce(ctx, address.ID, v1alpha1.ReasonReleased, "the orphan "+address.IP+" is released")
	} else if errors.Is(err, errClaimed) || errors.Is(err, inventory.ErrUnsettled) {
		return nil
	}
	return err
}
