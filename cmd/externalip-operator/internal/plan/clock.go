package plan

import (
	"sync/atomic"
	"time"
)

// clock runs with the machine's clock, and can skip ahead of it.
type clock struct {
	skipped atomic.Int64
	// waited is the part of the skipped time in which the controllers had nothing to do.
	waited time.Duration
}

func (c *clock) Now() time.Time { return time.Now().Add(time.Duration(c.skipped.Load())) }

func (c *clock) Since(then time.Time) time.Duration { return c.Now().Sub(then) }

func (c *clock) skip(by time.Duration) { c.skipped.Add(int64(by)) }

func (c *clock) wait(duration time.Duration) {
	c.skip(duration)
	c.waited += duration
}
