// Package timing holds every interval that the operator's decisions depend on.
package timing

import "time"

// Timing is a value so that tests can live through hours of faults in seconds.
type Timing struct {
	// Resync is the period of the shared listing.
	Resync time.Duration
	// Outcome is how long the result of an unanswered allocation is looked for.
	Outcome time.Duration
	// Distrust is how long a read that contradicts our own write is taken for lag.
	Distrust time.Duration
	// Lost is how long an address must be absent to count as lost.
	Lost time.Duration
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
}

// Default returns the documented intervals.
func Default() Timing {
	return Timing{
		Resync:    30 * time.Second,
		Outcome:   30 * time.Second,
		Distrust:  15 * time.Second,
		Lost:      time.Minute,
		Fresh:     2 * time.Second,
		Poll:      250 * time.Millisecond,
		Retry:     500 * time.Millisecond,
		SlowRetry: 15 * time.Second,
		DNS:       15 * time.Second,
	}
}

// Backoff doubles first for each earlier failure, up to limit.
func Backoff(first, limit time.Duration, earlierFailures int) time.Duration {
	return min(first<<min(earlierFailures, 16), limit)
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
