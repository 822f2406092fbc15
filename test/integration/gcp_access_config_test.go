package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/internal/cloudmodel"
)

var _ = on(onlyGCP, "An access config", func() {
	It("keeps the address's reverse DNS and the node's security policy, unless that costs the IP", func() {
		first := w.AddNode("a", nil)
		w.AddNode("b", nil)
		w.Cloud.EditInstance(first, func(i *cloudmodel.Instance) { i.Interfaces[0].Ephemeral.SecurityPolicy = "edge" })
		w.AddIP("mail", ipSpec{NodeName: "a"})
		w.Start()
		id := w.AwaitOn("mail", "a").AddressID()
		Expect(w.Cloud.Address(id).SecurityPolicy).To(Equal("edge"))
		w.Cloud.Edit(id, func(address *cloudmodel.Address) { address.ReverseDNS = "mail.example.com." })
		w.Await(func(g Gomega) { g.Expect(w.IP("mail").Status.AccessConfig.ReverseDNS).NotTo(BeEmpty()) })

		By("unbinding, and binding elsewhere under a new leader")
		w.EditIP("mail", moveTo(""))
		w.Await(func(g Gomega) {
			var instance cloudmodel.Instance
			w.Cloud.ByHand(func(tx *cloudmodel.Tx) { instance, _ = tx.Instance(first) })
			g.Expect(instance.Interfaces[0].Ephemeral.IP).NotTo(BeEmpty())
			if !w.Cloud.GCE.GivesEphemeralIPBack { // Then the operator has no part in the new IP.
				g.Expect(instance.Interfaces[0].Ephemeral.SecurityPolicy).To(Equal("edge"))
			}
		})
		w.Restart()
		w.EditIP("mail", moveTo("b"))
		w.AwaitOn("mail", "b")
		Expect(w.Cloud.Address(id).ReverseDNS).To(Equal("mail.example.com."))

		w.Cloud.ByHand(func(*cloudmodel.Tx) { w.Cloud.GCE.RefusesReverseDNS = true })
		w.EditIP("mail", moveTo("a"))
		w.AwaitOn("mail", "a")
	})
})
