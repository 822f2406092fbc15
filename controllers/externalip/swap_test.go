package externalip

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
)

// slowTasks is a cloud that works on each binding and unbinding for a while, as Tencent Cloud does.
type slowTasks struct {
	provider.Provider
	// busy has, by id, the busyAddress that reads show meanwhile.
	busy *sync.Map
}

type busyAddress struct {
	provider.Address
	until time.Time
}

func (c slowTasks) begin(address provider.Address, err error) (provider.Address, error) {
	if address.Busy = err == nil; address.Busy {
		c.busy.Store(address.ID, busyAddress{address, time.Now().Add(1500 * time.Millisecond)})
	}
	return address, err
}

func (c slowTasks) show(addresses []provider.Address, err error) ([]provider.Address, error) {
	for i := range addresses {
		if task, found := c.busy.Load(addresses[i].ID); found && time.Now().Before(task.(busyAddress).until) {
			addresses[i] = task.(busyAddress).Address
		}
	}
	return addresses, err
}

func (c slowTasks) List(ctx context.Context) ([]provider.Address, error) {
	return c.show(c.Provider.List(ctx))
}

func (c slowTasks) Get(ctx context.Context, ids []string) ([]provider.Address, error) {
	return c.show(c.Provider.Get(ctx, ids))
}

func (c slowTasks) Associate(ctx context.Context, binding provider.Binding) (provider.Address, error) {
	return c.begin(c.Provider.Associate(ctx, binding))
}

func (c slowTasks) Disassociate(ctx context.Context, address provider.Address) (provider.Address, error) {
	_, err := c.Provider.Disassociate(ctx, address)
	return c.begin(address, err)
}

func (m *model) slowDown() {
	fast, busy := m.cloud, &sync.Map{}
	m.cloud = func(caller string) provider.Provider { return slowTasks{fast(caller), busy} }
	m.restart()
}

// ring puts x0 on n0 and so on.
func (m *model) ring(size int) {
	for n := range size {
		m.addNode(fmt.Sprint("n", n))
		m.addIP(fmt.Sprint("x", n), spec{NodeName: fmt.Sprint("n", n)})
	}
	m.run(time.Minute)
}

func (m *model) rotate(size int) {
	for n := range size {
		m.moveTo(fmt.Sprint("x", n), fmt.Sprint("n", (n+1)%size))
	}
}

// longestGap lets time pass, and returns the longest for which any ExternalIP showed no node.
func (m *model) longestGap(duration time.Duration) (longest time.Duration) {
	const step = 250 * time.Millisecond
	gaps := map[string]time.Duration{}
	for range duration / step {
		m.run(step)
		for _, ip := range m.ips() {
			if gaps[ip.Name] += step; ip.Status.NodeName != "" {
				gaps[ip.Name] = 0
			}
			longest = max(longest, gaps[ip.Name])
		}
	}
	return longest
}

func TestEachAddressOfALongRotationIsOffOnlyForAMoment(t *testing.T) {
	withModel(t, twoCalls, func(m *model) {
		const size = 20
		limit := provider.Limit{Burst: 10, PerSecond: 10}
		m.limits = map[provider.Operation]provider.Limit{provider.OpAssociate: limit, provider.OpDisassociate: limit}
		m.slowDown()
		m.ring(size)
		m.rotate(size)
		m.Expect(m.longestGap(time.Minute)).To(BeNumerically("<=", 15*time.Second))
		for n := range size {
			m.expect(fmt.Sprint("x", n), fmt.Sprint("n", (n+1)%size), v1alpha1.ReasonAssociated)
		}
		m.Expect(m.calls(cloudmodel.OpAssociate)).To(Equal(2*size), "one more binding each")
	})
}

// refusingPair is a cloud in which one instance refuses one address, while the id of that is set.
type refusingPair struct {
	provider.Provider
	instance string
	address  *atomic.Value
}

func (c refusingPair) Associate(ctx context.Context, binding provider.Binding) (provider.Address, error) {
	if binding.Target.InstanceID == c.instance && binding.Address.ID == c.address.Load() {
		return binding.Address, &provider.Error{Kind: provider.Rejected, Action: "Associate", Message: "not this one"}
	}
	return c.Provider.Associate(ctx, binding)
}

// refuse makes the node that an address of a ring is to go to refuse it, until the returned function is called.
func (m *model) refuse(n, size int) (relent func()) {
	inner, instance, address := m.cloud, m.instanceOf(fmt.Sprint("n", (n+1)%size)), &atomic.Value{}
	address.Store(m.ip(fmt.Sprint("x", n)).AddressID())
	m.cloud = func(caller string) provider.Provider { return refusingPair{inner(caller), instance, address} }
	m.restart()
	return func() { address.Store("") }
}

func (m *model) expectRotationUndone(size int) {
	for n := range size {
		m.ExpectWithOffset(1, m.where(fmt.Sprint("x", n))).To(Equal(fmt.Sprint("n", n)))
	}
}

func TestARotationThatANodeRefusesIsUndoneAndSeldomTriedAgain(t *testing.T) {
	const size = 3
	for kind, speeds := range map[cloudKind][]bool{
		oneCall: {false}, twoCalls: {false, true}, twoSteps: {false},
	} {
		for _, slow := range speeds {
			for refused := range size {
				t.Run(fmt.Sprint(kind, ", slow: ", slow, ", x", refused), func(t *testing.T) {
					withModel(t, kind, func(m *model) {
						if slow {
							m.slowDown()
						}
						m.ring(size)
						relent := m.refuse(refused, size)
						m.rotate(size)
						m.Expect(m.longestGap(time.Minute)).To(BeNumerically("<=", 15*time.Second))
						m.expectRotationUndone(size)
						m.Expect(ready(m.ip(fmt.Sprint("x", refused))).Message).To(ContainSubstring("not this one"))

						before := m.calls(cloudmodel.OpDisassociate)
						m.run(time.Hour)
						m.expectRotationUndone(size)
						m.Expect(m.calls(cloudmodel.OpDisassociate)).To(BeNumerically("<=", before+2*2*size),
							"two more tries, there and back")

						relent()
						m.run(time.Hour)
						for n := range size {
							m.expect(fmt.Sprint("x", n), fmt.Sprint("n", (n+1)%size), v1alpha1.ReasonAssociated)
						}
					})
				})
			}
		}
	}
}

func TestARotationIsUndoneWhereverTheOperatorCrashes(t *testing.T) {
	const size = 3
	play := func(crashAfter int64) (steps int64) {
		withModel(t, twoCalls, func(m *model) {
			m.ring(size)
			m.refuse(1, size)
			first := m.steps.Load()
			if crashAfter > 0 {
				m.crashAt = first + crashAfter
			}
			m.rotate(size)
			m.run(3 * time.Minute)
			m.expectRotationUndone(size)
			steps = m.steps.Load() - first
		})
		return steps
	}
	for crashAfter, steps := int64(1), play(0); crashAfter <= steps && !t.Failed(); crashAfter++ {
		play(crashAfter)
	}
}

func TestABindingThatHangsIsReportedAlthoughEachReadOutlastsThePause(t *testing.T) {
	withModel(t, twoCalls, func(m *model) {
		fast, busy := m.cloud, &sync.Map{}
		m.cloud = func(caller string) provider.Provider { return slowTasks{fast(caller), busy} }
		m.restart()
		m.addNode("a")
		m.addIP("sip", spec{NodeName: "a"})
		m.run(time.Second)
		task, begun := busy.Load(m.ip("sip").AddressID())
		m.Expect(begun).To(BeTrue())
		busy.Store(m.ip("sip").AddressID(), busyAddress{task.(busyAddress).Address, time.Now().Add(time.Hour)})
		m.account.Tune(func(s *cloudmodel.Settings) { s.ReadLatency = 6 * time.Second })
		m.run(3 * time.Minute)
		m.Expect(ready(m.ip("sip")).Reason).To(Equal(v1alpha1.ReasonOverdue))
	})
}
