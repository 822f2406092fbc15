package tencent

import (
	"context"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"externalip.dev/operator/pkg/provider"
)

// verifyBackoff is how long DescribeInstances is left alone after it was refused.
const verifyBackoff = 5 * time.Minute

var (
	// describablePattern is the form of id that DescribeInstances takes. Another would fail the call for all.
	describablePattern = regexp.MustCompile(`^ins-[0-9a-z]{8}$`)
	// endedStates are those of an instance that is listed but will not run. SHUTDOWN is the recycle bin.
	endedStates = []string{"LAUNCH_FAILED", "SHUTDOWN", "TERMINATING"}
)

// Instances asks vpc what is bound and, at the same time, cvm which instances exist. The second needs an optional
// permission. Without its answer every id is returned, as Unverified.
func (c *cloud) Instances(ctx context.Context, ids []string) ([]provider.Instance, error) {
	var (
		reads     errgroup.Group
		bound     []address
		exists    map[string]bool
		verifyErr error
		timedOut  bool
	)
	reads.Go(func() (err error) {
		filters := []filter{{"instance-id", ids}, elasticTypes(ordinaryType)}
		bound, err = c.describe(ctx, describeAddresses{Filters: filters})
		return err
	})
	if at := c.verifyAgainAt.Load(); at == nil || time.Now().After(*at) {
		began := time.Now()
		exists, verifyErr = c.whichExist(ctx, ids)
		timedOut = verifyErr != nil && time.Since(began) >= provider.CallTimeout
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	if provider.KindOf(verifyErr) == provider.Throttled {
		return nil, verifyErr
	}
	// The other read worked, so the fault is not in the key. A firewall that drops calls to cvm must not slow
	// every binding either.
	if isRefusal(verifyErr) || timedOut {
		c.verifyAgainAt.Store(new(time.Now().Add(verifyBackoff)))
	}

	instances := make([]provider.Instance, 0, len(ids))
	for _, id := range ids {
		present, verified := exists[id]
		if present || !verified {
			instance := toInstance(id, bound)
			instance.Unverified = !verified
			instances = append(instances, instance)
		}
	}
	return instances, nil
}

// isRefusal covers a missing permission, and an endpoint that does not know the action.
func isRefusal(err error) bool {
	return provider.KindOf(err) == provider.Denied || provider.KindOf(err) == provider.Rejected
}

// whichExist has an entry for each id that the cloud was asked about.
func (c *cloud) whichExist(ctx context.Context, ids []string) (map[string]bool, error) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !describablePattern.MatchString(id) })
	exists := make(map[string]bool, len(ids))
	if len(ids) == 0 {
		return exists, nil
	}
	page, err := call[instancePage](ctx, c.client, describeInstances{InstanceIDs: ids, Limit: provider.BatchSize})
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		exists[id] = false
	}
	for _, instance := range page.InstanceSet {
		exists[instance.ID] = !slices.Contains(endedStates, instance.State)
	}
	return exists, nil
}

func toInstance(id string, bound []address) provider.Instance {
	instance := provider.Instance{ID: id}
	for _, address := range bound {
		if address.InstanceID != id {
			continue
		}
		if address.Type == ordinaryType {
			instance.OrdinaryIP = address.IP
		} else {
			instance.AddressIDs = append(instance.AddressIDs, address.ID)
		}
	}
	return instance
}
