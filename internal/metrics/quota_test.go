package metrics

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

func TestTheQuotaIsReadOnceInFiveMinutesHoweverOftenItIsScraped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failure error
		g, used := NewWithT(t), 0
		quota := &Quota{Read: func(context.Context) (int, int, error) { return used, 5, failure }}
		scrape := func() (values []float64) {
			samples := make(chan prometheus.Metric, 2)
			quota.collect(t.Context(), samples)
			close(samples)
			for sample := range samples {
				var written dto.Metric
				g.Expect(sample.Write(&written)).To(Succeed())
				values = append(values, written.GetGauge().GetValue())
			}
			return values
		}
		g.Expect(scrape()).To(HaveExactElements(0.0, 5.0))
		used++
		time.Sleep(quotaInterval - time.Second)
		g.Expect(scrape()).To(HaveExactElements(0.0, 5.0))
		time.Sleep(time.Second)
		g.Expect(scrape()).To(HaveExactElements(1.0, 5.0))

		used, failure = 0, errors.New("throttled")
		time.Sleep(quotaInterval)
		g.Expect(scrape()).To(HaveExactElements(1.0, 5.0))
	})
}
