package inventory

import (
	"cmp"
	"context"
	"time"

	"externalip.dev/operator/api/v1alpha1"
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
	if failure := inv.bindFailures.byInstance[id]; inv.bindFailures.isLasting(failure) {
		check.BindErr, check.BindAddressID, check.BindFailedAt = failure.err, failure.addressID, failure.last
		check.BindFailures, check.BindRetryAt = failure.count, inv.bindFailures.retryAt(failure)
	}
	return check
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
