package externalip

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
)

var (
	histories = flag.Uint64("histories", 2, "how many histories to run on each kind of cloud")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
)

// TestACrashAfterEveryStep plays each history once to count its steps, and then again with a crash at each.
func TestACrashAfterEveryStep(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		for _, kind := range everyKind {
			t.Run(fmt.Sprintf("seed %d with %s", seed, kind), func(t *testing.T) {
				t.Parallel()
				var steps int64
				withModel(t, kind, func(m *model) { steps = playHistory(m, seed) })
				for crashAt := int64(1); crashAt <= steps && !t.Failed(); crashAt++ {
					withModel(t, kind, func(m *model) {
						m.crashAt = crashAt
						playHistory(m, seed)
						m.Expect(m.lives).To(Equal(2), "the crash at step %d of %d happened", crashAt, steps)
					})
				}
			})
		}
	}
}

// playHistory returns how many steps the operator took.
func playHistory(m *model, seed uint64) int64 {
	const moves = 6
	random := rand.New(rand.NewPCG(seed, 0))
	names, nodes := []string{"x", "y"}, []string{"a", "b", "c"}
	m.lagAtRandom(random)
	for _, node := range nodes {
		m.addNode(node)
	}
	m.account.Observe(func(change cloudmodel.Change) { audit(m, change) })
	truth := m.watchBindings()

	m.addIP("x", v1alpha1.ExternalIPSpec{NodeName: "a"})
	for range moves {
		m.run(time.Duration(random.IntN(60)) * time.Second)
		m.expectNoMissedWakeUp()
		name, node := names[random.IntN(len(names))], nodes[random.IntN(len(nodes))]
		move := random.IntN(6)
		m.logf("MOVE %d of %s and %s", move, name, node)
		switch {
		case m.ip(name) == nil:
			m.addIP(name, v1alpha1.ExternalIPSpec{NodeName: node})
		case move == 0:
			m.deleteIP(name)
		case move == 1:
			m.account.Detach(m.ip(name).AddressID())
		case move == 2:
			m.inject(failOnce(cloudmodel.Fault{LoseReply: true}))
			m.moveTo(name, node)
		default:
			m.moveTo(name, node)
		}
	}
	m.run(3 * time.Minute)
	expectSettled(m)
	m.expectTrueHistories(truth)
	return m.steps.Load()
}

// lagAtRandom puts the cloud's reads behind, and the cache of each kind.
func (m *model) lagAtRandom(random *rand.Rand) {
	upTo := func(limit time.Duration) time.Duration { return time.Duration(random.Int64N(int64(limit))) }
	lag := upTo(m.life.Timing.ConsistencyWindow)
	m.account.Tune(func(s *cloudmodel.Settings) { s.Lag = lag })
	m.cacheLag = map[string]time.Duration{}
	for _, kind := range []string{"Node", "ExternalIP", "ExternalIPPool"} {
		m.cacheLag[kind] = max(upTo(3*time.Second)-time.Second, 0)
	}
	m.logf("reads lag by %s, and the cache by %v", lag, m.cacheLag)
}

func failOnce(fault cloudmodel.Fault) func(cloudmodel.Call) cloudmodel.Fault {
	spent := false
	return func(call cloudmodel.Call) cloudmodel.Fault {
		if spent || !call.Write() {
			return cloudmodel.Fault{}
		}
		spent = true
		return fault
	}
}

// audit checks one write of the operator, while the cloud is locked.
func audit(m *model, change cloudmodel.Change) {
	switch change.Call.Operation {
	case cloudmodel.OpAllocate:
		name := change.After.Tags[v1alpha1.TagName]
		for _, other := range change.Others() {
			m.Expect(other.ID == change.After.ID || other.Tags[v1alpha1.TagName] != name).
				To(BeTrue(), "%s has two", name)
		}
	case cloudmodel.OpAssociate:
		m.Expect(change.After.Bound()).To(BeTrue(), "%s was displaced", change.After.ID)
	case cloudmodel.OpRelease:
		m.Expect(change.Before.Bound()).To(BeFalse(), "%s was released while bound", change.Before.ID)
		m.Expect(m.ip(change.Before.Tags[v1alpha1.TagName]).DeletionTimestamp).NotTo(BeNil())
	default:
	}
}

// expectSettled checks that every object has one address, which is on its node unless another has that.
func expectSettled(m *model) {
	ips := m.ips()
	m.Expect(m.account.Addresses()).To(HaveLen(len(ips)), "no address leaks")
	served := map[string]bool{}
	for _, ip := range ips {
		m.Expect(ip.DeletionTimestamp).To(BeNil(), "%s has a stuck finalizer", ip.Name)
		m.Expect(ip.Status.NodeName).To(Equal(m.where(ip.Name)), "the status of %s matches the cloud", ip.Name)
		served[ip.Spec.NodeName] = served[ip.Spec.NodeName] || ip.Status.NodeName == ip.Spec.NodeName
	}
	for _, ip := range ips {
		m.Expect(served[ip.Spec.NodeName]).To(BeTrue(), "%s waits for a node that is free", ip.Name)
		m.Expect(ready(&ip).Reason).To(BeElementOf(v1alpha1.ReasonAssociated, v1alpha1.ReasonNodeOccupied))
	}
	for _, node := range m.life.cache.kind(&corev1.Node{}).store.ListKeys() {
		instance := m.instanceOf(node)
		m.account.ByHand(func(tx *cloudmodel.Tx) {
			cutOff := m.life.Cloud.Parts().EphemeralIPs != nil && primaryInterface(tx, instance).Public.IP == ""
			m.Expect(cutOff).To(BeFalse(), "node %s has lost its ephemeral IP and has no address", node)
		})
	}
	m.expectNoMissedWakeUp()
	steps := m.steps.Load()
	m.run(2 * m.life.Timing.Resync)
	m.Expect(m.steps.Load()).To(Equal(steps), "nothing is written at rest")
}
