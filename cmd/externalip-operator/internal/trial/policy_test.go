package trial

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/sim/iam"
)

// beyondATrial are for what a user must set up first. check tests adoption, and --options names a pool.
func beyondATrial(p iam.Permission) bool {
	return p.Statement == "Adopt" || p.Statement == "AllocateFromPools"
}

func TestEachMissingPermissionIsNamed(t *testing.T) {
	onEachCloud(t, func(t *testing.T, name sim.Name) {
		if name == sim.GCPOpposite {
			return // Quirks have no bearing on permissions.
		}
		all := slices.DeleteFunc(newRig(t, name, provider.Config{}).role.Permissions(), beyondATrial)
		var names []string
		for _, p := range all {
			names = append(names, fmt.Sprint(p.Statement, p.Action))
		}
		inParallel(t, names, func(t *testing.T, i int) {
			r := newRig(t, name, provider.Config{})
			r.role.Remove(all[i])
			err := r.Run(t.Context())
			if all[i].Statement == "CheckRoutes" { // Only check uses it, and it works without.
				r.Expect(err).NotTo(HaveOccurred())
				return
			}
			r.Expect(err).To(MatchError(ContainSubstring(all[i].Action)), r.output.String())
			if r.cloud.GCE != nil {
				r.Expect(r.cloud.Calls(cloudmodel.Call.Write)).To(BeEmpty())
			}
		})
	})
}

// On Tencent Cloud, check probes nearly every call, so the uses that it makes are not counted.
func TestEveryPermissionIsUsed(t *testing.T) {
	onEachCloud(t, func(t *testing.T, name sim.Name) {
		r, ctx := newRig(t, name, provider.Config{}), t.Context()
		working := &run{Trial: r.Trial}
		steps := working.steps()
		r.Expect(working.take(ctx, steps[0])).To(Succeed())
		role, err := r.cloud.Grant("trial", provider.PolicyRequest{ClusterID: "blue", Firewalls: true})
		r.Expect(err).NotTo(HaveOccurred())
		if r.cloud.Tencent != nil {
			r.cloud.Tencent.TagsMustExist, r.cloud.Tencent.OrdinaryIPBlocks = true, true
			r.cloud.EditInstance(r.From.InstanceID, func(i *cloudmodel.Instance) { i.OrdinaryIP = "203.0.113.9" })
			working.Options.Tencent = &v1alpha1.TencentOptions{AddressType: "EIP", ReplacePublicIP: true}
		}
		for _, next := range steps[1:] {
			r.Expect(working.take(ctx, next)).To(Succeed())
		}
		r.useTheRest(t)

		var unused []string
		for _, p := range role.Unused() {
			unused = append(unused, p.Action)
		}
		// check reads the routes and the quota.
		r.Expect(unused).To(ConsistOf(map[sim.Name][]string{
			sim.AWS:     {"ec2:DescribeRouteTables", "ec2:DescribeAccountAttributes"},
			sim.Tencent: {"cvm:DescribeAddressQuota", "vpc:DescribeAddressQuota"},
		}[name]))
	})
}

// useTheRest makes those calls of the operator that a trial does not.
func (r *rig) useTheRest(t *testing.T) {
	ctx, ours := t.Context(), map[string]string{v1alpha1.TagCluster: "blue"}
	existing := r.cloud.Create(map[string]string{"adoptable-by": "blue", v1alpha1.TagPool: "old"})
	fresh, err := r.cloud.Provider(ctx, "trial") // A new leader looks for running operations.
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(fresh.Parts().Firewalls().Groups(ctx,
		provider.GroupQuery{ClusterID: "blue"})).Error().NotTo(HaveOccurred())
	found, err := fresh.Get(ctx, []string{existing.ID})
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(fresh.Tag(ctx, found[0], provider.TagChange{Set: ours, Remove: []string{v1alpha1.TagPool}})).To(Succeed())
	if r.cloud.Tencent != nil {
		faster := v1alpha1.CloudOptions{Tencent: &v1alpha1.TencentOptions{BandwidthMbps: 5}}
		r.Expect(fresh.Configure(ctx, found[0], faster)).Error().NotTo(HaveOccurred())
	}
	if r.cloud.EC2 != nil {
		for _, from := range []v1alpha1.AWSOptions{{PublicIPv4Pool: "ipv4pool-ec2-1"}, {IPAMPoolID: "ipam-pool-1"}} {
			request := provider.Allocation{Tags: ours, Options: v1alpha1.CloudOptions{AWS: &from}}
			r.Expect(fresh.Allocate(ctx, request)).Error().NotTo(HaveOccurred())
		}
	}
}

func TestThePolicyOnAWSSparesOtherClustersAndCanBeLimitedToAVPC(t *testing.T) {
	r, ctx := newRig(t, sim.AWS, provider.Config{}), t.Context()
	theirs := provider.Address{ID: r.cloud.Create(map[string]string{v1alpha1.TagCluster: "green"}).ID}
	_, allocateErr := r.Cloud.Allocate(ctx, provider.Allocation{})
	adoptErr := r.Cloud.Tag(ctx, theirs, provider.TagChange{Set: map[string]string{v1alpha1.TagCluster: "blue"}})
	for _, err := range []error{allocateErr, adoptErr, r.Cloud.Release(ctx, theirs)} {
		r.Expect(provider.KindOf(err)).To(Equal(provider.Denied))
	}

	for _, p := range r.role.Permissions() {
		if strings.Contains("AttachGroups BindToNodes", p.Statement) {
			r.role.Add(p, map[string]string{"ec2:Vpc": "arn:aws:ec2:eu-west-1:123456789012:vpc/vpc-00000001"})
		}
	}
	r.Expect(r.Run(ctx)).To(Succeed(), r.output.String())
}
