package inventory

import (
	"context"
	"maps"
	"slices"

	"externalip.dev/operator/pkg/provider"
)

// CreateGroup creates a security group with this name, network and tags.
type CreateGroup provider.Group

func (CreateGroup) needs() needs { return editOf("") }

func (CreateGroup) read(ctx context.Context, inv *Inventory) error {
	if err := inv.accountMismatch(); err != nil {
		return err
	}
	known := slices.Collect(maps.Keys(inv.Groups.View().Groups))
	return inv.Groups.read(ctx, provider.GroupQuery{ClusterID: inv.options.ClusterID, IDs: known})
}

func (c CreateGroup) send(ctx context.Context, inv *Inventory) Result {
	group := provider.Group(c)
	return inv.Groups.edit(ctx, func() (_ string, err error) {
		group.ID, err = inv.parts.SecurityGroups.CreateGroup(ctx, group)
		return group.ID, err
	}, func(e *groupEntry) {
		e.Group, e.Exists, e.Listed = group, true, true
		e.pending.add(wholeGroup, inv.timing, func(read *provider.Group) bool {
			return read != nil && read.FirewallIn(inv.options.ClusterID) != ""
		})
	})
}

// DeleteGroup deletes a security group.
type DeleteGroup struct{ ID string }

func (c DeleteGroup) needs() needs { return editOf(c.ID) }

func (c DeleteGroup) read(ctx context.Context, inv *Inventory) error {
	return inv.verifyGroup(ctx, c.ID)
}

func (c DeleteGroup) send(ctx context.Context, inv *Inventory) Result {
	return inv.Groups.edit(ctx, func() (string, error) {
		return c.ID, inv.parts.SecurityGroups.DeleteGroup(ctx, c.ID)
	}, func(e *groupEntry) {
		clear(e.pending)
		e.pending.add(wholeGroup, inv.timing, func(read *provider.Group) bool { return read == nil })
	})
}

// AddRules adds rules to a security group, which is as the decision saw it.
type AddRules struct {
	Group provider.Group
	Rules []provider.Rule
}

func (c AddRules) needs() needs { return editOf(c.Group.ID) }

func (c AddRules) read(ctx context.Context, inv *Inventory) error {
	return inv.verifyGroup(ctx, c.Group.ID)
}

func (c AddRules) send(ctx context.Context, inv *Inventory) Result {
	return inv.Groups.edit(ctx, func() (string, error) {
		return c.Group.ID, inv.parts.SecurityGroups.AddRules(ctx, c.Group, c.Rules)
	}, inv.Groups.expectRules(true, c.Rules...))
}

// RemoveRules removes rules as they were read with their group.
type RemoveRules AddRules

func (c RemoveRules) needs() needs { return editOf(c.Group.ID) }

func (c RemoveRules) read(ctx context.Context, inv *Inventory) error {
	return inv.verifyGroup(ctx, c.Group.ID)
}

func (c RemoveRules) send(ctx context.Context, inv *Inventory) Result {
	return inv.Groups.edit(ctx, func() (string, error) {
		return c.Group.ID, inv.parts.SecurityGroups.RemoveRules(ctx, c.Group, c.Rules)
	}, inv.Groups.expectRules(false, c.Rules...))
}

// DescribeRule gives a rule a new description.
type DescribeRule struct {
	Group provider.Group
	Rule  provider.Rule
}

func (c DescribeRule) needs() needs { return editOf(c.Group.ID) }

func (c DescribeRule) read(ctx context.Context, inv *Inventory) error {
	return inv.verifyGroup(ctx, c.Group.ID)
}

func (c DescribeRule) send(ctx context.Context, inv *Inventory) Result {
	return inv.Groups.edit(ctx, func() (string, error) {
		return c.Group.ID, inv.parts.SecurityGroups.DescribeRule(ctx, c.Group, c.Rule)
	}, inv.Groups.expectRules(true, c.Rule))
}

func editOf(groupID string) needs { return needs{turn: provider.OpEditGroup, lock: groupID} }

func (inv *Inventory) verifyGroup(ctx context.Context, id string) error {
	if err := inv.accountMismatch(); err != nil {
		return err
	}
	return inv.Groups.Refresh(ctx, id)
}

// edit makes a call that returns the id of the group which it changes. accepted notes what reads must show of it.
func (g *Groups) edit(ctx context.Context, call func() (string, error), accepted func(*groupEntry)) Result {
	var id string
	if err := g.calls.write(ctx, provider.OpEditGroup, nil, func() (err error) {
		id, err = call()
		return err
	}); err != nil {
		return Result{Err: err}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	e := g.entry(id)
	e.Settling, e.readAt = true, g.timing.Now()
	accepted(e)
	return Result{}
}

// expectRules returns the note that reads must show these rules, or must not.
func (g *Groups) expectRules(present bool, rules ...provider.Rule) func(*groupEntry) {
	return func(e *groupEntry) {
		for _, rule := range rules {
			same := func(other provider.Rule) bool {
				return other.Traffic == rule.Traffic && other.Description == rule.Description
			}
			e.pending.add(rule.Traffic, g.timing, func(read *provider.Group) bool {
				return read != nil && slices.ContainsFunc(read.Rules, same) == present
			})
		}
	}
}
