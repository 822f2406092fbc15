package orphan

import (
	"context"
	"errors"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

var (
	errWanted    = errors.New("the address has an object or is retained after all")
	errNotMyTurn = errors.New("the rate limit has no room")
)

// releaseAll releases as many as the rate limit allows. The next sweep goes on with the rest.
func (s *Sweeper) releaseAll(ctx context.Context, due []provider.Address) (failures error) {
	for _, address := range due {
		err := s.release(ctx, address)
		switch {
		case errors.Is(err, errNotMyTurn):
			return failures
		case err == nil:
			s.releasing = append(s.releasing, address)
		case !errors.Is(err, errWanted) && !errors.Is(err, inventory.ErrUnsettled):
			s.backOff(address, err)
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

// announceReleased records an Event for each release that the cloud has finished.
func (s *Sweeper) announceReleased(ctx context.Context) {
	var unfinished []provider.Address
	for _, address := range s.releasing {
		switch current := s.Inventory.Find(address.ID); {
		case !current.Exists:
			s.announce(ctx, address.ID, released(address))
		case current.Released:
			unfinished = append(unfinished, address)
		}
	}
	s.releasing = unfinished
}

func released(address provider.Address) problems.Problem {
	if ownership.AwaitsRelease(address.Tags) {
		return problems.Because(v1alpha1.ReasonReleased, address.IP+" is released, since its releaseAfter has passed")
	}
	return problems.Because(v1alpha1.ReasonReleased, "the orphan "+address.IP+" is released")
}

// backOff makes an address that cannot be released wait, so that it delays no other.
func (s *Sweeper) backOff(address provider.Address, err error) {
	if !ownership.AwaitsRelease(address.Tags) {
		s.orphanSince[address.ID] = s.Timing.Now() // It gets another grace period.
		return
	}
	s.refusedAt[address.ID] = s.Timing.Now()
	if refusal, byCloud := errors.AsType[*provider.Error](err); byCloud {
		problem := lifecycle.Explain(refusal)
		cause := address.IP + " is due and cannot be released: " + problem.Cause()
		s.Events.Record(s.configMap.DeepCopy(), problem.WithCause(cause))
	}
}

func (s *Sweeper) release(ctx context.Context, address provider.Address) error {
	call := inventory.Call{
		Operation: provider.OpRelease, Address: s.Inventory.Find(address.ID), Owner: ownership.Of(address.Tags).Name,
	}
	return s.Inventory.Do(ctx, inventory.Write{
		Call: call, Requester: address.ID, Priority: inventory.Bulk,
		Confirm: func(ctx context.Context) (inventory.Call, error) {
			call.Address = s.Inventory.Find(address.ID)
			if ownership.MarkOf(call.Address.Tags) != ownership.MarkOf(address.Tags) {
				return call, errWanted // It was judged by a mark that it no longer has.
			}
			return call, s.confirmUnwanted(ctx, call.Address.Address)
		},
		Record: func(ctx context.Context, result inventory.Result) error {
			if !result.NotBefore.IsZero() {
				return errNotMyTurn
			}
			logRelease(ctx, call, result)
			return result.Err
		},
	})
}

// confirmUnwanted gets the API server's word that no object has the address.
func (s *Sweeper) confirmUnwanted(ctx context.Context, address provider.Address) error {
	refs, err := readReferences(ctx, s.Live)
	if err != nil {
		return err
	}
	uninstalling, err := kube.Uninstalling(ctx, s.Live, "externalips")
	if err != nil {
		return err
	}
	if uninstalling || refs.cover(address) || ownership.Of(address.Tags).Reclaim != v1alpha1.ReclaimDelete {
		return errWanted
	}
	return nil
}
