package world

import (
	"golang.org/x/time/rate"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
)

// calling returns the operator that made a call, or nil if it was none of this world's.
func (w *World) calling(call cloudmodel.Call) *Operator {
	for _, o := range w.Operators() {
		if o.caller == call.Caller {
			return o
		}
	}
	return nil
}

// Inject decides the fault of each cloud call by this world's operators from now on. nil ends that.
func (w *World) Inject(faults func(cloudmodel.Call) cloudmodel.Fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cloudFaults = faults
}

// Throttle makes the cloud refuse the calls of a kind that exceed a limit. Heal does not end that.
func (w *World) Throttle(operation cloudmodel.Operation, limit provider.Limit) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.buckets == nil {
		w.buckets = map[cloudmodel.Operation]*rate.Limiter{}
	}
	w.buckets[operation] = rate.NewLimiter(rate.Limit(limit.PerSecond), limit.Burst)
}

func (w *World) interceptCloud(call cloudmodel.Call) (fault cloudmodel.Fault) {
	w.mu.Lock()
	faults, bucket := w.cloudFaults, w.buckets[call.Operation]
	w.mu.Unlock()
	o := w.calling(call)
	if faults != nil && (o == nil || !o.Dead()) {
		fault = faults(call)
	}
	if o != nil && o.Dead() {
		return cloudmodel.Fault{Err: cloudmodel.ErrNoReply}
	}
	if bucket != nil && !bucket.Allow() {
		fault = cloudmodel.Fault{Err: cloudmodel.ErrThrottled, Then: fault.Then}
	}
	if fault.Harmful() {
		w.Logf(
			"fault in %s: refused=%v replyLost=%t landsAfter=%s doomed=%t",
			call.Action,
			fault.Err,
			fault.LoseReply,
			fault.LandAfter,
			fault.Doom,
		)
	}
	return fault
}
