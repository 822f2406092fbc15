package inventory

import (
	"cmp"
	"context"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/backoff"
	"externalip.dev/operator/pkg/provider"
)

// Periods, as multiples of Timing.Lost.
const (
	// notFoundPause is how long an instance is believed to be gone before a call tests that again.
	notFoundPause = 10
	// bindFailureMemory is how long a refusal is remembered.
	bindFailureMemory = 120
)

// InstanceCheck is what is known about whether an instance can take an address.
type InstanceCheck struct {
	// ReadAt is when the last read of it began, or zero.
	ReadAt time.Time
	// ReadErr is what that read showed to be in the way.
	ReadErr error

	// BindErr is why the cloud refused the last binding, if that will not pass by itself.
	BindErr error
	// BindFailures counts such refusals in a row.
	BindFailures int
	// BindAddressID is the address that it refused.
	BindAddressID string
	// BindFailedAt is when it did, and BindRetryAt when another try is due.
	BindFailedAt, BindRetryAt time.Time
}

// bindFailure is a run of bindings to one instance that the cloud refused in the same way.
type bindFailure struct {
	err         error
	addressID   string
	first, last time.Time
	count       int
}

// CheckInstances reads instances, in as few calls as it can, for InstanceCheck to answer from.
func (inv *Inventory) CheckInstances(ctx context.Context, ids []string) error {
	return inv.instanceReads.join(ctx, ids...)
}

// InstanceCheck says what is known of an instance, for an address with these options.
func (inv *Inventory) InstanceCheck(id string, options v1alpha1.CloudOptions) InstanceCheck {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	var check InstanceCheck
	if instance, known := inv.instances[id]; known {
		check.ReadAt, check.ReadErr = instance.readAt, inv.instanceNotFound(id)
		if instance.ID != "" {
			_, check.ReadErr = inv.cloud.TargetOn(instance.Instance, options)
		}
	}
	if failure := inv.bindFailures[id]; inv.isLasting(failure) {
		check.BindErr, check.BindAddressID, check.BindFailedAt = failure.err, failure.addressID, failure.last
		check.BindFailures = failure.count
		check.BindRetryAt = failure.last.Add(backoff.Refused(inv.options.Timing).Delay(failure.count - 1))
		if inv.believedGone(failure) {
			check.BindRetryAt = failure.last.Add(notFoundPause * inv.options.Timing.Lost)
		}
	}
	return check
}

// isLasting reports whether a failure needs somebody's help. An instance in the wrong state is given some time.
func (inv *Inventory) isLasting(failure bindFailure) bool {
	if provider.KindOf(failure.err) == provider.Busy {
		return failure.last.Sub(failure.first) >= inv.options.Timing.SlowRetry
	}
	return failure.err != nil
}

// believedGone reports whether bindings have long failed for want of the instance, which some clouds tell in no
// other way. A short run may only mean that the cloud lags behind the instance's launch.
func (inv *Inventory) believedGone(failure bindFailure) bool {
	lost := inv.options.Timing.Lost
	return provider.KindOf(failure.err) == provider.InstanceNotFound &&
		failure.last.Sub(failure.first) > lost && inv.since(failure.last) < notFoundPause*lost
}

// noteBindResult remembers the cloud's answer to a binding, if that says something about the instance.
func (inv *Inventory) noteBindResult(addressID, instance string, err error) []Change {
	previous := inv.bindFailures[instance]
	if err == nil {
		delete(inv.bindFailures, instance)
		if previous.err == nil {
			return nil
		}
		return instancesChanged(instance)
	}
	aboutInstance := []provider.Kind{
		provider.InstanceNotFound, provider.HasPublicIP, provider.Rejected, provider.Denied, provider.Busy,
	}
	if !slices.Contains(aboutInstance, provider.KindOf(err)) {
		return nil
	}
	failure := bindFailure{err: err, addressID: addressID, first: inv.now(), last: inv.now(), count: 1}
	if provider.KindOf(previous.err) == provider.KindOf(err) {
		failure.first, failure.count = previous.first, previous.count+1
	}
	inv.bindFailures[instance] = failure
	return instancesChanged(instance)
}

// checkSwap makes sure that every instance of a swap can take an address. Once the first address has left, its
// node goes to another, so it cannot go back.
func (inv *Inventory) checkSwap(ctx context.Context, targets []Destination) error {
	var ids []string
	for _, target := range targets {
		ids = append(ids, target.InstanceID)
	}
	if err := inv.CheckInstances(ctx, ids); err != nil {
		return err
	}
	for _, target := range targets {
		check := inv.InstanceCheck(target.InstanceID, target.Options)
		if err := cmp.Or(check.ReadErr, check.BindErr); err != nil {
			return err
		}
	}
	return nil
}
