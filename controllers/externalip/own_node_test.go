package externalip

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/lifecycle"
)

func TestTheLeaderAsksForASuccessorOnceItsOtherWorkIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, r := NewWithT(t), &Reconciler{Settings: lifecycle.Settings{Timing: timing.Default()}}
		waits := func(ip string, nodes ...string) {
			r.ownNodeWaits.note(ip, lifecycle.Step{LeaderAvoids: nodes}, time.Now())
		}
		worksFor := func(long time.Duration) {
			time.Sleep(long)
			r.ownNodeWaits.note("other", lifecycle.Step{Action: lifecycle.Associate}, time.Now())
		}

		waits("moving", "a", "b")
		waits("binding", "a")
		g.Expect(r.LeaderMustAvoid()).To(BeEmpty(), "at once")
		worksFor(r.Timing.ConsistencyWindow)
		g.Expect(r.LeaderMustAvoid()).To(BeEmpty(), "while other objects take steps")
		time.Sleep(r.Timing.ConsistencyWindow)
		g.Expect(r.LeaderMustAvoid()).To(ConsistOf("a"), "the wait that most replicas could end goes first")

		waits("binding")
		waits("moving", "a", "b")
		worksFor(2 * r.Timing.Lost)
		g.Expect(r.LeaderMustAvoid()).To(ConsistOf("a", "b"), "other work does not delay it for ever")
		waits("moving")
		g.Expect(r.LeaderMustAvoid()).To(BeEmpty())
	})
}
