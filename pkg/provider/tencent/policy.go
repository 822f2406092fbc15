package tencent

import (
	"encoding/json"
	"strings"

	"externalip.dev/operator/pkg/provider"
)

// CAM authorises most calls of the vpc API under the name cvm, and spells some differently. Its tables disagree on
// which, so each entry has every name of one call.
var addressPermissions = provider.Permissions[string]{
	Plan: []string{
		"cvm:DescribeAddresses vpc:DescribeAddresses",
		"cvm:DescribeAddressQuota vpc:DescribeAddressQuota",
		"cvm:DescribeInstances",
	},
	Operator: []string{
		"cvm:AllocateAddresses vpc:AllocateAddresses",
		"cvm:AssociateAddress vpc:AssociateAddress",
		"cvm:DisassociateAddress vpc:DisassociateAddress",
		"cvm:ReleaseAddresses vpc:ReleaseAddresses",
		"cvm:ModifyAddressesBandwidth vpc:ModifyAddressesBandwidth",
		"vpc:DescribeNetworkAccountType", "vpc:ReturnNormalAddresses",
		"tag:CreateTag", "tag:TagResources", "tag:UnTagResources",
	},
}

var firewallPermissions = provider.Permissions[string]{
	Plan: []string{
		"cvm:DescribeSecurityGroups vpc:DescribeSecurityGroups",
		"cvm:DescribeSecurityGroupPolicys vpc:DescribeSecurityGroupPolicies",
	},
	Operator: []string{
		"cvm:CreateSecurityGroup vpc:CreateSecurityGroup",
		"cvm:DeleteSecurityGroup vpc:DeleteSecurityGroup",
		"cvm:CreateSecurityGroupPolicy vpc:CreateSecurityGroupPolicies",
		"cvm:DeleteSecurityGroupPolicy vpc:DeleteSecurityGroupPolicies",
		"cvm:ModifySingleSecurityGroupPolicy vpc:ReplaceSecurityGroupPolicy",
		"cvm:AssociateSecurityGroups", "cvm:DisassociateSecurityGroups",
	},
}

// Policy returns a CAM policy. Allocating and attaching take only the resource *, so it names no cluster.
func Policy(request provider.PolicyRequest) string {
	type statement struct {
		Effect   string   `json:"effect"`
		Resource string   `json:"resource"`
		Action   []string `json:"action"`
	}
	actions := strings.Fields(strings.Join(provider.Select(request, addressPermissions, firewallPermissions), " "))
	text, _ := json.MarshalIndent(struct { // Strings cannot fail.
		Version   string      `json:"version"`
		Statement []statement `json:"statement"`
	}{"2.0", []statement{{"allow", "*", actions}}}, "", "  ")
	return string(text) + "\n"
}
