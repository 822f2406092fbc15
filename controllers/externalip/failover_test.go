package externalip

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/problems"
)

// network is what the model's probes reach in place of sockets. A node is known by its kubelet's port.
type network struct {
	mu     sync.Mutex
	nodes  []string
	silent []string
	probes map[string]int
}

func (n *network) connect(ctx context.Context, address netip.AddrPort) error {
	n.mu.Lock()
	node := n.nodes[address.Port()-1]
	silent := slices.Contains(n.silent, node)
	n.probes[node]++
	n.mu.Unlock()
	if silent {
		<-ctx.Done()
		return ctx.Err()
	}
	time.Sleep(time.Millisecond)
	return nil
}

// silence makes these nodes drop packets, and all others answer.
func (n *network) silence(nodes ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.silent = nodes
}

func (n *network) probed() (nodes []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for node := range n.probes {
		nodes = append(nodes, node)
	}
	clear(n.probes)
	return nodes
}

// add returns the port of the new node's kubelet.
func (n *network) add(node string) int32 {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.nodes, n.probes = append(n.nodes, node), map[string]int{}
	return int32(len(n.nodes)) //nolint:gosec // There are few.
}

func (m *model) addProbedNodes(names ...string) {
	for _, name := range names {
		m.addNode(name)
		node := m.node(name)
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
		node.Status.DaemonEndpoints.KubeletEndpoint.Port = m.network.add(name)
		m.must(m.cluster.Status().Update(m.ctx, node))
	}
}

func probedOnEdge() v1alpha1.ExternalIPSpec {
	return v1alpha1.ExternalIPSpec{NodeSelector: edge, Failover: &v1alpha1.Failover{Probe: &v1alpha1.Probe{}}}
}

// probedOnA leaves the address sip on node a, past its grace, with the other nodes standing by.
func (m *model) probedOnA(others ...string) {
	m.addProbedNodes(append([]string{"a"}, others...)...)
	m.addIP("sip", probedOnEdge())
	m.run(time.Minute)
	m.Expect(m.where("sip")).To(Equal("a"))
}

func (m *model) condition(kind string) problems.Problem {
	return problems.Of(m.ip("sip").Status.Conditions, kind)
}

func (m *model) requestMove(node string) {
	m.edit("sip", func(ip *v1alpha1.ExternalIP) {
		metav1.SetMetaDataAnnotation(&ip.ObjectMeta, v1alpha1.AnnotationMoveTo, node)
	})
}

func TestASilentHolderLosesItsAddressWithinFiveSeconds(t *testing.T) {
	onEachCloud(t, func(m *model) {
		m.probedOnA("b")
		m.Expect(m.network.probed()).To(ConsistOf("a"))
		m.network.silence("a")
		m.run(5 * time.Second)
		m.Expect(m.where("sip")).To(Equal("b"))
		m.Expect(m.ip("sip").Status.History[0].EndCause).To(Equal(v1alpha1.CauseProbeFailed))

		m.network.silence()
		m.network.probed()
		m.run(time.Hour)
		m.Expect(m.ip("sip").Status.History).To(HaveLen(2))
		m.Expect(m.network.probed()).To(ConsistOf("b"))
	})
}

func TestAFaultInTheOperatorsNetworkMovesNothing(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		m.probedOnA("b", "c")
		for length := 250 * time.Millisecond; length < 10*time.Second; length += 250 * time.Millisecond {
			m.network.silence("a", "b", "c")
			m.run(length)
			m.network.silence()
			m.run(3250 * time.Millisecond)
		}
		m.network.silence("a", "b", "c")
		m.run(time.Minute)
		m.Expect(m.condition(v1alpha1.ConditionFailoverReady).Reason).To(Equal(v1alpha1.ReasonNoStandby))
		m.expect("sip", "a", v1alpha1.ReasonProbeFailed)
		m.Expect(m.ip("sip").Status.Remedy).To(ContainSubstring("the operator's pods may connect"))
		m.Expect(m.ip("sip").Status.History).To(HaveLen(1))
	})
}

func TestFlappingCausesMovesWithGrowingPauses(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		m.probedOnA("b")
		var movedAt []time.Time
		for end, holder := time.Now().Add(time.Hour), ""; time.Now().Before(end); m.run(time.Second) {
			if now := m.where("sip"); now != holder {
				holder, movedAt = now, append(movedAt, time.Now())
				m.network.silence(holder)
			}
		}
		var pauses []time.Duration
		for n := 2; n < len(movedAt); n++ {
			pauses = append(pauses, movedAt[n].Sub(movedAt[n-1]).Round(5*time.Second))
		}
		m.Expect(pauses[:5]).To(HaveExactElements(
			15*time.Second, 30*time.Second, time.Minute, 2*time.Minute, 4*time.Minute))
		m.Expect(pauses[5:]).To(HaveEach(8 * time.Minute))
	})
}

func TestPausingOrDeletingEndsTheProbes(t *testing.T) {
	for _, end := range []func(*model){
		func(m *model) { m.edit("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.Paused = true }) },
		func(m *model) { m.edit("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.Failover = nil }) },
		func(m *model) { m.deleteIP("sip") },
	} {
		withModel(t, oneCall, func(m *model) {
			m.probedOnA("b")
			end(m)
			m.run(time.Second)
			m.network.probed()
			m.run(time.Minute)
			m.Expect(m.network.probed()).To(BeEmpty())
		})
	}
}

// The usual rules would choose node a again, since it is still Ready and has been so for longest.
func TestAnEarlyMoveHappensOnceWhereverTheOperatorCrashes(t *testing.T) {
	for name, begin := range map[string]func(*model){
		"probe":   func(m *model) { m.network.silence("a") },
		"request": func(m *model) { m.requestMove("") },
	} {
		for _, kind := range []cloudKind{oneCall, twoCalls} {
			for step, crashed := int64(1), true; crashed; step++ {
				crashed = false
				t.Run(fmt.Sprint(name, "/", kind, "/", step), func(t *testing.T) {
					withModel(t, kind, func(m *model) {
						m.probedOnA("b")
						m.crashAt = m.steps.Load() + step
						begin(m)
						m.run(2 * time.Minute)
						crashed = m.lives > 1
						m.Expect(m.where("sip")).To(Equal("b"))
						m.Expect(m.ip("sip").Status.History).To(HaveLen(2))
						m.Expect(m.ip("sip").Annotations).NotTo(HaveKey(v1alpha1.AnnotationMoveTo))
					})
				})
			}
		}
	}
}

func TestARequestThatTheCloudRefusesLeavesTheAddressOnItsNode(t *testing.T) {
	onEachCloud(t, func(m *model) {
		m.probedOnA("b", "c")
		var refused atomic.Bool
		m.inject(func(call cloudmodel.Call) cloudmodel.Fault {
			if call.Operation == cloudmodel.OpAssociate && !refused.Swap(true) {
				return cloudmodel.Fault{Err: cloudmodel.ErrDenied}
			}
			return cloudmodel.Fault{}
		})
		m.requestMove("b")
		m.run(10 * time.Second)
		m.Expect(m.where("sip")).To(Equal("a"))
		m.Expect(m.ip("sip").Annotations).NotTo(HaveKey(v1alpha1.AnnotationMoveTo))
		m.Expect(m.condition(v1alpha1.ConditionMoveRefused).Message).To(ContainSubstring("cannot be bound to node b"))

		m.requestMove("c")
		m.run(10 * time.Second)
		m.Expect(m.where("sip")).To(Equal("c"))
		m.Expect(m.condition(v1alpha1.ConditionMoveRefused)).To(BeZero())
	})
}

func TestAddressesThatFailOverTogetherFindTheStandbysThatAnswer(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		const count = 20
		var nodes []string
		for _, group := range []string{"a-holder", "b-silent", "c-answering"} {
			for n := range count {
				nodes = append(nodes, fmt.Sprint(group, n))
			}
		}
		m.addProbedNodes(nodes...)
		for n := range count {
			m.addIP(fmt.Sprint("sip-", n), probedOnEdge())
		}
		m.run(20 * time.Second)
		m.network.silence(nodes[:2*count]...)
		m.run(5 * time.Second)
		for _, ip := range m.ips() {
			m.Expect(m.where(ip.Name)).To(HavePrefix("c-answering"), ip.Name)
			m.Expect(ip.Status.History).To(HaveLen(2))
		}
	})
}
