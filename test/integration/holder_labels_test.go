package integration

import (
	"context"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/world"
)

// expectOneAtATime fails the spec if two objects ever have a label at once.
func expectOneAtATime(list client.ObjectList, label client.MatchingLabels) {
	ctx, cancel := context.WithCancel(w.Ctx)
	// A watch from the latest version times out if no object of the kind has changed lately.
	fromCache := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	changes, err := w.Client.Watch(ctx, list, label, fromCache)
	w.Must(err)
	var together []string
	done := make(chan struct{})
	go func() {
		defer close(done)
		labelled := sets.New[string]()
		for change := range changes.ResultChan() {
			if object, ok := change.Object.(client.Object); ok && change.Type == watch.Deleted {
				labelled.Delete(object.GetName())
			} else if ok {
				labelled.Insert(object.GetName())
			}
			if labelled.Len() > 1 {
				together = sets.List(labelled)
			}
		}
	}()
	DeferCleanup(func() {
		Expect(done).NotTo(BeClosed(), "the watch has ended early")
		cancel()
		<-done
		Expect(together).To(BeEmpty(), "objects that had %v at once", label)
	})
}

func requestMove(name, node string) {
	w.EditIP(name, func(ip *v1alpha1.ExternalIP) {
		metav1.SetMetaDataAnnotation(&ip.ObjectMeta, v1alpha1.AnnotationMoveTo, node)
	})
}

// refuseWrites has the API server refuse the operator's writes to one object, and counts them.
func refuseWrites(resource, name string) *atomic.Int64 {
	var refused atomic.Int64
	w.InjectAPI(func(r world.Request) world.APIFault {
		if r.Write() && r.Resource == resource && r.Name == name {
			refused.Add(1)
			return world.APIFault{Status: 500}
		}
		return world.APIFault{}
	})
	return &refused
}

var _ = on(theFake, "The label of a holder", func() {
	awaitNamed := func(node string) {
		GinkgoHelper()
		w.Await(func(g Gomega) { g.Expect(w.Node(node).Labels).To(HaveKeyWithValue(v1alpha1.LabelName, "sip")) })
	}
	awaitActive := func(pod string) {
		GinkgoHelper()
		w.Await(func(g Gomega) { g.Expect(w.Pod(pod).Labels).To(HaveKeyWithValue(v1alpha1.LabelActive, "true")) })
	}
	BeforeEach(func() {
		for _, node := range []string{"a", "b", "c"} {
			w.AddNode(node, nil)
		}
		w.Start(world.NoResync)
	})

	It("is on one node, even if the old one cannot be written or the cache is behind", func() {
		expectOneAtATime(&corev1.NodeList{}, client.MatchingLabels{v1alpha1.LabelName: "sip"})
		w.AddIP("sip", ipSpec{NodeName: "a"})
		awaitNamed("a")
		refuseWrites("nodes", "a")
		w.EditIP("sip", moveTo("b"))
		w.AwaitOn("sip", "b")
		w.InjectAPI(nil)
		awaitNamed("b")

		By("moving on before the cache shows the label that the last node got")
		w.EditIP("sip", moveTo(""))
		w.Await(func(g Gomega) { g.Expect(w.Node("b").Labels).NotTo(HaveKey(v1alpha1.LabelName)) })
		w.AwaitCached(w.Node("b"))
		resume := w.Operator().Stall("nodes")
		DeferCleanup(resume)
		w.EditIP("sip", moveTo("a"))
		awaitNamed("a")
		w.EditIP("sip", moveTo("c"))
		w.AwaitOn("sip", "c")
		resume()
		awaitNamed("c")
	})

	It("is on one pod, through a requested move, a rollout and the end of the pod", func() {
		expectOneAtATime(&corev1.PodList{}, client.MatchingLabels{v1alpha1.LabelActive: "true"})
		start := func(pod, node string) {
			w.AddPod(pod, node, using("sip"))
			w.SetPodCondition(pod, corev1.PodReady, corev1.ConditionTrue)
		}
		w.AddIP("sip", ipSpec{FollowPod: &v1alpha1.FollowPod{Namespace: world.Namespace}})
		start("first", "a")
		awaitActive("first")
		start("standby", "b")
		w.Await(func(g Gomega) { g.Expect(w.Pod("standby").Annotations).To(HaveKey(v1alpha1.AnnotationAddress)) })

		refused := refuseWrites("pods", "first")
		w.AwaitCached(w.Pod("standby"))
		requestMove("sip", "")
		w.AwaitOn("sip", "b")
		w.Await(func(g Gomega) { g.Expect(refused.Load()).To(BeNumerically(">", 3)) })
		w.InjectAPI(nil)
		awaitActive("standby")

		By("passing to the next pod on the same node")
		w.RemovePod("first")
		start("next", "b")
		w.EvictPod("standby")
		awaitActive("next")

		By("leaving a pod that the operator no longer watches")
		start("last", "c")
		pod := w.Pod("next")
		unlabelled := pod.DeepCopy()
		delete(unlabelled.Labels, v1alpha1.LabelUse)
		w.Must(w.Client.Patch(w.Ctx, unlabelled, client.MergeFrom(pod)))
		awaitActive("last")

		pod = w.Pod("last")
		pod.Status.Phase = corev1.PodFailed
		w.Must(w.Client.Status().Update(w.Ctx, pod))
		w.Await(func(g Gomega) { g.Expect(w.Pod("last").Labels).NotTo(HaveKey(v1alpha1.LabelActive)) })
	})
})
