package ec2

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/utils/ptr"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim/iam"
)

// authorise refuses a call in EC2's words, which name the action and the resource.
func (s *Simulator) authorise(tx *cloudmodel.Tx, caller string, q query) error {
	role := s.Roles.Of(caller)
	if role == nil {
		return nil
	}
	lacking, denied := role.Denies(needsOf(tx, q)...)
	if !denied {
		return nil
	}
	return cloudmodel.Refuse("UnauthorizedOperation", fmt.Sprintf("You are not authorized to perform this operation. "+
		"User: arn:aws:sts::%s:assumed-role/operator/session is not authorized to perform: %s on resource: %s. "+
		"Encoded authorization failure message: c2ltdWxhdGVk", tx.Identity(), lacking.Action,
		cmp.Or(lacking.Resource, "*")))
}

// needs collects what one call needs: its action on every resource that it touches.
type needs struct {
	action, account string
	list            []iam.Need
}

// inVPC are the kinds of resource that have the condition key ec2:Vpc. An instance is not among them.
var inVPC = map[string]bool{"network-interface": true, "security-group": true}

func (n *needs) on(kind, id string, tags map[string]string) map[string]string {
	region, keys := Style.Region, map[string]string{}
	if kind == "ipam-pool" {
		region = ""
	}
	for key, value := range tags {
		keys["aws:ResourceTag/"+key] = value
	}
	if inVPC[kind] {
		keys["ec2:Vpc"] = fmt.Sprintf("arn:aws:ec2:%s:%s:vpc/%s", region, n.account, VPC)
	}
	arn := fmt.Sprintf("arn:aws:ec2:%s:%s:%s/%s", region, n.account, kind, id)
	n.list = append(n.list, iam.Need{Action: "ec2:" + n.action, Resource: arn, Keys: keys})
	return keys
}

// create is for a new resource, whose tags need CreateTags too.
func (n *needs) create(kind string, q query) {
	keys, tags := n.on(kind, "*", nil), q.tags("TagSpecification.1.Tag")
	for key, value := range tags {
		keys["aws:RequestTag/"+key] = ptr.Deref(value, "")
	}
	if len(tags) > 0 {
		keys["ec2:CreateAction"] = n.action
		n.list = append(n.list, iam.Need{Action: "ec2:CreateTags", Resource: n.list[len(n.list)-1].Resource,
			Keys: keys})
	}
}

// needsOf follows the resource types that the Service Authorization Reference lists for each action. A resource that
// does not exist needs nothing, so that the action reports it.
func needsOf(tx *cloudmodel.Tx, q query) []iam.Need {
	n := needs{action: q.Get("Action"), account: tx.Identity()}
	if strings.HasPrefix(n.action, "Describe") {
		return iam.Actions("ec2:" + n.action)
	}
	addressID, associationID := cmp.Or(q.Get("AllocationId"), q.Get("ResourceId.1")), q.Get("AssociationId")
	named := func(a *cloudmodel.Address) bool {
		return a.ID == addressID || associationID != "" && a.AssociationID == associationID
	}
	for _, address := range tx.Where(named) {
		n.on("elastic-ip", address.ID, address.Tags)
		if q.Has("AssociationId") {
			n.on("network-interface", address.Interface, nil)
		}
	}
	for _, id := range append(q.list("SecurityGroupId"), q.Get("GroupId")) {
		if group, exists := tx.Group(id); exists {
			n.on("security-group", id, group.Tags)
		}
	}
	for parameter, kind := range map[string]string{
		"NetworkInterfaceId": "network-interface", "PublicIpv4Pool": "ipv4pool-ec2", "IpamPoolId": "ipam-pool",
		"VpcId": "vpc",
	} {
		if q.Has(parameter) {
			n.on(kind, q.Get(parameter), nil)
		}
	}
	switch n.action {
	case "AllocateAddress":
		n.create("elastic-ip", q)
	case "CreateSecurityGroup":
		n.create("security-group", q)
	case "AuthorizeSecurityGroupIngress":
		n.on("security-group-rule", "*", nil)
	case "ModifyNetworkInterfaceAttribute":
		if instance, _, err := target(tx, q); err == nil {
			n.on("instance", instance.ID, nil)
		}
	}
	return n.list
}
