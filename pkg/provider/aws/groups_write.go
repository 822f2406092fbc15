package aws

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"externalip.dev/operator/pkg/provider"
)

// CreateGroup cannot make a second group, since a name is unique in its VPC.
func (c securityGroups) CreateGroup(ctx context.Context, group provider.Group) (string, error) {
	reply, err := c.ec2.CreateSecurityGroup(ctx, createGroupInput(group))
	if err != nil {
		return "", classify("CreateSecurityGroup", err)
	}
	return aws.ToString(reply.GroupId), nil
}

func createGroupInput(group provider.Group) *ec2.CreateSecurityGroupInput {
	return &ec2.CreateSecurityGroupInput{
		GroupName:   &group.Name,
		Description: aws.String("Managed by externalip-operator"),
		VpcId:       optional(group.Network),
		TagSpecifications: []types.TagSpecification{
			{ResourceType: types.ResourceTypeSecurityGroup, Tags: toTags(group.Tags)},
		},
	}
}

func (c securityGroups) DeleteGroup(ctx context.Context, id string) error {
	_, err := c.ec2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: &id})
	return classify("DeleteSecurityGroup", err)
}

func (c securityGroups) AddRules(ctx context.Context, group provider.Group, rules []provider.Rule) error {
	_, err := c.ec2.AuthorizeSecurityGroupIngress(ctx,
		&ec2.AuthorizeSecurityGroupIngressInput{GroupId: &group.ID, IpPermissions: toPermissions(rules...)})
	return classify("AuthorizeSecurityGroupIngress", err)
}

func toPermissions(rules ...provider.Rule) (permissions []types.IpPermission) {
	for _, rule := range rules {
		permissions = append(permissions, types.IpPermission{
			IpProtocol: aws.String(strings.ToLower(string(rule.Protocol))),
			FromPort:   &rule.FromPort,
			ToPort:     &rule.ToPort,
			IpRanges:   []types.IpRange{{CidrIp: &rule.Peer, Description: optional(rule.Description)}},
		})
	}
	return permissions
}

// RemoveRules goes by id, so a rule that somebody has just made in the place of ours stays.
func (c securityGroups) RemoveRules(ctx context.Context, group provider.Group, rules []provider.Rule) error {
	var ids []string
	for _, rule := range rules {
		ids = append(ids, rule.ID)
	}
	if rules[0].Egress {
		_, err := c.ec2.RevokeSecurityGroupEgress(ctx,
			&ec2.RevokeSecurityGroupEgressInput{GroupId: &group.ID, SecurityGroupRuleIds: ids})
		return classify("RevokeSecurityGroupEgress", err)
	}
	_, err := c.ec2.RevokeSecurityGroupIngress(ctx,
		&ec2.RevokeSecurityGroupIngressInput{GroupId: &group.ID, SecurityGroupRuleIds: ids})
	return classify("RevokeSecurityGroupIngress", err)
}

func (c securityGroups) DescribeRule(ctx context.Context, group provider.Group, rule provider.Rule) error {
	input := &ec2.UpdateSecurityGroupRuleDescriptionsIngressInput{
		GroupId: &group.ID,
		SecurityGroupRuleDescriptions: []types.SecurityGroupRuleDescription{
			{SecurityGroupRuleId: &rule.ID, Description: optional(rule.Description)},
		},
	}
	_, err := c.ec2.UpdateSecurityGroupRuleDescriptionsIngress(ctx, input)
	return classify("UpdateSecurityGroupRuleDescriptionsIngress", err)
}

func (c securityGroups) Attach(ctx context.Context, to provider.NetworkInterface, groupID string) error {
	return c.replaceGroups(ctx, to.With(groupID, true))
}

func (c securityGroups) Detach(ctx context.Context, from provider.NetworkInterface, groupID string) error {
	return c.replaceGroups(ctx, from.With(groupID, false))
}

// replaceGroups writes the whole list, which is all that EC2 offers.
func (c securityGroups) replaceGroups(ctx context.Context, eni provider.NetworkInterface) error {
	const action = "ModifyNetworkInterfaceAttribute"
	if len(eni.GroupIDs) == 0 {
		return &provider.Error{
			Kind:    provider.Rejected,
			Action:  action,
			Message: eni.ID + " must keep one security group, and has no other",
		}
	}
	_, err := c.ec2.ModifyNetworkInterfaceAttribute(ctx,
		&ec2.ModifyNetworkInterfaceAttributeInput{NetworkInterfaceId: &eni.ID, Groups: eni.GroupIDs})
	return classify(action, err)
}
