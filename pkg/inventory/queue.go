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

// join returns the next number.
func (q *queue) join(now time.Time) float64 {
	q.advance(now)
	q.taken++
	return q.taken
}

// wait returns zero if a number is served. Otherwise it returns the least time that it could take if the rate
// recovered, but no less than poll unless it is certain to be served by then.
func (q *queue) wait(number float64, now time.Time, poll time.Duration) time.Duration {
	const roundingError = 1e-6
	q.advance(now)
	missing := number - q.issued
	if missing < roundingError {
		return 0
	}
	at := func(rate float64) time.Duration {
		return time.Duration(math.Ceil(missing / rate * float64(time.Second)))
	}
	return max(at(q.fullRate), min(at(q.rate), poll))
}

// setShare changes the rate to a part of the full one.
func (q *queue) setShare(share float64, now time.Time) {
	q.advance(now)
	q.rate = q.fullRate * share
}

// drain drops the tokens that are saved up.
func (q *queue) drain() { q.issued = min(q.issued, q.taken) }
