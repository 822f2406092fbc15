package aws

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

func (c *cloud) Check(ctx context.Context, request provider.CheckRequest) []provider.Finding {
	findings := []provider.Finding{
		{Subject: "region", Verdict: provider.Passed, Detail: c.region},
		provider.AccountFinding(c.Identity(ctx)),
	}
	addresses, err := c.List(ctx)
	listing := provider.Finding{Subject: "credentials, ec2:DescribeAddresses", Verdict: provider.Passed}
	if err != nil {
		listing.Verdict, listing.Detail = provider.Failed, err.Error()
		return append(findings, listing)
	}
	findings = append(findings, listing)

	dryRun := aws.Bool(true)
	ownership := map[string]string{v1alpha1.TagCluster: request.ClusterID}
	_, err = c.ec2.DescribeNetworkInterfaces(ctx, &ec2.DescribeNetworkInterfacesInput{DryRun: dryRun})
	findings = append(findings, permission("DescribeNetworkInterfaces", err))
	allocate := c.allocateInput(provider.Allocation{Tags: ownership})
	allocate.DryRun = dryRun
	_, err = c.ec2.AllocateAddress(ctx, allocate)
	findings = append(findings, permission("AllocateAddress", err))

	findings = append(findings, c.checkWrites(ctx, addresses, ownership)...)
	for _, address := range request.ToAdopt {
		findings = append(findings, c.checkAdoption(ctx, address, ownership))
	}
	return append(findings, c.checkRoutes(ctx, request.InstanceIDs), c.checkQuota(ctx))
}

func (c *cloud) checkAdoption(ctx context.Context, address provider.Address, tags map[string]string) provider.Finding {
	_, err := c.ec2.CreateTags(ctx,
		&ec2.CreateTagsInput{DryRun: aws.Bool(true), Resources: []string{address.ID}, Tags: toTags(tags)})
	finding := permission("CreateTags", err)
	finding.Subject += " to adopt " + address.IP
	if finding.Verdict == provider.Failed {
		finding.Detail = fmt.Sprintf("tag %s with %s=%s: %s",
			address.ID, adoptableBy, tags[v1alpha1.TagCluster], finding.Detail)
	}
	return finding
}

// checkWrites needs a real address: the policy grants these actions by its tags.
func (c *cloud) checkWrites(
	ctx context.Context, addresses []provider.Address, ownership map[string]string,
) []provider.Finding {
	at := slices.IndexFunc(addresses, func(a provider.Address) bool {
		return a.Bound() && a.Tags[v1alpha1.TagCluster] == ownership[v1alpha1.TagCluster]
	})
	if at < 0 {
		return []provider.Finding{{
			Subject: "ec2:AssociateAddress, DisassociateAddress, ReleaseAddress, CreateTags, DeleteTags",
			Verdict: provider.Untested,
			Detail:  "this cluster has no bound address for a dry run, so " + provider.LeftToTrial,
		}}
	}
	address, dryRun := addresses[at], aws.Bool(true)
	resources, tags := []string{address.ID}, toTags(ownership)
	_, associate := c.ec2.AssociateAddress(ctx, &ec2.AssociateAddressInput{
		DryRun:             dryRun,
		AllocationId:       &address.ID,
		NetworkInterfaceId: &address.Association.InterfaceID,
		AllowReassociation: aws.Bool(false),
	})
	_, disassociate := c.ec2.DisassociateAddress(ctx, &ec2.DisassociateAddressInput{
		DryRun: dryRun, AssociationId: &address.Association.ID,
	})
	_, release := c.ec2.ReleaseAddress(ctx, &ec2.ReleaseAddressInput{
		DryRun: dryRun, AllocationId: &address.ID, NetworkBorderGroup: optional(address.Location),
	})
	_, tag := c.ec2.CreateTags(ctx, &ec2.CreateTagsInput{DryRun: dryRun, Resources: resources, Tags: tags})
	_, untag := c.ec2.DeleteTags(ctx, &ec2.DeleteTagsInput{DryRun: dryRun, Resources: resources, Tags: tags})
	return []provider.Finding{
		permission("AssociateAddress", associate), permission("DisassociateAddress", disassociate),
		permission("ReleaseAddress", release), permission("CreateTags", tag), permission("DeleteTags", untag),
	}
}

func permission(action string, dryRunErr error) provider.Finding {
	err := classify(action, dryRunErr)
	finding := provider.Finding{Subject: "ec2:" + action, Verdict: provider.Passed}
	if err != nil && provider.CodeOf(err) != "DryRunOperation" {
		finding.Verdict, finding.Detail = provider.Untested, err.Error()
		if provider.KindOf(err) == provider.Denied {
			finding.Verdict = provider.Failed
		}
	}
	return finding
}

func (c *cloud) checkQuota(ctx context.Context) provider.Finding {
	switch usage, err := c.AddressQuota(ctx); {
	case err != nil:
		return provider.CallFinding("quota, ec2:DescribeAccountAttributes", err)
	case usage.Limit == 0:
		return provider.Finding{Subject: "quota", Verdict: provider.Untested, Detail: "the account reports no limit"}
	default:
		return provider.QuotaFinding("Elastic IPs", usage.Used, usage.Limit)
	}
}
