package cloudmodel

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"
)

// Operation is a kind of call, whatever the cloud names it.
type Operation string

// The operations.
const (
	OpRead         Operation = "read"
	OpInstances    Operation = "instances"
	OpAllocate     Operation = "allocate"
	OpAssociate    Operation = "associate"
	OpDisassociate Operation = "disassociate"
	OpRelease      Operation = "release"
	OpTag          Operation = "tag"
	OpConfigure    Operation = "configure"
)

// Call is one request to the cloud's API.
type Call struct {
	// Caller tells apart the operators that share an account.
	Caller string
	// Action is the cloud's own name for it.
	Action    string
	Operation Operation
	// Continuation marks a page after the first.
	Continuation bool
	At           time.Time
	// Late means that it landed after its caller had given up.
	Late bool
	// Err is how it was refused.
	Err error
}

// Write reports whether the call asks for a change.
func (c Call) Write() bool {
	return c.Operation != OpRead && c.Operation != OpInstances && c.Operation != OpGroups
}

// The faults that every cloud has, each under its own code.
var (
	ErrThrottled = errors.New("throttled")
	ErrDenied    = errors.New("denied")
	ErrQuota     = errors.New("over quota")
	ErrInternal  = errors.New("internal error")
	// ErrNoReply means that the connection is to be dropped.
	ErrNoReply = errors.New("no reply")
)

// Refusal is an error in a cloud's own words.
type Refusal struct{ Code, Message string }

func (r *Refusal) Error() string { return r.Code + ": " + r.Message }

// Refuse returns a Refusal.
func Refuse(code, message string) error { return &Refusal{code, message} }

// Fault is what goes wrong with one call. The zero value is nothing.
type Fault struct {
	// Err refuses the call, which then has no effect.
	Err error
	// LoseReply lets the call take effect and drops the connection.
	LoseReply bool
	// LandAfter drops the connection, and lets the call take effect that much later.
	LandAfter time.Duration
	// Doom accepts an asynchronous write, and fails it later.
	Doom bool
	// Hang accepts an asynchronous write, and does not finish it until the channel is closed.
	Hang <-chan struct{}
	// Then runs once the call has had its effect, before the reply.
	Then func()
}

// Harmful reports whether the call itself goes wrong.
func (f Fault) Harmful() bool {
	return f.Err != nil || f.LoseReply || f.LandAfter > 0 || f.Doom || f.Hang != nil
}

// Bucket is a rate limit. Actions whose buckets have the same name share one.
type Bucket struct {
	Name      string
	Burst     int
	PerSecond rate.Limit
}

// Intercept adds a function that sees every call from now on. The first to return a fault decides.
func (a *Account) Intercept(intercept func(Call) Fault) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.intercepts = append(a.intercepts, intercept)
}

// Calls returns the calls so far that pass a test.
func (a *Account) Calls(test func(Call) bool) []Call {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(a.calls), func(call Call) bool { return !test(call) })
}

// Idle reports whether no write is still to land or to finish.
func (a *Account) Idle() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.deferred == 0
}

// Serve takes a call through the rate limit, the faults and the latency, and lets do carry it out.
func (a *Account) Serve(call Call, bucket Bucket, do func(*Tx) error) (err error) {
	call.At = time.Now()
	a.mu.Lock()
	settings, intercepts := a.settings, a.intercepts
	if a.buckets[bucket.Name] == nil {
		a.buckets[bucket.Name] = rate.NewLimiter(bucket.PerSecond, bucket.Burst)
	}
	throttled := settings.Throttle && bucket.Burst > 0 && !a.buckets[bucket.Name].Allow()
	a.mu.Unlock()

	var fault Fault
	if throttled {
		fault.Err = ErrThrottled
	}
	for _, intercept := range intercepts {
		if !fault.Harmful() && fault.Then == nil {
			fault = intercept(call)
		}
	}
	latency := settings.ReadLatency
	if call.Write() {
		latency = settings.WriteLatency
	}
	time.Sleep(latency / 2)
	defer time.Sleep(latency / 2)

	land := func(tx *Tx) {
		call.Err = fault.Err
		if call.Err == nil {
			call.Err = do(tx)
		}
		a.calls = append(a.calls, call)
	}
	call.Late = fault.LandAfter > 0
	tx := Tx{Doomed: fault.Doom, hang: fault.Hang, call: call}
	if fault.LandAfter > 0 {
		a.transact(tx, func(*Tx) { a.deferred++ })
		time.AfterFunc(fault.LandAfter, func() {
			a.transact(tx, func(tx *Tx) {
				a.deferred--
				land(tx)
			})
		})
		return ErrNoReply
	}
	a.transact(tx, land)
	if fault.Then != nil {
		fault.Then()
	}
	if fault.LoseReply {
		return ErrNoReply
	}
	return call.Err
}
