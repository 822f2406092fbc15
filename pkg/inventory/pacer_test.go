package inventory

import (
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
)

const pacedPerSecond = 10

// slowestPacer returns a pacer that throttling has slowed as far as it goes.
func slowestPacer() *pacer {
	limit := provider.Limit{Burst: 10, PerSecond: pacedPerSecond}
	p := newPacer(provider.OpAssociate, limit, timing.Default(), noObserver{})
	for p.share > slowest {
		time.Sleep(time.Millisecond)
		p.observe(time.Now(), &provider.Error{Kind: provider.Throttled})
	}
	return p
}

// serve queues the requesters at once, and lets each return only when it was told to. It calls onTurn at each turn,
// and returns the requesters in the order of their turns.
func serve(p *pacer, requesters []string, priority Priority, onTurn func()) (served []string) {
	waiting, returnAt := slices.Clone(requesters), map[string]time.Time{}
	for len(waiting) > 0 {
		next := slices.MinFunc(waiting, func(a, b string) int { return returnAt[a].Compare(returnAt[b]) })
		if at, asked := returnAt[next]; asked {
			time.Sleep(time.Until(at))
		}
		returnAt[next] = p.takeTurn(next, priority, time.Now())
		if returnAt[next].IsZero() {
			waiting = slices.DeleteFunc(waiting, func(name string) bool { return name == next })
			served = append(served, next)
			onTurn()
		}
	}
	return served
}

func TestQueuedTurnsFollowTheRate(t *testing.T) {
	var requesters []string
	for i := range 60 {
		requesters = append(requesters, strconv.Itoa(i))
	}
	atFullRate := time.Duration(len(requesters)) * time.Second / pacedPerSecond
	for _, c := range []struct {
		name            string
		priority        Priority
		callsSucceed    bool
		atLeast, atMost time.Duration
	}{
		{"they stay slow until a call succeeds", Urgent, false, 10 * atFullRate, 11 * atFullRate},
		{"and then speed up", Urgent, true, atFullRate, 2 * atFullRate},
		{"as do bulk ones", Bulk, true, atFullRate, 2 * atFullRate},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, p := NewWithT(t), slowestPacer()
				began := time.Now()
				served := serve(p, requesters, c.priority, func() {
					if c.callsSucceed {
						p.observe(time.Now(), nil)
					}
				})
				g.Expect(served).To(ConsistOf(requesters))
				g.Expect(time.Since(began)).To(And(BeNumerically(">=", c.atLeast), BeNumerically("<=", c.atMost)))
			})
		})
	}
}

func TestATurnThatHasComeIsKeptUntilItIsTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, p := NewWithT(t), slowestPacer()
		g.Expect(p.awaitTurn("moving", Urgent, time.Now())).NotTo(BeZero())
		time.Sleep(1500 * time.Millisecond) // Time for one turn at a tenth of the rate.
		g.Expect(p.awaitTurn("moving", Urgent, time.Now())).To(BeZero())
		g.Expect(p.takeTurn("other", Urgent, time.Now())).NotTo(BeZero())
		g.Expect(p.takeTurn("moving", Urgent, time.Now())).To(BeZero())
		g.Expect(p.takeTurn("moving", Urgent, time.Now())).NotTo(BeZero())
	})
}

func TestAFailoverGoesBeforeAllThatWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		p := newPacer(provider.OpAssociate, provider.Limit{Burst: 2, PerSecond: 5}, timing.Default(), noObserver{})
		var last time.Time
		for i := range 250 {
			last = p.takeTurn(strconv.Itoa(i), Urgent, time.Now())
		}
		began := time.Now()
		g.Expect(serve(p, []string{"a", "b"}, Failover, func() {})).To(HaveExactElements("a", "b"))
		g.Expect(time.Since(began)).To(BeNumerically("~", 400*time.Millisecond, 10*time.Millisecond))
		g.Expect(p.takeTurn("1", Urgent, time.Now())).NotTo(BeZero(), "the two tokens are spent")
		g.Expect(p.takeTurn("249", Urgent, time.Now())).To(BeTemporally("~", last.Add(time.Since(began))))
	})
}
