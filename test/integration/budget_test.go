package integration

import (
	"os/exec"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/world"
)

// The disruption controller and the eviction API are real. The spec plays the autoscaler, the ReplicaSet controller
// and the kubelets.
var _ = on(theFake, "Two nodes that drain at once under a disruption budget", func() {
	media, app := world.Labels{"karpenter.sh/nodepool": "media"}, world.Labels{"app": "media", v1alpha1.LabelUse: ""}
	var servers *appsv1.ReplicaSet

	// followGate makes a node's pod as Ready as its gate, once that has the wanted status.
	followGate := func(node string, status corev1.ConditionStatus) {
		GinkgoHelper()
		w.Await(func(g Gomega) {
			g.Expect(w.Pod(node).Status.Conditions).To(ContainElement(
				And(HaveField("Type", BeEquivalentTo(v1alpha1.ReadinessGate)), HaveField("Status", status))))
		})
		w.SetPodCondition(node, corev1.PodReady, status)
	}
	startServer := func(node string) {
		w.AwaitServed(node)
		w.AddPod(node, node, app, gated, func(pod *corev1.Pod) {
			pod.OwnerReferences = []metav1.OwnerReference{
				*metav1.NewControllerRef(servers, appsv1.SchemeGroupVersion.WithKind("ReplicaSet")),
			}
		})
		// The eviction API ignores the budget of a pod that is still Pending.
		running := w.Pod(node)
		pending := running.DeepCopy()
		running.Status.Phase = corev1.PodRunning
		w.Must(w.Client.Status().Patch(w.Ctx, running, client.MergeFrom(pending)))
		followGate(node, corev1.ConditionTrue)
	}
	awaitHealthy := func(count int32) {
		GinkgoHelper()
		w.Await(func(g Gomega) {
			var budget policyv1.PodDisruptionBudget
			g.Expect(w.Client.Get(w.Ctx, client.ObjectKeyFromObject(servers), &budget)).To(Succeed())
			g.Expect(budget.Status).To(And(HaveField("CurrentHealthy", count), HaveField("DesiredHealthy", int32(2))))
		})
	}
	evict := func(pod string) error {
		return w.Client.SubResource("eviction").Create(w.Ctx, w.Pod(pod), &policyv1.Eviction{})
	}
	replaceTwo := func() {
		for _, node := range []string{"old-1", "old-2"} {
			w.EditNode(node, world.Taint("karpenter.sh/disrupted"))
		}
		for _, node := range []string{"new-1", "new-2"} {
			w.AddNode(node, media, world.Taint(v1alpha1.TaintNotReady))
		}
	}

	BeforeEach(func() {
		if _, err := exec.LookPath(cluster.Tool("kube-controller-manager")); err != nil {
			Skip("kube-controller-manager is not published for this system")
		}
		manager, err := control.SpawnComponent("kube-controller-manager", "--controllers=disruption")
		w.Must(err)
		DeferCleanup(manager.Kill)

		servers = &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: world.Namespace, Name: "media"}}
		servers.Spec.Replicas, servers.Spec.Selector, servers.Spec.Template.Labels = new(int32(3)), selecting(app), app
		servers.Spec.Template.Spec.Containers = []corev1.Container{{Name: "server", Image: "server"}}
		w.Create(servers)
		w.Must(w.Apply(example("allow-list-pool.yaml")))
		w.Must(w.Apply(example("media-budget.yaml")))
		DeferCleanup(func() {
			w.Must(w.Client.Delete(w.Ctx, servers))
			w.Must(w.Client.DeleteAllOf(w.Ctx, &policyv1.PodDisruptionBudget{}, client.InNamespace(world.Namespace)))
		})

		old := []string{"old-1", "old-2", "old-3"}
		for _, node := range old {
			w.Cloud.Create(tags{"use": "partner-allow-list"})
			w.AddNode(node, media)
		}
		w.Start(world.NoResync)
		for _, node := range old {
			startServer(node)
		}
		awaitHealthy(3)
	})

	It("can neither be drained with no limit in handover.maxConcurrent", func() {
		w.EditPool("media", func(spec *poolSpec) { spec.Handover.MaxConcurrent = new(int32(0)) })
		replaceTwo()
		followGate("old-1", corev1.ConditionFalse)
		followGate("old-2", corev1.ConditionFalse)
		awaitHealthy(1)
		Expect(evict("old-1")).To(Satisfy(apierrors.IsTooManyRequests))
		Expect(evict("old-2")).To(Satisfy(apierrors.IsTooManyRequests))
	})

	It("are drained in turn with the manual's recipe", func() {
		replaceTwo()
		followGate("old-1", corev1.ConditionFalse)
		w.AwaitServed("new-1")
		Expect(w.AwaitPool("media", v1alpha1.ReasonHandoverLimited).Status.Conditions).To(
			ContainElement(HaveField("Message", ContainSubstring("drain of node old-1"))))
		awaitHealthy(2)
		Expect(evict("old-2")).To(Satisfy(apierrors.IsTooManyRequests))
		Expect(evict("old-1")).To(Succeed())
		startServer("new-1")
		w.AwaitServed("old-2")

		w.RemovePod("old-1")
		followGate("old-2", corev1.ConditionFalse)
		awaitHealthy(2)
		Expect(evict("old-2")).To(Succeed())
		startServer("new-2")
		awaitHealthy(3)
	})
})
