package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

var _ = on([]sim.Name{sim.AWS}, "A firewall beside other controllers", func() {
	It("is not attached beside an untagged group until that is tagged or the user says so", func() {
		w.Cloud.EC2.UntaggedNodeGroup = true
		instance := w.AddNode("a", nil)
		w.AddNode("b", nil)
		w.AddIP("sip", ipSpec{NodeName: "a"})
		w.AddFirewall("sip", world.Opening(world.Named("sip"), 5060))
		w.Start()
		Expect(w.AwaitFirewall("sip", v1alpha1.ReasonGroupNotAttached).Status.Conditions).To(ContainElement(
			HaveField("Message", ContainSubstring("tag "+cloudmodel.BaseGroup+" with kubernetes.io/cluster/"))))
		Expect(w.Cloud.GroupsOf(instance, 0)).To(ConsistOf(cloudmodel.BaseGroup))
		w.EditFirewall("sip", func(spec *v1alpha1.ExternalIPFirewallSpec) { spec.AttachBesideUntaggedGroup = true })
		w.AwaitFirewall("sip", v1alpha1.ReasonPortsOpen)

		w.EditFirewall("sip", func(spec *v1alpha1.ExternalIPFirewallSpec) { spec.AttachBesideUntaggedGroup = false })
		w.EditIP("sip", moveTo("b"))
		w.AwaitFirewall("sip", v1alpha1.ReasonGroupNotAttached)
		w.Cloud.EditGroup(cloudmodel.BaseGroup, func(group *cloudmodel.Group) {
			group.Tags = tags{"kubernetes.io/cluster/prod": "shared"}
		})
		w.AwaitFirewall("sip", v1alpha1.ReasonPortsOpen)
	})

	It("returns to a secondary interface whose groups the VPC CNI has overwritten", func() {
		instance := w.AddNode("a", nil)
		spec := ipSpec{NodeName: "a"}
		spec.AWS = &v1alpha1.AWSOptions{DeviceIndex: 1}
		w.AddIP("sip", spec)
		w.AddFirewall("sip", world.Opening(world.Named("sip"), 5060))
		w.Start()
		w.AwaitOn("sip", "a")
		group := w.AwaitFirewall("sip", v1alpha1.ReasonPortsOpen).Status.GroupID
		attached := func(g Gomega) { g.Expect(w.Cloud.GroupsOf(instance, 1)).To(ContainElement(group)) }
		w.Await(attached)
		w.Cloud.SetAttached(group, instance, 1, false)
		w.Await(attached)
	})
})
