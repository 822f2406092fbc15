package tencent

import (
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim/iam"
)

// underCVM has the calls of the vpc API that CAM's table for cvm lists too, with their names there. The documentation
// does not settle which of the two names counts, so such a call needs both.
var underCVM = map[string]string{
	"AllocateAddresses": "AllocateAddresses", "DescribeAddresses": "DescribeAddresses",
	"AssociateAddress": "AssociateAddress", "DisassociateAddress": "DisassociateAddress",
	"ReleaseAddresses": "ReleaseAddresses", "DescribeAddressQuota": "DescribeAddressQuota",
	"ModifyAddressesBandwidth": "ModifyAddressesBandwidth", "DescribeSecurityGroups": "DescribeSecurityGroups",
	"CreateSecurityGroup": "CreateSecurityGroup", "DeleteSecurityGroup": "DeleteSecurityGroup",

	"DescribeSecurityGroupPolicies": "DescribeSecurityGroupPolicys",
	"CreateSecurityGroupPolicies":   "CreateSecurityGroupPolicy",
	"DeleteSecurityGroupPolicies":   "DeleteSecurityGroupPolicy",
	"ReplaceSecurityGroupPolicy":    "ModifySingleSecurityGroupPolicy",
}

func (s *Simulator) authorise(caller, service, name string) error {
	if service == "sts" {
		return nil
	}
	needs := iam.Actions(service + ":" + name)
	if other, listed := underCVM[name]; listed {
		needs = append(needs, iam.Need{Action: "cvm:" + other})
	}
	if lacking, denied := s.Roles.Of(caller).Denies(needs...); denied {
		return cloudmodel.Refuse("UnauthorizedOperation",
			"you are not authorized to perform operation ("+lacking.Action+")")
	}
	return nil
}
