package aws

import (
	"cmp"
	"encoding/json"
	"strings"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// adoptableBy is the tag by which an address's owner lets a cluster adopt it. Without some condition, the role could
// tag any address as its own.
const adoptableBy = "adoptable-by"

// statement allows actions of EC2 on kinds of resource, or on * if it names none.
type statement struct {
	sid, actions, resources string
	// key must have the value, which is the cluster's id if it is empty.
	key, value string
}

const (
	taggedAsOurs  = "aws:RequestTag/" + v1alpha1.TagCluster
	isOurs        = "aws:ResourceTag/" + v1alpha1.TagCluster
	whileCreating = "ec2:CreateAction"
)

var addressPermissions = provider.Permissions[statement]{
	Plan: []statement{
		{sid: "Read", actions: "DescribeAddresses DescribeNetworkInterfaces DescribeAccountAttributes"},
	},
	Operator: []statement{
		{sid: "CheckRoutes", actions: "DescribeRouteTables"},
		{sid: "Allocate", actions: "AllocateAddress", resources: "elastic-ip", key: taggedAsOurs},
		{sid: "AllocateFromPools", actions: "AllocateAddress", resources: "ipv4pool-ec2 ipam-pool"},
		{
			sid: "TagOnAllocation", actions: "CreateTags", resources: "elastic-ip",
			key: whileCreating, value: "AllocateAddress",
		},
		{
			sid: "ManageOwn", actions: "AssociateAddress DisassociateAddress ReleaseAddress CreateTags DeleteTags",
			resources: "elastic-ip", key: isOurs,
		},
		{sid: "BindToNodes", actions: "AssociateAddress DisassociateAddress", resources: "network-interface"},
		{sid: "Adopt", actions: "CreateTags", resources: "elastic-ip", key: "aws:ResourceTag/" + adoptableBy},
	},
}

var firewallPermissions = provider.Permissions[statement]{
	Plan: []statement{{sid: "ReadGroups", actions: "DescribeSecurityGroups DescribeSecurityGroupRules"}},
	Operator: []statement{
		{sid: "CreateGroups", actions: "CreateSecurityGroup", resources: "security-group", key: taggedAsOurs},
		{sid: "CreateGroupsInVPC", actions: "CreateSecurityGroup", resources: "vpc"},
		{
			sid: "TagNewGroups", actions: "CreateTags", resources: "security-group",
			key: whileCreating, value: "CreateSecurityGroup",
		},
		{
			sid: "ManageOwnGroups", resources: "security-group", key: isOurs,
			actions: "AuthorizeSecurityGroupIngress RevokeSecurityGroupIngress RevokeSecurityGroupEgress " +
				"UpdateSecurityGroupRuleDescriptionsIngress DeleteSecurityGroup",
		},
		{sid: "CreateRules", actions: "AuthorizeSecurityGroupIngress", resources: "security-group-rule"},
		{
			sid: "AttachGroups", actions: "ModifyNetworkInterfaceAttribute",
			resources: "network-interface security-group",
		},
		// It is apart so that users can add the condition ec2:Vpc to the one above. An instance has no such key.
		{sid: "AttachGroupsOnInstances", actions: "ModifyNetworkInterfaceAttribute", resources: "instance"},
	},
}

// partitions are the groups of regions with ARNs of their own, by the start of a region's name.
var partitions = map[string]string{
	"cn-": "aws-cn", "us-gov-": "aws-us-gov", "eusc-": "aws-eusc",
	"us-iso-": "aws-iso", "us-isob-": "aws-iso-b", "eu-isoe-": "aws-iso-e", "us-isof-": "aws-iso-f",
}

func partitionOf(region string) string {
	for prefix, partition := range partitions {
		if strings.HasPrefix(region, prefix) {
			return partition
		}
	}
	return "aws"
}

type statementJSON struct {
	Sid, Effect      string
	Action, Resource []string
	Condition        map[string]map[string]string `json:",omitempty"`
}

// Policy returns an IAM policy, with one statement on each line.
func Policy(request provider.PolicyRequest) string {
	var lines []string
	for _, s := range provider.Select(request, addressPermissions, firewallPermissions) {
		line, _ := json.Marshal(s.fillIn(request)) // Strings cannot fail.
		lines = append(lines, "    "+string(line))
	}
	return "{\n  \"Version\": \"2012-10-17\",\n  \"Statement\": [\n" + strings.Join(lines, ",\n") + "\n  ]\n}\n"
}

func (s statement) fillIn(request provider.PolicyRequest) statementJSON {
	filled := statementJSON{Sid: s.sid, Effect: "Allow"}
	for action := range strings.FieldsSeq(s.actions) {
		filled.Action = append(filled.Action, "ec2:"+action)
	}
	for kind := range strings.FieldsSeq(s.resources) {
		region := "*"
		if kind == "ipam-pool" {
			region = "" // Its ARN has none.
		}
		filled.Resource = append(filled.Resource, "arn:"+partitionOf(request.Region)+":ec2:"+region+":*:"+kind+"/*")
	}
	if s.resources == "" {
		filled.Resource = []string{"*"}
	}
	if s.key != "" {
		filled.Condition = map[string]map[string]string{"StringEquals": {s.key: cmp.Or(s.value, request.ClusterID)}}
	}
	return filled
}
