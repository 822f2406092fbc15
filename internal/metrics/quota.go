package metrics

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/log"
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
	Read func(context.Context) (used, limit int, _ error)

	mu          sync.Mutex
	used, limit int
	readAt      time.Time
}

// collect reports the last answer until there is another, so that a failed read does not restart an alert's wait.
func (q *Quota) collect(ctx context.Context, samples chan<- prometheus.Metric) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if time.Since(q.readAt) >= quotaInterval {
		q.readAt = time.Now()
		if used, limit, err := q.Read(ctx); err != nil {
			log.FromContext(ctx).Error(err, "Cannot read the quota of addresses")
		} else {
			q.used, q.limit = used, limit
		}
	}
	if q.limit > 0 {
		samples <- gauge(quotaUsed, float64(q.used))
		samples <- gauge(quotaLimit, float64(q.limit))
	}
}
