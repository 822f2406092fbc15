package aws

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// securityGroups is the part of the provider that firewalls need.
type securityGroups struct{ *cloud }

// groupsPerPage is the most groups, or rules, that EC2 allows.
const groupsPerPage = 1000

// ManagedByKarpenter also knows the label of releases before 0.32. A node from a custom image may join with only the
// taint, which Karpenter removes when it adds its labels.
func (securityGroups) ManagedByKarpenter(node *corev1.Node) bool {
	unregistered := func(taint corev1.Taint) bool { return taint.Key == "karpenter.sh/unregistered" }
	return node.Labels["karpenter.sh/nodepool"] != "" || node.Labels["karpenter.sh/provisioner-name"] != "" ||
		slices.ContainsFunc(node.Spec.Taints, unregistered)
}

func (c securityGroups) Groups(ctx context.Context, query provider.GroupQuery) (groups []provider.Group, err error) {
	if query.ClusterID != "" {
		groups, err = c.describeGroups(ctx, exactly("tag:"+v1alpha1.TagCluster, []string{query.ClusterID}))
		if err != nil {
			return nil, err
		}
		groups = slices.DeleteFunc(groups, func(group provider.Group) bool { return !query.Matches(group) })
	}
	others := slices.DeleteFunc(slices.Clone(query.IDs), func(id string) bool {
		return slices.ContainsFunc(groups, func(group provider.Group) bool { return group.ID == id })
	})
	for ids := range slices.Chunk(others, provider.BatchSize) {
		found, err := c.describeGroups(ctx, exactly("group-id", ids))
		if err != nil {
			return nil, err
		}
		groups = append(groups, found...)
	}
	for batch := range slices.Chunk(groups, provider.BatchSize) {
		if err := c.fillInRules(ctx, batch); err != nil {
			return nil, err
		}
	}
	return groups, nil
}

func (c securityGroups) describeGroups(ctx context.Context, filter types.Filter) (groups []provider.Group, _ error) {
	query := &ec2.DescribeSecurityGroupsInput{Filters: []types.Filter{filter}, MaxResults: aws.Int32(groupsPerPage)}
	for {
		page, err := c.ec2.DescribeSecurityGroups(ctx, query)
		if err != nil {
			return nil, classify("DescribeSecurityGroups", err)
		}
		for _, from := range page.SecurityGroups {
			group := provider.Group{
				ID: aws.ToString(from.GroupId), Name: aws.ToString(from.GroupName), Network: aws.ToString(from.VpcId),
				Tags: make(map[string]string, len(from.Tags)),
			}
			for _, tag := range from.Tags {
				group.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
			}
			groups = append(groups, group)
		}
		query.NextToken = page.NextToken
		if aws.ToString(query.NextToken) == "" {
			return groups, nil
		}
	}
}

// fillInRules takes a call of its own, because only that one gives the rules' ids.
func (c securityGroups) fillInRules(ctx context.Context, groups []provider.Group) error {
	var ids []string
	for _, group := range groups {
		ids = append(ids, group.ID)
	}
	query := &ec2.DescribeSecurityGroupRulesInput{
		Filters: []types.Filter{exactly("group-id", ids)}, MaxResults: aws.Int32(groupsPerPage),
	}
	for {
		page, err := c.ec2.DescribeSecurityGroupRules(ctx, query)
		if err != nil {
			return classify("DescribeSecurityGroupRules", err)
		}
		for _, rule := range page.SecurityGroupRules {
			if at := slices.Index(ids, aws.ToString(rule.GroupId)); at >= 0 {
				groups[at].Rules = append(groups[at].Rules, toRule(rule))
			}
		}
		query.NextToken = page.NextToken
		if aws.ToString(query.NextToken) == "" {
			break
		}
	}
	for _, group := range groups { // EC2 promises no order.
		slices.SortFunc(group.Rules, func(a, b provider.Rule) int { return cmp.Compare(a.ID, b.ID) })
	}
	return nil
}

var protocolNames = map[string]string{"-1": "ALL", "1": "ICMP", "6": "TCP", "17": "UDP"}

func toRule(from types.SecurityGroupRule) provider.Rule {
	protocol := strings.ToUpper(aws.ToString(from.IpProtocol))
	rule := provider.Rule{
		ID: aws.ToString(from.SecurityGroupRuleId), Description: aws.ToString(from.Description),
		Traffic: provider.Traffic{
			Egress:   aws.ToBool(from.IsEgress),
			Protocol: v1alpha1.Protocol(cmp.Or(protocolNames[protocol], protocol)),
			FromPort: *cmp.Or(from.FromPort, aws.Int32(provider.NoPort)),
			ToPort:   *cmp.Or(from.ToPort, aws.Int32(provider.NoPort)),
			Peer:     aws.ToString(cmp.Or(from.CidrIpv4, from.CidrIpv6, from.PrefixListId)),
		},
	}
	if from.ReferencedGroupInfo != nil {
		rule.Peer = cmp.Or(rule.Peer, aws.ToString(from.ReferencedGroupInfo.GroupId))
	}
	return rule
}

func (c securityGroups) InterfacesOf(ctx context.Context, instanceIDs []string) ([]provider.NetworkInterface, error) {
	interfaces, err := c.describeInterfaces(ctx, "attachment.instance-id", instanceIDs)
	if err != nil {
		return nil, err
	}
	sole := sets.New[string]()
	for _, eni := range interfaces {
		if len(eni.GroupIDs) == 1 {
			sole.Insert(eni.GroupIDs[0])
		}
	}
	untagged, err := c.withoutClusterTag(ctx, sets.List(sole))
	if err != nil {
		return nil, err
	}
	for i, eni := range interfaces {
		if len(eni.GroupIDs) == 1 && untagged.Has(eni.GroupIDs[0]) {
			interfaces[i].TagForSoleGroup = clusterTagPrefix + "CLUSTER_NAME"
		}
	}
	return interfaces, nil
}

// clusterTagPrefix starts the tag by which the AWS Load Balancer Controller picks one of an interface's groups. It
// needs none while there is only one.
const clusterTagPrefix = "kubernetes.io/cluster/"

func (c securityGroups) withoutClusterTag(ctx context.Context, ids []string) (sets.Set[string], error) {
	untagged := sets.New[string]()
	isClusterTag := func(key string) bool { return strings.HasPrefix(key, clusterTagPrefix) }
	for batch := range slices.Chunk(ids, provider.BatchSize) {
		groups, err := c.describeGroups(ctx, exactly("group-id", batch))
		if err != nil {
			return nil, err
		}
		for _, group := range groups {
			if !slices.ContainsFunc(slices.Collect(maps.Keys(group.Tags)), isClusterTag) {
				untagged.Insert(group.ID)
			}
		}
	}
	return untagged, nil
}

func (c securityGroups) InterfacesIn(ctx context.Context, groupIDs []string) ([]provider.NetworkInterface, error) {
	return c.describeInterfaces(ctx, "group-id", groupIDs)
}

func (c securityGroups) describeInterfaces(
	ctx context.Context, filter string, values []string,
) (found []provider.NetworkInterface, _ error) {
	enis, err := c.describeENIs(ctx, filter, values)
	for _, eni := range enis {
		found = append(found, toNetworkInterface(eni))
	}
	return found, err
}

func (c *cloud) describeENIs(
	ctx context.Context, filter string, values []string,
) (found []types.NetworkInterface, _ error) {
	for batch := range slices.Chunk(values, provider.BatchSize) {
		query := &ec2.DescribeNetworkInterfacesInput{
			Filters: []types.Filter{exactly(filter, batch)}, MaxResults: aws.Int32(interfacesPerPage),
		}
		for more := true; more; more = aws.ToString(query.NextToken) != "" {
			page, err := c.ec2.DescribeNetworkInterfaces(ctx, query)
			if err != nil {
				return nil, classify("DescribeNetworkInterfaces", err)
			}
			found = append(found, page.NetworkInterfaces...)
			query.NextToken = page.NextToken
		}
	}
	return found, nil
}

func toNetworkInterface(eni types.NetworkInterface) provider.NetworkInterface {
	converted := provider.NetworkInterface{
		ID: aws.ToString(eni.NetworkInterfaceId), Network: aws.ToString(eni.VpcId), DeviceIndex: noDeviceIndex,
	}
	if attachment := eni.Attachment; attachment != nil {
		converted.InstanceID = aws.ToString(attachment.InstanceId)
		if aws.ToInt32(attachment.NetworkCardIndex) == 0 {
			converted.DeviceIndex = aws.ToInt32(attachment.DeviceIndex)
		}
	}
	for _, group := range eni.Groups {
		converted.GroupIDs = append(converted.GroupIDs, aws.ToString(group.GroupId))
	}
	return converted
}
