// Package direct writes to a cloud one call at a time, and waits for each to show. It is for the commands that run to
// an end with no cluster to keep records in, which the inventory's write protocol needs.
package direct

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
)

const (
	defaultTimeout = 3 * time.Minute
	firstPause     = 10 * time.Millisecond
	longestPause   = time.Second
)

// Cloud is a provider with the patience that its writes need.
type Cloud struct {
	provider.Provider
	// Timeout is how long one write may take to show.
	Timeout time.Duration
	// Lag is how far a read may be behind.
	Lag time.Duration
}

// New returns a Cloud with the usual intervals.
func New(cloud provider.Provider) Cloud {
	return Cloud{Provider: cloud, Timeout: defaultTimeout, Lag: timing.Default().ConsistencyWindow}
}

// passing are the kinds of error that a later try may not meet.
var passing = []provider.Kind{provider.Throttled, provider.Busy, provider.NotFound, provider.OutcomeUnknown}

// Passing reports whether a later try may not meet an error of the cloud.
func Passing(err error) bool {
	refusal, byCloud := errors.AsType[*provider.Error](err)
	return byCloud && slices.Contains(passing, refusal.Kind)
}

// Until repeats try until it is done, meets an error that will not pass, or runs out of time. The end of ctx stops the
// waiting but no call, so that the outcome of each is known.
func (c Cloud) Until(ctx context.Context, try func(context.Context) (done bool, _ error)) error {
	deadline := time.Now().Add(c.Timeout)
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		done, err := try(context.WithoutCancel(ctx))
		switch {
		case err == nil && done:
			return nil
		case err != nil && !Passing(err):
			return err
		case time.Now().After(deadline) && err != nil:
			return fmt.Errorf("still after %s: %s", c.Timeout, err.Error())
		case time.Now().After(deadline):
			return fmt.Errorf("the cloud does not show the change after %s", c.Timeout)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return context.Cause(ctx)
}

// Retry is Until for a call that is safe to repeat.
func (c Cloud) Retry(ctx context.Context, call func(context.Context) error) error {
	return c.Until(ctx, func(ctx context.Context) (bool, error) { return true, call(ctx) })
}

// Addresses lists them all.
func (c Cloud) Addresses(ctx context.Context) (addresses []provider.Address, _ error) {
	err := c.Retry(ctx, func(ctx context.Context) (err error) {
		addresses, err = c.List(ctx)
		return err
	})
	return addresses, err
}

// Address reads one. Its ID is empty if the cloud does not show it.
func (c Cloud) Address(ctx context.Context, id string) (provider.Address, error) {
	found, err := c.Get(ctx, []string{id})
	if len(found) == 0 {
		return provider.Address{}, err
	}
	return found[0], err
}

// Instance reads one, and fails if it does not exist.
func (c Cloud) Instance(ctx context.Context, id string) (provider.Instance, error) {
	found, err := c.Instances(ctx, []string{id})
	switch {
	case err != nil:
		return provider.Instance{}, err
	case len(found) == 0:
		return provider.Instance{}, &provider.Error{
			Kind: provider.InstanceNotFound, Action: "reading " + id,
			Message: "this account has no such instance in " + c.Capabilities().Region,
		}
	}
	return found[0], nil
}

// Change makes a write to an address unless a read shows it already, and returns the address once a read does. A write
// that the cloud has accepted is not repeated. shows gets the zero Address for one that is gone.
func (c Cloud) Change(
	ctx context.Context, id string, shows func(provider.Address) bool,
	write func(context.Context, provider.Address) error,
) (address provider.Address, _ error) {
	var sentAt time.Time
	err := c.Until(ctx, func(ctx context.Context) (done bool, err error) {
		if address, err = c.Address(ctx, id); err != nil {
			return false, err
		}
		var progress provider.Progress
		if tracker := c.Parts().Tracker; tracker != nil {
			progress = tracker.Progress(id)
		}
		switch {
		case address.Busy || progress.Running():
			return false, nil
		case shows(address):
			return true, nil
		case !sentAt.IsZero() && progress.Err != nil && !progress.EndedAt.Before(sentAt):
			sentAt = time.Time{}
			return false, progress.Err
		case !sentAt.IsZero() || address.ID == "":
			return false, nil
		}
		began := time.Now()
		if err = write(ctx, address); err == nil {
			sentAt = began
		}
		return false, err
	})
	return address, err
}

// Gone is for Change.
func Gone(address provider.Address) bool { return address.ID == "" }
