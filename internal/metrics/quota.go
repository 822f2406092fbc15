package metrics

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/pkg/provider"
)

const quotaInterval = 5 * time.Minute

var (
	quotaUsed = prometheus.NewDesc("externalip_quota_used",
		"Addresses that count against the account's quota, whoever owns them.", nil, nil)
	quotaLimit = prometheus.NewDesc("externalip_quota_limit",
		"How many addresses the account may have in the region.", nil, nil)
)

// Quota reads the account's quota when it is scraped, so that an operator which nobody monitors makes no such call.
type Quota struct {
	Cloud provider.Reader

	mu     sync.Mutex
	usage  provider.Usage
	readAt time.Time
}

// collect reports the last answer until there is another, so that a failed read does not restart an alert's wait.
func (q *Quota) collect(ctx context.Context, samples chan<- prometheus.Metric) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if time.Since(q.readAt) >= quotaInterval {
		q.readAt = time.Now()
		if usage, err := q.Cloud.AddressQuota(ctx); err != nil {
			log.FromContext(ctx).Error(err, "Cannot read the quota of addresses")
		} else {
			q.usage = usage
		}
	}
	if q.usage.Limit > 0 {
		samples <- gauge(quotaUsed, float64(q.usage.Used))
		samples <- gauge(quotaLimit, float64(q.usage.Limit))
	}
}
