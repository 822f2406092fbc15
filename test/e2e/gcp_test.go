package e2e

import (
	"bytes"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

var _ = It("A leader on Google Cloud leaves the external IP of its own node to a replica on another", func() {
	begin(sim.GCP, cluster.Start)
	a := w.AddNode("a", nil)
	w.AddNode("b", nil)
	ephemeral := w.Ephemeral(a)
	spawnOperator("on-a", "--node-name=a")
	w.AddIP("sip", v1alpha1.ExternalIPSpec{NodeName: "a"})
	Expect(world.Message(w.AwaitReason("sip", v1alpha1.ReasonOperatorOnNode))).
		To(ContainSubstring("--cloud-api-private"))
	Expect(w.Ephemeral(a)).To(Equal(ephemeral))

	spawnOperator("on-b", "--node-name=b")
	w.AwaitOn("sip", "a")
	Expect(callsBy("on-a", func(call cloudmodel.Call) bool {
		return call.Operation == cloudmodel.OpConfigure || call.Operation == cloudmodel.OpAssociate
	})).To(BeEmpty())

	By("planning a move, which the firewall follows")
	w.AddFirewall("rtp", world.Opening(world.Named("sip"), 5000))
	w.AwaitFirewall("rtp", v1alpha1.ReasonPortsOpen)
	Expect(newPlanner().plan(2, sipWith("nodeName: b"))).To(And(
		MatchRegexp(`move +sip +\S+ +a -> b +a gets a new ephemeral IP; replaces 100\.\S+; disrupts a and b`),
		ContainSubstring("UDP 5000 from 0.0.0.0/0 to 10.0.0.2/32"), Not(ContainSubstring("Not Ready"))))
})

var _ = It("The binary leaves out the parts of Google Cloud's client that it does not use", func() {
	binary, err := os.ReadFile(operatorBinary)
	Expect(err).NotTo(HaveOccurred())
	Expect(bytes.Contains(binary, []byte("(*AddressesInsertCall).Do"))).To(BeTrue())
	Expect(bytes.Contains(binary, []byte("(*DisksInsertCall).Do"))).To(BeFalse(), "see pkg/provider/gcp/api.go")
	Expect(bytes.Contains(binary, []byte("text/template.(*state).evalField"))).To(BeFalse(), "see the Makefile")
})
