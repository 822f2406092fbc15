package metrics

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider/fake"
)

func TestTheQuotaIsReadOnceInFiveMinutesHoweverOftenItIsScraped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, account := NewWithT(t), cloudmodel.New(fake.Style, cloudmodel.Settings{Quota: 5})
		quota := &Quota{Cloud: fake.New(account, "operator")}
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
		account.Create(nil)
		time.Sleep(quotaInterval - time.Second)
		g.Expect(scrape()).To(HaveExactElements(0.0, 5.0))
		time.Sleep(time.Second)
		g.Expect(scrape()).To(HaveExactElements(1.0, 5.0))
	})
}
