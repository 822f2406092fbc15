package inventory

import (
	"maps"
	"slices"
	"time"

	"externalip.dev/operator/internal/timing"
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

// bindFailures remembers the instances to which the cloud refuses to bind. Inventory.mu guards it.
type bindFailures struct {
	timing     timing.Timing
	byInstance map[string]bindFailure
}

// bindFailure is a run of bindings to one instance that the cloud refused in the same way.
type bindFailure struct {
	err         error
	addressID   string
	first, last time.Time
	count       int
}

// isLasting reports whether a failure needs somebody's help. An instance in the wrong state is given some time.
func (b bindFailures) isLasting(failure bindFailure) bool {
	if provider.KindOf(failure.err) == provider.Busy {
		return failure.last.Sub(failure.first) >= b.timing.SlowRetry
	}
	return failure.err != nil
}

// believedGone reports whether bindings have long failed for want of the instance, which some clouds tell in no
// other way. A short run may only mean that the cloud lags behind the instance's launch.
func (b bindFailures) believedGone(failure bindFailure) bool {
	lost := b.timing.Lost
	return provider.KindOf(failure.err) == provider.InstanceNotFound &&
		failure.last.Sub(failure.first) > lost && b.timing.Since(failure.last) < notFoundPause*lost
}

// note remembers the cloud's answer to a binding, if that says something about the instance.
func (b bindFailures) note(addressID, instance string, err error) []Change {
	previous := b.byInstance[instance]
	if err == nil {
		delete(b.byInstance, instance)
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
	failure := bindFailure{err: err, addressID: addressID, first: b.timing.Now(), last: b.timing.Now(), count: 1}
	if provider.KindOf(previous.err) == provider.KindOf(err) {
		failure.first, failure.count = previous.first, previous.count+1
	}
	b.byInstance[instance] = failure
	return instancesChanged(instance)
}

// retryAt returns when another binding is worth a try.
func (b bindFailures) retryAt(failure bindFailure) time.Time {
	if b.believedGone(failure) {
		return failure.last.Add(notFoundPause * b.timing.Lost)
	}
	return failure.last.Add(backoff.Refused(b.timing).Delay(failure.count - 1))
}

func (b bindFailures) dropExpired(now time.Time) {
	maps.DeleteFunc(b.byInstance, func(_ string, failure bindFailure) bool {
		return now.Sub(failure.last) > bindFailureMemory*b.timing.Lost
	})
}
