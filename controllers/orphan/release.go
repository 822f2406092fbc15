package orphan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/dnsendpoint"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

var (
	errWanted    = errors.New("the address has an object or is retained after all")
	errPublished = errors.New("its pool's DNS record still has it")
	errOutOfTime = errors.New("the release is left to the next sweep")
)

// release is an address to release, as it was judged.
type release struct {
	address provider.Address
	// cause is a clause that says why.
	cause string
}

// releaseAll releases as many as the rate limit allows until a deadline. The next sweep goes on with the rest.
func (s *Sweeper) releaseAll(ctx context.Context, seen survey, due []release, workers int, deadline time.Time) error {
	if len(due) > 0 && len(seen.boundByOtherCluster) > 0 {
		s.Events.Announce(s.eventTarget(), lifecycle.ClusterIDShared(s.ClusterID, seen.boundByOtherCluster))
		return nil
	}
	ids := sets.New[string]()
	due = slices.DeleteFunc(slices.Clone(due), func(r release) bool {
		defer ids.Insert(r.address.ID)
		return ids.Has(r.address.ID) // It was both requested and due.
	})

	var group errgroup.Group
	group.SetLimit(workers)
	results := make([]error, len(due))
	for i := range due {
		// Each worker gets one release at least, so that a slow API server cannot starve them all.
		if i >= workers && s.Timing.Now().After(deadline) {
			results[i] = errOutOfTime
			continue
		}
		group.Go(func() error {
			results[i] = s.release(ctx, due[i])
			return nil
		})
	}
	_ = group.Wait() // The errors are in results.

	var failure error
	for i, err := range results {
		switch {
		case err == nil:
			s.releasing = append(s.releasing, due[i])
		case !errors.Is(err, errOutOfTime):
			s.noteFailure(due[i].address, err)
			if !errors.Is(err, errWanted) && !errors.Is(err, inventory.ErrUnsettled) {
				failure = cmp.Or(failure, err)
			}
		}
	}
	return failure
}

// noteFailure makes an address wait, so that it delays no other.
func (s *Sweeper) noteFailure(address provider.Address, err error) {
	delay := s.delays[address.ID].Failed(err, s.Timing.Now(), s.Timing)
	s.delays[address.ID] = delay
	const usualTries = 3 // After a restart, a release that is long due can come before the withdrawal.
	overdue := delay.Failures > usualTries && s.Timing.Since(ownership.MarkOf(address.Tags).Due) >= s.Timing.Overdue
	var problem problems.Problem
	switch {
	case errors.Is(err, errPublished) && overdue:
		problem = problems.Because(v1alpha1.ReasonDNSWithdrawing, err.Error()).
			WithRemedy("check that the operator may change that DNSEndpoint, and that the pool is not paused").
			Overdue(s.Timing.Overdue)
	case delay.Lasting():
		problem = lifecycle.Explain(err)
	default:
		return
	}
	cause := address.IP + " is due and cannot be released: " + problem.Cause()
	s.Events.AnnounceOn(s.eventTarget(), address.ID, problem.WithCause(cause))
}

// followReleases reads the addresses whose release the cloud has accepted, and notes those that have ended.
func (s *Sweeper) followReleases(ctx context.Context) {
	var reads errgroup.Group
	for _, r := range s.releasing {
		reads.Go(func() error { return s.Inventory.Refresh(ctx, r.address.ID) })
	}
	_ = reads.Wait() // After a failure, the next sweep asks again.

	s.releasing = slices.DeleteFunc(s.releasing, func(r release) (ended bool) {
		switch current := s.Inventory.Find(r.address.ID); {
		case !current.Exists:
			s.announce(ctx, r.address.ID,
				problems.Because(v1alpha1.ReasonReleased, r.address.IP+" is released, since "+r.cause))
		case !current.Released:
			s.noteFailure(r.address, cmp.Or(current.Failure.Err, inventory.ErrNotCarriedOut))
		default:
			return false
		}
		return true
	})
}

// release waits for its turn under the rate limit. It may use the whole rate, since nothing urgent releases.
func (s *Sweeper) release(ctx context.Context, r release) error {
	for {
		var turn time.Time
		call := inventory.Release{Address: s.Inventory.Find(r.address.ID),
			Owner: ownership.Of(r.address.Tags).Name}
		err := s.Inventory.Do(ctx, inventory.Write{
			Call: call, Requester: r.address.ID, Priority: inventory.Urgent,
			Confirm: func(ctx context.Context) (inventory.Call, error) {
				call.Address = s.Inventory.Find(r.address.ID)
				return call, s.confirmUnwanted(ctx, r.address, call.Address.Address)
			},
			Record: func(ctx context.Context, result inventory.Result) error {
				turn = result.NotBefore
				if result.Confirmed {
					r.log(ctx, result.Err)
				}
				return result.Err
			},
		})
		if turn.IsZero() {
			return err
		}
		if !s.sleepUntil(ctx, turn) {
			return errOutOfTime
		}
	}
}

// confirmUnwanted checks that an address is as it was judged, and gets the API server's word that no object has it.
func (s *Sweeper) confirmUnwanted(ctx context.Context, judged, current provider.Address) error {
	sameMark := ownership.MarkOf(current.Tags) == ownership.MarkOf(judged.Tags)
	if !sameMark || ownership.Of(current.Tags).Reclaim != v1alpha1.ReclaimDelete {
		return errWanted
	}
	uninstalling, err := kube.Uninstalling(ctx, s.Live, "externalips")
	if err != nil {
		return err
	}
	index, err := lookup.ConfirmedWanted(ctx, s.Cluster, current)
	switch {
	case err != nil:
		return err
	case uninstalling || index.KeeperOf(current).Why != "":
		return errWanted
	}
	return s.confirmWithdrawn(ctx, current)
}

// confirmWithdrawn checks the one DNS record that may keep an IP whose object has gone.
func (s *Sweeper) confirmWithdrawn(ctx context.Context, address provider.Address) error {
	pool, err := kube.Find[v1alpha1.ExternalIPPool](ctx, s.Client, ownership.Of(address.Tags).Pool)
	if pool == nil || !dnsendpoint.MayExist(pool.Spec.DNSName, pool.Status.Conditions) {
		return err
	}
	endpoint := dnsendpoint.For(s.Namespace, dnsendpoint.KindPool, pool.Name)
	published, err := dnsendpoint.HasIP(ctx, s.Live, endpoint, address.IP)
	if published {
		return fmt.Errorf("%w, in DNSEndpoint %s/%s", errPublished, s.Namespace, endpoint.GetName())
	}
	return err
}

// log has the messages and keys of every other cloud write.
func (r release) log(ctx context.Context, err error) {
	logger := log.FromContext(ctx,
		"action", lifecycle.Release, "ip", r.address.IP, "address", r.address.ID,
		"object", r.address.Tags[v1alpha1.TagName], "oldNode", "", "node", "", "cause", r.cause)
	if err != nil {
		logger.Info("A cloud call failed", "error", err.Error())
		return
	}
	logger.Info("Wrote to the cloud")
}
