package app

import (
	"context"
	"sync/atomic"
	"time"

	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/provider"
)

// unreadableAfter is how long reads must fail, with no success, before the leader looks for a successor.
const unreadableAfter = 20 * time.Second

// cloudHealth is the healthCheck for reading the cloud. It observes the inventory's calls, and passes them on.
type cloudHealth struct {
	inventory.Observer
	list func(context.Context) ([]provider.Address, error)
	// failingSince is when the first read since the last success was sent, if that failed.
	failingSince atomic.Pointer[time.Time]
}

func (h *cloudHealth) CallEnded(operation provider.Operation, took time.Duration, err error) {
	h.Observer.CallEnded(operation, took, err)
	if operation != provider.OpRead {
		return
	}
	// Throttling is the account's, so no other replica would do better.
	if err == nil || provider.KindOf(err) == provider.Throttled {
		h.failingSince.Store(nil)
		return
	}
	h.failingSince.CompareAndSwap(nil, new(time.Now().Add(-took)))
}

func (*cloudHealth) problem() string { return "CloudUnreadable" }

func (h *cloudHealth) failing() bool {
	since := h.failingSince.Load()
	return since != nil && time.Since(*since) >= unreadableAfter
}

// probe lists everything, because a replica that can make only a smaller read would step down in its turn.
func (h *cloudHealth) probe(ctx context.Context) error {
	_, err := h.list(ctx)
	if err == nil {
		h.failingSince.Store(nil)
	}
	return err
}

func (h *cloudHealth) standbyProbe(problem string) func(context.Context) error {
	if problem != h.problem() {
		return nil
	}
	return h.probe
}
