package backoff

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestTheDelayAfterAFailureSuitsItsKind(t *testing.T) {
	const ms = time.Millisecond
	for kind, want := range map[provider.Kind][]time.Duration{
		provider.Unsettled:        {250 * ms, 500 * ms, 2 * time.Second},
		provider.Busy:             {500 * ms, time.Second, 30 * time.Second},
		provider.OutcomeUnknown:   {500 * ms, time.Second, 30 * time.Second},
		provider.Throttled:        {500 * ms, time.Second, 4 * time.Second},
		provider.InstanceNotFound: {500 * ms, time.Second, 2 * time.Minute},
		provider.Denied:           {15 * time.Second, 30 * time.Second, 2 * time.Minute},
		provider.DailyQuota:       {30 * time.Minute, 30 * time.Minute, 30 * time.Minute},
	} {
		var (
			delay Delay
			got   []time.Duration
		)
		for range 100 {
			delay = delay.Failed(&provider.Error{Kind: kind}, start, timing.Default())
			got = append(got, delay.Until.Sub(start))
		}
		NewWithT(t).Expect([]time.Duration{got[0], got[1], got[99]}).To(Equal(want), string(kind))
	}
}

func TestANewKindOfRefusalStartsOver(t *testing.T) {
	g := NewWithT(t)
	delay := Delay{Err: &provider.Error{Kind: provider.Busy}, Failures: 9}
	delay = delay.Failed(&provider.Error{Kind: provider.Denied}, start, timing.Default())
	g.Expect(delay.Lasting()).To(BeTrue())
	g.Expect(delay.Holds(start.Add(14 * time.Second))).To(BeTrue())
	g.Expect(delay.Holds(start.Add(15 * time.Second))).To(BeFalse())
}

func TestADisruptiveTryGrowsFourfoldUpToAnHour(t *testing.T) {
	schedule := Disruptive(timing.Default())
	NewWithT(t).Expect([]time.Duration{schedule.Delay(0), schedule.Delay(1), schedule.Delay(2), schedule.Delay(50)}).
		To(HaveExactElements(15*time.Second, time.Minute, 4*time.Minute, time.Hour))
}
