package orphan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/metrics"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/pkg/problems"
)

// sweepGroups reports the security groups that have no firewall. It never deletes one, since nodes may rely on it.
func (s *Sweeper) sweepGroups(ctx context.Context) error {
	if !s.Kinds.Firewalls || s.configMap == nil || s.Inventory.Listing().Err != nil {
		return nil //nolint:nilerr // The inventory reports a failed listing, and this sweep only has to wait.
	}
	// The cloud is read first: a group exists only after its object does.
	view := s.Inventory.Groups()
	firewalls, err := s.Firewalls(ctx)
	if err != nil {
		return err
	}
	reported, _ := report.ReadGroups(s.configMap) // One that somebody has garbled is written anew.
	var orphans []report.Group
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
	if !view.At.IsZero() {
		if err := s.saveGroups(ctx, reported, orphans); err != nil {
			return err
		}
	}

	// With no firewall nobody else lists the groups, and we only do while there is an orphan to follow.
	listed := slices.ContainsFunc(firewalls, func(fw v1alpha1.ExternalIPFirewall) bool { return s.Scope.Has(&fw) })
	if listed || len(since)+len(reported) == 0 || s.Timing.Since(view.At) < s.Timing.Resync {
		return nil
	}
	return s.Inventory.ListGroups(ctx, nil)
}

func (s *Sweeper) saveGroups(ctx context.Context, reported, orphans []report.Group) error {
	metrics.OrphanGroups.Set(float64(len(orphans)))
	if slices.Equal(orphans, reported) {
		return nil
	}
	if err := s.storeReport(ctx, report.WriteGroups(s.configMap, orphans)); err != nil {
		return err
	}
	for _, orphan := range orphans {
		if !slices.Contains(reported, orphan) {
			kind, removal := "security group ", "detach and delete the group"
			if len(s.Inventory.Groups().Groups[orphan.ID].Destinations) > 0 {
				kind, removal = "VPC rule ", "delete the rule before another instance gets one of its IPs"
			}
			s.announce(ctx, orphan.ID, problems.Because(v1alpha1.ReasonOrphaned,
				kind+orphan.ID+" is tagged for the firewall "+orphan.Firewall+
					", which does not exist or does not use it").
				WithRemedy("apply that firewall again, or "+removal))
		}
	}
	return nil
}
