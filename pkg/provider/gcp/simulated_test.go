package gcp_test

import (
	"context"
	"os"
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/gcp"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/sim/gce"
)

// simulate returns a cloud whose writes fail in their replies, and the settings that lead to it.
func simulate(t *testing.T) (*WithT, *sim.Cloud, provider.Config) {
	sim.Isolate()
	g := NewWithT(t)
	cloud, err := sim.New(sim.GCPOpposite, cloudmodel.Settings{Quota: 10})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(cloud.Close)
	return g, cloud, provider.Config{Region: gce.Region, Project: gce.Project, Endpoint: cloud.Endpoint("test") + "/"}
}

func connect(t *testing.T, config provider.Config) provider.Provider {
	tested, err := gcp.New(t.Context(), config)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return tested
}

func TestTheProjectIsThatOfTheNodesIfTheyAgree(t *testing.T) {
	g, _, config := simulate(t)
	ids := []string{"", "gce://example.com:shop/europe-west1-b/a", "aws:///eu-west-1a/i-1"}
	config.Project, config.ProviderIDs = "", func(context.Context) ([]string, error) { return ids, nil }
	g.Expect(connect(t, config).Identity(t.Context())).
		To(HaveField("Account", "example.com:shop"))
	for _, ids = range [][]string{nil, append(ids, "gce://other/europe-west1-b/b")} {
		g.Expect(gcp.New(t.Context(), config)).Error().To(MatchError(ContainSubstring("--gcp-project")))
	}
}

func TestWrongSettingsAreNamed(t *testing.T) {
	g, _, config := simulate(t)
	config.Project = "typo"
	g.Expect(connect(t, config).List(t.Context())).Error().To(MatchError(ContainSubstring("check --gcp-project")))
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", os.DevNull)
	g.Expect(gcp.New(t.Context(), config)).Error().To(MatchError(ContainSubstring("GOOGLE_APPLICATION_CREDENTIALS")))
}

func TestAWriteByNameSparesWhatHasChangedSinceTheRead(t *testing.T) {
	g, cloud, config := simulate(t)
	tested, old := connect(t, config), cloud.Create(nil)
	listed, err := tested.List(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	seen, change := listed[0], provider.TagChange{Set: map[string]string{"team": "voice"}}

	cloud.Intercept(func(call cloudmodel.Call) cloudmodel.Fault {
		if call.Operation == cloudmodel.OpTag {
			cloud.Edit(old.ID, func(a *cloudmodel.Address) { a.Tags["theirs"] = "1" })
		}
		return cloudmodel.Fault{}
	})
	g.Expect(provider.KindOf(tested.Tag(t.Context(), seen, change))).To(Equal(provider.Busy), "a label of others")

	cloud.Edit(old.ID, func(a *cloudmodel.Address) { a.Tags[v1alpha1.TagCluster] = "green" })
	g.Expect(tested.Tag(t.Context(), seen, change)).To(MatchError(ContainSubstring("owner of")), "another owner")

	cloud.Attach(old.ID, cloud.Launch())
	g.Expect(provider.KindOf(tested.Release(t.Context(), seen))).To(Equal(provider.Busy), "an address in use")

	cloud.Destroy(old.ID)
	cloud.Edit(cloud.Create(nil).ID, func(a *cloudmodel.Address) { a.Name = seen.Name })
	g.Expect(provider.KindOf(tested.Release(t.Context(), seen))).To(Equal(provider.NotFound), "another of that name")
	g.Expect(tested.Get(t.Context(), []string{seen.ID})).To(BeEmpty())
	g.Expect(cloud.Calls(cloudmodel.Call.Write)).To(ConsistOf(HaveField("Err", HaveOccurred())))
}

func TestAnAddressOfCloudNATOrAForwardingRuleIsUnusable(t *testing.T) {
	g, cloud, config := simulate(t)
	cloud.AttachToGateway(cloud.Create(nil).ID)
	cloud.GCE.ForwardingRuleUses = false
	g.Expect(connect(t, config).List(t.Context())).To(ConsistOf(HaveField("Unusable", "routers/nat uses it")))
	cloud.GCE.ForwardingRuleUses = true
	g.Expect(connect(t, config).List(t.Context())).
		To(ConsistOf(HaveField("Unusable", "forwardingRules/balancer uses it")))
}

func TestTheQuotaOfAddressesInUseCountsEphemeralIPs(t *testing.T) {
	g, cloud, config := simulate(t)
	cloud.GCE.InUseQuota = 1
	cloud.Launch()
	private, tested := cloud.Launch(gce.Private), connect(t, config)
	err := tested.Parts().EphemeralIPs.AddEphemeralIP(t.Context(), private, provider.Interface{ID: "nic0"},
		provider.PublicIP{EphemeralTier: "PREMIUM"})
	g.Expect(provider.KindOf(err)).To(Equal(provider.Quota))
	g.Expect(tested.Check(t.Context(),
		provider.CheckRequest{ClusterID: ""})).To(ContainElement(provider.QuotaFinding("addresses in use", 1, 1)))
}

func TestNoRuleIsMadeForASharedVPC(t *testing.T) {
	g, _, config := simulate(t)
	rule := provider.Group{Name: "externalip-a", Network: "projects/host/global/networks/vpc",
		Rules: []provider.Rule{{}}}
	rule.Destinations = []string{"10.0.0.1/32"}
	g.Expect(connect(t, config).Parts().VPCRules.CreateVPCRule(t.Context(), rule)).
		To(MatchError(ContainSubstring("Shared VPC")))
}
