package plan

import (
	"context"
	"slices"
	"strings"

	"externalip.dev/operator/pkg/provider"
)

func (c *memoryCloud) CreateVPCRule(_ context.Context, rule provider.Group) error {
	c.putVPCRule(rule.ID, &rule)
	return nil
}

func (c *memoryCloud) UpdateVPCRule(_ context.Context, rule provider.Group) error {
	c.putVPCRule(rule.ID, &rule)
	return nil
}

func (c *memoryCloud) DeleteVPCRule(_ context.Context, name string) error {
	c.putVPCRule(name, nil)
	return nil
}

// putVPCRule notes the traffic and the destinations that a rule gains and loses. nil deletes it.
func (c *memoryCloud) putVPCRule(name string, rule *provider.Group) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, current := c.security.groups[name], provider.Group{}
	delete(c.security.groups, name)
	if rule != nil {
		current, c.security.groups[name] = *rule, *rule
	}
	c.security.askedGroups.Insert(name)
	before := len(c.journal.actions)
	c.noteGains(AddRule, name, old, current)
	c.noteGains(RemoveRule, name, current, old)
	if len(c.journal.actions) == before {
		c.journal.changedGroup(DescribeRule, name, "undoes a change by hand")
	}
}

// noteGains notes what to lets in and from does not.
func (c *memoryCloud) noteGains(verb Verb, name string, from, to provider.Group) {
	for _, rule := range to.Rules {
		destinations := slices.Clone(to.Destinations)
		if slices.ContainsFunc(from.Rules, func(had provider.Rule) bool { return had.Traffic == rule.Traffic }) {
			destinations = slices.DeleteFunc(destinations, func(ip string) bool {
				return slices.Contains(from.Destinations, ip)
			})
		}
		if len(destinations) > 0 {
			c.journal.changedGroup(verb, name, rule.String()+" to "+strings.Join(destinations, ", "))
		}
	}
}
