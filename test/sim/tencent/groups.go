package tencent

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"externalip.dev/operator/internal/cloudmodel"
)

const (
	maxGroupName   = 60
	maxDescription = 100
)

var defaultLimits = cloudmodel.GroupLimits{Groups: 50, RulesPerGroup: 100, GroupsPerInterface: 5}

func init() {
	add := func(name string, operation cloudmodel.Operation, perSecond int, serve handler) {
		action := actions[name]
		action.operation, action.perSecond, action.serve = operation, perSecond, serve
		actions[name] = action
	}
	add("vpc/DescribeSecurityGroups", cloudmodel.OpGroups, 100, strictly((*Simulator).describeGroups))
	add("vpc/DescribeSecurityGroupPolicies", cloudmodel.OpGroups, 100, strictly((*Simulator).describePolicies))
	add("vpc/CreateSecurityGroup", cloudmodel.OpEditGroup, 100, strictly((*Simulator).createGroup))
	add("vpc/DeleteSecurityGroup", cloudmodel.OpEditGroup, 100, strictly((*Simulator).deleteGroup))
	add("vpc/CreateSecurityGroupPolicies", cloudmodel.OpEditGroup, 100, onPolicies(createPolicies))
	add("vpc/DeleteSecurityGroupPolicies", cloudmodel.OpEditGroup, 100, onPolicies(deletePolicies))
	add("vpc/ReplaceSecurityGroupPolicy", cloudmodel.OpEditGroup, 100, onPolicies(replacePolicy))
	add("cvm/AssociateSecurityGroups", cloudmodel.OpAttach, 10, bindGroup(true))
	add("cvm/DisassociateSecurityGroups", cloudmodel.OpAttach, 10, bindGroup(false))
}

type groupJSON struct {
	ID     string `json:"SecurityGroupId"`
	Name   string `json:"SecurityGroupName"`
	TagSet []tag
}

type policyJSON struct {
	PolicyIndex                                          *int
	Protocol, Port, CidrBlock, Action, PolicyDescription string
}

type policySetJSON struct {
	Version         string
	Ingress, Egress []policyJSON
}

type groupRequest struct {
	ID string `json:"SecurityGroupId"`
}

func noGroup() error {
	return cloudmodel.Refuse("ResourceNotFound", "The security group does not exist.")
}

func (*Simulator) describeGroups(tx *cloudmodel.Tx, request struct{ Offset, Limit string }) (reply, error) {
	offset, offsetErr := strconv.Atoi(cmp.Or(request.Offset, "0"))
	limit, limitErr := strconv.Atoi(cmp.Or(request.Limit, "20"))
	if offsetErr != nil || limitErr != nil || limit > maxPage {
		return reply{}, cloudmodel.Refuse("InvalidParameterValue.Range", "Offset or Limit is out of range.")
	}
	groups := tx.VisibleGroups()
	answer := reply{TotalCount: new(len(groups))}
	for _, group := range groups[min(offset, len(groups)):min(offset+limit, len(groups))] {
		item := groupJSON{ID: group.ID, Name: group.Name}
		for key, value := range group.Tags {
			item.TagSet = append(item.TagSet, tag{key, value})
		}
		answer.SecurityGroupSet = append(answer.SecurityGroupSet, item)
	}
	return answer, nil
}

func (*Simulator) describePolicies(tx *cloudmodel.Tx, request groupRequest) (reply, error) {
	for _, group := range tx.VisibleGroups() {
		if group.ID == request.ID {
			return reply{SecurityGroupPolicySet: &policySetJSON{
				strconv.Itoa(group.Version), toPolicies(group.Direction(false)), toPolicies(group.Direction(true)),
			}}, nil
		}
	}
	return reply{}, noGroup()
}

// toPolicies gives the protocol in lower case, as the API does.
func toPolicies(rules []cloudmodel.Rule) (policies []policyJSON) {
	for i, rule := range rules {
		policy := policyJSON{&i, rule.Protocol, fmt.Sprint(rule.FromPort), rule.CIDR, "ACCEPT", rule.Description}
		if rule.FromPort < 0 {
			policy.Port = "ALL"
		} else if rule.ToPort != rule.FromPort {
			policy.Port += fmt.Sprint("-", rule.ToPort)
		}
		if rule.Drop {
			policy.Action = "DROP"
		}
		policies = append(policies, policy)
	}
	return policies
}

type createGroupRequest struct {
	GroupName, GroupDescription string
	Tags                        []tag
}

// createGroup takes a name that another group has.
func (s *Simulator) createGroup(tx *cloudmodel.Tx, request createGroupRequest) (reply, error) {
	switch {
	case request.GroupName == "" || request.GroupDescription == "":
		return reply{}, cloudmodel.Refuse("MissingParameter", "GroupName and GroupDescription are required.")
	case len(request.GroupName) > maxGroupName || len(request.GroupDescription) > maxDescription:
		return reply{}, cloudmodel.Refuse("InvalidParameterValue.TooLong", "The name or description is too long.")
	case len(tx.Groups()) >= tx.GroupLimits.Or(defaultLimits).Groups:
		return reply{}, cloudmodel.Refuse("LimitExceeded", "The quota of security groups is reached.")
	}
	group := cloudmodel.Group{Name: request.GroupName, Tags: map[string]string{}}
	for _, pair := range request.Tags {
		if err := s.checkPair(pair); err != nil {
			return reply{}, err
		}
		if s.TagsMustExist && !s.hasPair(pair) {
			return reply{}, cloudmodel.Refuse("InvalidParameterValue.TagNotExisted", "The tag does not exist.")
		}
		group.Tags[pair.Key] = pair.Value
	}
	return reply{SecurityGroup: &groupJSON{tx.PutGroup(group), group.Name, request.Tags}}, nil
}

func (*Simulator) deleteGroup(tx *cloudmodel.Tx, request groupRequest) (reply, error) {
	group, exists := tx.Group(request.ID)
	switch {
	case !exists:
		return reply{}, noGroup()
	case tx.InUse(group):
		return reply{}, cloudmodel.Refuse("ResourceInUse", "The security group is in use.")
	}
	tx.DeleteGroup(group.ID)
	return reply{}, nil
}

type policiesRequest struct {
	ID                     string `json:"SecurityGroupId"`
	SecurityGroupPolicySet policySetJSON
}

func onPolicies(edit func(*cloudmodel.Tx, cloudmodel.Group, policySetJSON) error) handler {
	return strictly(func(_ *Simulator, tx *cloudmodel.Tx, request policiesRequest) (reply, error) {
		group, exists := tx.Group(request.ID)
		set := request.SecurityGroupPolicySet
		switch {
		case !exists:
			return reply{}, noGroup()
		case (len(set.Ingress) == 0) == (len(set.Egress) == 0):
			return reply{}, cloudmodel.Refuse("InvalidParameter.Coexist", "A request takes one direction.")
		case set.Version != "" && set.Version != strconv.Itoa(group.Version):
			return reply{}, cloudmodel.Refuse("UnsupportedOperation.VersionMismatch", "The version is not the latest.")
		}
		return reply{}, edit(tx, group, set)
	})
}

func parsePolicy(from policyJSON) (cloudmodel.Rule, error) {
	rule := cloudmodel.Rule{
		Protocol: strings.ToLower(from.Protocol), FromPort: -1, ToPort: -1, CIDR: from.CidrBlock,
		Drop: from.Action == "DROP", Description: from.PolicyDescription,
	}
	source, err := netip.ParsePrefix(from.CidrBlock)
	if source.Addr() == netip.IPv4Unspecified() {
		rule.CIDR = "0.0.0.0/0" // The API takes any 0.0.0.0/N for this.
	}
	if rule.Protocol == "tcp" || rule.Protocol == "udp" {
		first, last, _ := strings.Cut(from.Port, "-")
		_, portErr := fmt.Sscan(first+" "+cmp.Or(last, first), &rule.FromPort, &rule.ToPort)
		err = errors.Join(err, portErr)
	} else if rule.Protocol != "icmp" || from.Port != "" {
		err = errors.ErrUnsupported
	}
	if err != nil || !rule.Drop && from.Action != "ACCEPT" ||
		utf8.RuneCountInString(rule.Description) > maxDescription {
		return rule, cloudmodel.Refuse("InvalidParameterValue", "A policy is invalid.")
	}
	return rule, nil
}

func createPolicies(tx *cloudmodel.Tx, group cloudmodel.Group, set policySetJSON) error {
	var rules []cloudmodel.Rule
	for _, policy := range slices.Concat(set.Ingress, set.Egress) {
		rule, err := parsePolicy(policy)
		if err != nil {
			return err
		}
		rule.Egress = len(set.Egress) > 0
		rules = append(rules, rule)
	}
	switch err := tx.AddRules(group, rules, tx.GroupLimits.Or(defaultLimits).RulesPerGroup); {
	case errors.Is(err, cloudmodel.ErrDuplicateRule):
		return cloudmodel.Refuse("UnsupportedOperation.DuplicatePolicy", "The policy exists.")
	case err != nil:
		return cloudmodel.Refuse("LimitExceeded.SecurityGroupPolicySet", "The group has too many policies.")
	}
	return nil
}

// indexed returns the ids of the rules that a request names by their positions.
func indexed(group cloudmodel.Group, set policySetJSON) (ids []string, _ error) {
	rules := group.Direction(len(set.Egress) > 0)
	for _, policy := range slices.Concat(set.Ingress, set.Egress) {
		if policy.PolicyIndex == nil || *policy.PolicyIndex < 0 || *policy.PolicyIndex >= len(rules) {
			return nil, cloudmodel.Refuse("InvalidParameterValue.Range", "PolicyIndex is out of range.")
		}
		ids = append(ids, rules[*policy.PolicyIndex].ID)
	}
	return ids, nil
}

func deletePolicies(tx *cloudmodel.Tx, group cloudmodel.Group, set policySetJSON) error {
	ids, err := indexed(group, set)
	if err == nil {
		group.Rules = slices.DeleteFunc(group.Rules, func(r cloudmodel.Rule) bool { return slices.Contains(ids, r.ID) })
		tx.PutGroup(group)
	}
	return err
}

func replacePolicy(tx *cloudmodel.Tx, group cloudmodel.Group, set policySetJSON) error {
	ids, indexErr := indexed(group, set)
	rule, err := parsePolicy(slices.Concat(set.Ingress, set.Egress)[0])
	if err := cmp.Or(indexErr, err); err != nil {
		return err
	}
	rule.ID, rule.Egress = ids[0], len(set.Egress) > 0
	group.Rules[slices.IndexFunc(group.Rules, func(r cloudmodel.Rule) bool { return r.ID == rule.ID })] = rule
	tx.PutGroup(group)
	return nil
}

type bindGroupRequest struct {
	GroupIDs    []string `json:"SecurityGroupIds"`
	InstanceIDs []string `json:"InstanceIds"`
}

// bindGroup adds one group to an instance's primary interface, or removes it.
func bindGroup(attach bool) handler {
	return strictly(func(_ *Simulator, tx *cloudmodel.Tx, request bindGroupRequest) (reply, error) {
		group, exists := tx.Group(only(request.GroupIDs))
		instance, running := tx.Instance(only(request.InstanceIDs))
		if !exists {
			return reply{}, cloudmodel.Refuse("InvalidSecurityGroupId.NotFound", "The security group does not exist.")
		} else if !running {
			return reply{}, cloudmodel.Refuse("InvalidInstanceId.NotFound", "The instance does not exist.")
		}
		primary := instance.Interfaces[0].ID
		groups := slices.DeleteFunc(tx.GroupsOn(primary, time.Now()), func(id string) bool { return id == group.ID })
		if attach {
			groups = slices.Insert(groups, 0, group.ID)
		}
		switch {
		case len(groups) == 0:
			return reply{}, cloudmodel.Refuse("SecGroupActionFailure", "An instance must keep one security group.")
		case attach && len(groups) > tx.GroupLimits.Or(defaultLimits).GroupsPerInterface:
			return reply{}, cloudmodel.Refuse("LimitExceeded.AssociateUSGLimitExceeded",
				"The instance has too many security groups.")
		case !tx.Doomed:
			tx.SetGroupsOn(primary, groups)
		}
		return reply{}, nil
	})
}
