package orphan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/pkg/problems"
)

// orphanGroups returns the security groups to report, which have no firewall. None is ever deleted, since nodes may
// rely on it.
func (s *Sweeper) orphanGroups(ctx context.Context) (orphans []report.Group, err error) {
	// The cloud is read first: a group exists only after its object does.
	view, reported := s.Inventory.Groups.View(), s.reported.Groups
	firewalls, err := s.Firewalls(ctx)
	if err != nil {
		return reported, err
	}
	since := map[string]time.Time{}
	for _, id := range slices.Sorted(maps.Keys(view.Groups)) {
		group := report.Group{ID: id, Firewall: view.Groups[id].FirewallIn(s.ClusterID)}
		owns := func(fw v1alpha1.ExternalIPFirewall) bool {
			return fw.Name == group.Firewall && fw.Spec.ExistingGroup == ""
		}
		if group.Firewall == "" || slices.ContainsFunc(firewalls, owns) {
			continue
		}
		since[id] = cmp.Or(s.groupSince[id], s.Timing.Now())
		if view.At.After(since[id].Add(s.Grace)) || slices.Contains(reported, group) {
			orphans = append(orphans, group)
		}
	}
	s.groupSince = since
	if view.At.IsZero() {
		orphans = reported
	}

	// With no firewall nobody else lists the groups, and we only do while there is an orphan to follow.
	listed := slices.ContainsFunc(firewalls, func(fw v1alpha1.ExternalIPFirewall) bool { return s.Scope.Has(&fw) })
	if listed || len(since)+len(reported) == 0 || s.Timing.Since(view.At) < s.Timing.Resync {
		return orphans, nil
	}
	return orphans, s.Inventory.Groups.List(ctx, nil)
}

func (s *Sweeper) groupOrphaned(group report.Group) problems.Problem {
	kind, removal := "security group ", "detach and delete the group"
	if len(s.Inventory.Groups.View().Groups[group.ID].Destinations) > 0 {
		kind, removal = "VPC rule ", "delete the rule before another instance gets one of its IPs"
	}
	cause := kind + group.ID + " is tagged for the firewall " + group.Firewall +
		", which does not exist or does not use it"
	return problems.Because(v1alpha1.ReasonOrphaned, cause).WithRemedy("apply that firewall again, or " + removal)
}
