// Package timing holds every interval that the operator's decisions depend on.
package timing

import "time"

// Timing is a value so that tests can live through hours of faults in seconds.
type Timing struct {
	// Resync is the period of the shared listing.
	Resync time.Duration
	// Outcome is how long the result of an unanswered allocation is looked for.
	Outcome time.Duration
	// ConsistencyWindow is how long the cloud's reads may take to show a write.
	ConsistencyWindow time.Duration
	// LateCall is how long after its timeout an unanswered binding or tag write may still show an effect.
	LateCall time.Duration
	// LockTimeout is how long an unused lock on an instance, or an unused turn under a rate limit, is kept.
	LockTimeout time.Duration
	// Lost is how long an address must be absent to count as lost.
	Lost time.Duration
	// Overdue is how long the cloud may work on an address before that counts as hanging.
	Overdue time.Duration
	// Fresh is the greatest age of the reads that a write relies on.
	Fresh time.Duration
	// Poll is the first interval at which the cloud is asked about work in progress.
	Poll time.Duration
	// Retry is the first delay after a failure that may pass by itself.
	Retry time.Duration
	// SlowRetry is the first delay after a failure that needs somebody's help.
	SlowRetry time.Duration
	// DNS is how often a name that does not resolve yet is checked.
	DNS time.Duration
	// ProbeGrace is how long a probe does not move an address that has just been bound, which can stall connections.
	ProbeGrace time.Duration
	// Wobble is how long a node may be unready or silent before its address is not Ready either.
	Wobble time.Duration
	// Restore is how long an object from a backup waits for the others that belong with it.
	Restore time.Duration

	// Clock is what the intervals pass on. It is nil, which means the machine's, except in a plan.
	Clock Clock
	// MissesNoChange is set by a simulation that reconciles every object after any change.
	MissesNoChange bool
}

// InCaseOfMissedChange returns when to look again at an object that waits for a change, or zero if there is no need.
func (t Timing) InCaseOfMissedChange(now time.Time) time.Time {
	if t.MissesNoChange {
		return time.Time{}
	}
	return now.Add(t.Resync)
}

// Default returns the documented intervals.
func Default() Timing {
	return Timing{
		Resync:            30 * time.Second,
		Outcome:           30 * time.Second,
		ConsistencyWindow: 15 * time.Second,
		LateCall:          15 * time.Second,
		LockTimeout:       15 * time.Second,
		Lost:              time.Minute,
		Overdue:           time.Minute,
		Fresh:             2 * time.Second,
		Poll:              250 * time.Millisecond,
		Retry:             500 * time.Millisecond,
		SlowRetry:         15 * time.Second,
		DNS:               15 * time.Second,
		ProbeGrace:        15 * time.Second,
		Wobble:            5 * time.Second,
		Restore:           15 * time.Minute,
	}
}

// Backoff doubles first for each earlier failure, up to limit.
func Backoff(first, limit time.Duration, earlierFailures int) time.Duration {
	const maxDoublings = 16 // More could overflow.
	return min(first<<min(earlierFailures, maxDoublings), limit)
}

// Earliest returns the earlier of two deadlines, where zero means none.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Latest returns the later of two times.
func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Until returns the delay with which to requeue for a deadline, or zero if there is none.
func Until(deadline time.Time) time.Duration {
	if deadline.IsZero() {
		return 0
	}
	return max(time.Until(deadline), time.Millisecond)
}
