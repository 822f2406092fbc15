package main

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// keepHeapTight lets garbage grow to a quarter of the live heap, most of which is a cache that stays, and not to
// the whole of it. A small heap gets a fixed allowance instead, or it would be collected all the time.
func keepHeapTight(ctx context.Context) {
	const (
		allowance              = 14 << 20
		minPercent, maxPercent = 25, 200
	)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	wait.UntilWithContext(ctx, func(context.Context) {
		metrics.Read(live)
		percent := min(100*allowance/max(live[0].Value.Uint64(), 1), maxPercent)
		debug.SetGCPercent(max(int(percent), minPercent))
	}, 500*time.Millisecond)
}
