package app

import (
	"cmp"
	"time"

	"externalip.dev/operator/internal/metrics"
	"externalip.dev/operator/pkg/provider"
)

// resultOK is the result of a call that succeeded. The others are the kinds of provider.Error.
const resultOK provider.Kind = "ok"

// cloudMetrics reports the inventory's calls to Prometheus.
type cloudMetrics struct{}

// zeroCloudCalls starts the counters that alerts depend on, since increase() misses a first sample.
func zeroCloudCalls() {
	results := []provider.Kind{resultOK, provider.Throttled, provider.Denied, provider.Quota, provider.DailyQuota}
	for _, operation := range provider.Operations() {
		for _, result := range results {
			metrics.CloudCalls.WithLabelValues(string(operation), string(result))
		}
	}
}

func (cloudMetrics) CallEnded(operation provider.Operation, took time.Duration, err error) {
	result := cmp.Or(provider.KindOf(err), resultOK)
	metrics.CloudCalls.WithLabelValues(string(operation), string(result)).Inc()
	metrics.CloudCallSeconds.WithLabelValues(string(operation)).Observe(took.Seconds())
}

func (cloudMetrics) RateChanged(operation provider.Operation, perSecond float64) {
	metrics.CloudRate.WithLabelValues(string(operation)).Set(perSecond)
}

func (cloudMetrics) Listed() { metrics.LastListing.SetToCurrentTime() }
