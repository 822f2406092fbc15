// Package backoff says how long to wait before a call to the cloud is repeated. Whoever makes calls keeps a Delay for
// each, so that one which fails holds up no other.
package backoff

import (
	"time"

	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
)

// The longest delays, as multiples of the first. The times are those of the default intervals.
const (
	threeDoublings = 8
	halfAnHour     = 120
	anHour         = 240
)

// Schedule is a series of delays that grow up to a limit.
type Schedule struct {
	first, limit time.Duration
	// doublings is how often the delay doubles with each failure.
	doublings int
}

// Delay returns the wait after a failure that had so many others before it, in a row.
func (s Schedule) Delay(earlier int) time.Duration {
	return timing.Backoff(s.first, s.limit, s.doublings*earlier)
}

// Polling is the schedule for asking again about something that is expected soon.
func Polling(intervals timing.Timing) Schedule {
	return Schedule{intervals.Poll, threeDoublings * intervals.Poll, 1}
}

// Passing is the schedule for a failure that may end by itself.
func Passing(intervals timing.Timing) Schedule { return Schedule{intervals.Retry, intervals.Resync, 1} }

// Disruptive is the schedule for a try that interrupts a working node each time that it fails.
func Disruptive(intervals timing.Timing) Schedule {
	return Schedule{intervals.SlowRetry, anHour * intervals.SlowRetry, 2}
}

// Refused is the schedule for a call that fails until somebody helps.
func Refused(intervals timing.Timing) Schedule {
	return Schedule{intervals.SlowRetry, threeDoublings * intervals.SlowRetry, 1}
}

// For returns the schedule that suits an error. With none, it is Polling.
func For(err error, intervals timing.Timing) Schedule {
	switch kind := provider.KindOf(err); {
	case err == nil, kind == provider.Unsettled:
		return Polling(intervals)
	case kind == provider.DailyQuota:
		return Schedule{halfAnHour * intervals.SlowRetry, halfAnHour * intervals.SlowRetry, 1}
	case Lasting(err):
		return Refused(intervals)
	case kind == provider.Throttled:
		// The inventory paces these, so a long delay would only waste the time after the throttling has ended.
		return Schedule{intervals.Retry, threeDoublings * intervals.Retry, 1}
	case kind == provider.InstanceNotFound, kind == provider.TokenSpent:
		return Schedule{intervals.Retry, threeDoublings * intervals.SlowRetry, 1}
	}
	return Passing(intervals)
}

// Lasting reports whether a failure will not pass without somebody's help.
func Lasting(err error) bool {
	switch provider.KindOf(err) {
	case provider.DailyQuota, provider.Quota, provider.Denied, provider.Rejected, provider.HasPublicIP:
		return true
	default:
		return false
	}
}

// Delay holds one call back. The zero value lets it go out, and is what a success leaves.
type Delay struct {
	// Until is when the call may be tried again.
	Until time.Time
	// Err is the last failure, which was at FailedAt.
	Err      error
	FailedAt time.Time
	// Failures counts those in a row.
	Failures int
}

// Failed returns the delay after one more failure. A refusal of a new kind starts at the shortest delay.
func (d Delay) Failed(err error, now time.Time, intervals timing.Timing) Delay {
	if Lasting(err) && provider.KindOf(err) != provider.KindOf(d.Err) {
		d.Failures = 0
	}
	return Delay{
		Until: now.Add(For(err, intervals).Delay(d.Failures)), Err: err, FailedAt: now, Failures: d.Failures + 1,
	}
}

// Holds reports whether the call still has to wait.
func (d Delay) Holds(now time.Time) bool { return now.Before(d.Until) }

// Lasting reports whether the last failure will not pass without somebody's help.
func (d Delay) Lasting() bool { return Lasting(d.Err) }
