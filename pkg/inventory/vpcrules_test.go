package inventory

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
)

func TestARuleWhoseCreationWasSlowIsNotTakenForAbsentWhileReadsLag(t *testing.T) {
	intervals := timing.Default()
	creating := &provider.Group{ID: "rule", VPCRule: provider.VPCRule{Absent: true}}
	creating.Progress.Operation = provider.OpEditGroup
	for creator, ownWrite := range map[string]bool{"this leader": true, "an earlier one": false} {
		synctest.Test(t, func(t *testing.T) {
			g, e := NewWithT(t), &groupEntry{}
			if ownWrite {
				(&Groups{timing: intervals}).expectVPCRule(func(read *provider.Group) bool { return read != nil })(e)
			}
			readAfter := func(pause time.Duration, read *provider.Group) {
				time.Sleep(pause)
				e.merge(read, time.Now(), intervals)
			}
			readAfter(time.Second, creating)
			readAfter(time.Minute, nil)
			readAfter(intervals.ConsistencyWindow-time.Second, nil)
			g.Expect(e.Progress.Running()).To(BeTrue(), creator)
			readAfter(2*time.Second, nil)
			g.Expect(e.Exists).To(BeFalse(), creator)
		})
	}
}
