package inventory

import (
	"context"
	"time"

	"externalip.dev/operator/pkg/provider"
)

// shutdownGrace lets a call that is under way finish and be recorded, which spares the next leader a search.
const shutdownGrace = 2 * time.Second

// ErrUnsettled means that no call was made, because what we know is too old or the cloud does not show our last
// write yet. It passes by itself.
var ErrUnsettled error = &provider.Error{
	Kind: provider.Unsettled, Action: "checking the cloud", Message: "waiting for a current read",
}

// Call is one change to the cloud. Each kind is a type of this package, such as Associate or Release.
type Call interface {
	needs() needs
	// read brings up to date what the call relies on, and locks its target.
	read(ctx context.Context, inv *Inventory) error
	// send makes the call, and notes what reads must show of it.
	send(ctx context.Context, inv *Inventory) Result
}

// needs is what a call must have before its reads.
type needs struct {
	// turn is the operation under whose rate limit it queues, if any.
	turn provider.Operation
	// beginsMove means that it goes out only once the binding that follows has its turn too.
	beginsMove bool
	// lock is the id of the address, group or interface that it has to itself, if any.
	lock string
	// hasTarget means that its read locks a target. With keepsTarget, that outlasts a success, for the binding to come.
	hasTarget, keepsTarget bool
}

// Write is a Call, with the two parts of the protocol that only its caller can supply.
type Write struct {
	Call Call
	// Requester names the caller, whose place in the queue is kept from one try to the next.
	Requester string
	Priority  Priority
	// Confirm runs once the reads are fresh. It decides again on the API server's word, saves the intent, and
	// returns the same call with current details. An error stops the write.
	Confirm func(context.Context) (Call, error)
	// Record gets the result, unless Confirm has failed.
	Record func(context.Context, Result) error
}

// Result is what came of a Write.
type Result struct {
	// NotBefore is set if it is not the write's turn yet. Nothing was done, and the caller should come back then.
	NotBefore time.Time
	// Confirmed means that Confirm has run, so an intent may be on record.
	Confirmed bool
	// Allocated is the address that an allocation made.
	Allocated provider.Address
	// Err is why the cloud did not do it. A call that it has accepted can still fail: see Observation.FailedAt.
	Err error
}

// Do is the one way to write to the cloud. It takes a turn under the rate limit, locks the address, reads it and
// the target afresh, lets the caller decide again and save its intent, checks the Lease, makes the call, and lets
// the caller record the result. It returns the error of Confirm or Record.
func (inv *Inventory) Do(ctx context.Context, w Write) error {
	needs := w.Call.needs()
	if turn := inv.calls.takeTurns(w, needs); !turn.IsZero() {
		return w.Record(ctx, Result{NotBefore: turn})
	}
	if needs.lock != "" {
		unlock, ok := inv.lockResource(needs.lock)
		if !ok {
			return w.Record(ctx, Result{Err: ErrUnsettled})
		}
		defer unlock()
	}
	keepTarget := false
	defer func() {
		if needs.hasTarget && !keepTarget {
			inv.unlockTarget(needs.lock)
		}
	}()
	if err := w.Call.read(ctx, inv); err != nil {
		return w.Record(ctx, Result{Err: err})
	}

	call, err := w.Confirm(ctx)
	if err != nil {
		return err
	}

	ctx, cancel := withShutdownGrace(ctx)
	defer cancel()
	result := call.send(ctx, inv)
	result.Confirmed, keepTarget = true, call.needs().keepsTarget && result.Err == nil
	return w.Record(ctx, result)
}

// withShutdownGrace returns a context that ends a moment after its parent.
func withShutdownGrace(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(shutdownGrace, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}
