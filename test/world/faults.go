package world

import (
	"time"

	"golang.org/x/time/rate"

	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/sim"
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
	w.cloudFaults, w.ledger.blindSince = faults, time.Time{}
}

// Blind fails every read, and no write, until the next use of Inject. It returns how long the operator may take to
// notice.
func (w *World) Blind() time.Duration {
	w.Inject(func(call cloudmodel.Call) (fault cloudmodel.Fault) {
		if !call.Write() {
			fault.Err = cloudmodel.ErrInternal
		}
		return fault
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ledger.blindSince = time.Now()
	return Quick.Resync + transit
}

// AnotherAccount returns an empty account, and the option that points an operator at it.
func (w *World) AnotherAccount() (*sim.Cloud, Option) {
	settings := Roomy
	settings.AccountID = OtherAccountID
	other, err := sim.New(w.Cloud.Name, settings)
	w.Must(err)
	cloud, err := other.Provider(w.Ctx, "misled")
	w.Must(err)
	return other, func(options *app.Options) { options.Cloud = cloud }
}

// OtherAccountID is the id of AnotherAccount.
const OtherAccountID = "999999999999"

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
	if call.Write() {
		jitter()
	}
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
