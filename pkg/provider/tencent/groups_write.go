package tencent

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"externalip.dev/operator/pkg/provider"
)

// CreateGroup makes a group with no rules, which lets nothing in or out.
func (c *cloud) CreateGroup(ctx context.Context, group provider.Group) (string, error) {
	body := createSecurityGroup{GroupName: group.Name, GroupDescription: "Managed by externalip-operator"}
	for _, key := range slices.Sorted(maps.Keys(group.Tags)) {
		body.Tags = append(body.Tags, addressTag{key, group.Tags[key]})
	}
	reply, err := call[createdSecurityGroup](ctx, c.client, body)
	if provider.CodeOf(err) == "InvalidParameterValue.TagNotExisted" {
		if err = c.createPairs(ctx, body.Tags); err == nil {
			reply, err = call[createdSecurityGroup](ctx, c.client, body)
		}
	}
	if err == nil && reply.SecurityGroup.ID == "" {
		err = &provider.Error{
			Kind: provider.OutcomeUnknown, Action: body.action().name, Message: "the reply names no group",
		}
	}
	return reply.SecurityGroup.ID, err
}

func (c *cloud) DeleteGroup(ctx context.Context, id string) error {
	return send(ctx, c.client, deleteSecurityGroup{id})
}

// AddRules appends, so that in a user's group every earlier rule still comes first.
func (c *cloud) AddRules(ctx context.Context, group provider.Group, rules []provider.Rule) error {
	body := createPolicies{ID: group.ID, Set: policySet{Version: group.Version}}
	for _, rule := range rules {
		body.Set.Ingress = append(body.Set.Ingress, toPolicy(rule))
	}
	return send(ctx, c.client, body)
}

func toPolicy(rule provider.Rule) policy {
	converted := policy{
		Protocol: string(rule.Protocol), CidrBlock: rule.Peer, Action: accept, PolicyDescription: rule.Description,
	}
	if rule.FromPort != provider.NoPort {
		converted.Port = fmt.Sprint(rule.FromPort)
	}
	if rule.ToPort != rule.FromPort {
		converted.Port += fmt.Sprint("-", rule.ToPort)
	}
	return converted
}

// positionOf fails unless the group has a version. Without one, a position might name somebody else's rule by now.
func positionOf(group provider.Group, rule provider.Rule) (*int, error) {
	position, err := strconv.Atoi(rule.ID)
	if err != nil || group.Version == "" {
		return nil, &provider.Error{
			Kind: provider.Rejected, Action: "changing " + group.ID, Message: "its rules were read without a version",
		}
	}
	return &position, nil
}

func (c *cloud) RemoveRules(ctx context.Context, group provider.Group, rules []provider.Rule) error {
	body := deletePolicies{ID: group.ID, Set: policySet{Version: group.Version}}
	for _, rule := range rules {
		position, err := positionOf(group, rule)
		if err != nil {
			return err
		}
		if rule.Egress {
			body.Set.Egress = append(body.Set.Egress, policy{PolicyIndex: position})
		} else {
			body.Set.Ingress = append(body.Set.Ingress, policy{PolicyIndex: position})
		}
	}
	return send(ctx, c.client, body)
}

func (c *cloud) DescribeRule(ctx context.Context, group provider.Group, rule provider.Rule) (err error) {
	changed := toPolicy(rule)
	if changed.PolicyIndex, err = positionOf(group, rule); err != nil {
		return err
	}
	return send(ctx, c.client, replacePolicy{group.ID, policySet{Version: group.Version, Ingress: []policy{changed}}})
}

func (c *cloud) Attach(ctx context.Context, to provider.NetworkInterface, groupID string) error {
	return send(ctx, c.client, associateSecurityGroups{[]string{groupID}, []string{to.InstanceID}})
}

func (c *cloud) Detach(ctx context.Context, from provider.NetworkInterface, groupID string) error {
	return send(ctx, c.client, disassociateSecurityGroups{[]string{groupID}, []string{from.InstanceID}})
}

// CheckFirewalls sends requests that name nothing, and so can change nothing. A denial proves that a permission is
// missing.
func (c *cloud) CheckFirewalls(ctx context.Context, _ provider.CheckRequest) (findings []provider.Finding) {
	for _, probe := range []request{
		describeSecurityGroups{Offset: "0", Limit: "1"}, describePolicies{}, describeInstanceGroups{Limit: 1},
		createSecurityGroup{}, deleteSecurityGroup{}, createPolicies{}, deletePolicies{}, replacePolicy{},
		associateSecurityGroups{}, disassociateSecurityGroups{},
	} {
		findings = append(findings, c.probe(ctx, probe))
	}
	return findings
}

func (*cloud) CheckRules(_ context.Context, groupID string) []provider.Finding {
	return []provider.Finding{{
		Subject: "changes to the rules of " + groupID, Verdict: provider.Untested,
		Detail: "the API has no dry run; if the policy limits its actions to certain groups, include this one",
	}}
}
