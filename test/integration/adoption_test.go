package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/world"
)

func listing(addresses ...string) *v1alpha1.ExistingAddresses {
	existing := &v1alpha1.ExistingAddresses{}
	for _, address := range addresses {
		existing.Addresses = append(existing.Addresses, v1alpha1.AddressRef(address))
	}
	return existing
}

var _ = on(everyCloud, "Adoption", func() {
	var (
		a       string
		address cloudmodel.Address
	)
	theirs := tags{world.ForeignTag: "terraform", "team": "voice"}
	BeforeEach(func() {
		w.Strict = true
		a, address = w.AddNode("a", world.Asking("edge")), w.Cloud.Create(theirs)
		w.Cloud.Attach(address.ID, a)
		w.Start()
	})

	DescribeTable("takes a bound address in place, and leaves it with its own tags", func(name string, create func()) {
		create()
		Expect(w.AwaitOn(name, "a").Status).
			To(And(HaveField("Origin", v1alpha1.OriginAdopted), HaveField("ReclaimPolicy", v1alpha1.ReclaimRetain)))
		w.AwaitRest()
		Expect(w.On(a).Tags).To(HaveKeyWithValue("added", "yes"))
		Expect(w.CloudWrites()).To(Equal(w.Count(cloudmodel.OpTag)))

		w.DeletePool("edge")
		w.DeleteIP("sip")
		w.AwaitGone("edge")
		w.AwaitGone(name)
		Expect(w.Cloud.Address(address.ID).Tags).To(Equal(theirs))
	},
		Entry("by an ExternalIP", "sip", func() {
			w.AddIP("sip", ipSpec{
				NodeName:    "a",
				Existing:    adopting(address.IP),
				AddressSpec: v1alpha1.AddressSpec{Tags: tags{"added": "yes", "team": "voice"}},
			})
		}),
		Entry("by a pool", "edge-1", func() {
			w.AddPool("edge", poolSpec{
				Existing: listing(address.ID),
				Template: v1alpha1.MemberTemplate{Spec: v1alpha1.AddressSpec{Tags: tags{"added": "yes"}}},
			})
		}),
	)

	It("only reports where an observed address is", func() {
		w.AddNode("b", nil)
		w.AddIP("sip", ipSpec{
			Existing: &v1alpha1.ExistingAddress{Address: v1alpha1.AddressRef(address.IP), ObserveOnly: true},
		})
		Expect(w.AwaitOn("sip", "a").Finalizers).To(BeEmpty())
		w.EditIP("sip", moveTo("b"))
		w.AwaitReason("sip", v1alpha1.ReasonAssociatedElsewhere)
		w.Cloud.Detach(address.ID)
		w.AwaitReason("sip", v1alpha1.ReasonNotAssociated)
		w.DeleteIP("sip")
		w.AwaitRest()
		Expect(w.CloudWrites()).To(BeZero())
	})

	It("names an address that is missing, a NAT gateway's, or another object's", func() {
		gateway := w.Cloud.Create(nil)
		w.Cloud.AttachToGateway(gateway.ID)
		w.AddIP("missing", ipSpec{Existing: adopting("203.0.113.7")})
		w.AddIP("gateway", ipSpec{Existing: adopting(gateway.IP)})
		w.AddIP("first", ipSpec{NodeName: "a", Existing: adopting(address.ID)})
		w.AwaitOn("first", "a")
		w.AddIP("second", ipSpec{Existing: adopting(address.IP)})
		w.AwaitReason("missing", v1alpha1.ReasonAddressNotFound)
		w.AwaitReason("gateway", v1alpha1.ReasonAddressUnusable)
		w.AwaitReason("second", v1alpha1.ReasonAddressInUse)
		for _, name := range []string{"missing", "gateway", "second"} {
			w.DeleteIP(name)
			w.AwaitGone(name)
		}

		w.AddPool("edge", poolSpec{Existing: listing("203.0.113.7", gateway.IP, address.IP)})
		reasons := []v1alpha1.Reason{
			v1alpha1.ReasonAddressNotFound, v1alpha1.ReasonAddressUnusable, v1alpha1.ReasonAddressInUse,
		}
		for _, reason := range reasons {
			w.AwaitEvent(w.Pool("edge"), reason)
		}
		w.AwaitOn("first", "a")
		Expect(w.CloudWrites()).To(Equal(1))
	})

	It("gives an address that two pools list to one of them", func() {
		free := w.Cloud.Create(nil)
		w.AddPool("one", poolSpec{Existing: listing(free.IP)})
		w.AddPool("two", poolSpec{Existing: listing(free.ID)})
		w.Await(func(g Gomega) {
			g.Expect(w.Pools()).
				To(ContainElement(HaveField("Status.Conditions", ContainElement(HaveField("Reason", "AddressInUse")))))
		})
		w.AwaitRest()
		Expect(w.IPs()).To(HaveLen(1))
	})

	It("lets a member that no longer matches leave once it is free, unreleased", func() {
		w.AddPool("edge", poolSpec{
			Existing: listing(address.IP),
			Template: v1alpha1.MemberTemplate{Spec: policy(v1alpha1.ReclaimDelete)},
		})
		w.AwaitOn("edge-1", "a")
		w.EditPool("edge", func(spec *poolSpec) { spec.Existing = listing("203.0.113.7") })
		w.AwaitRest()
		w.AwaitOn("edge-1", "a")
		w.RemoveNode("a")
		w.AwaitGone("edge-1")
		Expect(w.Cloud.Address(address.ID).Tags).To(Equal(theirs))
	})
})
