package integration

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

var _ = on(sim.Simulated, "Two clusters on one account", func() {
	var green *world.World
	BeforeEach(func() {
		green = newWorld(startCluster(), w.Cloud, "green")
		w.Start()
		green.Start()
	})
	takingFrom := func(cluster v1alpha1.ClusterID, address string) *v1alpha1.ExistingAddress {
		return &v1alpha1.ExistingAddress{Address: v1alpha1.AddressRef(address), TakeOverFrom: cluster}
	}
	bothRest := func() {
		w.AwaitRest()
		green.AwaitRest()
	}

	It("pass an address and a pool over and back, each naming the other", func() {
		By("an ExternalIP")
		w.AddNode("blue-a", nil)
		w.AddIP("sip", ipSpec{NodeName: "blue-a"})
		ip := w.AwaitOn("sip", "blue-a").Status.PublicIPAddress
		green.Must(green.Apply(strings.ReplaceAll(example("take-over.yaml"), "203.0.113.7", ip)))
		Expect(world.Message(green.AwaitReason("sip", v1alpha1.ReasonNodeNotFound))).
			To(ContainSubstring("stays on instance " + world.InstanceOf(w.Node("blue-a"))))
		Expect(w.Departures()).To(BeZero(), "it stays until green has a node for it")
		green.AddNode("green-a", nil)
		green.AwaitOn("sip", "green-a")
		Expect(world.Message(w.AwaitReason("sip", v1alpha1.ReasonOwnedElsewhere))).To(ContainSubstring("green"))
		bothRest()

		w.EditIP("sip", func(object *v1alpha1.ExternalIP) { object.Spec.Existing = takingFrom("green", ip) })
		w.AwaitOn("sip", "blue-a")
		green.AwaitReason("sip", v1alpha1.ReasonOwnedElsewhere)
		bothRest()
		green.EditIP("sip", unprotect)
		green.DeleteIP("sip")
		green.AwaitGone("sip")
		w.AwaitOn("sip", "blue-a")
		Expect(w.Count(cloudmodel.OpAllocate)).To(Equal(1))
		Expect(w.Departures() + green.Departures()).To(Equal(2))
		Expect(w.Count(cloudmodel.OpRelease)).To(BeZero())

		By("a pool, one address for each waiting node, the unbound one first")
		one, two := w.Cloud.Create(tags{"use": "edge"}), w.Cloud.Create(tags{"use": "edge"})
		spec := func(from v1alpha1.ClusterID) poolSpec {
			return poolSpec{Existing: &v1alpha1.ExistingAddresses{Tags: tags{"use": "edge"}, TakeOverFrom: from}}
		}
		w.AddPool("edge", spec("green"))
		w.AddNode("blue-b", world.Asking("edge"))
		inUse := w.AwaitServed("blue-b")
		bothRest()
		green.AddPool("edge", spec("blue"))
		green.AddNode("green-b", world.Asking("edge"))
		Expect(green.AwaitServed("green-b").ID).To(And(BeElementOf(one.ID, two.ID), Not(Equal(inUse.ID))))
		bothRest()
		Expect(w.AwaitServed("blue-b").ID).To(Equal(inUse.ID))
		green.AddNode("green-c", world.Asking("edge"))
		Expect(green.AwaitServed("green-c").ID).To(Equal(inUse.ID))
		w.AwaitPool("edge", v1alpha1.ReasonOwnedElsewhere)
		bothRest()

		w.EditPool("edge", func(pool *poolSpec) { *pool = spec("") })
		bothRest()
		w.EditPool("edge", func(pool *poolSpec) { *pool = spec("green") })
		Expect(w.AwaitServed("blue-b").ID).To(Equal(inUse.ID))
		bothRest()
		green.AwaitServed("green-b")
		Expect(w.Cloud.Addresses()).To(HaveLen(3))
	})
})
