// Package probe makes TCP connections to nodes, and keeps what came of them. It decides nothing.
package probe

import (
	"net/netip"
	"time"
)

// Target is one port of one instance, probed at one pace. All who watch the same Target share its probes.
type Target struct {
	// Instance keeps a new node from inheriting the answers of an old one that had its IP.
	Instance string
	Address  netip.AddrPort
	Period   time.Duration
}

// Result sums up the probes of a Target. It is zero until the first has ended.
type Result struct {
	// Answered means that some probe has succeeded.
	Answered bool
	// Failures counts the latest probes that failed in a row.
	Failures int
	// First and Last are the times of the first and the last probe in the present run of answers or of failures.
	// An answer counts from when it came and a failure from when its probe began, so that a failure which is dated
	// after an answer really began after it.
	First, Last time.Time
}

// Known reports whether a probe has ended.
func (r Result) Known() bool { return r.Answered || r.Failures > 0 }

// Answering reports whether the latest probe succeeded.
func (r Result) Answering() bool { return r.Answered && r.Failures == 0 }

func (r Result) withAnswer(at time.Time) Result {
	if !r.Answering() {
		r.First = at
	}
	r.Answered, r.Failures, r.Last = true, 0, at
	return r
}

func (r Result) withFailure(began time.Time) Result {
	if r.Failures == 0 {
		r.First = began
	}
	r.Failures, r.Last = r.Failures+1, began
	return r
}
