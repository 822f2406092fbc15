package firewall

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// maxDoubled, times the first delay, is the longest.
const maxDoubled = 8

// Delays hold back the steps that have failed or must wait their turn, by their keys. Each has its own, so a node
// that refuses the group delays no other. They live in memory.
type Delays map[string]delay

type delay struct {
	until    time.Time
	failures int
	problem  problems.Problem
	// lasting means that the failure will not pass without somebody's help.
	lasting bool
}

// Until returns when a step may be tried, which is zero if nothing delays it.
func (d Delays) Until(step Step) time.Time { return d[step.Key()].until }

// Priority keeps a step that was refused for good from using up the rate limit.
func (d Delays) Priority(step Step) inventory.Priority {
	if d[step.Key()].lasting {
		return inventory.Retrial
	}
	return inventory.Urgent
}

// Record notes what came of a step.
func (d Delays) Record(step Step, result inventory.Result, now time.Time, intervals timing.Timing) {
	next := d[step.Key()]
	switch {
	case !result.NotBefore.IsZero():
		next.until = result.NotBefore
	case result.Err == nil:
		next = delay{}
	default:
		next.until = now.Add(RetryAfter(result.Err, next.failures, intervals))
		next.failures++
		if !errors.Is(result.Err, inventory.ErrUnsettled) {
			next.problem, next.lasting = step.explain(result.Err), isLasting(result.Err)
		}
	}
	d[step.Key()] = next
}

// Keep forgets every step but these.
func (d Delays) Keep(steps []Step) {
	wanted := make(map[string]bool, len(steps))
	for _, step := range steps {
		wanted[step.Key()] = true
	}
	maps.DeleteFunc(d, func(key string, _ delay) bool { return !wanted[key] })
}

func isLasting(err error) bool {
	return slices.Contains([]provider.Kind{provider.Quota, provider.Denied, provider.Rejected}, provider.KindOf(err))
}

// RetryAfter returns the delay before a call is repeated. With no error, it is that before the next poll.
func RetryAfter(err error, earlierTries int, intervals timing.Timing) time.Duration {
	switch {
	case err == nil, errors.Is(err, inventory.ErrUnsettled):
		return timing.Backoff(intervals.Poll, maxDoubled*intervals.Poll, earlierTries)
	case isLasting(err):
		return timing.Backoff(intervals.SlowRetry, maxDoubled*intervals.SlowRetry, earlierTries)
	case provider.KindOf(err) == provider.Throttled:
		return timing.Backoff(intervals.Retry, maxDoubled*intervals.Retry, earlierTries)
	}
	return timing.Backoff(intervals.Retry, intervals.Resync, earlierTries)
}

var limitRemedies = map[v1alpha1.FirewallAction]string{
	v1alpha1.FirewallCreateGroup: "raise the quota of security groups, delete one, or use existingGroup",
	v1alpha1.FirewallAddRules: "raise the quota of rules in a group, or list fewer rules; new rules are added before " +
		"old ones are removed, so you may have to remove the old ones in an edit of their own",
	v1alpha1.FirewallAttach: "raise the quota of groups on an interface, or merge firewalls that select one address",

	v1alpha1.FirewallCreateVPCRule: "raise the project's quota of firewall rules, or list fewer ranges of ports",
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
