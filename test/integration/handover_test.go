package integration

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/world"
)

var _ = on(everyCloud, "A rolling replacement of allow-listed nodes", func() {
	var allowed []string
	media := world.Labels{"karpenter.sh/nodepool": "media"}
	old := func(n int) string { return fmt.Sprint("old-", n) }
	fresh := func(n int) string { return fmt.Sprint("new-", n) }
	begin := func(handover v1alpha1.Handover) {
		w.Strict, allowed = true, nil
		for range 3 {
			allowed = append(allowed, w.Cloud.Create(tags{"use": "partner-allow-list"}).IP)
		}
		w.Must(w.Apply(example("allow-list-pool.yaml")))
		w.EditPool("media", func(spec *poolSpec) { spec.Handover = handover })
		w.Start(world.NoResync)
		for n := range 3 {
			w.AddNode(old(n), media)
			w.AwaitServed(old(n))
		}
	}
	// roll replaces each node with one surge node. retire does whatever should free the old one's address.
	roll := func(retire func(node string)) {
		var served []string
		for n := range 3 {
			had := w.AwaitServed(old(n))
			w.AddNode(fresh(n), media, world.Taint(v1alpha1.TaintNotReady))
			Expect(w.AwaitEvent(w.Node(fresh(n)), v1alpha1.ReasonPoolExhausted)).
				To(ContainSubstring(string(w.Pool("media").HandoverPolicy())))
			retire(old(n))
			Expect(w.AwaitServed(fresh(n)).IP).To(Equal(had.IP))
			w.DeleteNode(old(n))
			served = append(served, had.IP)
		}
		Expect(served).To(ConsistOf(allowed))
		Expect(w.Count(cloudmodel.OpAllocate) + w.Count(cloudmodel.OpRelease)).To(BeZero())
	}
	// stays shows that the pool has seen the latest changes to nodes and has left the address where it is.
	stays := func(node string) {
		w.AddNode("probe", media)
		awaitCounts("media", 3, 3, 0, 2)
		w.DeleteNode("probe")
		awaitCounts("media", 3, 3, 0, 1)
		w.AwaitServed(node)
	}

	It("passes each address on when its node is deleted, and not when it is cordoned", func() {
		begin(v1alpha1.Handover{})
		roll(func(node string) {
			w.Cordon(node)
			stays(node)
			w.RemoveNode(node)
		})
	})

	It("passes it on under WhenDrained once only DaemonSet and static pods are left", func() {
		begin(v1alpha1.Handover{Policy: v1alpha1.HandoverWhenDrained})
		roll(func(node string) {
			w.AddPod("server-"+node, node, nil)
			w.AddPod("static-"+node, node, nil, func(pod *corev1.Pod) {
				pod.Annotations = tags{corev1.MirrorPodAnnotationKey: "1"}
			})
			w.AddPod("agent-"+node, node, nil, func(pod *corev1.Pod) {
				pod.OwnerReferences = []metav1.OwnerReference{
					{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent", UID: "1", Controller: new(true)},
				}
			})
			w.EditNode(node, world.Taint("karpenter.sh/disrupted"))
			w.EvictPod("server-" + node)
			stays(node)
			w.RemovePod("server-" + node)
		})
	})

	It("passes it on at once under WhenDraining", func() {
		begin(v1alpha1.Handover{Policy: v1alpha1.HandoverWhenDraining})
		roll(func(node string) {
			w.AddPod("server-"+node, node, nil)
			w.EditNode(node, world.Taint("ToBeDeletedByClusterAutoscaler"))
		})
	})

	It("takes it from a node that stays unready, which then does not wait", func() {
		begin(v1alpha1.Handover{NotReadyAfter: duration(200 * time.Millisecond)})
		had := w.AwaitServed(old(0))
		w.SetReady(old(0), false)
		w.AddNode("surge", media)
		Expect(w.AwaitServed("surge").IP).To(Equal(had.IP))
		awaitCounts("media", 3, 3, 0, 0)
		w.SetReady(old(0), true)
		awaitCounts("media", 3, 3, 0, 1)
	})
})
