package poolplan

import (
	"time"

	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/backoff"
	"externalip.dev/operator/pkg/problems"
)

// InstanceCheck is what the cloud has said about binding to an instance. It is zero for one that has been read and
// refuses nothing.
type InstanceCheck struct {
	// Unread means that the instance has not been read. ReadFailure says why, if it was tried.
	Unread      bool
	ReadFailure problems.Problem
	// Unfit says why the last read shows that it cannot take an address.
	Unfit problems.Problem
	// Refusal is the last binding that the cloud refused for good, with no success since.
	Refusal problems.Problem
	// Refusals counts those in a row.
	Refusals int
	// RefusedAddressID is the address of that binding.
	RefusedAddressID string
	// RefusedAt is when that was, and RetryAt is when the next trial is due.
	RefusedAt, RetryAt time.Time
}

func (c InstanceCheck) bindRefused() bool { return c.Refusal.Reason != "" }

// refuses reports whether the instance must be given no member at all.
func (c InstanceCheck) refuses(now time.Time) bool {
	return c.Unfit.Reason != "" || c.bindRefused() && now.Before(c.RetryAt)
}

// forgivenAt returns when the instance may again have more than a free member. Until then it causes no allocation and
// no handover, since a failed handover interrupts the node that gave way.
func (c InstanceCheck) forgivenAt() time.Time {
	return c.RefusedAt.Add(backoff.Disruptive(timing.Default()).Delay(max(c.Refusals, 1)))
}

// onlyOnTrial reports whether the instance may have nothing but a free member.
func (c InstanceCheck) onlyOnTrial(now time.Time) bool {
	return c.bindRefused() && now.Before(c.forgivenAt())
}
