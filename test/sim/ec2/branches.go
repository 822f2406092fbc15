package ec2

import (
	"strings"

	"externalip.dev/operator/internal/cloudmodel"
)

const tagTrunk = "vpcresources.k8s.aws/trunk-eni-id"

func isBranch(id string) bool { return strings.HasPrefix(id, cloudmodel.BranchPrefix) }

// trunkAndBranchesOf takes the private IPs that have an address, by interface. A branch has no attachment.
func trunkAndBranchesOf(instance cloudmodel.Instance, bound map[string][]privateIPXML) []eniXML {
	if len(instance.Branches) == 0 {
		return nil
	}
	trunk := eniXML{
		ID: "eni-trunk-" + instance.ID, Type: "trunk", VPC: VPC, Subnet: subnetOf(instance),
		Attachment: &attachmentXML{instance.ID, len(instance.Interfaces)},
	}
	all := []eniXML{trunk}
	for _, branch := range instance.Branches {
		item := eniXML{
			ID: branch.ID, Type: "branch", PrivateIP: branch.Secondary[0].Addr().String(), VPC: VPC,
			Subnet: trunk.Subnet, Tags: []tagXML{{tagTrunk, trunk.ID}},
		}
		for _, private := range bound[branch.ID] {
			item.Association = private.Association
		}
		item.PrivateIPs = []privateIPXML{{item.PrivateIP, true, item.Association}}
		all = append(all, item)
	}
	return all
}
