package provider

import (
	"context"
	"time"

	"externalip.dev/operator/api/v1alpha1"
)

// Tracker is a Provider whose writes are operations: the cloud accepts one, and says later how it went. Its reads
// follow those operations, also the ones that an earlier process began.
type Tracker interface {
	// Progress says what the reads so far have shown of the last write to an address, without a call.
	Progress(addressID string) Progress
	// Resume says that this process has begun to lead, so that what it read as a standby is not taken to be complete.
	Resume()
}

// Progress is how far an operation has got. It is zero if none is known.
type Progress struct {
	Operation Operation
	// EndedAt is when it was found to have ended. It is zero while it runs.
	EndedAt time.Time
	// Err is why it failed.
	Err error
}

// Running reports whether there is an operation, and it has not been seen to end.
func (p Progress) Running() bool { return p.Operation != "" && p.EndedAt.IsZero() }

// Replacer is a Provider in whose cloud an interface has one external IP, so that an ephemeral one must be removed
// before an address is bound. The node has none in between. Its Associate refuses an interface that has any.
//
// An Instance is Busy until such a call has been carried out, and then shows any Failure.
type Replacer interface {
	// RemoveEphemeralIP removes the one that the interface was read with.
	RemoveEphemeralIP(ctx context.Context, instanceID string, from Interface) error
	// AddEphemeralIP gives a new one to an interface that has no external IP.
	AddEphemeralIP(ctx context.Context, instanceID string, to Interface, tier string) error
	// Replace is Associate for an interface that has given up an ephemeral IP. Reads show its tier as
	// Association.ReplacedTier.
	Replace(
		ctx context.Context, address Address, instance Instance, options v1alpha1.CloudOptions, tier string,
	) (Address, error)
}

// InterfaceAt returns the interface that has a device index, or zero.
func (i Instance) InterfaceAt(deviceIndex int32) Interface {
	for _, candidate := range i.Interfaces {
		if candidate.DeviceIndex == deviceIndex {
			return candidate
		}
	}
	return Interface{}
}
