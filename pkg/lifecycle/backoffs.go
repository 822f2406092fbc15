package lifecycle

import (
	"errors"
	"maps"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// The longest delays, as multiples of the first.
const (
	// maxDoubled allows three doublings.
	maxDoubled = 8
	// dailyQuotaDelay, times Timing.SlowRetry, is half an hour.
	dailyQuotaDelay = 120
	// maxReturnDelay, times Timing.SlowRetry, is an hour.
	maxReturnDelay = 240
)

const (
	// quietFailures is how often reads may lag before that is worth a report.
	quietFailures = 4
	// passingFailures is how often a binding may fail for a passing cause before its node counts as refusing.
	passingFailures = 2
	// maxRefusingNodes is how many nodes may refuse an address for good before it stops trying others for a while.
	maxRefusingNodes = 3
)

// Backoffs delay the steps of one object that have failed or must wait their turn. Each step has its own, so a
// denied tag does not slow a failover. They live in memory: after a restart every step is tried once more.
type Backoffs map[backoffKey]backoff

type backoffKey struct {
	action   Action
	instance string
	tags     tagKind
	// abandoned is set, in place of an action, for moves from which the address had to go back.
	abandoned bool
}

type backoff struct {
	until, failedAt     time.Time
	problem             problems.Problem
	failures, deferrals int
	// lasting means that the failure will not pass without somebody's help.
	lasting bool
	// outlastsEdits means that no edit of the object can help.
	outlastsEdits bool
	// unsettled means that reads had yet to show an earlier write.
	unsettled bool
	// interruptions counts the failures that cost the node its ephemeral IP, the last of which went at interruptedAt.
	interruptions int
	interruptedAt time.Time
}

func keyOf(action Action, instance string) backoffKey {
	return backoffKey{action: action, instance: instance}
}

func (s Step) key() backoffKey {
	return backoffKey{action: s.Action.Whole(), instance: s.Target.Node.Instance, tags: s.tagKind}
}

// Queue delays a step until its turn comes.
func (b Backoffs) Queue(step Step, until time.Time) {
	queued := b[step.key()]
	queued.until = until
	if queued.failures == 0 {
		queued.problem = problems.Because(v1alpha1.ReasonThrottled, "waiting its turn under the cloud's rate limit").
			WithRemedy(noActionNeeded)
	}
	b[step.key()] = queued
}

// Defer delays a step for a moment, with nothing to report.
func (b Backoffs) Defer(step Step, now time.Time, intervals timing.Timing) {
	deferred := b[step.key()]
	deferred.until = now.Add(timing.Backoff(intervals.Poll, maxDoubled*intervals.Poll, deferred.deferrals))
	deferred.deferrals++
	b[step.key()] = deferred
}

// Fail delays a step for a time that suits its error.
func (b Backoffs) Fail(step Step, err error, now time.Time, intervals timing.Timing) {
	previous, retry := b[step.key()], retryFor(err, intervals)
	problem := Explain(err)
	if occupied, ok := errors.AsType[*inventory.OccupiedError](err); ok {
		problem = problems.Occupied(step.Target.Node.Name, occupied.Address)
	}
	unsettled := errors.Is(err, inventory.ErrUnsettled)
	if unsettled && previous.failures < quietFailures {
		problem = previous.problem
	}
	failures := previous.failures
	if retry.lasting && problem.Reason != previous.problem.Reason {
		failures = 0
	}
	b[step.key()] = backoff{
		until:    now.Add(timing.Backoff(retry.first, retry.limit, failures)),
		failedAt: now, problem: problem, failures: failures + 1, interruptions: previous.interruptions,
		lasting: retry.lasting, outlastsEdits: provider.KindOf(err) == provider.DailyQuota, unsettled: unsettled,
	}
}

// retry says how the delay after a failure grows.
type retry struct {
	first, limit time.Duration
	lasting      bool
}

func retryFor(err error, intervals timing.Timing) retry {
	if errors.Is(err, inventory.ErrUnsettled) {
		return retry{first: intervals.Poll, limit: maxDoubled * intervals.Poll}
	}
	switch provider.KindOf(err) {
	case provider.DailyQuota:
		delay := dailyQuotaDelay * intervals.SlowRetry
		return retry{first: delay, limit: delay, lasting: true}
	case provider.Quota, provider.Denied, provider.Rejected, provider.HasPublicIP:
		return retry{first: intervals.SlowRetry, limit: maxDoubled * intervals.SlowRetry, lasting: true}
	case provider.Throttled:
		// The inventory paces these, so a long delay would only waste the time after the throttling has ended.
		return retry{first: intervals.Retry, limit: maxDoubled * intervals.Retry}
	case provider.InstanceNotFound, provider.TokenSpent:
		return retry{first: intervals.Retry, limit: maxDoubled * intervals.SlowRetry}
	default:
		return retry{first: intervals.Retry, limit: intervals.Resync}
	}
}

// Unanswered extends the backoff of a tag write until reads must show whether it landed. Tag writes name no state
// that would make a repeat fail, so one made on a lagging read could strip the tags of the address's next owner.
func (b Backoffs) Unanswered(step Step, now time.Time, intervals timing.Timing) {
	if step.Action.Operation() != provider.OpTag {
		return
	}
	for step.tagKind = range tagKinds { // A late write of one kind could undo a later one of another.
		extended := b[step.key()]
		extended.until = timing.Latest(extended.until, now.Add(intervals.LateCall))
		extended.outlastsEdits = true
		b[step.key()] = extended
	}
}

// Succeed forgets a step's failures.
func (b Backoffs) Succeed(step Step) {
	if step.Action != step.Action.Whole() {
		return
	}
	delete(b, step.key())
	if step.Action != Associate && step.Action != Move {
		return
	}
	delete(b, abandonedKey(step.Target.Node.Instance))
	if step.Abandons.Node.Instance == "" {
		delete(b, abandonedKey(anyInstance))
	}
}

const anyInstance = ""

// abandonedKey has the moves to an instance from which the address had to go back.
func abandonedKey(instance string) backoffKey { return backoffKey{instance: instance, abandoned: true} }

// Abandon notes a step by which the address goes back, because it could not be bound to a node. Each such move
// interrupts a working node, so the delay grows fourfold.
func (b Backoffs) Abandon(step Step, now time.Time, intervals timing.Timing) {
	problem := step.Abandons.Problem
	problem = problem.WithRemedy(problem.Remedy() + "; an edit of the spec makes it try again at once")
	began := records.MoveOf(&step.Object.Status).Since.Time
	for _, key := range []backoffKey{abandonedKey(step.Abandons.Node.Instance), abandonedKey(anyInstance)} {
		previous := b[key]
		if previous.failures > 0 && !previous.failedAt.Before(began) {
			continue // This is another try at going back from the same move.
		}
		delay := timing.Backoff(intervals.SlowRetry, maxReturnDelay*intervals.SlowRetry, 2*previous.failures)
		b[key] = backoff{
			until: now.Add(delay), failedAt: now, failures: previous.failures + 1, lasting: true, problem: problem,
		}
	}
}

// Reconsider lets every step be tried again, as it should after an edit, except where no edit can help.
func (b Backoffs) Reconsider() {
	maps.DeleteFunc(b, func(_ backoffKey, delayed backoff) bool { return !delayed.outlastsEdits })
}

// OverQuota reports whether the last allocation failed because the account has no room.
func (b Backoffs) OverQuota() bool {
	return b[backoffKey{action: Allocate}].problem.Reason == v1alpha1.ReasonQuotaExceeded
}

// Refused reports whether binding to an instance has failed lately, and may well fail again.
func (b Backoffs) Refused(instance string, now time.Time, intervals timing.Timing) bool {
	for key, failed := range b {
		recent := now.Before(failed.until.Add(intervals.Resync))
		if key.instance == instance && recent && failed.likelyToRecur() {
			return true
		}
	}
	return false
}

// unsettledBindingRetry returns when a change of the binding that waits for reads is next tried, or zero.
func (b Backoffs) unsettledBindingRetry(now time.Time) (retry time.Time) {
	for key, failed := range b {
		changesBinding := key.action == Associate || key.action == Move || key.action == Disassociate
		if changesBinding && failed.unsettled && now.Before(failed.until) {
			retry = timing.Earliest(retry, failed.until)
		}
	}
	return retry
}

// needsHelp reports whether the last binding to an instance, however long ago, failed for a cause that does not pass.
func (b Backoffs) needsHelp(instance string) bool {
	return b[keyOf(Associate, instance)].lasting || b[keyOf(Move, instance)].lasting
}

func (b backoff) likelyToRecur() bool {
	switch b.problem.Reason {
	case v1alpha1.ReasonInstanceNotFound, v1alpha1.ReasonNodeOccupied:
		return true
	case v1alpha1.ReasonThrottled:
		return false // It says nothing about the node.
	default:
		return b.lasting || b.failures > passingFailures
	}
}

// refusedEverywhere returns a backoff that is in force for every node, if so many have lately refused the address
// that the cause is hardly in them. Otherwise it returns zero.
func (b Backoffs) refusedEverywhere(now time.Time) (soonest backoff) {
	refusing := 0
	for key, failed := range b {
		reason := failed.problem.Reason
		byCloud := reason == v1alpha1.ReasonPermissionDenied || reason == v1alpha1.ReasonCloudRejected
		if key.instance == "" || !byCloud || !now.Before(failed.until) || key.abandoned {
			continue
		}
		refusing++
		if soonest.until.IsZero() || failed.until.Before(soonest.until) {
			soonest = failed
		}
	}
	if refusing < maxRefusingNodes {
		return backoff{}
	}
	return soonest
}
