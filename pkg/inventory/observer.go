package inventory

import (
	"time"

	"externalip.dev/operator/pkg/provider"
)

// Observer is told what an Inventory does, for metrics. Its methods must not block.
type Observer interface {
	// CallEnded reports one call to the provider.
	CallEnded(operation provider.Operation, took time.Duration, err error)
	// RateChanged reports how many calls a second the Inventory allows itself from now on.
	RateChanged(operation provider.Operation, perSecond float64)
	// Listed reports a complete listing.
	Listed()
}

type noObserver struct{}

func (noObserver) CallEnded(provider.Operation, time.Duration, error) {}
func (noObserver) RateChanged(provider.Operation, float64)            {}
func (noObserver) Listed()                                            {}
