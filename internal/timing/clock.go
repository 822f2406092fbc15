package timing

import "time"

// Clock tells the time. It may be ahead of the machine's clock, but never behind it.
type Clock interface {
	Now() time.Time
}

// Now is the time that decisions go by. Code that a plan runs must use it in place of time.Now.
func (t Timing) Now() time.Time {
	if t.Clock == nil {
		return time.Now()
	}
	return t.Clock.Now()
}

// Since is time.Since on the same clock.
func (t Timing) Since(then time.Time) time.Duration { return t.Now().Sub(then) }
