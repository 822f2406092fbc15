package direct

import (
	"context"
	"slices"
	"time"

	"externalip.dev/operator/pkg/provider"
)

// GroupsOf returns the security groups or VPC rules whose tags name a cluster.
func (c Cloud) GroupsOf(ctx context.Context, clusterID string) (groups []provider.Group, _ error) {
	firewalls := c.Parts().Firewalls()
	if firewalls == nil {
		return nil, nil
	}
	err := c.Retry(ctx, func(ctx context.Context) (err error) {
		groups, err = firewalls.Groups(ctx, provider.GroupQuery{ClusterID: clusterID})
		return err
	})
	return slices.DeleteFunc(groups, func(g provider.Group) bool { return g.FirewallIn(clusterID) == "" }), err
}

// ChangeGroup is Change for a security group or a VPC rule. Both functions get the zero Group for one that is absent.
func (c Cloud) ChangeGroup(
	ctx context.Context, id string, shows func(provider.Group) bool, write func(context.Context, provider.Group) error,
) error {
	var sentAt time.Time
	return c.Until(ctx, func(ctx context.Context) (bool, error) {
		found, err := c.Parts().Firewalls().Groups(ctx, provider.GroupQuery{IDs: []string{id}})
		var (
			group    provider.Group
			progress provider.Progress
		)
		if len(found) > 0 {
			if progress = found[0].Progress; !found[0].Absent {
				group = found[0]
			}
		}
		switch {
		case err != nil || progress.Running():
			return false, err
		case shows(group):
			return true, nil
		case !sentAt.IsZero() && progress.Err != nil && !progress.EndedAt.Before(sentAt):
			sentAt = time.Time{}
			return false, progress.Err
		case !sentAt.IsZero():
			return false, nil
		}
		began := time.Now()
		if err = write(ctx, group); err == nil {
			sentAt = began
		}
		return false, err
	})
}

// DeleteGroup deletes a VPC rule, or a security group that is attached to nothing.
func (c Cloud) DeleteGroup(ctx context.Context, id string) error {
	absent := func(group provider.Group) bool { return group.ID == "" }
	return c.ChangeGroup(ctx, id, absent, func(ctx context.Context, _ provider.Group) error {
		if rules := c.Parts().VPCRules; rules != nil {
			return rules.DeleteVPCRule(ctx, id)
		}
		return c.Parts().SecurityGroups.DeleteGroup(ctx, id)
	})
}
