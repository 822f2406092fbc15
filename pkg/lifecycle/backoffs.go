package lifecycle

import (
	"errors"
	"maps"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/backoff"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

const (
	// quietFailures is how often reads may lag before that is worth a report.
	quietFailures = 4
	// passingFailures is how often a binding may fail for a passing cause before its node counts as refusing.
	passingFailures = 2
	// maxRefusingNodes is how many nodes may refuse an address for good before it stops trying others for a while.
	maxRefusingNodes = 3
	// swapHeadStart is how many failures a swap counts as from the start, since it interrupts several nodes.
	swapHeadStart = 2
)

// Backoffs delay the steps of one object that have failed or must wait their turn. Each step has its own, so a
// denied tag does not slow a failover. They live in memory: after a restart every step is tried once more.
type Backoffs map[backoffKey]stepDelay

type backoffKey struct {
	action   Action
	instance string
	// podIP tells the pods of an instance apart. leavesPodIP is as in Step.
	podIP       string
	leavesPodIP bool
	tags        tagKind
	// abandoned is set, in place of an action, for moves from which the address had to go back.
	abandoned bool
}

type stepDelay struct {
	backoff.Delay
	problem   problems.Problem
	deferrals int
	// outlastsEdits means that no edit of the object can help.
	outlastsEdits bool
	// interruptions counts the failures that cost the node its ephemeral IP, the last of which went at interruptedAt.
	interruptions int
	interruptedAt time.Time
}

func (d stepDelay) kind() provider.Kind { return provider.KindOf(d.Err) }

func keyOf(action Action, instance string) backoffKey {
	return backoffKey{action: action, instance: instance}
}

func (s Step) key() backoffKey {
	return backoffKey{
		action: s.Action.Whole(), instance: s.Target.Node.Instance, tags: s.tagKind,
		podIP: s.Target.PodIP, leavesPodIP: s.leavesPodIP,
	}
}

// Queue delays a step until its turn comes.
func (b Backoffs) Queue(step Step, until time.Time) {
	queued := b[step.key()]
	queued.Until = until
	if queued.Failures == 0 {
		queued.problem = problems.Because(v1alpha1.ReasonThrottled, "waiting its turn under the cloud's rate limit").
			WithRemedy(noActionNeeded)
	}
	b[step.key()] = queued
}

// Defer delays a step for a moment, with nothing to report.
func (b Backoffs) Defer(step Step, now time.Time, intervals timing.Timing) {
	deferred := b[step.key()]
	deferred.Until = now.Add(backoff.Polling(intervals).Delay(deferred.deferrals))
	deferred.deferrals++
	b[step.key()] = deferred
}

// Fail delays a step for a time that suits its error.
func (b Backoffs) Fail(step Step, err error, now time.Time, intervals timing.Timing) {
	previous, problem := b[step.key()], Explain(err)
	if occupied, ok := errors.AsType[*inventory.OccupiedError](err); ok {
		problem = problems.Occupied(step.Target.Node.Name, occupied.Address)
	}
	if errors.Is(err, inventory.ErrUnsettled) && previous.Failures < quietFailures {
		problem = previous.problem
	}
	// Pods come and go, and each would leave an entry.
	maps.DeleteFunc(b, func(key backoffKey, old stepDelay) bool {
		return key.podIP != "" && now.After(old.Until.Add(intervals.Lost))
	})
	if errors.Is(err, inventory.ErrNoSuchPrivateIP) && previous.Failures >= passingFailures {
		problem = podIPUnknown(step)
	}
	next := previous.Failed(err, now, intervals)
	if step.leavesPodIP {
		next.Until = timing.Earliest(next.Until, now.Add(intervals.Retry))
	}
	b[step.key()] = stepDelay{
		Delay: next, problem: problem, interruptions: previous.interruptions,
		outlastsEdits: provider.KindOf(err) == provider.DailyQuota,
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
		extended.Until = timing.Latest(extended.Until, now.Add(intervals.LateCall))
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

// errAbandoned stands for the cause of a move from which the address had to go back.
var errAbandoned = &provider.Error{Kind: provider.Rejected}

// Abandon notes a step by which the address goes back, because it could not be bound to a node. Each such move
// interrupts a working node.
func (b Backoffs) Abandon(step Step, now time.Time, intervals timing.Timing) {
	problem := step.Abandons.Problem
	problem = problem.WithRemedy(problem.Remedy() + "; an edit of the spec makes it try again at once")
	move := records.MoveOf(&step.Object.Status)
	for _, key := range []backoffKey{abandonedKey(step.Abandons.Node.Instance), abandonedKey(anyInstance)} {
		earlier := b[key].Failures
		if earlier > 0 && !b[key].FailedAt.Before(move.Since.Time) {
			continue // This is another try at going back from the same move.
		}
		if move.GoingBack {
			earlier = max(earlier, swapHeadStart)
		}
		until := now.Add(backoff.Disruptive(intervals).Delay(earlier))
		b[key] = stepDelay{
			Delay:   backoff.Delay{Until: until, Err: errAbandoned, FailedAt: now, Failures: earlier + 1},
			problem: problem,
		}
	}
}

// Interrupted notes that a node is getting an ephemeral IP again. If that is because the cloud has refused the address,
// each further try would cost the node its IP.
func (b Backoffs) Interrupted(step Step, intervals timing.Timing) {
	key, since := keyOf(Associate, step.Replaced.InstanceID), step.Replaced.Since.Time
	if failed := b[key]; failed.likelyToRecur() && failed.FailedAt.After(since) {
		if !failed.interruptedAt.Equal(since) {
			failed.interruptions, failed.interruptedAt = failed.interruptions+1, since
		}
		pause := backoff.Disruptive(intervals).Delay(failed.interruptions - 1)
		failed.Until = timing.Latest(failed.Until, failed.FailedAt.Add(pause))
		b[key] = failed
	}
}

// Reconsider lets every step be tried again, as it should after an edit, except where no edit can help.
func (b Backoffs) Reconsider() {
	maps.DeleteFunc(b, func(_ backoffKey, delayed stepDelay) bool { return !delayed.outlastsEdits })
}

// OverQuota reports whether the last allocation failed because the account has no room.
func (b Backoffs) OverQuota() bool {
	return b[backoffKey{action: Allocate}].kind() == provider.Quota
}

// Refused reports whether binding to an instance has failed lately, and may well fail again.
func (b Backoffs) Refused(instance string, now time.Time, intervals timing.Timing) bool {
	for key, failed := range b {
		recent := now.Before(failed.Until.Add(intervals.Resync))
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
		if changesBinding && failed.kind() == provider.Unsettled && failed.Holds(now) {
			retry = timing.Earliest(retry, failed.Until)
		}
	}
	return retry
}

// lastFailure returns when an action last failed, whatever its target was, or zero.
func (b Backoffs) lastFailure(action Action) (at time.Time) {
	for key, failed := range b {
		if key.action == action {
			at = timing.Latest(at, failed.FailedAt)
		}
	}
	return at
}

// needsHelp reports whether the last binding to an instance, however long ago, failed for a cause that does not pass.
func (b Backoffs) needsHelp(instance string) bool {
	return b[keyOf(Associate, instance)].Lasting() || b[keyOf(Move, instance)].Lasting()
}

// keepsOutOfSwaps returns the delay during which the address does not say that it waits for an instance's occupant, so
// that nobody begins a swap with it. It is zero unless a move there has failed.
func (b Backoffs) keepsOutOfSwaps(instance string, intervals timing.Timing) stepDelay {
	for _, action := range []Action{Move, Associate} {
		if refused := b[keyOf(action, instance)]; refused.Lasting() {
			pause := backoff.Disruptive(intervals).Delay(swapHeadStart + refused.Failures - 1)
			refused.Until = refused.FailedAt.Add(pause)
			return refused
		}
	}
	return b[abandonedKey(instance)]
}

func (d stepDelay) likelyToRecur() bool {
	_, occupied := errors.AsType[*inventory.OccupiedError](d.Err)
	// Throttling says nothing about the node.
	repeated := d.Failures > passingFailures && d.kind() != provider.Throttled
	return d.Lasting() || occupied || d.kind() == provider.InstanceNotFound || repeated
}

// refusedEverywhere returns a backoff that is in force for every node, if so many have lately refused the address
// that the cause is hardly in them. Otherwise it returns zero.
func (b Backoffs) refusedEverywhere(now time.Time) (soonest stepDelay) {
	refusing := 0
	for key, failed := range b {
		byCloud := failed.kind() == provider.Denied || failed.kind() == provider.Rejected
		if key.instance == "" || !byCloud || !failed.Holds(now) || key.abandoned {
			continue
		}
		refusing++
		if soonest.Until.IsZero() || failed.Until.Before(soonest.Until) {
			soonest = failed
		}
	}
	if refusing < maxRefusingNodes {
		return stepDelay{}
	}
	return soonest
}
