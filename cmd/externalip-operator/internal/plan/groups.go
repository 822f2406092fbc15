package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/pkg/provider"
)

// groupCopy has the security groups of a memoryCloud. Each part is read from the real cloud when it is first asked
// for, so that a plan without firewalls needs no permission for them.
type groupCopy struct {
	// These read the real cloud. The second is nil where the groups are VPC rules.
	firewalls   provider.Firewalls
	attachments provider.Attachments

	groups     map[string]provider.Group
	interfaces map[string]provider.NetworkInterface
	// The sets have what the real cloud has been asked: for a cluster or group, for the interfaces in a group, and
	// for those of an instance.
	askedGroups, askedIn, askedOf sets.Set[string]
	created                       int
}

func newGroupCopy() groupCopy {
	return groupCopy{
		groups: map[string]provider.Group{}, interfaces: map[string]provider.NetworkInterface{},
		askedGroups: sets.New(""), askedIn: sets.New[string](), askedOf: sets.New[string](),
	}
}

func (c *memoryCloud) ManagedByKarpenter(node *corev1.Node) bool {
	return c.security.attachments.ManagedByKarpenter(node)
}

func (*memoryCloud) CheckFirewalls(context.Context, provider.CheckRequest) []provider.Finding {
	return nil
}

func (*memoryCloud) CheckRules(context.Context, string) []provider.Finding { return nil }

// readGroups runs a read of the real cloud. A failure ends the plan.
func (c *memoryCloud) readGroups(read func() error) error {
	err := retry.OnError(readBackoff, isThrottled, read)
	if err != nil {
		c.readErr = cmp.Or(c.readErr, fmt.Errorf("cannot read the cloud's security groups: %w", err))
	}
	return err
}

func (c *memoryCloud) Groups(ctx context.Context, query provider.GroupQuery) (found []provider.Group, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	copied := &c.security
	if !copied.askedGroups.Has(query.ClusterID) || !copied.askedGroups.HasAll(query.IDs...) {
		err = c.readGroups(func() error {
			groups, err := copied.firewalls.Groups(ctx, query)
			for _, group := range groups {
				if !copied.askedGroups.Has(group.ID) && !group.Absent {
					group.Progress = provider.Progress{} // Nothing in the copy would end an operation.
					copied.groups[group.ID] = group
				}
				copied.askedGroups.Insert(group.ID)
			}
			return err
		})
		copied.askedGroups.Insert(query.ClusterID).Insert(query.IDs...)
	}
	for _, id := range slices.Sorted(maps.Keys(copied.groups)) {
		group := copied.groups[id]
		if untagged := len(group.Tags) == 0 && len(group.Destinations) > 0; query.Matches(group) || untagged {
			found = append(found, group)
		}
	}
	return found, err
}

func (c *memoryCloud) InterfacesOf(ctx context.Context, ids []string) ([]provider.NetworkInterface, error) {
	return c.interfaces(ctx, c.security.attachments.InterfacesOf, c.security.askedOf, ids,
		func(nic provider.NetworkInterface) bool { return slices.Contains(ids, nic.InstanceID) })
}

func (c *memoryCloud) InterfacesIn(ctx context.Context, ids []string) ([]provider.NetworkInterface, error) {
	return c.interfaces(ctx, c.security.attachments.InterfacesIn, c.security.askedIn, ids,
		func(nic provider.NetworkInterface) bool { return slices.ContainsFunc(ids, nic.Has) })
}

func (c *memoryCloud) interfaces(
	ctx context.Context, read func(context.Context, []string) ([]provider.NetworkInterface, error),
	asked sets.Set[string], ids []string, matches func(provider.NetworkInterface) bool,
) (found []provider.NetworkInterface, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if unread := sets.List(sets.New(ids...).Difference(asked)); len(unread) > 0 {
		err = c.readGroups(func() error {
			interfaces, err := read(ctx, unread)
			for _, nic := range interfaces {
				if _, copied := c.security.interfaces[nic.ID]; !copied {
					c.security.interfaces[nic.ID] = nic
				}
			}
			return err
		})
		asked.Insert(unread...)
	}
	for _, nic := range c.security.interfaces {
		if matches(nic) {
			found = append(found, nic)
		}
	}
	return found, err
}

func (c *memoryCloud) CreateGroup(_ context.Context, group provider.Group) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.security.created++
	group.ID = fmt.Sprintf("new-group-%d", c.security.created)
	c.security.groups[group.ID] = group
	c.security.askedGroups.Insert(group.ID)
	c.security.askedIn.Insert(group.ID)
	c.journal.changedGroup(CreateGroup, group.ID, group.Name)
	return group.ID, nil
}

func (c *memoryCloud) DeleteGroup(_ context.Context, id string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.security.groups, id)
	c.journal.changedGroup(DeleteGroup, id, "")
	return nil
}

// editRules drops the rules for the same traffic, and puts the new ones in unless the verb is RemoveRule.
func (c *memoryCloud) editRules(verb Verb, id string, rules ...provider.Rule) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	group := c.security.groups[id]
	for _, rule := range rules {
		group.Rules = slices.DeleteFunc(slices.Clone(group.Rules), func(old provider.Rule) bool {
			return old.Traffic == rule.Traffic
		})
		if verb != RemoveRule {
			group.Rules = append(group.Rules, rule)
		}
		c.journal.changedGroup(verb, id, rule.String())
	}
	c.security.groups[id] = group
	return nil
}

func (c *memoryCloud) AddRules(_ context.Context, group provider.Group, rules []provider.Rule) error {
	return c.editRules(AddRule, group.ID, rules...)
}

func (c *memoryCloud) RemoveRules(_ context.Context, group provider.Group, rules []provider.Rule) error {
	return c.editRules(RemoveRule, group.ID, rules...)
}

func (c *memoryCloud) DescribeRule(_ context.Context, group provider.Group, rule provider.Rule) error {
	return c.editRules(DescribeRule, group.ID, rule)
}

func (c *memoryCloud) Attach(_ context.Context, to provider.NetworkInterface, groupID string) error {
	return c.setAttached(Attach, to, groupID)
}

func (c *memoryCloud) Detach(_ context.Context, from provider.NetworkInterface, groupID string) error {
	return c.setAttached(Detach, from, groupID)
}

func (c *memoryCloud) setAttached(verb Verb, nic provider.NetworkInterface, groupID string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.security.interfaces[nic.ID] = c.security.interfaces[nic.ID].With(groupID, verb == Attach)
	c.journal.changedGroup(verb, groupID, "").Node = c.journal.nodeOn(nic.InstanceID).name
	return nil
}

func (j *journal) changedGroup(verb Verb, groupID, detail string) *Action {
	action := j.add(verb, provider.Address{})
	action.Firewall, action.GroupID, action.Detail = j.firewall, groupID, detail
	return action
}

func (s *simulation) reconcileFirewall(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	s.journal.firewall = request.Name
	return s.Firewall.Reconcile(ctx, request)
}
