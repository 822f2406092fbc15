package inventory

import (
	"maps"
	"time"

	"externalip.dev/operator/internal/timing"
)

// pendingWrites are our writes to one resource that reads may not show yet, by the part of it that each sets. A
// newer write to a part replaces the older one. T is what a read returns.
type pendingWrites[Part comparable, T any] map[Part]pendingWrite[T]

type pendingWrite[T any] struct {
	// until is the end of its consistency window. Until then, a read that does not show it is taken for lag.
	until time.Time
	// shownBy reports whether a read shows it. The read is nil if the resource was not found.
	shownBy func(read *T) bool
}

// add notes a write that has just ended.
func (p *pendingWrites[Part, T]) add(part Part, intervals timing.Timing, shownBy func(*T) bool) {
	if *p == nil {
		*p = pendingWrites[Part, T]{}
	}
	(*p)[part] = pendingWrite[T]{until: intervals.Now().Add(intervals.ConsistencyWindow), shownBy: shownBy}
}

// renew begins each window again.
func (p pendingWrites[Part, T]) renew(intervals timing.Timing) {
	for part, write := range p {
		write.until = timing.Latest(write.until, intervals.Now().Add(intervals.ConsistencyWindow))
		p[part] = write
	}
}

// contradictedUntil returns when the last window ends of the writes that a read does not show, or zero.
func (p pendingWrites[Part, T]) contradictedUntil(read *T) (until time.Time) {
	for _, write := range p {
		if !write.shownBy(read) {
			until = timing.Latest(until, write.until)
		}
	}
	return until
}

// expire forgets the writes whose window had ended when a read began.
func (p pendingWrites[Part, T]) expire(began time.Time) {
	maps.DeleteFunc(p, func(_ Part, write pendingWrite[T]) bool { return began.After(write.until) })
}
