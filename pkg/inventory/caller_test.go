package inventory

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/pkg/provider"
)

// Only a call that succeeds speeds the pace up. If each token went to a write whose reads grew too old while it
// waited, there would be no such call.
func TestAWriteThatCannotWaitForItsTokenLeavesItToTheNext(t *testing.T) {
	const interval = 1500 * time.Millisecond
	limits := map[provider.Operation]provider.Limit{
		provider.OpAssociate: {Burst: 1, PerSecond: 1 / interval.Seconds()},
	}
	test(t, Options{Limits: limits}, func(r rig) {
		calls := 0
		write := func(readAge time.Duration) error {
			reads := []time.Time{time.Now().Add(-readAge)}
			return r.Inventory.calls.write(r.ctx, provider.OpAssociate, reads, func() error {
				calls++
				return nil
			})
		}
		began := time.Now()
		r.Expect(write(time.Minute)).To(MatchError(ErrUnsettled))
		r.Expect(write(0)).To(Succeed())
		r.Expect(write(time.Second)).To(MatchError(errBehindPace))
		r.Expect(write(0)).To(Succeed())
		r.Expect(calls).To(Equal(2))
		r.Expect(time.Since(began)).To(BeNumerically("~", interval, interval/10))
	})
}
