package externalip

import (
	"cmp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/records"
)

// trueBinding is a binding as the cloud had it.
type trueBinding struct {
	instance       string
	detachedByHand bool
}

// trueHistory has the bindings of each IP, oldest first.
type trueHistory struct {
	mu       sync.Mutex
	bindings map[string][]trueBinding
}

func (m *model) watchBindings() *trueHistory {
	truth := &trueHistory{bindings: map[string][]trueBinding{}}
	m.account.Observe(func(change cloudmodel.Change) {
		before, after := change.Before, change.After
		if before == nil || after == nil || before.Instance == after.Instance {
			return
		}
		truth.mu.Lock()
		defer truth.mu.Unlock()
		if past := truth.bindings[after.IP]; before.Instance != "" {
			past[len(past)-1].detachedByHand = !strings.HasPrefix(change.Call.Caller, "life-")
		}
		if after.Instance != "" {
			truth.bindings[after.IP] = append(truth.bindings[after.IP], trueBinding{instance: after.Instance})
		}
	})
	return truth
}

// expectTrueHistories checks that each history has the cloud's bindings, in order and with the right party blamed.
// Only one that was ended by hand may be left out, since the operator need not have seen it.
func (m *model) expectTrueHistories(truth *trueHistory) {
	truth.mu.Lock()
	defer truth.mu.Unlock()
	for _, ip := range m.ips() {
		history := records.History(ip.Status.History)
		bindings := truth.bindings[ip.Status.PublicIPAddress]
		m.Expect(explains(history, bindings)).To(BeTrue(), "%s has %+v, and the cloud %+v", ip.Name, history, bindings)
		m.Expect(cmp.Or(history.Current(), &v1alpha1.HistoryEntry{}).InstanceID).To(Equal(ip.Status.InstanceID))

		var reached time.Time
		for _, entry := range history {
			m.Expect(entry.Cause).
				To(BeElementOf(v1alpha1.CauseAssigned, v1alpha1.CauseRepaired, v1alpha1.CauseMovedBack))
			m.Expect(entry.InstanceID).To(Equal(m.instanceOf(entry.NodeName)))
			m.Expect(entry.From.Time).To(BeTemporally(">=", reached))
			reached = time.Now()
			if entry.Until != nil {
				m.Expect(entry.Until.Time).To(BeTemporally(">=", entry.From.Time))
				m.Expect(entry.EndCause).To(BeElementOf(v1alpha1.CauseSpecChanged, v1alpha1.CauseDetached))
				reached = entry.Until.Time
			}
		}
	}
}

func explains(history records.History, truth []trueBinding) bool {
	if len(truth) == 0 {
		return len(history) == 0
	}
	first := truth[0]
	matches := len(history) > 0 && history[0].InstanceID == first.instance &&
		(first.detachedByHand || history[0].EndCause != v1alpha1.CauseDetached)
	return matches && explains(history[1:], truth[1:]) || first.detachedByHand && explains(history, truth[1:])
}

func (m *model) story(name string) (entries []string) {
	for _, entry := range m.ip(name).Status.History {
		entries = append(entries, strings.TrimSpace(entry.NodeName+" "+string(entry.Cause)+" "+string(entry.EndCause)))
	}
	return entries
}

func (m *model) removals() (events []string) {
	for _, event := range m.recorded() {
		if strings.Contains(event, string(v1alpha1.ReasonAddressRemoved)) {
			events = append(events, event)
		}
	}
	return events
}

func TestTheHistoryTheLogAndTheEventsTellOfAFailover(t *testing.T) {
	onEachCloud(t, func(m *model) {
		var lines []string
		m.ctx = log.IntoContext(m.ctx, funcr.New(func(_, line string) {
			if strings.Contains(line, "Wrote to the cloud") {
				lines = append(lines, line)
			}
		}, funcr.Options{}))
		address := m.bound(floating)
		m.addNode("b")
		m.run(time.Minute)
		m.setReady("a", false)
		m.run(2 * time.Minute)
		m.account.Detach(address.ID)
		m.run(2 * time.Minute)
		m.Expect(m.story("sip")).To(Equal([]string{"a Assigned NodeNotReady", "b Assigned Detached", "b Repaired"}))

		m.edit("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain })
		m.deleteIP("sip")
		m.run(time.Minute)
		m.Expect(m.removals()).To(HaveExactElements(
			ContainSubstring("lost "+address.IP+" of ExternalIP sip: the node was not Ready"),
			ContainSubstring("somebody else unbound it"), ContainSubstring("the ExternalIP was deleted")))
		m.Expect(lines).To(And(HaveLen(m.writes()), HaveEach(MatchRegexp(`"ip"="%s".*"object"="sip"`, address.IP))))
		m.Expect(lines).To(ContainElement(ContainSubstring(`"oldNode"="a" "node"="b" "cause"="the node was not Ready`)))
	})
}

func TestARefusedMoveIsInTheHistoryOnlyIfTheAddressLeft(t *testing.T) {
	for kind, want := range map[cloudKind][]string{
		oneCall:  {"a Assigned"},
		twoCalls: {"a Assigned SpecChanged", "a MovedBack"},
	} {
		withModel(t, kind, func(m *model) {
			m.bound(spec{NodeName: "a"})
			m.addNode("b", refusing)
			m.moveTo("sip", "b")
			m.run(10 * time.Second)
			m.Expect(m.story("sip")).To(Equal(want))
			m.Expect(m.removals()).To(HaveLen(len(want) - 1))
		})
	}
}

func TestTheHistoryOutlivesALostAddress(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		address := m.bound(spec{NodeName: "a"})
		m.account.Destroy(address.ID)
		m.run(5 * time.Minute)
		m.edit("sip", func(ip *v1alpha1.ExternalIP) { delete(ip.Annotations, v1alpha1.AnnotationAddressID) })
		m.run(time.Minute)
		m.Expect(m.story("sip")).To(Equal([]string{"a Assigned Lost", "a Assigned"}))
		m.Expect(m.ip("sip").Status.History).
			To(HaveExactElements(HaveField("IP", address.IP), HaveField("IP", Not(Equal(address.IP)))))
		m.Expect(m.removals()).To(HaveLen(1))
	})
}

func TestAnAddressThatThisClusterOnceBoundIsNoSignOfACopy(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		// It is found by its tags, so there is no attempt, and the detachment clears every other record.
		address := m.account.Create(map[string]string{v1alpha1.TagCluster: clusterID, v1alpha1.TagName: "sip"})
		m.restart()
		m.bound(spec{NodeName: "a"})
		m.account.Detach(address.ID)
		m.moveTo("sip", "")
		m.restart()
		m.addIP("free", spec{})
		m.run(time.Minute)
		m.account.Attach(address.ID, m.account.Launch())
		m.run(time.Minute)
		m.Expect(m.ip("sip").Status).To(And(HaveField("Attempt", BeNil()), HaveField("LastInstanceID", "")))
		m.deleteIP("free")
		m.run(time.Minute)
		m.Expect(m.account.Addresses()).To(HaveLen(1))
	})
}
