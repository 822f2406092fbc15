package firewall

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/backoff"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// Delays hold back the steps that have failed or must wait their turn, by their keys. Each has its own, so a node
// that refuses the group delays no other. They live in memory.
type Delays map[string]delay

type delay struct {
	backoff.Delay
	// refusal is the last failure that came from the cloud.
	refusal error
	// occupancy is the step's at its last try, and fullWith the step's when a quota last refused it.
	occupancy, fullWith int
	// roomDidNotHelp means that a quota has refused the step even after room was made for it.
	roomDidNotHelp bool
}

// Until returns when a step may be tried, which is zero if nothing delays it or if it has more room than last time.
func (d Delays) Until(step Step) time.Time {
	if last := d[step.Key()]; step.Occupancy >= last.occupancy {
		return last.Until
	}
	return time.Time{}
}

// Priority keeps a step that was refused for good from using up the rate limit.
func (d Delays) Priority(step Step) inventory.Priority {
	if last := d[step.Key()]; backoff.Lasting(last.refusal) && step.Occupancy >= last.fullWith {
		return inventory.Retrial
	}
	return inventory.Urgent
}

// Record notes what came of a step.
func (d Delays) Record(step Step, result inventory.Result, now time.Time, intervals timing.Timing) {
	next := d[step.Key()]
	next.occupancy = step.Occupancy
	switch {
	case !result.NotBefore.IsZero():
		next.Until = result.NotBefore
	case result.Err == nil:
		next = delay{}
	case errors.Is(result.Err, inventory.ErrUnsettled):
		next.Delay = next.Failed(result.Err, now, intervals)
	default:
		next.Delay, next.refusal = next.Failed(result.Err, now, intervals), result.Err
		if isQuota(result.Err) {
			next.roomDidNotHelp = next.roomDidNotHelp || step.Occupancy < next.fullWith
			next.fullWith = step.Occupancy
		}
	}
	d[step.Key()] = next
}

// lacksRoom reports whether a quota keeps a step from being taken.
func (d Delays) lacksRoom(step Step) bool { return isQuota(d[step.Key()].refusal) }

func isQuota(err error) bool { return err != nil && provider.KindOf(err) == provider.Quota }

// Keep forgets every step but these.
func (d Delays) Keep(steps []Step) {
	wanted := make(map[string]bool, len(steps))
	for _, step := range steps {
		wanted[step.Key()] = true
	}
	maps.DeleteFunc(d, func(key string, _ delay) bool { return !wanted[key] })
}

var limitRemedies = map[v1alpha1.FirewallAction]string{
	v1alpha1.FirewallCreateGroup: "raise the quota of security groups, delete one, or use existingGroup",
	v1alpha1.FirewallAddRules:    "raise the quota of rules in a group, or list fewer rules",
	v1alpha1.FirewallAttach:      "raise the quota of groups on an interface, or merge some of the firewalls",

	v1alpha1.FirewallCreateVPCRule: "raise the quota of firewall rules, or give more ports the same sourceRanges",
	v1alpha1.FirewallUpdateVPCRule: "raise the quota that the cloud names, or split the firewall in two",
}

func (s Step) explain(err error) problems.Problem {
	cause, kind := s.progress()+": "+err.Error(), provider.KindOf(err)
	switch {
	case kind == provider.Quota:
		return problems.Because(v1alpha1.ReasonGroupLimitExceeded, cause).WithRemedy(limitRemedies[s.Action])
	case kind == provider.Busy && s.Action == v1alpha1.FirewallDeleteGroup:
		return inUse(cause)
	case kind == provider.Busy && s.Action == v1alpha1.FirewallCreateGroup:
		tags := s.Group.Tags
		return explain(err).WithCause(cause).WithRemedy(fmt.Sprintf(
			"if this lasts, the group %s has lost its tags, so delete it or tag it %s=%s and %s=%s", s.Group.Name,
			v1alpha1.TagCluster, tags[v1alpha1.TagCluster], v1alpha1.TagFirewall, tags[v1alpha1.TagFirewall]))
	}
	return explain(err).WithCause(cause)
}
