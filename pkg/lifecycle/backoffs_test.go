package lifecycle

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/provider"
)

func TestTheDelayAfterAFailureSuitsItsCause(t *testing.T) {
	for _, c := range []struct {
		err         error
		first, last time.Duration
	}{
		{inventory.ErrUnsettled, 250 * time.Millisecond, 2 * time.Second},
		{refusal(provider.Busy), 500 * time.Millisecond, 30 * time.Second},
		{&inventory.OccupiedError{}, 500 * time.Millisecond, 30 * time.Second},
		{refusal(provider.InstanceNotFound), 500 * time.Millisecond, 2 * time.Minute},
		{refusal(provider.Denied), 15 * time.Second, 2 * time.Minute},
		{refusal(provider.DailyQuota), 30 * time.Minute, 30 * time.Minute},
	} {
		backoffs, step := Backoffs{}, Step{Action: Associate}
		var delays []time.Duration
		for range 20 {
			backoffs.Fail(step, c.err, start, timing.Default())
			delays = append(delays, backoffs[step.key()].Until.Sub(start))
		}
		NewWithT(t).Expect([]time.Duration{delays[0], delays[19]}).To(HaveExactElements(c.first, c.last), "%v", c.err)
	}
}

func TestADelayedStepComesBackWhenItIsDue(t *testing.T) {
	untidy := all(owned, tagged("externalip.dev/reclaim", ""))
	for name, c := range map[string]struct {
		delay       func(Input, Step)
		due         time.Duration
		afterAnEdit Action
	}{
		"queued":     {func(in Input, s Step) { in.Backoffs.Queue(s, start.Add(time.Second)) }, time.Second, Tag},
		"deferred":   {func(in Input, s Step) { in.Backoffs.Defer(s, start, in.Timing) }, 250 * time.Millisecond, Tag},
		"unanswered": {func(in Input, s Step) { in.Backoffs.Unanswered(s, start, in.Timing) }, 15 * time.Second, Wait},
	} {
		g, in := NewWithT(t), given(untidy)
		step := Next(in)
		c.delay(in, step)
		g.Expect(Next(in)).To(And(HaveField("Action", Wait), HaveField("Recheck", start.Add(c.due))), name)
		in.Backoffs.Reconsider()
		g.Expect(Next(in).Action).To(Equal(c.afterAnEdit), name)
		in.Backoffs.Succeed(step)
		g.Expect(Next(in).Action).To(Equal(Tag), name)
	}
}

func TestUpdatesGiveWayToABindingThatWaitsForReads(t *testing.T) {
	updates := map[string]fact{
		"tags":    tagged(v1alpha1.TagReclaim, ""),
		"mark":    dueIn(time.Hour),
		"options": func(in *Input) { in.Outdated = true },
	}
	for name, update := range updates {
		for _, action := range []Action{Associate, Move, Disassociate} {
			t.Run(name+"/"+string(action), func(t *testing.T) {
				g := NewWithT(t)
				in := given(owned, update, unsettled(action, nodeA))
				g.Expect(Next(in).Action).To(Equal(Wait))
				in.Now = start.Add(in.Timing.Resync)
				g.Expect(Next(in).Action).To(BeElementOf(Tag, Configure))
				g.Expect(Next(given(owned, update, failed(action, nodeA, provider.Denied))).Action).
					To(BeElementOf(Tag, Configure))
			})
		}
	}
}
