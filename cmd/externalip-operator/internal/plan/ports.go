package plan

import (
	"maps"
	"net/netip"
	"slices"

	"externalip.dev/operator/pkg/provider"
)

// ClosedPort is traffic that a working node would no longer let in.
type ClosedPort struct {
	Node    string `json:"node"`
	Traffic string `json:"traffic"`
}

// closedPorts compares the ends of two simulations. It sees only the groups of the cluster's firewalls.
func closedPorts(before, after *simulation) (closed []ClosedPort) {
	was, is := before.cloud.openTraffic(), after.cloud.openTraffic()
	for _, instance := range slices.Sorted(maps.Keys(was)) {
		node := before.journal.nodeOn(instance)
		for _, traffic := range was[instance] {
			if node.working && !letsIn(is[instance], traffic) {
				closed = append(closed, ClosedPort{Node: node.name, Traffic: traffic.String()})
			}
		}
	}
	return slices.Compact(closed)
}

// openTraffic returns what the copy's groups let in, by instance.
func (c *memoryCloud) openTraffic() map[string][]provider.Traffic {
	byGroup, byPrivateIP := map[string][]string{}, map[string]string{}
	for _, nic := range c.security.interfaces {
		for _, id := range nic.GroupIDs {
			byGroup[id] = append(byGroup[id], nic.InstanceID)
		}
	}
	for _, instance := range c.instances {
		for _, nic := range instance.Interfaces {
			byPrivateIP[nic.PrivateIP] = instance.ID
		}
	}
	open := map[string][]provider.Traffic{}
	for _, id := range slices.Sorted(maps.Keys(c.security.groups)) {
		group, instances := c.security.groups[id], byGroup[id]
		for _, ip := range group.Destinations {
			instances = append(instances, byPrivateIP[ip])
		}
		for _, instance := range instances {
			for _, rule := range group.Rules {
				if !rule.Egress && !rule.Deny {
					open[instance] = append(open[instance], rule.Traffic)
				}
			}
		}
	}
	return open
}

// letsIn reports whether rules cover each port of some traffic, from all of its sources.
func letsIn(rules []provider.Traffic, traffic provider.Traffic) bool {
	for port := traffic.FromPort; port <= traffic.ToPort; {
		at := slices.IndexFunc(rules, func(rule provider.Traffic) bool {
			return rule.Protocol == traffic.Protocol && rule.FromPort <= port && port <= rule.ToPort &&
				includes(rule.Peer, traffic.Peer)
		})
		if at < 0 {
			return false
		}
		port = rules[at].ToPort + 1
	}
	return true
}

func includes(peer, other string) bool {
	outer, outerErr := netip.ParsePrefix(peer)
	inner, innerErr := netip.ParsePrefix(other)
	return peer == other || outerErr == nil && innerErr == nil && outer.Bits() <= inner.Bits() && outer.Overlaps(inner)
}
