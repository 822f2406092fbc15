package tencent

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

const (
	accept  = "ACCEPT"
	maxPort = 65535
)

// ManagedByKarpenter is false, since Karpenter's provider for this cloud does not compare a node's groups.
func (*cloud) ManagedByKarpenter(*corev1.Node) bool { return false }

// Groups lists them all, which is one page at the usual quota. Filters could not express "tagged or named".
func (c *cloud) Groups(ctx context.Context, query provider.GroupQuery) (groups []provider.Group, _ error) {
	all, err := readPages(func(offset int) ([]securityGroup, int, error) {
		body := describeSecurityGroups{Offset: strconv.Itoa(offset), Limit: strconv.Itoa(pageSize)}
		page, err := call[securityGroupPage](ctx, c.client, body)
		return page.SecurityGroupSet, page.TotalCount, err
	})
	if err != nil {
		return nil, err
	}
	for _, from := range all {
		group := provider.Group{ID: from.ID, Name: from.Name, Tags: make(map[string]string, len(from.TagSet))}
		for _, tag := range from.TagSet {
			group.Tags[tag.Key] = tag.Value
		}
		if !query.Matches(group) {
			continue
		}
		reply, err := call[groupPolicies](ctx, c.client, describePolicies{group.ID})
		if provider.KindOf(err) == provider.NotFound {
			continue
		} else if err != nil {
			return nil, err
		}
		group.Version = reply.Set.Version
		group.Rules = append(toRules(reply.Set.Ingress, false), toRules(reply.Set.Egress, true)...)
		groups = append(groups, group)
	}
	return groups, nil
}

// readPages fails if the total changes between pages, since the offsets have shifted then.
func readPages[T any](read func(offset int) (page []T, total int, err error)) ([]T, error) {
	all, total, err := read(0)
	for err == nil && len(all) < total {
		page, current, pageErr := read(len(all))
		if all, err = append(all, page...), pageErr; err == nil && (current != total || len(page) == 0) {
			err = &provider.Error{Kind: provider.Busy, Action: "paging", Message: "the list changed while it was read"}
		}
	}
	return all, err
}

func toRules(policies []policy, egress bool) (rules []provider.Rule) {
	for position, from := range policies {
		traffic := provider.Traffic{
			Egress: egress, Deny: !strings.EqualFold(from.Action, accept),
			Protocol: v1alpha1.Protocol(strings.ToUpper(from.Protocol)),
			Peer:     cmp.Or(from.CidrBlock, from.Ipv6CidrBlock, from.PeerGroup, "a template"),
		}
		if ip, err := netip.ParseAddr(traffic.Peer); err == nil {
			traffic.Peer = netip.PrefixFrom(ip, ip.BitLen()).String()
		}
		rules = append(rules, provider.Rule{
			Traffic: withPorts(traffic, from.Port), Description: from.PolicyDescription,
			ID: strconv.Itoa(ptr.Deref(from.PolicyIndex, position)),
		})
	}
	return rules
}

func withPorts(traffic provider.Traffic, ports string) provider.Traffic {
	first, last, _ := strings.Cut(ports, "-")
	from, fromErr := strconv.ParseInt(first, 10, 32)
	to, toErr := strconv.ParseInt(cmp.Or(last, first), 10, 32)
	traffic.FromPort, traffic.ToPort = provider.NoPort, provider.NoPort
	if traffic.Protocol != v1alpha1.ProtocolTCP && traffic.Protocol != v1alpha1.ProtocolUDP {
		return traffic
	}
	switch {
	case strings.EqualFold(ports, "all"):
		traffic.FromPort, traffic.ToPort = 1, maxPort
	case fromErr == nil && toErr == nil:
		traffic.FromPort, traffic.ToPort = int32(from), int32(to)
	default:
		traffic.Protocol += v1alpha1.Protocol(" " + ports) // A list such as 80,443 equals none of our rules.
	}
	return traffic
}

func (c *cloud) InterfacesOf(ctx context.Context, instanceIDs []string) ([]provider.NetworkInterface, error) {
	ids := slices.DeleteFunc(slices.Clone(instanceIDs), func(id string) bool {
		return !describablePattern.MatchString(id)
	})
	if len(ids) == 0 {
		return nil, nil
	}
	return c.describeInterfaces(ctx, describeInstanceGroups{InstanceIDs: ids})
}

func (c *cloud) InterfacesIn(ctx context.Context, groupIDs []string) (found []provider.NetworkInterface, _ error) {
	const valuesPerFilter = 5
	for ids := range slices.Chunk(groupIDs, valuesPerFilter) {
		more, err := c.describeInterfaces(ctx, describeInstanceGroups{Filters: []filter{{"security-group-id", ids}}})
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// describeInterfaces reads instances, since that is what groups are attached to.
func (c *cloud) describeInterfaces(
	ctx context.Context, query describeInstanceGroups,
) ([]provider.NetworkInterface, error) {
	return readPages(func(offset int) (found []provider.NetworkInterface, total int, _ error) {
		query.Offset, query.Limit = offset, pageSize
		page, err := call[instanceGroupsPage](ctx, c.client, query)
		for _, instance := range page.InstanceSet {
			found = append(found,
				provider.NetworkInterface{ID: instance.ID, InstanceID: instance.ID, GroupIDs: instance.GroupIDs})
		}
		return found, page.TotalCount, err
	})
}
