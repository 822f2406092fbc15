package gcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/api/compute/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// A VPC rule has no labels, so its description ends with its tags.
const descriptionFormat = "%s (" + v1alpha1.TagCluster + "=%s " + v1alpha1.TagFirewall + "=%s)"

var descriptionPattern = regexp.MustCompile(
	`^(.*?) ?\(` + v1alpha1.TagCluster + `=(\S+) ` + v1alpha1.TagFirewall + `=(\S+)\)$`)

func (c *cloud) Groups(ctx context.Context, query provider.GroupQuery) (groups []provider.Group, _ error) {
	if c.ruleOperations.searchIsDue() {
		if err := c.search(ctx, c.ruleOperations, global); err != nil {
			return nil, err
		}
	}
	if _, err := c.poll(ctx, c.ruleOperations, anyOperation); err != nil {
		return nil, err
	}
	// It is taken before the list, which then shows whatever has ended.
	progress := c.ruleOperations.allProgress()
	byName, err := c.listRules(ctx)
	if err != nil {
		return nil, err
	}
	for name, last := range progress {
		if _, exists := byName[name]; !exists && (last.Running() || last.Err != nil) {
			byName[name] = provider.Group{ID: name, Name: name, VPCRule: provider.VPCRule{Absent: true}}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		group := byName[name]
		group.Progress = progress[name]
		if query.Matches(group) || query.ClusterID != "" && len(group.Tags) == 0 {
			groups = append(groups, group)
		}
	}
	return groups, nil
}

func (c *cloud) listRules(ctx context.Context) (map[string]provider.Group, error) {
	ctx, cancel := context.WithTimeout(ctx, provider.CallTimeout)
	defer cancel()
	byName := map[string]provider.Group{}
	err := c.api.listRules(ctx, `name eq "externalip-.*"`, func(page *compute.FirewallList) error {
		for _, rule := range page.Items {
			byName[rule.Name] = toGroup(rule)
		}
		return nil
	})
	return byName, classify("firewalls.list", err)
}

func toGroup(from *compute.Firewall) provider.Group {
	group := provider.Group{ID: from.Name, Name: from.Name, Network: networkOf(from.Network)}
	group.Destinations = slices.Sorted(slices.Values(from.DestinationRanges))
	selectors := slices.Concat(from.SourceTags, from.SourceServiceAccounts, from.TargetTags, from.TargetServiceAccounts)
	group.Altered = from.Disabled || len(selectors) > 0
	description := from.Description
	if match := descriptionPattern.FindStringSubmatch(description); match != nil {
		description = match[1]
		group.Tags = map[string]string{v1alpha1.TagCluster: match[2], v1alpha1.TagFirewall: match[3]}
	}
	for _, allowed := range from.Allowed {
		ranges := allowed.Ports
		if len(ranges) == 0 {
			ranges = []string{""}
		}
		for _, ports := range ranges {
			first, last, _ := strings.Cut(ports, "-")
			for _, source := range from.SourceRanges {
				group.Rules = append(group.Rules, provider.Rule{Description: description, Traffic: provider.Traffic{
					Protocol: v1alpha1.Protocol(strings.ToUpper(allowed.IPProtocol)), Peer: source,
					FromPort: toPort(first), ToPort: toPort(cmp.Or(last, first)),
				}})
			}
		}
	}
	return group
}

func toPort(text string) int32 {
	port, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return provider.NoPort
	}
	return int32(port)
}

func (c *cloud) toFirewall(w write, from provider.Group) (*compute.Firewall, error) {
	switch {
	case len(from.Destinations) == 0 || len(from.Rules) == 0:
		return nil, &provider.Error{Kind: provider.Rejected, Action: w.action,
			Message: from.Name + " has no source or no destination, which would stand for all"}
	case !strings.HasPrefix(from.Network, "projects/"+c.project+"/"):
		return nil, &provider.Error{Kind: provider.Rejected, Action: w.action,
			Message: from.Network + " is a Shared VPC, whose rules must be made by hand in its host project"}
	}
	to := &compute.Firewall{
		Name: from.Name, Network: from.Network, Direction: "INGRESS", DestinationRanges: from.Destinations,
		Description: strings.TrimSpace(fmt.Sprintf(descriptionFormat,
			from.Rules[0].Description, from.Tags[v1alpha1.TagCluster], from.Tags[v1alpha1.TagFirewall])),
	}
	for _, rule := range from.Rules {
		if !slices.Contains(to.SourceRanges, rule.Peer) {
			to.SourceRanges = append(to.SourceRanges, rule.Peer)
		}
		if rule.Peer == from.Rules[0].Peer { // Every source has the same ports.
			to.Allowed = append(to.Allowed, toAllowed(rule.Traffic))
		}
	}
	return to, nil
}

func toAllowed(traffic provider.Traffic) *compute.FirewallAllowed {
	allowed := &compute.FirewallAllowed{IPProtocol: strings.ToLower(string(traffic.Protocol))}
	if traffic.FromPort != traffic.ToPort {
		allowed.Ports = []string{fmt.Sprint(traffic.FromPort, "-", traffic.ToPort)}
	} else if traffic.FromPort != provider.NoPort {
		allowed.Ports = []string{fmt.Sprint(traffic.FromPort)}
	}
	return allowed
}

// ruleOperation has a request id of its own. Under that of an earlier call, other destinations would be ignored.
func ruleOperation(w write, name string) operation {
	return operation{write: w, ruleName: name, requestID: requestID(w, 0, rand.Text())}
}

func (c *cloud) CreateVPCRule(ctx context.Context, rule provider.Group) error {
	body, err := c.toFirewall(createRule, rule)
	if err != nil {
		return err
	}
	_, err = c.start(ctx, ruleOperation(createRule, rule.Name),
		func(ctx context.Context, id string) (*compute.Operation, error) {
			return c.api.insertRule(ctx, id, body)
		})
	return err
}

// UpdateVPCRule leaves the rule's priority and logging as they are.
func (c *cloud) UpdateVPCRule(ctx context.Context, rule provider.Group) error {
	body, err := c.toFirewall(updateRule, rule)
	if err != nil {
		return err
	}
	body.ForceSendFields = []string{
		"Disabled", "SourceTags", "SourceServiceAccounts", "TargetTags", "TargetServiceAccounts",
	}
	_, err = c.start(ctx, ruleOperation(updateRule, rule.Name),
		func(ctx context.Context, id string) (*compute.Operation, error) {
			return c.api.patchRule(ctx, id, body)
		})
	return err
}

func (c *cloud) DeleteVPCRule(ctx context.Context, name string) error {
	_, err := c.start(ctx, ruleOperation(deleteRule, name),
		func(ctx context.Context, id string) (*compute.Operation, error) {
			return c.api.deleteRule(ctx, id, name)
		})
	return err
}
