package externalip

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
)

// followAPodOn puts a new ExternalIP on a node, and returns its pod.
func (m *model) followAPodOn(name, node string) *corev1.Pod {
	m.addIP(name, spec{FollowPod: &v1alpha1.FollowPod{Namespace: "voip"}})
	return m.startPodOf(name, node)
}

func (m *model) startPodOf(name, node string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "voip", Name: name, Labels: map[string]string{v1alpha1.LabelUse: name},
	}}
	pod.Spec.NodeName = node
	m.must(m.cluster.Create(m.ctx, pod))
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	m.must(m.cluster.Status().Update(m.ctx, pod))
	m.run(5 * time.Second)
	m.Expect(m.where(name)).To(Equal(node))
	return pod
}

func TestAnAddressWithoutAPodGivesWayToAFailover(t *testing.T) {
	onEachCloud(t, func(m *model) {
		m.addNode("a")
		m.addIP("web", spec{NodeSelector: edge})
		m.run(5 * time.Second)
		m.addNode("b")
		m.must(m.cluster.Delete(m.ctx, m.followAPodOn("sip", "b")))
		m.run(2 * time.Minute)
		m.Expect(m.where("sip")).To(Equal("b"), "it stays while nobody needs the node")

		m.setReady("a", false)
		m.run(m.ip("web").FailoverAfter() + time.Second)
		m.Expect(m.where("web")).To(Equal("b"))
		m.Expect(m.where("sip")).To(BeEmpty())
		m.expectNoMissedWakeUp()
	})
}

func TestNoMoreAddressesGiveWayThanNodesAreNeeded(t *testing.T) {
	onEachCloud(t, func(m *model) {
		for _, node := range []string{"a", "b"} {
			m.addNode(node)
			m.addIP("web-"+node, spec{NodeSelector: edge})
			m.run(5 * time.Second)
		}
		for _, node := range []string{"c", "d", "e", "f"} {
			m.addNode(node)
			m.must(m.cluster.Delete(m.ctx, m.followAPodOn("idle-"+node, node)))
		}
		m.setReady("a", false)
		m.setReady("b", false)
		m.run(m.ip("web-a").FailoverAfter() + time.Second)
		m.Expect([]string{m.where("web-a"), m.where("web-b")}).To(ConsistOf("c", "d"))
		m.run(time.Minute)
		m.Expect([]string{m.where("idle-e"), m.where("idle-f")}).To(HaveExactElements("e", "f"))
	})
}

func TestAnAddressThatHasAPodDoesNotGiveWay(t *testing.T) {
	onEachCloud(t, func(m *model) {
		m.addNode("a")
		pod := m.followAPodOn("sip", "a")
		m.addIP("web", spec{NodeSelector: edge})
		m.run(2 * time.Minute)

		m.must(m.cluster.Delete(m.ctx, pod))
		m.run(5 * time.Second)
		m.Expect(m.where("sip")).To(Equal("a"), "its pod may only be restarting")
		m.must(m.cluster.Delete(m.ctx, m.startPodOf("sip", "a")))

		m.run(m.ip("sip").FailoverAfter() + 2*time.Second)
		m.Expect(m.where("web")).To(Equal("a"))
		m.expectNoMissedWakeUp()
	})
}

func TestAServicesAddressWithoutEndpointsGivesWay(t *testing.T) {
	onEachCloud(t, func(m *model) {
		m.addNode("a")
		m.addLocalService("local", v1alpha1.EndpointNodes{Ready: []string{"a"}})
		m.run(5 * time.Second)
		m.addNode("b")
		m.addIP("web", spec{NodeSelector: edge})
		m.edit("local", func(ip *v1alpha1.ExternalIP) { ip.Spec.ClaimRef.EndpointNodes.Ready = nil })
		m.run(2 * time.Minute)
		m.Expect(m.where("local")).To(Equal("a"))

		m.setReady("b", false)
		m.run(m.ip("web").FailoverAfter() + time.Second)
		m.Expect(m.where("web")).To(Equal("a"))
		m.expectNoMissedWakeUp()
	})
}

func (m *model) addLocalService(name string, endpoints v1alpha1.EndpointNodes) {
	m.addIP(name, spec{NodeSelector: edge, ClaimRef: &v1alpha1.ClaimReference{
		Namespace: "web", Name: name, UID: "uid", EndpointNodes: &endpoints,
	}})
}

func TestAServicesAddressWhoseEndpointsStayUnreadyGivesWayToAFailover(t *testing.T) {
	onEachCloud(t, func(m *model) {
		m.addNode("a")
		m.addLocalService("local", v1alpha1.EndpointNodes{Ready: []string{"a"}})
		m.run(5 * time.Second)
		m.addNode("b")
		m.addIP("web", spec{NodeSelector: edge})
		m.edit("local", func(ip *v1alpha1.ExternalIP) {
			ip.Spec.ClaimRef.EndpointNodes = &v1alpha1.EndpointNodes{NotReady: []string{"a"}}
		})
		m.run(2 * time.Minute)
		m.Expect(m.where("local")).To(Equal("a"))

		m.setReady("b", false)
		m.run(m.ip("web").FailoverAfter() + time.Second)
		m.Expect(m.where("web")).To(Equal("a"))
		m.expectNoMissedWakeUp()
	})
}

func TestAnAddressWithoutAPodGivesWayToADrain(t *testing.T) {
	onEachCloud(t, func(m *model) {
		m.addNode("a")
		m.addIP("web", spec{NodeSelector: edge, Failover: &v1alpha1.Failover{WhenDraining: true}})
		m.run(5 * time.Second)
		m.addNode("b")
		m.must(m.cluster.Delete(m.ctx, m.followAPodOn("sip", "b")))

		m.cordon("a")
		m.run(5 * time.Second)
		m.Expect(m.where("sip")).To(Equal("b"), "its pod may only be restarting")
		m.run(m.ip("sip").FailoverAfter())
		m.Expect(m.where("web")).To(Equal("b"))
		m.Expect(m.ip("web").Status.Wait).To(BeNil())
		m.expectNoMissedWakeUp()
	})
}

func TestAFloatingAddressPassesOverANodeThatAnotherNeeds(t *testing.T) {
	for _, addOther := range []func(*model){
		func(m *model) { m.addIP("other", spec{NodeName: "a"}) },
		func(m *model) { m.addLocalService("other", v1alpha1.EndpointNodes{Ready: []string{"a"}}) },
	} {
		onEachCloud(t, func(m *model) {
			m.addNode("a")
			m.addNode("b")
			m.addIP("any", spec{NodeSelector: edge})
			addOther(m)
			m.run(10 * time.Second)
			m.Expect([]string{m.where("other"), m.where("any")}).To(HaveExactElements("a", "b"))
		})
	}
}

func TestEveryNewNodeGoesToOneOfManyAddressesThatWait(t *testing.T) {
	const count = 6 * firstSeekers
	onEachCloud(t, func(m *model) {
		for n := range count {
			m.addIP(fmt.Sprint("web-", n), spec{NodeSelector: edge})
		}
		m.run(time.Minute)
		for n := range count {
			m.addNode(fmt.Sprint("node-", n))
		}
		m.run(5 * time.Second)
		m.Expect(m.ips()).To(HaveEach(HaveField("Status.NodeName", Not(BeEmpty()))))
		m.expectNoMissedWakeUp()
	})
}
