package inventory

import (
	"context"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// editVPCRule makes a call whose Group is the rule as it is to be.
func (inv *Inventory) editVPCRule(ctx context.Context, call GroupCall) error {
	cloud, rule, deletes := inv.parts.VPCRules, call.Group, call.Action == v1alpha1.FirewallDeleteVPCRule
	err := inv.callPaced(ctx, provider.OpEditGroup, nil, func() error {
		switch {
		case deletes:
			return cloud.DeleteVPCRule(ctx, rule.ID)
		case call.Action == v1alpha1.FirewallCreateVPCRule:
			return cloud.CreateVPCRule(ctx, rule)
		}
		return cloud.UpdateVPCRule(ctx, rule)
	})
	if err != nil {
		return err
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	e := inv.groupEntry(rule.ID)
	e.Settling, e.Listed, e.readAt = true, true, inv.now()
	e.pending.add(provider.Traffic{}, inv.options.Timing, func(read *provider.Group) bool {
		if read == nil {
			return deletes
		}
		return read.Progress.Running() || read.Progress.Err != nil || !deletes && read.SameVPCRule(rule)
	})
	return nil
}
