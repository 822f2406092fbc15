package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/internal/direct"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/provider"
)

// leftovers are what the cloud shows of any trial under the cluster's id.
type leftovers struct {
	addresses []provider.Address
	groups    []provider.Group
}

func (l leftovers) empty() bool { return len(l.addresses)+len(l.groups) == 0 }

func (r *run) findLeftovers(ctx context.Context) (left leftovers, err error) {
	if left.addresses, err = r.Cloud.Addresses(ctx); err != nil {
		return left, err
	}
	left.addresses = slices.DeleteFunc(left.addresses, func(address provider.Address) bool {
		owner := ownership.Of(address.Tags)
		return address.ID != r.address.ID && (owner.Cluster != r.ClusterID || owner.Name != ownership.TrialName)
	})
	left.groups, err = r.Cloud.GroupsOf(ctx, r.ClusterID)
	left.groups = slices.DeleteFunc(left.groups, func(group provider.Group) bool {
		return group.FirewallIn(r.ClusterID) != ownership.TrialName
	})
	if provider.KindOf(err) == provider.Denied && r.groupID == "" {
		return left, nil // A role without firewalls has made no group.
	}
	return left, err
}

// requireOnOurNodes fails for an address that is on another node, which may be at work again by now.
func (r *run) requireOnOurNodes(left leftovers) error {
	for _, address := range left.addresses {
		if on := address.Association.InstanceID; on != "" && on != r.From.InstanceID && on != r.To.InstanceID {
			return fmt.Errorf("an earlier trial has left %s on %s; cordon that node, and name it in --nodes",
				address.IP, on)
		}
	}
	return nil
}

// cleanUp goes by what the cloud shows, and so does the same after a failure as after a kill. A read that lags can
// make a write fail or hide what there is to remove, so it goes on until the lag is over.
func (r *run) cleanUp(ctx context.Context) (string, error) {
	began, removed := time.Now(), 0
	err := r.Cloud.Until(ctx, func(ctx context.Context) (bool, error) {
		left, err := r.findLeftovers(ctx)
		if err != nil || left.empty() {
			return time.Since(r.wroteAt) > r.Cloud.Lag, err
		}
		for _, address := range left.addresses {
			err = errors.Join(err, r.removeAddress(ctx, address))
		}
		for _, group := range left.groups {
			err = errors.Join(err, r.removeGroup(ctx, group.ID))
		}
		if err == nil {
			removed += len(left.addresses) + len(left.groups)
		} else if time.Since(began) < r.Cloud.Lag {
			return false, nil
		}
		return false, err
	})
	r.address, r.groupID = provider.Address{}, ""
	return fmt.Sprintf("nothing is left (%d removed)", removed), err
}

// removeAddress releases it last, since its tags are the only record of the nodes' ephemeral IPs.
func (r *run) removeAddress(ctx context.Context, address provider.Address) error {
	current, err := r.Cloud.Change(ctx, address.ID,
		func(a provider.Address) bool { return !a.Bound() },
		func(ctx context.Context, a provider.Address) error {
			_, err := r.Cloud.Disassociate(ctx, a)
			return err
		})
	for _, had := range recordedEphemeralIPs(current.Tags[v1alpha1.TagEphemeralIPs]) {
		_, restoreErr := r.restoreEphemeralIP(ctx, had)
		err = errors.Join(err, restoreErr)
	}
	if err == nil {
		_, err = r.Cloud.Change(ctx, address.ID, direct.Gone, func(ctx context.Context, a provider.Address) error {
			if a.Bound() {
				return errors.New("it is bound")
			}
			return r.Cloud.Release(ctx, a)
		})
	}
	if err != nil {
		return fmt.Errorf("%s (%s) is left: %w", address.IP, address.ID, err)
	}
	return nil
}
