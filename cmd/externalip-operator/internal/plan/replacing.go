package plan

import (
	"context"
	"slices"
	"strings"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// replacingCloud is the copy of a cloud in which addresses replace ephemeral IPs, and firewalls are VPC rules.
type replacingCloud struct{ *memoryCloud }

var (
	_ provider.Replacer      = replacingCloud{}
	_ provider.VPCFirewaller = replacingCloud{}
)

func (c replacingCloud) ValidateLabels(tags map[string]string) error {
	if labeller, ok := c.CloudReader.(provider.Labeller); ok {
		return labeller.ValidateLabels(tags)
	}
	return nil
}

// newEphemeralIP stands for an IP that the cloud would choose.
const newEphemeralIP = "a new ephemeral IP"

func (c replacingCloud) setPublicIP(instanceID string, deviceIndex int32, public provider.PublicIP) {
	c.mu.Lock()
	defer c.mu.Unlock()
	instance, read := c.instances[instanceID]
	if !read {
		return
	}
	instance.Interfaces = slices.Clone(instance.Interfaces)
	for i := range instance.Interfaces {
		if instance.Interfaces[i].DeviceIndex == deviceIndex {
			instance.Interfaces[i].Public = public
		}
	}
	c.instances[instanceID] = instance
}

// RemoveEphemeralIP is no action of its own: the binding that follows says what it replaces.
func (c replacingCloud) RemoveEphemeralIP(_ context.Context, instanceID string, from provider.Interface) error {
	c.setPublicIP(instanceID, from.DeviceIndex, provider.PublicIP{})
	return nil
}

func (c replacingCloud) AddEphemeralIP(_ context.Context, instanceID string, to provider.Interface, tier string) error {
	c.setPublicIP(instanceID, to.DeviceIndex, provider.PublicIP{IP: newEphemeralIP, EphemeralTier: tier})
	return nil
}

func (c replacingCloud) Associate(
	ctx context.Context, address provider.Address, instance provider.Instance, options v1alpha1.CloudOptions,
) (provider.Address, error) {
	return c.Replace(ctx, address, instance, options, "")
}

func (c replacingCloud) Replace(
	ctx context.Context, seen provider.Address, instance provider.Instance, options v1alpha1.CloudOptions, tier string,
) (provider.Address, error) {
	if address, err := c.memoryCloud.Associate(ctx, seen, instance, options); err != nil {
		return address, err
	}
	c.setPublicIP(instance.ID, options.DeviceIndex(), provider.PublicIP{IP: seen.IP})
	return c.edit(seen.ID, func(address *provider.Address) error {
		address.Association.DeviceIndex, address.Association.ReplacedTier = options.DeviceIndex(), tier
		return nil
	})
}

func (c replacingCloud) Disassociate(ctx context.Context, seen provider.Address) (provider.Address, error) {
	at := seen.Association
	if _, err := c.Instances(ctx, []string{at.InstanceID}); err != nil { // A later first read would show the address.
		return seen, err
	}
	address, err := c.memoryCloud.Disassociate(ctx, seen)
	if err != nil {
		return address, err
	}
	c.setPublicIP(at.InstanceID, at.DeviceIndex, provider.PublicIP{})
	if action := c.journal.unbinds[seen.ID]; at.ReplacedTier != "" {
		action.Detail = action.Node + " gets " + newEphemeralIP
	}
	return address, nil
}

func (c replacingCloud) CreateVPCRule(_ context.Context, rule provider.Group) error {
	c.putVPCRule(rule.ID, &rule)
	return nil
}

func (c replacingCloud) UpdateVPCRule(_ context.Context, rule provider.Group) error {
	c.putVPCRule(rule.ID, &rule)
	return nil
}

func (c replacingCloud) DeleteVPCRule(_ context.Context, name string) error {
	c.putVPCRule(name, nil)
	return nil
}

// putVPCRule notes the traffic and the destinations that a rule gains and loses. nil deletes it.
func (c replacingCloud) putVPCRule(name string, rule *provider.Group) {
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
func (c replacingCloud) noteGains(verb Verb, name string, from, to provider.Group) {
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
