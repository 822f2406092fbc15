package conformance

import (
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/sim"
)

func init() {
	contract["a security group lives its whole life"] = (*subject).groupLife
	contract["a rule gets a new description, and is not added twice"] = (*subject).ruleEdits
}

var testRules = []provider.Rule{
	{Traffic: provider.Traffic{Protocol: "UDP", FromPort: 10000, ToPort: 20000, Peer: "203.0.113.0/24"}},
	{
		Traffic:     provider.Traffic{Protocol: "TCP", FromPort: 443, ToPort: 443, Peer: "203.0.113.7/32"},
		Description: "a [b]",
	},
	{Traffic: provider.Traffic{Protocol: "ICMP", FromPort: -1, ToPort: -1, Peer: "198.51.100.0/24"}},
}

func (s *subject) firewaller() provider.SecurityGroups {
	cloud := s.Parts().SecurityGroups
	if cloud == nil {
		s.skip("the cloud has no security groups")
	}
	if _, err := cloud.InterfacesOf(s.ctx, s.instances[:1]); provider.KindOf(err) == provider.Denied {
		s.Expect(cloud.CheckFirewalls(s.ctx,
			provider.CheckRequest{ClusterID: s.run})).To(ContainElement(HaveField("Verdict", provider.Failed)))
		s.skip("the policy lacks a permission that only firewalls need, and check says so")
	}
	return cloud
}

// awaitGroup returns the run's group once it has exactly these rules.
func (s *subject) awaitGroup(rules ...provider.Rule) (group provider.Group) {
	s.eventually(func(g Gomega) {
		found, err := s.firewaller().Groups(s.ctx, provider.GroupQuery{ClusterID: s.run})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(found).To(HaveLen(1))
		group = found[0]
		var read []provider.Rule
		for _, rule := range group.Rules {
			rule.ID = ""
			read = append(read, rule)
		}
		g.Expect(read).To(ConsistOf(rules))
	})
	return group
}

func (s *subject) primaryInterface(test func(provider.NetworkInterface) bool) (nic provider.NetworkInterface) {
	s.eventually(func(g Gomega) {
		found, err := s.firewaller().InterfacesOf(s.ctx, s.instances[:1])
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(found).To(ContainElement(And(HaveField("DeviceIndex", BeZero()), Satisfy(test)), &nic))
	})
	return nic
}

// createGroup returns a group with the testRules, and none of the egress rules that the cloud may have given it.
func (s *subject) createGroup() provider.Group {
	cloud := s.firewaller()
	nic := s.primaryInterface(func(provider.NetworkInterface) bool { return true })
	id, err := cloud.CreateGroup(s.ctx, provider.Group{
		Name: runTag + "-" + s.run, Network: nic.Network,
		Tags: map[string]string{v1alpha1.TagCluster: s.run, v1alpha1.TagFirewall: "test"},
	})
	s.Expect(err).NotTo(HaveOccurred())
	s.retry(func() error { return cloud.AddRules(s.ctx, provider.Group{ID: id}, testRules) })
	var group provider.Group
	s.eventually(func(g Gomega) {
		g.Expect(cloud.Groups(s.ctx, provider.GroupQuery{IDs: []string{id, "sg-0bad0bad"}})).
			To(ContainElement(HaveField("Rules", ContainElement(HaveField("Egress", false))), &group))
	})
	for _, rule := range group.Rules {
		if rule.Egress {
			s.retry(func() error { return cloud.RemoveRules(s.ctx, group, []provider.Rule{rule}) })
		}
	}
	return s.awaitGroup(testRules...)
}

func (s *subject) deleteGroup(id string) {
	s.retry(func() error { return s.firewaller().DeleteGroup(s.ctx, id) })
	s.eventually(func(g Gomega) {
		g.Expect(s.firewaller().Groups(s.ctx, provider.GroupQuery{ClusterID: s.run, IDs: []string{id}})).To(BeEmpty())
	})
}

func (s *subject) groupLife() {
	cloud, group := s.firewaller(), s.createGroup()
	before := s.primaryInterface(func(nic provider.NetworkInterface) bool { return !nic.Has(group.ID) })
	s.retry(func() error { return cloud.Attach(s.ctx, before, group.ID) })
	attached := s.primaryInterface(func(nic provider.NetworkInterface) bool { return nic.Has(group.ID) })
	s.Expect(attached.GroupIDs).To(ConsistOf(append(before.GroupIDs, group.ID)))
	s.eventually(func(g Gomega) {
		g.Expect(cloud.InterfacesIn(s.ctx, []string{group.ID})).To(ConsistOf(HaveField("ID", before.ID)))
	})

	var first provider.Rule
	s.Expect(group.Rules).To(ContainElement(HaveField("Traffic", testRules[0].Traffic), &first))
	s.retry(func() error { return cloud.RemoveRules(s.ctx, group, []provider.Rule{first}) })
	s.awaitGroup(testRules[1:]...)

	s.retry(func() error { return cloud.Detach(s.ctx, attached, group.ID) })
	after := s.primaryInterface(func(nic provider.NetworkInterface) bool { return !nic.Has(group.ID) })
	s.Expect(after.GroupIDs).To(ConsistOf(before.GroupIDs))
	s.deleteGroup(group.ID)
}

func (s *subject) ruleEdits() {
	cloud, group := s.firewaller(), s.createGroup()
	s.Expect(provider.KindOf(cloud.AddRules(s.ctx, group, testRules[:1]))).To(Equal(provider.Busy))
	s.Expect(cloud.CheckFirewalls(s.ctx, provider.CheckRequest{ClusterID: s.run})).To(And(
		Not(BeEmpty()), Not(ContainElement(HaveField("Verdict", provider.Failed)))))

	var rule provider.Rule
	s.Expect(s.awaitGroup(testRules...).Rules).To(ContainElement(HaveField("Traffic", testRules[0].Traffic), &rule))
	rule.Description = "media"
	s.retry(func() error { return cloud.DescribeRule(s.ctx, group, rule) })
	rule.ID = ""
	s.awaitGroup(rule, testRules[1], testRules[2])
	s.deleteGroup(group.ID)
}

func TestAStaleReadRemovesNoOtherRuleAndAGroupInUseStays(t *testing.T) {
	onEachVariant(t, func(s *subject, cloud *sim.Cloud) {
		firewaller, group := s.firewaller(), s.createGroup()
		cloud.EditGroup(group.ID, func(g *cloudmodel.Group) { g.Rules[0].ID, g.Rules[0].Description = "", "theirs" })
		s.Expect(provider.KindOf(firewaller.RemoveRules(s.ctx, group, group.Rules[:1]))).
			To(BeElementOf(provider.Busy, provider.NotFound))
		s.Expect(cloud.Group(group.ID).Rules).To(HaveLen(len(testRules)))

		cloud.SetAttached(group.ID, s.instances[0], 0, true)
		s.Expect(provider.KindOf(firewaller.DeleteGroup(s.ctx, group.ID))).To(Equal(provider.Busy))
		s.Expect(firewaller.Groups(s.ctx, provider.GroupQuery{ClusterID: "*"})).To(BeEmpty())
	})
}

func TestReadsOfGroupsAreWholeAndCheckFindsADenial(t *testing.T) {
	onEachVariant(t, func(s *subject, cloud *sim.Cloud) {
		const count = 130
		firewaller := s.firewaller()
		cloud.Tune(func(settings *cloudmodel.Settings) { settings.Lag = 0 })
		var last string
		for range count {
			last = cloud.CreateGroup(cloudmodel.Group{})
		}
		for range count {
			cloud.SetAttached(last, cloud.Launch(), 0, true)
		}
		s.Expect(firewaller.Groups(s.ctx, provider.GroupQuery{IDs: []string{last}})).To(HaveLen(1))
		s.Expect(firewaller.InterfacesIn(s.ctx, []string{last})).To(HaveLen(count))

		cloud.Intercept(func(call cloudmodel.Call) (fault cloudmodel.Fault) {
			if call.Operation == cloudmodel.OpEditGroup {
				fault.Err = cloudmodel.ErrDenied
			}
			return fault
		})
		request := provider.CheckRequest{ClusterID: s.run, InstanceIDs: []string{cloud.Launch()}}
		s.Expect(firewaller.CheckFirewalls(s.ctx, request)).To(ContainElement(
			And(HaveField("Subject", HaveSuffix("CreateSecurityGroup")), HaveField("Verdict", provider.Failed))))
	})
}
