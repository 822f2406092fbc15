package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

type action[Input, Output any] func(context.Context, *Input, ...func(*ec2.Options)) (*Output, error)

// getCallerIdentity is the one action of STS that we call.
type getCallerIdentity func(
	context.Context, *sts.GetCallerIdentityInput, ...func(*sts.Options),
) (*sts.GetCallerIdentityOutput, error)

// api lists the actions that we call, and not the client: once reflection can reach that, the linker keeps all
// of EC2's several hundred.
type api struct {
	DescribeAddresses         action[ec2.DescribeAddressesInput, ec2.DescribeAddressesOutput]
	DescribeNetworkInterfaces action[ec2.DescribeNetworkInterfacesInput, ec2.DescribeNetworkInterfacesOutput]
	DescribeAccountAttributes action[ec2.DescribeAccountAttributesInput, ec2.DescribeAccountAttributesOutput]
	DescribeRouteTables       action[ec2.DescribeRouteTablesInput, ec2.DescribeRouteTablesOutput]
	AllocateAddress           action[ec2.AllocateAddressInput, ec2.AllocateAddressOutput]
	AssociateAddress          action[ec2.AssociateAddressInput, ec2.AssociateAddressOutput]
	DisassociateAddress       action[ec2.DisassociateAddressInput, ec2.DisassociateAddressOutput]
	ReleaseAddress            action[ec2.ReleaseAddressInput, ec2.ReleaseAddressOutput]
	CreateTags                action[ec2.CreateTagsInput, ec2.CreateTagsOutput]
	DeleteTags                action[ec2.DeleteTagsInput, ec2.DeleteTagsOutput]

	DescribeSecurityGroups action[ec2.DescribeSecurityGroupsInput, ec2.DescribeSecurityGroupsOutput]
	CreateSecurityGroup    action[ec2.CreateSecurityGroupInput, ec2.CreateSecurityGroupOutput]
	DeleteSecurityGroup    action[ec2.DeleteSecurityGroupInput, ec2.DeleteSecurityGroupOutput]

	DescribeSecurityGroupRules action[
		ec2.DescribeSecurityGroupRulesInput, ec2.DescribeSecurityGroupRulesOutput]
	AuthorizeSecurityGroupIngress action[
		ec2.AuthorizeSecurityGroupIngressInput, ec2.AuthorizeSecurityGroupIngressOutput]
	RevokeSecurityGroupIngress action[
		ec2.RevokeSecurityGroupIngressInput, ec2.RevokeSecurityGroupIngressOutput]
	RevokeSecurityGroupEgress action[
		ec2.RevokeSecurityGroupEgressInput, ec2.RevokeSecurityGroupEgressOutput]
	ModifyNetworkInterfaceAttribute action[
		ec2.ModifyNetworkInterfaceAttributeInput, ec2.ModifyNetworkInterfaceAttributeOutput]
	UpdateSecurityGroupRuleDescriptionsIngress action[
		ec2.UpdateSecurityGroupRuleDescriptionsIngressInput, ec2.UpdateSecurityGroupRuleDescriptionsIngressOutput]
}

func apiOf(client *ec2.Client) api {
	return api{
		DescribeAddresses:         client.DescribeAddresses,
		DescribeNetworkInterfaces: client.DescribeNetworkInterfaces,
		DescribeAccountAttributes: client.DescribeAccountAttributes,
		DescribeRouteTables:       client.DescribeRouteTables,
		AllocateAddress:           client.AllocateAddress,
		AssociateAddress:          client.AssociateAddress,
		DisassociateAddress:       client.DisassociateAddress,
		ReleaseAddress:            client.ReleaseAddress,
		CreateTags:                client.CreateTags,
		DeleteTags:                client.DeleteTags,

		DescribeSecurityGroups:                     client.DescribeSecurityGroups,
		DescribeSecurityGroupRules:                 client.DescribeSecurityGroupRules,
		CreateSecurityGroup:                        client.CreateSecurityGroup,
		DeleteSecurityGroup:                        client.DeleteSecurityGroup,
		AuthorizeSecurityGroupIngress:              client.AuthorizeSecurityGroupIngress,
		RevokeSecurityGroupIngress:                 client.RevokeSecurityGroupIngress,
		RevokeSecurityGroupEgress:                  client.RevokeSecurityGroupEgress,
		ModifyNetworkInterfaceAttribute:            client.ModifyNetworkInterfaceAttribute,
		UpdateSecurityGroupRuleDescriptionsIngress: client.UpdateSecurityGroupRuleDescriptionsIngress,
	}
}
