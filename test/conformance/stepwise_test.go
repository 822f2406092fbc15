package conformance

import (
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

func init() {
	contract["an address replaces an ephemeral IP, and says so"] = (*subject).replacement
	contract["the repeat of an allocation makes no second address"] = (*subject).repeatedAllocation
	contract["a VPC rule lives its whole life"] = (*subject).vpcRuleLife
}

// awaitInterface returns the first instance's primary interface once it is at rest, with or without an external IP.
func (s *subject) awaitInterface(public bool) (nic provider.Interface) {
	s.eventually(func(g Gomega) {
		instance := s.instance(s.instances[0])
		nic = instance.InterfaceAt(0)
		g.Expect(instance.Busy).To(BeFalse())
		s.Expect(instance.Failure).NotTo(HaveOccurred())
		hasIP := nic.Public.IP != ""
		g.Expect(hasIP).To(Equal(public))
	})
	return nic
}

func (s *subject) replacement() {
	cloud := s.Parts().EphemeralIPs
	if cloud == nil {
		s.skip("the cloud binds in one call")
	}
	const tier = string(v1alpha1.GCPPremium)
	id, address := s.instances[0], s.allocate()
	s.Expect(cloud.AddEphemeralIP(s.ctx, id, s.awaitInterface(false),
		provider.PublicIP{EphemeralTier: tier})).To(Succeed())
	nic := s.awaitInterface(true)
	s.Expect(nic.Public.EphemeralTier).To(Equal(tier))
	binding := s.binding(address, id)
	_, err := s.Associate(s.ctx, binding)
	s.Expect(provider.KindOf(s.outcome(address.ID, err))).To(Equal(provider.Busy), "an interface takes one external IP")

	s.Expect(cloud.RemoveEphemeralIP(s.ctx, id, nic)).To(Succeed())
	s.awaitInterface(false)
	binding.ReplacedTier = tier
	s.Expect(s.Associate(s.ctx, binding)).Error().To(Succeed())
	address = s.await(address.ID, provider.Address.Bound)
	s.Expect(address.Association.ReplacedTier).To(Equal(tier))
	s.Expect(s.awaitInterface(true).Public).To(And(HaveField("IP", address.IP), HaveField("EphemeralTier", "")))

	s.release(address)
	nic = s.instance(id).InterfaceAt(0)
	if nic.Public.IP != "" {
		s.Expect(cloud.RemoveEphemeralIP(s.ctx, id, nic)).To(Succeed())
	}
	s.awaitInterface(false)
}

func (s *subject) repeatedAllocation() {
	if s.Parts().Tracker == nil {
		s.skip("the cloud promises nothing about repeats")
	}
	request := provider.Allocation{Token: s.run + "-1", Tags: map[string]string{runTag: s.run}}
	first, err := s.Allocate(s.ctx, request)
	s.Expect(err).NotTo(HaveOccurred())
	s.await(first.ID, func(a provider.Address) bool { return a.IP != "" })
	second, err := s.Allocate(s.ctx, request)
	s.Expect(err).NotTo(HaveOccurred())
	if second.ID != first.ID {
		s.Expect(s.outcome(second.ID, nil)).To(MatchError(ContainSubstring("already exists")))
	}
	s.Expect(s.ours()).To(ConsistOf(HaveField("ID", first.ID)))
}

func (s *subject) vpcRuleLife() {
	cloud := s.Parts().VPCRules
	if cloud == nil {
		s.skip("the cloud has no VPC rules")
	}
	nic, name := s.instance(s.instances[0]).InterfaceAt(0), runTag+"-"+s.run
	rule := provider.Group{
		ID: name, Name: name, Network: nic.Network, Rules: testRules[:1],
		Tags: map[string]string{v1alpha1.TagCluster: s.run, v1alpha1.TagFirewall: "test"},
	}
	s.Expect(provider.KindOf(cloud.CreateVPCRule(s.ctx, rule))).To(Equal(provider.Rejected), "it has no destination")
	await := func(wanted ...any) {
		s.eventually(func(g Gomega) {
			g.Expect(cloud.Groups(s.ctx, provider.GroupQuery{IDs: []string{name}})).To(ConsistOf(wanted...))
		})
	}
	done := Satisfy(func(read provider.Group) bool { return !read.Progress.Running() && read.SameVPCRule(rule) })
	rule.Destinations = []string{nic.PrivateIP + "/32"}
	s.Expect(cloud.CreateVPCRule(s.ctx, rule)).To(Succeed())
	await(done)
	for i := range testRules[1:] {
		rule.Rules, rule.Destinations = testRules[1+i:][:1], []string{"192.0.2.1/32", "192.0.2.2/32"}
		s.Expect(cloud.UpdateVPCRule(s.ctx, rule)).To(Succeed())
		await(done)
	}
	s.Expect(cloud.CheckFirewalls(s.ctx, provider.CheckRequest{ClusterID: s.run})).To(And(
		Not(BeEmpty()), Not(ContainElement(HaveField("Verdict", provider.Failed)))))
	s.Expect(cloud.DeleteVPCRule(s.ctx, name)).To(Succeed())
	await()
}
