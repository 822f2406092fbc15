package main

import (
	"context"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/sim"
)

func TestCheckTestsEachExistingGroupOrSaysWhyNot(t *testing.T) {
	const found = `ok existingGroup sg-1 of firewall fw0\s+`
	dryRuns := func(verdict provider.Verdict) string {
		return fmt.Sprintf(`%[1]s ec2:AuthorizeSecurityGroupIngress on sg-1 .*\n`+
			`%[1]s ec2:RevokeSecurityGroupIngress on sg-1 .*\n`+
			`%[1]s ec2:UpdateSecurityGroupRuleDescriptionsIngress on sg-1 .*`, verdict)
	}
	for name, c := range map[string]struct {
		cloud sim.Name
		// named has the existingGroup of each firewall.
		named              []string
		ownOnly, readFails bool
		findings           string
	}{
		"allowed": {cloud: sim.AWS, named: []string{"sg-1", ""}, findings: found + dryRuns(provider.Passed)},
		"only the manual's statements": {cloud: sim.AWS, named: []string{"sg-1"}, ownOnly: true,
			findings: found + dryRuns(provider.Failed)},
		"no dry run": {cloud: sim.Tencent, named: []string{"sg-1"},
			findings: found + "untested changes to the rules of sg-1 the API has no dry run.*"},
		"no such group": {cloud: sim.Tencent, named: []string{"sg-2", "sg-2"},
			findings: "FAILED existingGroup sg-2 of firewall fw0 and fw1 this account and region have no such group.*"},
		"unreadable": {cloud: sim.AWS, named: []string{"sg-1"}, readFails: true,
			findings: "FAILED existingGroup sg-1 of firewall fw0 .*UnauthorizedOperation.*"},
		"none": {cloud: sim.AWS, named: []string{""}, findings: "untested existingGroup no firewall has this field.*"},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Isolate()
			g := NewWithT(t)
			cloud, err := sim.New(c.cloud, cloudmodel.Settings{})
			g.Expect(err).NotTo(HaveOccurred())
			t.Cleanup(cloud.Close)
			before := cloud.Group(cloud.CreateGroup(cloudmodel.Group{ID: "sg-1"}))
			if c.ownOnly {
				g.Expect(cloud.Grant("check",
					provider.PolicyRequest{ClusterID: "blue", Firewalls: true})).NotTo(BeNil())
			}
			if c.readFails {
				cloud.Intercept(func(cloudmodel.Call) cloudmodel.Fault {
					return cloudmodel.Fault{Err: cloudmodel.ErrDenied}
				})
			}
			firewalls := make([]v1alpha1.ExternalIPFirewall, len(c.named))
			for i, id := range c.named {
				firewalls[i].Name, firewalls[i].Spec.ExistingGroup = fmt.Sprint("fw", i), id
			}
			list := func(context.Context) ([]v1alpha1.ExternalIPFirewall, error) { return firewalls, nil }
			tested, err := cloud.Provider(t.Context(), "check")
			g.Expect(err).NotTo(HaveOccurred())

			var lines []string
			for _, finding := range checkExistingGroups(t.Context(), tested.Parts().SecurityGroups, list) {
				lines = append(lines, fmt.Sprintf("%s %s %s", finding.Verdict, finding.Subject, finding.Detail))
			}
			g.Expect(strings.Join(lines, "\n")).To(MatchRegexp("^" + c.findings + "$"))
			g.Expect(cloud.Groups()).To(ConsistOf(before))
		})
	}
}

func TestCheckSaysThatItTestsNoExistingGroupWithoutACluster(t *testing.T) {
	g := NewWithT(t)
	cloud, err := sim.New(sim.AWS, cloudmodel.Settings{Quota: 1})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(cloud.Close)
	g.Expect(execute(t, "check", "--firewalls", "--provider=aws", "--region="+cloud.Style.Region, "--cluster-id=blue",
		"--cloud-endpoint="+cloud.Endpoint("check"))).
		To(MatchRegexp(`untested +existingGroup +cannot read the cluster's firewalls, so set --kubeconfig`))
}
