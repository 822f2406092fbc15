package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/world"
)

var _ = on(everyCloud, "A floating address", func() {
	edge := world.Labels{"role": "edge"}
	var a string
	BeforeEach(func() {
		w.Strict = true
		a = w.AddNode("a", edge)
		w.Start()
		w.Must(w.Apply(example("failover.yaml")))
		w.EditIP("edge", func(ip *v1alpha1.ExternalIP) { ip.Spec.FailoverAfter = duration(200 * time.Millisecond) })
		w.AwaitOn("edge", "a")
		w.AddNode("b", edge)
	})

	It("leaves a node that stays unready, does not return, and stays put when no node is Ready", func() {
		w.SetReady("a", false)
		w.AwaitOn("edge", "b")
		w.SetReady("a", true)
		w.Cordon("b")
		w.AwaitRest()
		w.AwaitOn("edge", "b")

		w.SetReady("a", false)
		w.SetReady("b", false)
		w.AwaitReason("edge", v1alpha1.ReasonNoEligibleNode)
		w.AwaitRest()
		w.AwaitOn("edge", "b")
		Expect(w.Departures()).To(Equal(1))
	})

	It("stays on an unready holder for failoverAfter, but not on one that stops matching", func() {
		w.EditIP("edge", func(ip *v1alpha1.ExternalIP) { ip.Spec.FailoverAfter = duration(time.Hour) })
		w.AwaitReason("edge", v1alpha1.ReasonAssociated)
		w.SetReady("a", false)
		w.AwaitRest()
		w.AwaitOn("edge", "a")
		w.EditNode("a", func(node *corev1.Node) { delete(node.Labels, "role") })
		w.AwaitOn("edge", "b")
	})

	It("does not make a move by hand its own for want of a better node", func() {
		w.DeleteNode("b")
		w.SetReady("a", false)
		w.AwaitReason("edge", v1alpha1.ReasonNoEligibleNode)
		w.Cloud.Attach(w.On(a).ID, w.AddNode("unmatched", nil))
		w.AwaitReason("edge", v1alpha1.ReasonAssociatedElsewhere)
		w.SetReady("a", true)
		w.AwaitRest()
		Expect(w.Departures()).To(BeZero())
	})

	It("passes over nodes that are cordoned, occupied or dead", func() {
		w.Cordon("b")
		w.Cloud.Attach(w.Cloud.Create(nil).ID, w.AddNode("c", edge))
		w.AddEndedNode("d", edge)
		w.AddNode("e", edge)
		w.Cloud.Terminate(a)
		w.AwaitOn("edge", "e")
	})
})
