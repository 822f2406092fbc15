package ec2

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"externalip.dev/operator/internal/cloudmodel"
)

// VPC is the one that every instance is in.
const VPC = "vpc-00000001"

var (
	defaultLimits = cloudmodel.GroupLimits{Groups: 2500, RulesPerGroup: 60, GroupsPerInterface: 5}
	textPattern   = regexp.MustCompile(`^[-A-Za-z0-9 ._:/()#,@\[\]+=&;{}!$*]{0,255}$`)
	modifying     = cloudmodel.Bucket{Name: "modifying", Burst: 100, PerSecond: 5}
)

func init() {
	maps.Copy(actions, map[string]action{
		"DescribeSecurityGroups":          {cloudmodel.OpGroups, reading, (*Simulator).describeGroups},
		"DescribeSecurityGroupRules":      {cloudmodel.OpGroups, reading, (*Simulator).describeRules},
		"CreateSecurityGroup":             {cloudmodel.OpEditGroup, mutating, (*Simulator).createGroup},
		"DeleteSecurityGroup":             {cloudmodel.OpEditGroup, mutating, onGroup(deleteGroup)},
		"AuthorizeSecurityGroupIngress":   {cloudmodel.OpEditGroup, mutating, onGroup(authorize)},
		"RevokeSecurityGroupIngress":      {cloudmodel.OpEditGroup, mutating, onGroup(revoke(false))},
		"RevokeSecurityGroupEgress":       {cloudmodel.OpEditGroup, mutating, onGroup(revoke(true))},
		"ModifyNetworkInterfaceAttribute": {cloudmodel.OpAttach, modifying, (*Simulator).modifyInterface},

		"UpdateSecurityGroupRuleDescriptionsIngress": {cloudmodel.OpEditGroup, mutating, onGroup(describeRule)},
	})
}

type groupXML struct {
	ID   string   `xml:"groupId"`
	Name string   `xml:"groupName,omitempty"`
	VPC  string   `xml:"vpcId,omitempty"`
	Tags []tagXML `xml:"tagSet>item"`
}

type ruleXML struct {
	ID          string `xml:"securityGroupRuleId"`
	GroupID     string `xml:"groupId"`
	Egress      bool   `xml:"isEgress"`
	Protocol    string `xml:"ipProtocol"`
	FromPort    int32  `xml:"fromPort"`
	ToPort      int32  `xml:"toPort"`
	CIDR        string `xml:"cidrIpv4"`
	Description string `xml:"description,omitempty"`
}

func (s *Simulator) describeGroups(tx *cloudmodel.Tx, q query) (answer reply, _ error) {
	key, byTag := strings.CutPrefix(q.Get("Filter.1.Name"), "tag:")
	name := "group-id"
	if byTag {
		name = "tag:" + key
	}
	matches, err := q.filter(name)
	if err != nil {
		return answer, err
	}
	for _, group := range tx.VisibleGroups() {
		if group.ID == cloudmodel.BaseGroup && !s.UntaggedNodeGroup {
			group.Tags = map[string]string{"kubernetes.io/cluster/sim": "owned"}
		}
		if value, tagged := group.Tags[key]; byTag && tagged && matches(value) || !byTag && matches(group.ID) {
			item := groupXML{ID: group.ID, Name: group.Name, VPC: VPC}
			for key, value := range group.Tags {
				item.Tags = append(item.Tags, tagXML{key, value})
			}
			answer.Groups = append(answer.Groups, item)
		}
	}
	return answer, nil
}

func (*Simulator) describeRules(tx *cloudmodel.Tx, q query) (answer reply, _ error) {
	matches, err := q.filter("group-id")
	if err != nil {
		return answer, err
	}
	for _, group := range tx.VisibleGroups() {
		for _, r := range group.Rules {
			if matches(group.ID) {
				answer.Rules = append(answer.Rules,
					ruleXML{r.ID, group.ID, r.Egress, r.Protocol, r.FromPort, r.ToPort, r.CIDR, r.Description})
			}
		}
	}
	return answer, nil
}

func (*Simulator) createGroup(tx *cloudmodel.Tx, q query) (reply, error) {
	group := cloudmodel.Group{
		Name: q.Get("GroupName"), Network: q.Get("VpcId"), Tags: map[string]string{},
		Rules: []cloudmodel.Rule{{Egress: true, Protocol: "-1", FromPort: -1, ToPort: -1, CIDR: "0.0.0.0/0"}},
	}
	sameName := func(other cloudmodel.Group) bool { return strings.EqualFold(other.Name, group.Name) }
	switch {
	case group.Name == "" || q.Get("GroupDescription") == "" || strings.HasPrefix(group.Name, "sg-"),
		!textPattern.MatchString(group.Name) || !textPattern.MatchString(q.Get("GroupDescription")),
		q.Has("TagSpecification.1.Tag.1.Key") && q.Get("TagSpecification.1.ResourceType") != "security-group":
		return reply{}, cloudmodel.Refuse("InvalidParameterValue", "The name, description or tags are invalid.")
	case group.Network != VPC:
		return reply{}, cloudmodel.Refuse("InvalidVpcID.NotFound", "The vpc ID '"+group.Network+"' does not exist")
	case slices.ContainsFunc(tx.Groups(), sameName):
		return reply{}, cloudmodel.Refuse("InvalidGroup.Duplicate",
			"The security group '"+group.Name+"' already exists for VPC '"+VPC+"'")
	case len(tx.Groups()) >= tx.GroupLimits.Or(defaultLimits).Groups:
		return reply{}, cloudmodel.Refuse("SecurityGroupLimitExceeded",
			"The maximum number of security groups has been reached.")
	}
	if err := setTags(group.Tags, q.tags("TagSpecification.1.Tag")); err != nil {
		return reply{}, err
	}
	return reply{Return: true, GroupID: tx.PutGroup(group)}, nil
}

func noGroup(id string) error {
	return cloudmodel.Refuse("InvalidGroup.NotFound", "The security group '"+id+"' does not exist")
}

type groupEdit func(*cloudmodel.Tx, cloudmodel.Group, query) error

func onGroup(edit groupEdit) func(*Simulator, *cloudmodel.Tx, query) (reply, error) {
	return func(_ *Simulator, tx *cloudmodel.Tx, q query) (reply, error) {
		group, exists := tx.Group(q.Get("GroupId"))
		if !exists {
			return reply{}, noGroup(q.Get("GroupId"))
		}
		return reply{Return: true}, edit(tx, group, q)
	}
}

func deleteGroup(tx *cloudmodel.Tx, group cloudmodel.Group, _ query) error {
	if tx.InUse(group) {
		return cloudmodel.Refuse("DependencyViolation", "resource "+group.ID+" has a dependent object")
	}
	tx.DeleteGroup(group.ID)
	return nil
}

func authorize(tx *cloudmodel.Tx, group cloudmodel.Group, q query) error {
	var rules []cloudmodel.Rule
	for n := 1; q.Has(fmt.Sprintf("IpPermissions.%d.IpProtocol", n)); n++ {
		get := func(field string) string { return q.Get(fmt.Sprintf("IpPermissions.%d.%s", n, field)) }
		from, fromErr := strconv.ParseInt(get("FromPort"), 10, 32)
		to, toErr := strconv.ParseInt(get("ToPort"), 10, 32)
		source, sourceErr := netip.ParsePrefix(get("IpRanges.1.CidrIp"))
		description := get("IpRanges.1.Description")
		known := slices.Contains([]string{"tcp", "udp", "icmp"}, get("IpProtocol"))
		if errors.Join(fromErr, toErr, sourceErr) != nil || from > to || !known ||
			!textPattern.MatchString(description) {
			return cloudmodel.Refuse("InvalidParameterValue", "A permission is invalid.")
		}
		rules = append(rules, cloudmodel.Rule{
			Protocol: get("IpProtocol"), FromPort: int32(from), ToPort: int32(to), CIDR: source.Masked().String(),
			Description: description,
		})
	}
	switch err := tx.AddRules(group, rules, tx.GroupLimits.Or(defaultLimits).RulesPerGroup); {
	case errors.Is(err, cloudmodel.ErrDuplicateRule):
		return cloudmodel.Refuse("InvalidPermission.Duplicate", "the specified rule already exists")
	case err != nil:
		return cloudmodel.Refuse("RulesPerSecurityGroupLimitExceeded",
			"The maximum number of rules per security group has been reached.")
	}
	return nil
}

func findRule(group cloudmodel.Group, id string, egress bool) (int, error) {
	at := slices.IndexFunc(group.Rules, func(r cloudmodel.Rule) bool { return r.ID == id && r.Egress == egress })
	if at < 0 {
		return at, cloudmodel.Refuse("InvalidSecurityGroupRuleId.NotFound",
			"The security group rule ID '"+id+"' does not exist")
	}
	return at, nil
}

func revoke(egress bool) groupEdit {
	return func(tx *cloudmodel.Tx, group cloudmodel.Group, q query) error {
		for _, id := range q.list("SecurityGroupRuleId") {
			at, err := findRule(group, id, egress)
			if err != nil {
				return err
			}
			group.Rules = slices.Delete(group.Rules, at, at+1)
		}
		tx.PutGroup(group)
		return nil
	}
}

func describeRule(tx *cloudmodel.Tx, group cloudmodel.Group, q query) error {
	at, err := findRule(group, q.Get("SecurityGroupRuleDescription.1.SecurityGroupRuleId"), false)
	if err == nil {
		group.Rules[at].Description = q.Get("SecurityGroupRuleDescription.1.Description")
		tx.PutGroup(group)
	}
	return err
}

// modifyInterface replaces the whole list, whatever it has become.
func (*Simulator) modifyInterface(tx *cloudmodel.Tx, q query) (reply, error) {
	eni, groups := q.Get("NetworkInterfaceId"), q.list("SecurityGroupId")
	detached := slices.ContainsFunc(tx.DetachedInterfaces(), func(i cloudmodel.Interface) bool { return i.ID == eni })
	switch _, _, err := target(tx, q); {
	case err != nil && !detached:
		return reply{}, err
	case len(groups) == 0:
		return reply{}, cloudmodel.Refuse("InvalidParameterCombination", "No attributes specified.")
	case len(groups) > tx.GroupLimits.Or(defaultLimits).GroupsPerInterface:
		return reply{}, cloudmodel.Refuse("SecurityGroupsPerInterfaceLimitExceeded",
			"The maximum number of security groups per interface has been reached.")
	}
	for _, id := range groups {
		if _, exists := tx.Group(id); !exists {
			return reply{}, noGroup(id)
		}
	}
	tx.SetGroupsOn(eni, groups)
	return reply{Return: true}, nil
}
