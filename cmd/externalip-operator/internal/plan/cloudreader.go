package plan

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"externalip.dev/operator/pkg/provider"
)

// readBackoff repeats a throttled read, since the running operator shares the account's rate limit.
var readBackoff = wait.Backoff{Steps: 5, Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.5}

func isThrottled(err error) bool { return provider.KindOf(err) == provider.Throttled }

func readAddresses(ctx context.Context, cloud provider.Reader) (addresses []provider.Address, _ error) {
	err := retry.OnError(readBackoff, isThrottled, func() (err error) {
		addresses, err = cloud.List(ctx)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot list the cloud's addresses: %w", err)
	}
	return addresses, nil
}

// readInstances leaves half of the cloud's rate to the running operator.
func readInstances(
	ctx context.Context, cloud provider.Reader, ids []string,
) (instances []provider.Instance, _ error) {
	limit := cloud.Capabilities().Limits[provider.OpInstances]
	pace := rate.NewLimiter(rate.Limit(limit.PerSecond/2), max(limit.Burst/2, 1))
	for batch := range slices.Chunk(ids, provider.BatchSize) {
		err := retry.OnError(readBackoff, isThrottled, func() error {
			if err := pace.Wait(ctx); err != nil {
				return err
			}
			read, err := cloud.Instances(ctx, batch)
			if err == nil {
				instances = append(instances, read...)
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("cannot read the nodes' instances: %w", err)
		}
	}
	return instances, nil
}
