package externalip

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
)

var toPod = spec{FollowPod: &v1alpha1.FollowPod{
	Namespace: "voip", PodBinding: v1alpha1.PodBinding{BindTo: v1alpha1.BindToPod, InboundOnly: true},
}}

// startPod creates a Ready pod that uses an ExternalIP.
func (m *model) startPod(name, node, ip, uses string, edits ...func(*corev1.Pod)) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "voip", Name: name, Labels: map[string]string{v1alpha1.LabelUse: uses},
		},
		Spec: corev1.PodSpec{NodeName: node},
	}
	for _, edit := range edits {
		edit(pod)
	}
	m.must(m.cluster.Create(m.ctx, pod))
	m.editPod(name, func(status *corev1.PodStatus) {
		status.PodIP, status.Conditions = ip, []corev1.PodCondition{
			{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()},
		}
	})
}

func (m *model) pod(name string) *corev1.Pod {
	var pod corev1.Pod
	m.must(m.cluster.Get(m.ctx, client.ObjectKey{Namespace: "voip", Name: name}, &pod))
	return &pod
}

func (m *model) editPod(name string, change func(*corev1.PodStatus)) {
	pod := m.pod(name)
	change(&pod.Status)
	m.must(m.cluster.Status().Update(m.ctx, pod))
}

func (m *model) removePod(name string) { m.must(m.cluster.Delete(m.ctx, m.pod(name))) }

func (m *model) newPodIP(node string) string { return m.account.AssignIP(m.instanceOf(node), 1, false) }

// at returns the private IP on which the cloud has an object's address, or "".
func (m *model) at(name string) string { return m.account.Address(m.ip(name).AddressID()).PrivateIP }

// onPod starts with the ExternalIP sip on the IP of the pod first, which runs on node a.
func (m *model) onPod(edits ...func(*corev1.Pod)) (podIP string) {
	m.addNode("a")
	podIP = m.newPodIP("a")
	m.startPod("first", "a", podIP, "sip", edits...)
	m.addIP("sip", *toPod.DeepCopy())
	m.run(time.Minute)
	m.ExpectWithOffset(1, m.at("sip")).To(Equal(podIP))
	return podIP
}

func TestPodsShareANodeWithItsOwnAddress(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		m.onPod()
		m.restart() // Nothing in memory says that the first address is not the node's own.
		inPrefix := m.account.AssignIP(m.instanceOf("a"), 0, true)
		m.startPod("second", "a", inPrefix, "rtp")
		m.addIP("own", floating)
		m.addIP("rtp", toPod)
		m.run(2 * time.Second)
		for _, name := range []string{"sip", "rtp", "own"} {
			m.expect(name, "a", v1alpha1.ReasonAssociated)
		}
		m.Expect(m.at("rtp")).To(Equal(inPrefix))
		m.Expect(m.ip("own").HeldNode()).To(Equal("a"))
		m.Expect(m.ip("rtp").Status.Directions).To(Equal(v1alpha1.DirectionsInbound))
		m.Expect(m.calls(cloudmodel.OpAssociate)).To(Equal(3))
		m.expectNoMissedWakeUp()
	})
}

func TestAnAddressLeavesAnIPThatItsPodHasGivenUp(t *testing.T) {
	ends := map[string]func(*model){
		"gone":  func(m *model) { m.removePod("first") },
		"ended": func(m *model) { m.editPod("first", func(s *corev1.PodStatus) { s.Phase = corev1.PodFailed }) },
		"no IP": func(m *model) { m.editPod("first", func(s *corev1.PodStatus) { s.PodIP = "" }) },
	}
	circumstances := map[string]func(*model){
		"at rest":      func(*model) {},
		"paused":       func(m *model) { m.edit("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.Paused = true }) },
		"a new leader": func(m *model) { m.life.dead.Store(true) },
		"set to a node": func(m *model) {
			m.edit("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.FollowPod.BindTo = "" })
		},
	}
	for end, giveUp := range ends {
		for circumstance, prepare := range circumstances {
			if end == "no IP" && circumstance == "set to a node" {
				continue // Then it goes to the pod's node.
			}
			t.Run(end+", "+circumstance, func(t *testing.T) {
				withModel(t, oneCall, func(m *model) {
					m.onPod()
					prepare(m)
					giveUp(m)
					m.run(time.Second)
					m.Expect(m.at("sip")).To(BeEmpty())
					m.Expect(m.ip("sip").Status.NodeName).To(BeEmpty())
					m.run(time.Minute)
					m.Expect(m.writes()).To(Equal(3))
				})
			})
		}
	}
}

func TestARestoredAddressStaysOnlyOnItsOwnPodsIP(t *testing.T) {
	for _, podReplaced := range []bool{false, true} {
		withModel(t, oneCall, func(m *model) {
			podIP := m.onPod()
			node := m.node("a")
			node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "10.255.0.1"}}
			m.must(m.cluster.Status().Update(m.ctx, node))
			m.life.dead.Store(true)
			restored := m.ip("sip")
			restored.Status = v1alpha1.ExternalIPStatus{}
			m.must(m.cluster.Status().Update(m.ctx, restored))
			if podReplaced {
				m.removePod("first")
				podIP = m.newPodIP("a")
				m.startPod("second", "a", podIP, "sip")
			}
			m.run(time.Minute)
			m.Expect(m.at("sip")).To(Equal(podIP))
			m.expect("sip", "a", v1alpha1.ReasonAssociated)
			m.Expect(m.calls(cloudmodel.OpDisassociate) > 0).To(Equal(podReplaced))
		})
	}
}

func TestNoBackoffKeepsAnAddressOnAnIPThatWasGivenUp(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		m.onPod()
		m.fail(cloudmodel.OpDisassociate, always, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
		m.removePod("first")
		m.run(5 * time.Minute)
		m.expect("sip", "a", v1alpha1.ReasonPermissionDenied)
		m.inject(nil)
		m.run(time.Second)
		m.Expect(m.at("sip")).To(BeEmpty())
	})
}

func TestAnAddressStaysWithATerminatingPodUntilAnotherCanHaveIt(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		first := m.onPod(func(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/kubelet"} })
		m.removePod("first")
		m.run(time.Minute)
		m.Expect(m.at("sip")).To(Equal(first))
		second := m.newPodIP("a")
		m.startPod("second", "a", second, "sip")
		m.run(2 * time.Second)
		m.Expect(m.at("sip")).To(Equal(second))
	})
}

func TestAnIPThatTheCNITakesBackIsNoDrift(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		first := m.onPod()
		m.account.UnassignIP(m.instanceOf("a"), first)
		m.removePod("first")
		next := m.newPodIP("a")
		m.startPod("second", "a", next, "sip")
		m.run(2 * time.Second)
		m.Expect(m.at("sip")).To(Equal(next))
		m.Expect(m.recorded()).NotTo(ContainElement(ContainSubstring("Warning")))
		m.Expect(m.ip("sip").Status.History[0].EndCause).To(Equal(v1alpha1.CausePodUnavailable))
	})
}

func TestAPodThatCannotHaveTheAddressIsRefusedWithAReason(t *testing.T) {
	bothWays := *toPod.DeepCopy()
	bothWays.FollowPod.InboundOnly = false
	for name, c := range map[string]struct {
		spec   spec
		start  func(*model)
		reason v1alpha1.Reason
		says   string
	}{
		"hostNetwork": {toPod, func(m *model) {
			m.startPod("p", "a", "10.0.0.1", "sip", func(pod *corev1.Pod) { pod.Spec.HostNetwork = true })
		}, v1alpha1.ReasonPodIPUnusable, "hostNetwork"},
		"an overlay network": {toPod, func(m *model) { m.startPod("p", "a", "192.168.0.7", "sip") },
			v1alpha1.ReasonPodIPUnusable, "on no network interface of node a"},
		"another node's IP": {toPod, func(m *model) { m.startPod("p", "a", m.newPodIP("b"), "sip") },
			v1alpha1.ReasonPodIPUnusable, "on no network interface of node a"},
		"no IP yet": {toPod, func(m *model) { m.startPod("p", "a", "", "sip") },
			v1alpha1.ReasonNoEligiblePod, "no IP yet"},
		"the CNI's defaults": {bothWays, func(m *model) { m.startPod("p", "a", m.newPodIP("a"), "sip") },
			v1alpha1.ReasonOutboundUsesNodeIP, "inboundOnly: true in spec.followPod, or set AWS_VPC_K8S_CNI"},
	} {
		t.Run(name, func(t *testing.T) {
			withModel(t, oneCall, func(m *model) {
				m.addNode("a")
				m.addNode("b")
				c.start(m)
				m.addIP("sip", c.spec)
				m.run(10 * time.Second)
				m.expect("sip", "", c.reason)
				m.Expect(ready(m.ip("sip")).Message).To(ContainSubstring(c.says))
				m.Expect(m.calls(cloudmodel.OpAssociate)).To(BeZero())
			})
		})
	}
}

func TestAChangeOfBindToCountsFromTheNextPod(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		m.onPod()
		for n, to := range []v1alpha1.BindTo{v1alpha1.BindToNode, v1alpha1.BindToPod} {
			writes := m.writes()
			m.edit("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.FollowPod.BindTo = to })
			m.run(time.Minute)
			m.expect("sip", "a", v1alpha1.ReasonAssociated)
			m.Expect(m.writes()).To(Equal(writes))

			m.removePod([]string{"first", "pod-0"}[n])
			podIP := m.newPodIP("a")
			m.startPod(fmt.Sprint("pod-", n), "a", podIP, "sip")
			m.run(time.Minute)
			m.expect("sip", "a", v1alpha1.ReasonAssociated)
			m.Expect(m.at("sip") == podIP).To(Equal(to == v1alpha1.BindToPod))
			m.Expect(m.ip("sip").OnPod()).To(Equal(to == v1alpha1.BindToPod))
		}
	})
}

func TestABoundAddressStaysButSaysSoIfOutboundUsesTheNodeIP(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		podIP := m.onPod()
		m.edit("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.FollowPod.InboundOnly = false })
		m.run(10 * time.Minute)
		m.expect("sip", "a", v1alpha1.ReasonOutboundUsesNodeIP)
		m.Expect(m.at("sip")).To(Equal(podIP))
		m.Expect(m.writes()).To(Equal(2))
	})
}

func TestAFailedMoveFromAPodDoesNotGoBackToItsNode(t *testing.T) {
	for _, to := range []v1alpha1.BindTo{v1alpha1.BindToNode, v1alpha1.BindToPod} {
		t.Run(string(to), func(t *testing.T) {
			withModel(t, oneCall, func(m *model) {
				m.onPod(func(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/kubelet"} })
				m.edit("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.FollowPod.BindTo = to })
				m.addNode("b")
				m.fail(cloudmodel.OpAssociate, 1, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
				m.startPod("second", "b", m.newPodIP("b"), "sip")
				m.removePod("first")
				m.run(15 * time.Minute)
				m.expect("sip", "b", v1alpha1.ReasonAssociated)
				m.Expect(m.calls(cloudmodel.OpAssociate)).To(Equal(3), "to the first pod, refused, and to the second")
			})
		})
	}
}

// playPods lets two addresses follow pods that come and go on IPs that are reused. It returns the operator's steps.
func playPods(m *model, seed uint64) int64 {
	random := rand.New(rand.NewPCG(seed, 1))
	lag := time.Duration(random.Int64N(int64(m.life.Timing.ConsistencyWindow)))
	m.account.Tune(func(s *cloudmodel.Settings) { s.Lag = lag })
	m.addNode("a")
	free, names := []string{m.newPodIP("a"), m.newPodIP("a"), m.newPodIP("a")}, []string{"x", "y"}
	m.account.Observe(func(change cloudmodel.Change) { audit(m, change) })
	has := map[string]string{}
	for _, name := range names {
		m.addIP(name, toPod)
	}
	for range 6 {
		name := names[random.IntN(len(names))]
		if has[name] != "" {
			m.removePod(name)
			free, has[name] = append(free, has[name]), ""
		}
		if at := random.IntN(len(free) + 1); at < len(free) {
			has[name] = free[at]
			free = slices.Delete(free, at, at+1)
			m.startPod(name, "a", has[name], name)
		}
		m.logf("MOVE the pods have %v", has)
		m.run(time.Duration(random.IntN(20)) * time.Second)
	}
	m.run(90 * time.Second)
	for _, name := range names {
		m.Expect(m.at(name)).To(Equal(has[name]), name)
		m.Expect(m.ip(name).Status.PrivateIPAddress).To(Equal(has[name]), name)
	}
	m.Expect(m.recorded()).NotTo(ContainElement(ContainSubstring("Detached")))
	m.expectNoMissedWakeUp()
	return m.steps.Load()
}

func TestAddressesEndOnTheirPodsWhereverTheOperatorCrashes(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			var steps int64
			withModel(t, oneCall, func(m *model) { steps = playPods(m, seed) })
			for crashAt := int64(1); crashAt <= steps && !t.Failed(); crashAt++ {
				withModel(t, oneCall, func(m *model) {
					m.crashAt = crashAt
					playPods(m, seed)
				})
			}
		})
	}
}
