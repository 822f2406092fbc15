package externalip

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/problems"
)

func (m *model) cordon(name string) {
	node := m.node(name)
	node.Spec.Unschedulable = true
	m.must(m.cluster.Update(m.ctx, node))
}

func TestAnAddressOnAnUnreadyNodeIsNotReadyAndStays(t *testing.T) {
	for name, place := range map[string]func(*model){
		"pinned":   func(m *model) { m.bound(spec{NodeName: "a"}) },
		"floating": func(m *model) { m.bound(floating) },
		"observed": func(m *model) {
			address := m.account.Create(nil)
			m.account.Attach(address.ID, m.addNode("a"))
			existing := &v1alpha1.ExistingAddress{Address: v1alpha1.AddressRef(address.IP), ObserveOnly: true}
			m.addIP("sip", spec{Existing: existing})
			m.run(time.Minute)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withModel(t, oneCall, func(m *model) {
				place(m)
				writes, readySince := m.writes(), m.ip("sip").Status.Conditions
				m.setReady("a", false)
				m.run(3 * time.Second)
				m.setReady("a", true)
				m.run(time.Minute)
				m.Expect(m.ip("sip").Status.Conditions).To(Equal(readySince), "a wobble changes no condition")

				m.setReady("a", false)
				m.run(6 * time.Second)
				m.Expect(ready(m.ip("sip")).Reason).To(Equal(v1alpha1.ReasonNodeNotReady))
				m.Expect(m.ip("sip").SpecMet()).To(BeTrue())
				m.setReady("a", true)
				m.run(time.Second)
				m.Expect(ready(m.ip("sip")).Reason).To(Equal(v1alpha1.ReasonAssociated))
				m.Expect(m.writes()).To(Equal(writes))
			})
		})
	}
}

func TestAPoolShowsADeadMemberButNotANodeThatStartsOrLeaves(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		expect := func(member v1alpha1.Reason, poolReady bool) {
			m.run(6 * time.Second)
			m.expect("edge-1", "a", member)
			pool, err := kube.Find[v1alpha1.ExternalIPPool](m.ctx, m.cluster, "edge")
			m.must(err)
			m.ExpectWithOffset(1, meta.IsStatusConditionTrue(pool.Status.Conditions, v1alpha1.ConditionReady)).
				To(Equal(poolReady))
		}
		m.addPool()
		m.addNode("a")
		m.setReady("a", false)
		m.setAsking("a", true)
		expect(v1alpha1.ReasonNodeStarting, true)
		m.run(10 * time.Minute)
		expect(v1alpha1.ReasonNodeNotReady, false)
		m.setReady("a", true)
		expect(v1alpha1.ReasonAssociated, true)
		m.cordon("a")
		m.setReady("a", false)
		expect(v1alpha1.ReasonNodeLeaving, true)
		m.run(10 * time.Minute)
		expect(v1alpha1.ReasonNodeNotReady, false)
	})
}

func TestASilentHolderWithNoStandbyIsNotReadyUntilItAnswers(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		m.probedOnA()
		m.network.silence("a")
		m.run(8 * time.Second)
		m.expect("sip", "a", v1alpha1.ReasonProbeFailed)
		m.Expect(m.ip("sip").Status.Remedy).To(Equal("add such a node"))

		down := meta.FindStatusCondition(m.ip("sip").Status.Conditions, v1alpha1.ConditionReady)
		m.restart()
		m.run(time.Minute)
		m.Expect(meta.FindStatusCondition(m.ip("sip").Status.Conditions, v1alpha1.ConditionReady)).To(Equal(down))
		m.network.silence()
		m.run(3 * time.Second)
		m.expect("sip", "a", v1alpha1.ReasonAssociated)
	})
}

func TestAnAddressGivesTheSchedulersReasonForItsPod(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		m.addIP("sip", spec{FollowPod: &v1alpha1.FollowPod{Namespace: "voip"}})
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: "voip", Name: "sip-0", Labels: map[string]string{v1alpha1.LabelUse: "sip"},
		}}
		m.must(m.cluster.Create(m.ctx, pod))
		m.run(time.Minute)
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Message: "3 Insufficient cpu"}}
		m.must(m.cluster.Status().Update(m.ctx, pod))
		m.run(time.Second)
		m.Expect(ready(m.ip("sip")).Message).To(HavePrefix("pod sip-0 is not scheduled: 3 Insufficient cpu; add a"))
	})
}

func TestFailoverIsReadyOnlyWithAStandby(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		expect := func(reason v1alpha1.Reason, standby string) {
			m.run(2 * time.Second)
			status := m.ip("sip").Status
			m.ExpectWithOffset(1, problems.Of(status.Conditions, v1alpha1.ConditionFailoverReady).Reason).
				To(Equal(reason))
			m.ExpectWithOffset(1, status.StandbyNodeName).To(Equal(standby))
			m.expect("sip", "a", v1alpha1.ReasonAssociated)
		}
		m.probedOnA()
		expect(v1alpha1.ReasonNoStandby, "")
		m.addProbedNodes("b")
		expect(v1alpha1.ReasonProbeAnswered, "b")
		m.addIP("other", spec{NodeName: "b"})
		expect(v1alpha1.ReasonNoStandby, "")
		m.deleteIP("other")
		expect(v1alpha1.ReasonProbeAnswered, "b")
		m.addProbedNodes("c")
		m.setReady("b", false)
		expect(v1alpha1.ReasonProbeAnswered, "c")
		m.cordon("c")
		expect(v1alpha1.ReasonNoStandby, "")
		m.Expect(m.network.probed()).To(ConsistOf("a"), "no standby is probed before it is needed")
	})
}

// A member can learn that its node has gone before its pool does. Here an invalid spec holds the pool back.
func TestAMemberWhoseNodeHasGoneGivesItsPoolTime(t *testing.T) {
	onEachCloud(t, func(m *model) {
		m.addPool()
		m.addNode("a")
		m.setAsking("a", true)
		m.run(time.Minute)
		pool, err := kube.Find[v1alpha1.ExternalIPPool](m.ctx, m.cluster, "edge")
		m.must(err)
		pool.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"not a key": ""}}
		m.must(m.cluster.Update(m.ctx, pool))

		m.must(m.cluster.Delete(m.ctx, m.node("a")))
		m.run(10 * time.Second)
		m.Expect(ready(m.ip("edge-1")).Reason).To(Equal(v1alpha1.ReasonDisassociating))
		m.run(2 * time.Minute)
		m.Expect(ready(m.ip("edge-1")).Reason).To(Equal(v1alpha1.ReasonOverdue))
	})
}
