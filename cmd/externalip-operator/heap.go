package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// keepHeapTight lets garbage grow to a third of the live heap, most of which is a cache that stays, and not to
// the whole of it. A small heap gets a fixed allowance instead, or it would be collected all the time. It runs
// again after each collection, since a cache can fill faster than any timer would notice.
func keepHeapTight() {
	const (
		allowance              = 14 << 20
		minPercent, maxPercent = 33, 200
	)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := 100 * allowance / max(float64(live[0].Value.Uint64()), 1)
	debug.SetGCPercent(int(min(max(percent, minPercent), maxPercent)))
	runtime.AddCleanup(new(live), func(struct{}) { keepHeapTight() }, struct{}{})
}
