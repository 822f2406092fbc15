package inventory

import (
	"context"

	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
)

// SaveVPCRule creates or updates a VPC rule.
type SaveVPCRule struct {
	// Rule is as it is to be.
	Rule   provider.Group
	Create bool
}

func (c SaveVPCRule) needs() needs { return editOf(c.Rule.ID) }

func (c SaveVPCRule) read(ctx context.Context, inv *Inventory) error {
	return inv.verifyGroup(ctx, c.Rule.ID)
}

func (c SaveVPCRule) send(ctx context.Context, inv *Inventory) Result {
	call := inv.parts.VPCRules.UpdateVPCRule
	if c.Create {
		call = inv.parts.VPCRules.CreateVPCRule
	}
	return inv.Groups.edit(ctx, func() (string, error) { return c.Rule.ID, call(ctx, c.Rule) },
		inv.Groups.expectVPCRule(func(read *provider.Group) bool { return read != nil && read.SameVPCRule(c.Rule) }))
}

// DeleteVPCRule deletes a VPC rule.
type DeleteVPCRule struct{ Name string }

func (c DeleteVPCRule) needs() needs { return editOf(c.Name) }

func (c DeleteVPCRule) read(ctx context.Context, inv *Inventory) error {
	return inv.verifyGroup(ctx, c.Name)
}

func (c DeleteVPCRule) send(ctx context.Context, inv *Inventory) Result {
	return inv.Groups.edit(ctx, func() (string, error) { return c.Name, inv.parts.VPCRules.DeleteVPCRule(ctx, c.Name) },
		inv.Groups.expectVPCRule(func(read *provider.Group) bool { return read == nil }))
}

// expectVPCRule returns the note that reads must show a write as done, or its operation as running or failed.
func (g *Groups) expectVPCRule(done func(read *provider.Group) bool) func(*groupEntry) {
	return func(e *groupEntry) {
		e.Listed, e.unfinished = true, true
		e.pending.add(wholeGroup, g.timing, func(read *provider.Group) bool {
			return done(read) || read != nil && (read.Progress.Running() || read.Progress.Err != nil)
		})
	}
}

// followOperation lets the consistency window begin only when an operation has ended, however long that takes.
// Otherwise a rule that has just been created would count as absent, and could outlast its firewall.
func (e *groupEntry) followOperation(read *provider.Group, intervals timing.Timing) {
	running := read != nil && read.Progress.Running()
	if e.unfinished && !running && e.Absent && len(e.pending) == 0 { // An earlier leader may have been creating it.
		e.pending.add(wholeGroup, intervals, func(read *provider.Group) bool { return read != nil })
	}
	if e.unfinished || running {
		e.pending.renew(intervals)
	}
	e.unfinished = running
}
