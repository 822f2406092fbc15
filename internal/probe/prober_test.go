package probe

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

// network stands in for a node. It answers unless it has an error, and hangs if that is DeadlineExceeded.
type network struct {
	mu     sync.Mutex
	err    error
	probes int
	wakes  map[string]int
}

func (n *network) set(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.err = err
}

func (n *network) connect(ctx context.Context, _ netip.AddrPort) error {
	n.mu.Lock()
	n.probes++
	err := n.err
	n.mu.Unlock()
	if err == context.DeadlineExceeded { //nolint:errorlint // It is the very value that a test set.
		<-ctx.Done()
	}
	return err
}

func (n *network) wake(watcher string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.wakes[watcher]++
}

var node = Target{Address: netip.AddrPortFrom(netip.IPv6Loopback(), 1), Period: time.Second}

func withProber(t *testing.T, body func(*WithT, *Prober, *network)) {
	synctest.Test(t, func(t *testing.T) {
		n := &network{wakes: map[string]int{}}
		body(NewWithT(t), New(t.Context(), n.connect, n.wake), n)
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestAThousandWatchersShareOneProbeUntilTheLastHasGone(t *testing.T) {
	withProber(t, func(g *WithT, p *Prober, n *network) {
		for i := range 1000 {
			p.Watch(fmt.Sprint(i), 3, []Target{node})
		}
		pass(9500 * time.Millisecond)
		g.Expect(n.probes).To(Equal(10))
		g.Expect(n.wakes).To(And(HaveLen(1000), HaveEach(1)), "each hears of the first answer alone")

		for i := range 999 {
			p.Watch(fmt.Sprint(i), 0, nil)
		}
		pass(time.Second)
		g.Expect(n.probes).To(Equal(11))
		p.Watch("999", 0, nil)
		pass(time.Minute)
		g.Expect(n.probes).To(Equal(11))
		g.Expect(p.Result(node).Known()).To(BeFalse())
	})
}

func TestASilentNodeReachesTheThresholdWithinFourPeriods(t *testing.T) {
	for _, silence := range []error{syscall.ECONNREFUSED, context.DeadlineExceeded} {
		withProber(t, func(g *WithT, p *Prober, n *network) {
			p.Watch("sip", 3, []Target{node})
			pass(time.Millisecond)
			n.set(silence)
			pass(3800 * time.Millisecond)
			result := p.Result(node)
			g.Expect(result).To(And(HaveField("Failures", 3), HaveField("Answered", true)))
			g.Expect(result.Last.Sub(result.First)).To(Equal(2 * time.Second))

			pass(time.Minute)
			g.Expect(n.wakes["sip"]).To(Equal(3), "the first answer, the first failure and the threshold")
			n.set(nil)
			pass(time.Second)
			g.Expect(p.Result(node).Answering()).To(BeTrue())
			g.Expect(n.wakes["sip"]).To(Equal(4))
		})
	}
}

func TestALateWatcherHearsOfAResultThatItMayHaveMissed(t *testing.T) {
	withProber(t, func(g *WithT, p *Prober, n *network) {
		p.Watch("first", 3, []Target{node})
		pass(time.Second)
		p.Watch("late", 3, []Target{node})
		p.Watch("late", 3, []Target{node, node})
		g.Expect(n.wakes["late"]).To(Equal(1))
	})
}

func TestAShortageOfSocketsIsNotTheNodesFailure(t *testing.T) {
	withProber(t, func(g *WithT, p *Prober, n *network) {
		p.Watch("sip", 3, []Target{node})
		pass(time.Second)
		n.set(fmt.Errorf("socket: %w", syscall.EMFILE))
		pass(time.Minute)
		g.Expect(p.Result(node).Failures).To(BeZero())
	})
}
