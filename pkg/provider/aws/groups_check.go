package aws

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

func (c securityGroups) CheckFirewalls(ctx context.Context, request provider.CheckRequest) []provider.Finding {
	dryRun, clusterID := aws.Bool(true), request.ClusterID
	_, describeGroups := c.ec2.DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{DryRun: dryRun})
	_, describeRules := c.ec2.DescribeSecurityGroupRules(ctx, &ec2.DescribeSecurityGroupRulesInput{DryRun: dryRun})

	// A failed read only leaves less to test with, and the dry runs report a missing permission.
	groups, _ := c.Groups(ctx, provider.GroupQuery{ClusterID: clusterID})
	findings := []provider.Finding{
		permission("DescribeSecurityGroups", describeGroups), permission("DescribeSecurityGroupRules", describeRules),
	}
	return slices.Concat(findings, c.checkOnInterface(ctx, clusterID, c.sampleInterface(ctx, request)),
		c.checkGroupWrites(ctx, groups))
}

// sampleInterface returns the primary interface of a node, or else of an instance with an address of the cluster.
func (c securityGroups) sampleInterface(ctx context.Context, request provider.CheckRequest) provider.NetworkInterface {
	instances := request.InstanceIDs
	if len(instances) == 0 {
		addresses, _ := c.List(ctx)
		for _, address := range addresses {
			if id := address.Association.InstanceID; id != "" &&
				address.Tags[v1alpha1.TagCluster] == request.ClusterID {
				instances = []string{id}
			}
		}
	}
	interfaces, _ := c.InterfacesOf(ctx, instances)
	for _, eni := range interfaces {
		if eni.DeviceIndex == 0 {
			return eni
		}
	}
	return provider.NetworkInterface{}
}

// checkOnInterface needs a real one: with no VPC named, a dry run is judged on the default VPC.
func (c securityGroups) checkOnInterface(
	ctx context.Context, clusterID string, eni provider.NetworkInterface,
) []provider.Finding {
	if eni.ID == "" {
		return []provider.Finding{{
			Subject: "ec2:CreateSecurityGroup, ModifyNetworkInterfaceAttribute", Verdict: provider.Untested,
			Detail: "a dry run needs a node, so set --kubeconfig",
		}}
	}
	create := createGroupInput(provider.Group{
		Name: "externalip-check", Network: eni.Network,
		Tags: map[string]string{v1alpha1.TagCluster: clusterID, v1alpha1.TagFirewall: "check"},
	})
	create.DryRun = aws.Bool(true)
	_, createErr := c.ec2.CreateSecurityGroup(ctx, create)
	_, attachErr := c.ec2.ModifyNetworkInterfaceAttribute(ctx, &ec2.ModifyNetworkInterfaceAttributeInput{
		DryRun: aws.Bool(true), NetworkInterfaceId: &eni.ID, Groups: eni.GroupIDs,
	})
	return []provider.Finding{
		permission("CreateSecurityGroup", createErr), permission("ModifyNetworkInterfaceAttribute", attachErr),
	}
}

// checkGroupWrites needs a real group: the policy grants these actions by its tags.
func (c securityGroups) checkGroupWrites(ctx context.Context, groups []provider.Group) []provider.Finding {
	if len(groups) == 0 {
		return []provider.Finding{{
			Subject: "ec2:AuthorizeSecurityGroupIngress and the other changes to a group", Verdict: provider.Untested,
			Detail: "this cluster has no group for a dry run, so " + provider.LeftToTrial + " --firewalls",
		}}
	}
	id, dryRun := &groups[0].ID, aws.Bool(true)
	_, revokeEgress := c.ec2.RevokeSecurityGroupEgress(ctx, &ec2.RevokeSecurityGroupEgressInput{
		DryRun: dryRun, GroupId: id, IpPermissions: toPermissions(sampleRule),
	})
	_, remove := c.ec2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{DryRun: dryRun, GroupId: id})
	return append(c.checkIngress(ctx, *id),
		permission("RevokeSecurityGroupEgress", revokeEgress), permission("DeleteSecurityGroup", remove))
}

func (c securityGroups) CheckRules(ctx context.Context, groupID string) []provider.Finding {
	findings := c.checkIngress(ctx, groupID)
	for i := range findings {
		findings[i].Subject += " on " + groupID
	}
	return findings
}

// sampleRule is for dry runs. Its source is reserved for documentation.
var sampleRule = provider.Rule{
	Traffic:     provider.Traffic{Protocol: v1alpha1.ProtocolUDP, FromPort: 1, ToPort: 1, Peer: "192.0.2.0/32"},
	Description: "externalip-check",
}

func (c securityGroups) checkIngress(ctx context.Context, groupID string) []provider.Finding {
	dryRun, sample := aws.Bool(true), toPermissions(sampleRule)
	_, authorize := c.ec2.AuthorizeSecurityGroupIngress(ctx,
		&ec2.AuthorizeSecurityGroupIngressInput{DryRun: dryRun, GroupId: &groupID, IpPermissions: sample})
	_, revoke := c.ec2.RevokeSecurityGroupIngress(ctx,
		&ec2.RevokeSecurityGroupIngressInput{DryRun: dryRun, GroupId: &groupID, IpPermissions: sample})
	_, describe := c.ec2.UpdateSecurityGroupRuleDescriptionsIngress(ctx,
		&ec2.UpdateSecurityGroupRuleDescriptionsIngressInput{DryRun: dryRun, GroupId: &groupID, IpPermissions: sample})
	return []provider.Finding{
		permission("AuthorizeSecurityGroupIngress", authorize), permission("RevokeSecurityGroupIngress", revoke),
		permission("UpdateSecurityGroupRuleDescriptionsIngress", describe),
	}
}
