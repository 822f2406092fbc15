package frozen

import (
	"errors"
	"maps"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/provider"
)

// Holds delay the steps of one object that have failed or must wait their turn. Each step has its own, so a
// denied tag does not slow a failover. They live in memory: after a restart every step is tried once more.
type Holds map[holdKey]hold

type holdKey struct {
	action   Action
	instance string
}

type hold struct {
	until               time.Time
	problem             placement.Problem
	failures, deferrals int
	// lasting means that the failure will not pass without somebody's help.
	lasting bool
	// firm means that no edit ends the hold.
	firm bool
}

func (s Step) key() holdKey { return holdKey{s.Action, s.Target.Node.Instance} }

// Queue holds a step until its turn comes.
func (h Holds) Queue(step Step, until time.Time) {
	queued := h[step.key()]
	if queued.until = until; queued.failures == 0 {
		queued.problem = placement.Because(v1alpha1.ReasonThrottled, "waiting its turn under the cloud's rate limit; no action is needed")
	}
	h[step.key()] = queued
}

// Defer holds a step for a moment, with nothing to report.
func (h Holds) Defer(step Step, now time.Time, intervals timing.Timing) {
	deferred := h[step.key()]
	deferred.until = now.Add(timing.Backoff(intervals.Poll, 8*intervals.Poll, deferred.deferrals))
	deferred.deferrals++
	h[step.key()] = deferred
}

// Fail holds a step for a time that suits its error.
func (h Holds) Fail(step Step, err error, now time.Time, intervals timing.Timing) {
	failed := h[step.key()]
	first, limit, lasting := intervals.Retry, intervals.Resync, false
	kind := provider.KindOf(err)
	switch {
	case errors.Is(err, inventory.ErrUnsettled):
		first, limit = intervals.Poll, 8*intervals.Poll
	case kind == provider.DailyQuota:
		first, limit, lasting = 120*intervals.SlowRetry, 120*intervals.SlowRetry, true
	case kind == provider.Quota, kind == provider.Denied, kind == provider.Rejected, kind == provider.HasPublicIP:
		first, limit, lasting = intervals.SlowRetry, 8*intervals.SlowRetry, true
	case kind == provider.InstanceNotFound, kind == provider.TokenSpent:
		limit = 8 * intervals.SlowRetry
	}
	cause := Explain(err)
	if occupied, ok := errors.AsType[*inventory.OccupiedError](err); ok {
		cause = placement.Occupied(step.Target.Node.Name, occupied.Address)
	}
	if errors.Is(err, inventory.ErrUnsettled) && failed.failures < 4 {
		cause = failed.problem // A moment's lag is not worth a report.
	}
	if cause.Reason != failed.problem.Reason && lasting {
		failed.failures = 0
	}
	h[step.key()] = hold{
		until: now.Add(timing.Backoff(first, limit, failed.failures)), problem: cause, failures: failed.failures + 1,
		lasting: lasting, firm: kind == provider.DailyQuota,
	}
}

// Unanswered extends the hold of a tag write until reads must show whether it landed. Tag writes name no state
// that would make a repeat fail, so one made on a lagging read could strip the tags of the address's next owner.
func (h Holds) Unanswered(step Step, now time.Time, intervals timing.Timing) {
	if held := h[step.key()]; step.Action.Operation() == provider.OpTag {
		held.until, held.firm = timing.Latest(held.until, now.Add(intervals.ConsistencyWindow)), true
		h[step.key()] = held
	}
}

// Succeed forgets a step's failures.
func (h Holds) Succeed(step Step) { delete(h, step.key()) }

// Reconsider lets every step be tried again, as it should after an edit, except where no edit can help.
func (h Holds) Reconsider() {
	maps.DeleteFunc(h, func(_ holdKey, held hold) bool { return !held.firm })
}

// Refused reports whether binding to an instance has failed lately, and may well fail again.
func (h Holds) Refused(instance string, now time.Time, intervals timing.Timing) bool {
	for key, held := range h {
		reason := held.problem.Reason
		if key.instance == instance && now.Before(held.until.Add(intervals.Resync)) &&
			(held.lasting || held.failures > 2 || reason == v1alpha1.ReasonInstanceNotFound || reason == v1alpha1.ReasonNodeOccupied) {
			return true
		}
	}
	return false
}
