package externalip

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
)

// poolHistoriesEach is how many run for each of -histories, since they have one crash each and not all.
const poolHistoriesEach = 8

// TestAPoolsNodesKeepTheirIPsThroughMistakes deletes members and the pool under the default releaseAfter.
func TestAPoolsNodesKeepTheirIPsThroughMistakes(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+poolHistoriesEach**histories; seed++ {
		for _, kind := range everyKind {
			t.Run(fmt.Sprintf("seed %d with %s", seed, kind), func(t *testing.T) {
				withModel(t, kind, func(m *model) { playPoolHistory(m, rand.New(rand.NewPCG(seed, 0))) })
			})
		}
	}
}

func (m *model) deletePool() {
	m.must(m.cluster.Delete(m.ctx, &v1alpha1.ExternalIPPool{ObjectMeta: metav1.ObjectMeta{Name: "edge"}}))
}

func (m *model) addressesByInstance() map[string]string {
	bound := map[string]string{}
	for _, address := range m.account.Addresses() {
		bound[address.Instance] = address.ID
	}
	return bound
}

func playPoolHistory(m *model, random *rand.Rand) {
	const moves = 8
	m.releaseAfter = v1alpha1.DefaultReleaseAfter
	m.restart()
	m.lagAtRandom(random)
	if random.IntN(2) == 0 {
		m.poolPolicy = v1alpha1.ReclaimRetain
	}
	m.addPool()
	nodes := []string{"c", "a", "b"}
	for _, node := range nodes {
		m.addNode(node)
		m.setAsking(node, true)
		m.run(5 * time.Second)
	}
	m.run(time.Minute)
	had := m.addressesByInstance()
	m.Expect(had).To(HaveLen(len(nodes)))

	m.crashAt = m.steps.Load() + 1 + random.Int64N(150)
	for range moves {
		move, node := random.IntN(6), nodes[random.IntN(len(nodes))]
		m.logf("MOVE %d of %s", move, node)
		switch move {
		case 0:
			m.deletePool()
		case 1:
			for _, ip := range m.ips() {
				m.deleteIP(ip.Name)
			}
		case 2:
			m.deleteIP(fmt.Sprint("edge-", 1+random.IntN(len(nodes))))
		case 3:
			m.setAsking(node, false)
		case 4:
			m.setAsking(node, true)
		default:
			m.addPool()
		}
		m.run([]time.Duration{time.Second / 4, 2 * time.Second, 20 * time.Second, 2 * time.Minute}[random.IntN(4)])
		m.expectNoMissedWakeUp()
	}
	m.run(2 * time.Minute)
	m.addPool()
	for _, node := range nodes {
		m.setAsking(node, true)
	}
	m.run(3 * time.Minute)
	m.Expect(m.addressesByInstance()).To(Equal(had))
	m.Expect(m.calls(cloudmodel.OpAllocate)).To(Equal(len(nodes)))
	expectSettled(m)
}
