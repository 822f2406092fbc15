package main

import (
	"testing"

	. "github.com/onsi/gomega"
	"google.golang.org/api/compute/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim"
)

// simulate returns a cloud, and the flags that lead to it as the caller "command" of the cluster blue.
func simulate(t *testing.T, name sim.Name) (*sim.Cloud, []string) {
	cloud, err := sim.New(name, cloudmodel.Settings{Quota: 100})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(cloud.Close)
	return cloud, append(cloud.ProjectArgs(), "--provider="+string(cloud.Name), "--region="+cloud.Style.Region,
		"--cluster-id=blue", "--cloud-endpoint="+cloud.Endpoint("command"))
}

// errorOf is for a command that prints something before it fails.
func errorOf(_ string, err error) error { return err }

func tagged(cluster, origin, reclaim string) map[string]string {
	return map[string]string{
		v1alpha1.TagCluster: cluster, v1alpha1.TagName: "sip", v1alpha1.TagOrigin: origin, v1alpha1.TagReclaim: reclaim,
	}
}

// addGroup makes a security group or a VPC rule of a cluster's firewall.
func addGroup(cloud *sim.Cloud, cluster string) string {
	name := "externalip-" + cluster
	if cloud.GCE == nil {
		tags := map[string]string{v1alpha1.TagCluster: cluster, v1alpha1.TagFirewall: "rtp"}
		return cloud.CreateGroup(cloudmodel.Group{Name: name, Tags: tags})
	}
	cloud.GCE.PutRule(compute.Firewall{
		Name: name, Description: "(externalip.dev/cluster=" + cluster + " externalip.dev/firewall=rtp)",
	})
	return name
}

func TestCleanupRemovesOnlyWhatTheOperatorMadeUnderDelete(t *testing.T) {
	for _, name := range sim.Simulated {
		t.Run(string(name), func(t *testing.T) {
			g := NewWithT(t)
			cloud, flags := simulate(t, name)
			cleanup := func(args ...string) (string, error) {
				return execute(t, append(append([]string{"cleanup"}, flags...), args...)...)
			}
			g.Expect(cleanup("--yes")).To(ContainSubstring("has nothing with the cluster id blue"))
			g.Expect(cleanup("--cluster-id=")).Error().To(MatchError(ContainSubstring("--cluster-id")))

			kept := []cloudmodel.Address{
				cloud.Create(tagged("blue", "allocated", "Retain")), cloud.Create(tagged("blue", "adopted", "Delete")),
				cloud.Create(map[string]string{v1alpha1.TagCluster: "blue"}),
				cloud.Create(tagged("blue-2", "allocated", "Delete")), cloud.Create(nil),
			}
			marked := tagged("blue", "allocated", "Delete")
			marked[v1alpha1.TagReleaseDate], marked[v1alpha1.TagReleaseTime] = "2999-01-01", "00:00:00Z"
			plain, waiting := cloud.Create(tagged("blue", "allocated", "Delete")), cloud.Create(marked)
			ours, theirs := addGroup(cloud, "blue"), addGroup(cloud, "green")

			instance := cloud.Launch()
			cloud.Attach(kept[0].ID, instance)
			g.Expect(errorOf(cleanup("--yes"))).To(MatchError(ContainSubstring(kept[0].IP + " on " + instance)))
			cloud.Detach(kept[0].ID)
			g.Eventually(cleanup).Should(And(
				MatchRegexp(`%s +sip +release`, plain.IP), MatchRegexp(`%s +sip +keep: it was adopted`, kept[1].IP),
				MatchRegexp(`%s +- +rtp +delete`,
					ours), Not(ContainSubstring(theirs)), Not(ContainSubstring(kept[3].ID))))
			g.Expect(cloud.Calls(cloudmodel.Call.Write)).To(BeEmpty())

			g.Expect(cleanup("--yes")).To(And(ContainSubstring("Released "+plain.IP),
				ContainSubstring("Released "+waiting.IP), ContainSubstring("Deleted "+ours)))
			g.Expect(cloud.Addresses()).To(HaveLen(len(kept)))
			g.Expect(cloud.Calls(cloudmodel.Call.Write)).To(HaveLen(3))
			g.Expect(cleanup()).NotTo(MatchRegexp(`release\n|delete\n`))
		})
	}
}

func TestCleanupSparesWhatIsInUse(t *testing.T) {
	g := NewWithT(t)
	cloud, flags := simulate(t, sim.AWS)
	cleanup := append([]string{"cleanup", "--yes"}, flags...)
	address, group, instance := cloud.Create(tagged("blue", "allocated", "Delete")), addGroup(cloud,
		"blue"), cloud.Launch()
	bindAfterListing := true
	cloud.Intercept(func(call cloudmodel.Call) (fault cloudmodel.Fault) {
		if call.Operation == cloudmodel.OpGroups && bindAfterListing {
			bindAfterListing = false
			cloud.Attach(address.ID, instance)
		}
		return fault
	})
	g.Expect(errorOf(execute(t, cleanup...))).To(MatchError(ContainSubstring("may be alive")))
	g.Expect(cloud.Calls(cloudmodel.Call.Write)).To(BeEmpty())

	cloud.Detach(address.ID)
	cloud.SetAttached(group, instance, 0, true)
	g.Expect(errorOf(execute(t, cleanup...))).To(MatchError(ContainSubstring("is attached to " + instance)))
	g.Expect(cloud.Calls(cloudmodel.Call.Write)).To(ConsistOf(HaveField("Operation", cloudmodel.OpRelease)))
}
