// Package metrics defines what the operator reports.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"externalip.dev/operator/api/v1alpha1"
)

var registry = promauto.With(metrics.Registry)

// The metrics that controllers update as they go.
var (
	CloudCalls = registry.NewCounterVec(prometheus.CounterOpts{
		Name: "externalip_cloud_calls_total", Help: "Cloud calls by action and result.",
	}, []string{"action", "result"})
	CloudCallSeconds = registry.NewHistogramVec(prometheus.HistogramOpts{
		Name: "externalip_cloud_call_duration_seconds", Help: "How long cloud calls take.",
		Buckets: prometheus.ExponentialBuckets(0.05, 2, 9),
	}, []string{"action"})
	CloudRate = registry.NewGaugeVec(prometheus.GaugeOpts{
		Name: "externalip_cloud_rate_limit",
		Help: "Calls a second that the operator allows itself. It falls when the cloud throttles.",
	}, []string{"action"})
	LastListing = registry.NewGauge(prometheus.GaugeOpts{
		Name: "externalip_last_listing_timestamp_seconds",
		Help: "When the cloud was last listed in full. Zero on a standby.",
	})
	CloudMismatch = registry.NewGaugeVec(prometheus.GaugeOpts{
		Name: "externalip_cloud_mismatch",
		Help: "1 while the account and region in use show none of this cluster's addresses or instances.",
	}, []string{"account", "region"})
	InstallationProblem = registry.NewGaugeVec(prometheus.GaugeOpts{
		Name: "externalip_installation_problem",
		Help: "1 while the cluster id has changed while addresses exist.",
	}, []string{"reason"})
	Drift = registry.NewCounterVec(prometheus.CounterOpts{
		Name: "externalip_drift_total", Help: "Changes that somebody else made to our addresses.",
	}, []string{"reason"})
	Moves = registry.NewCounterVec(prometheus.CounterOpts{
		Name: "externalip_moves_total", Help: "How often an address has left a node, by cause.",
	}, []string{"cause"})
	Orphans = registry.NewGauge(prometheus.GaugeOpts{
		Name: "externalip_orphans",
		Help: "Addresses of this cluster that have had no object for the grace period, retained ones aside.",
	})
	TimeToAddress = registry.NewHistogram(prometheus.HistogramOpts{
		Name: "externalip_time_to_address_seconds", Help: "How long nodes waited for an address.",
		Buckets: prometheus.ExponentialBuckets(0.25, 2, 13),
	})
)

// DriftReasons are the reasons that mean drift.
var DriftReasons = []v1alpha1.Reason{
	v1alpha1.ReasonDetached, v1alpha1.ReasonAssociatedElsewhere, v1alpha1.ReasonUntagged,
	v1alpha1.ReasonOwnedElsewhere, v1alpha1.ReasonAddressMissing,
}

// Counters that alerts depend on start at zero, since increase() misses a series' first sample.
func init() {
	for _, reason := range DriftReasons {
		Drift.WithLabelValues(string(reason))
	}
	for _, cause := range []v1alpha1.Cause{
		v1alpha1.CauseNodeNotReady, v1alpha1.CauseProbeFailed, v1alpha1.CausePodUnavailable, v1alpha1.CauseDetached,
	} {
		Moves.WithLabelValues(string(cause))
	}
}
