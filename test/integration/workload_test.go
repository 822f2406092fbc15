package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/world"
)

func using(name string) world.Labels { return world.Labels{v1alpha1.LabelUse: name} }

func gated(pod *corev1.Pod) {
	pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: v1alpha1.ReadinessGate}}
}

func awaitTold(name, address string, gate corev1.ConditionStatus) {
	GinkgoHelper()
	w.Await(func(g Gomega) {
		pod := w.Pod(name)
		g.Expect(pod.Annotations[v1alpha1.AnnotationAddress]).To(Equal(address))
		g.Expect(pod.Status.Conditions).To(ContainElement(And(
			HaveField("Type", BeEquivalentTo(v1alpha1.ReadinessGate)),
			HaveField("Status", gate),
		)))
	})
}

var _ = on(theFake, "A labelled pod", func() {
	BeforeEach(func() {
		w.AddNode("a", nil)
		w.AddNode("b", nil)
		w.Start()
	})

	It("is told its node's address for as long as the node has one", func() {
		w.AddPod("server", "a", using(""), gated, func(pod *corev1.Pod) {
			pod.Annotations = tags{"example.com/note": "kept"}
		})
		w.SetPodCondition("server", corev1.ContainersReady, corev1.ConditionTrue)
		awaitTold("server", "", corev1.ConditionFalse)
		w.AddIP("sip", ipSpec{NodeName: "a"})
		awaitTold("server", w.AwaitOn("sip", "a").Status.PublicIPAddress, corev1.ConditionTrue)
		w.EditIP("sip", moveTo("b"))
		awaitTold("server", "", corev1.ConditionFalse)
		Expect(w.Pod("server")).To(And(HaveField("Annotations", Equal(tags{"example.com/note": "kept"})),
			HaveField("Spec.Containers", HaveLen(1)), HaveField("Status.Conditions", HaveLen(2))))
	})

	It("gets an Event while the ExternalIP that it names is missing, and passes its gate only beside it", func() {
		w.AddPod("server", "a", using("sip"), gated)
		w.AwaitEvent(w.Pod("server"), v1alpha1.ReasonExternalIPNotFound)
		w.AddIP("sip", ipSpec{NodeName: "b"})
		address := w.AwaitOn("sip", "b").Status.PublicIPAddress
		awaitTold("server", address, corev1.ConditionFalse)
		w.EditIP("sip", moveTo("a"))
		awaitTold("server", address, corev1.ConditionTrue)
	})

	It("is the only kind of pod in the cache, and is trimmed there", func() {
		w.AddPod("unrelated", "a", nil)
		w.AddPod("server", "a", using(""))
		var cached corev1.PodList
		w.Await(func(g Gomega) {
			g.Expect(w.Operator().Manager.GetCache().List(w.Ctx, &cached)).To(Succeed())
			g.Expect(cached.Items).To(ContainElement(HaveField("Name", "server")))
		})
		Expect(cached.Items).To(ConsistOf(HaveField("Spec.Containers", BeEmpty())))
	})
})

var _ = on(everyCloud, "An address that follows a pod", func() {
	ready := func(pod string) { w.SetPodCondition(pod, corev1.ContainersReady, corev1.ConditionTrue) }
	follow := func(failoverAfter time.Duration) {
		w.AddIP("sip", ipSpec{
			FollowPod: &v1alpha1.FollowPod{Namespace: world.Namespace}, FailoverAfter: duration(failoverAfter),
		})
		w.AddPod("active", "a", using("sip"), gated)
		w.AwaitOn("sip", "a")
	}
	BeforeEach(func() {
		w.Strict = true
		for _, node := range []string{"a", "b", "c"} {
			w.AddNode(node, nil)
		}
		w.Start()
	})

	It("goes to one that is not Ready yet, and to the Ready standby when the node is drained", func() {
		follow(time.Hour)
		w.AddPod("starting", "c", using("sip"), gated)
		w.AddPod("standby", "b", using("sip"), gated)
		ready("standby")
		w.Cordon("a")
		w.AwaitRest()
		w.AwaitOn("sip", "a")
		w.EvictPod("active")
		awaitTold("standby", w.AwaitOn("sip", "b").Status.PublicIPAddress, corev1.ConditionTrue)
		Expect(w.Departures()).To(Equal(1))
	})

	It("moves once in a rolling update, however long the pods stay unready", func() {
		follow(50 * time.Millisecond)
		w.AddPod("new-1", "b", using("sip"), gated)
		w.AwaitRest()
		w.EvictPod("active")
		w.AwaitOn("sip", "b")
		w.AddPod("new-2", "a", using("sip"), gated)
		w.RemovePod("active")
		w.AwaitRest()
		w.AwaitOn("sip", "b")
		Expect(w.Departures()).To(Equal(1))
	})

	It("leaves a pod whose node stays unready", func() {
		follow(50 * time.Millisecond)
		ready("active")
		w.AddPod("standby", "b", using("sip"))
		w.SetReady("a", false)
		w.AwaitOn("sip", "b")
	})

	It("leaves an overdue pod once the node of a Ready one comes free", func() {
		foreign := w.Cloud.Create(nil)
		w.Cloud.Attach(foreign.ID, world.InstanceOf(w.Node("b")))
		follow(50 * time.Millisecond)
		w.AddPod("standby", "b", using("sip"), gated)
		ready("standby")
		w.AwaitRest()
		w.Cloud.Detach(foreign.ID)
		w.AwaitOn("sip", "b")
	})

	It("is not attracted by a pod in another namespace", func() {
		w.AddIP("sip", ipSpec{FollowPod: &v1alpha1.FollowPod{Namespace: "voip"}})
		w.AddPod("intruder", "a", using("sip"), gated)
		w.AwaitReason("sip", v1alpha1.ReasonNoEligiblePod)
		w.AwaitEvent(w.Pod("intruder"), v1alpha1.ReasonNoEligiblePod)
		awaitTold("intruder", "", corev1.ConditionFalse)
		w.AwaitRest()
		Expect(w.Count(cloudmodel.OpAssociate)).To(BeZero())
	})

	It("waits on its node for the next pod, unless another address needs that node", func() {
		follow(time.Hour)
		w.RemovePod("active")
		w.AwaitReason("sip", v1alpha1.ReasonNoEligiblePod)
		w.AwaitOn("sip", "a")
		w.AddIP("other", ipSpec{NodeName: "a"})
		w.AwaitOn("other", "a")
	})
})
