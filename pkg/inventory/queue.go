package inventory

import (
	"math"
	"time"
)

// queue is a token bucket whose waiters have numbers in place of times. When the rate changes, all who wait
// speed up or slow down with it, in their order.
type queue struct {
	// fullRate is the most tokens a second there can be, and rate how many there are at present.
	fullRate, rate float64
	burst          float64
	// issued counts the tokens made until issuedAt, and taken the numbers given out. A number is served once
	// that many tokens have been made.
	issued, taken float64
	issuedAt      time.Time
	// jumps counts those who have joined in front, the last of whom got the number lastInFront.
	jumps, lastInFront float64
}

// place is a waiter's number. Unless it is in front, that grows by one for each jump after the count in jumps.
type place struct {
	number, jumps float64
	inFront       bool
}

func newQueue(perSecond float64, burst int) *queue {
	return &queue{
		fullRate: perSecond, rate: perSecond, burst: float64(burst), issued: float64(burst), issuedAt: time.Now(),
	}
}

func (q *queue) advance(now time.Time) {
	if now.After(q.issuedAt) {
		q.issued = min(q.issued+now.Sub(q.issuedAt).Seconds()*q.rate, q.taken+q.burst)
		q.issuedAt = now
	}
}

// join returns the last place, or one in front of all who wait and have not joined in front themselves.
func (q *queue) join(now time.Time, inFront bool) place {
	q.advance(now)
	q.taken++
	if !inFront {
		return place{number: q.taken, jumps: q.jumps}
	}
	q.lastInFront = min(max(q.lastInFront, math.Floor(q.issued))+1, q.taken)
	if q.lastInFront < q.taken {
		q.jumps++
	}
	return place{number: q.lastInFront, inFront: true}
}

// wait returns zero if a number is served. Otherwise it returns the least time that it could take if the rate
// recovered, but no less than poll unless it is certain to be served by then.
func (q *queue) wait(at place, now time.Time, poll time.Duration) time.Duration {
	const roundingError = 1e-6
	q.advance(now)
	missing := at.number - q.issued
	if !at.inFront {
		missing += q.jumps - at.jumps
	}
	if missing < roundingError {
		return 0
	}
	timeAt := func(rate float64) time.Duration {
		return time.Duration(math.Ceil(missing / rate * float64(time.Second)))
	}
	return max(timeAt(q.fullRate), min(timeAt(q.rate), poll))
}

// setShare changes the rate to a part of the full one.
func (q *queue) setShare(share float64, now time.Time) {
	q.advance(now)
	q.rate = q.fullRate * share
}

// drain drops the tokens that are saved up.
func (q *queue) drain() { q.issued = min(q.issued, q.taken) }
