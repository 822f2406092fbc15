package poolplan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/prose"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/problems"
)

type reporter struct {
	*roster
	waits waits
	// kept is what the pool keeps for deleted claims, and keptIn the same by namespace.
	kept   []*offer
	keptIn map[string][]*offer
	// notAdopted says why the pool lacks addresses that spec.existing lists or selects.
	notAdopted []problems.Problem
}

// report returns a plan without its writes. It counts the members, and says why each node and claim waits.
func report(x *index, members []member, left supply, waits waits) Plan {
	r := reporter{
		roster: newRoster(x, members), waits: waits, kept: left.kept(), keptIn: map[string][]*offer{},
		notAdopted: whyNotAdopted(x),
	}
	for _, o := range r.kept {
		r.keptIn[o.claim.Namespace] = append(r.keptIn[o.claim.Namespace], o)
	}
	plan := r.counts()
	plan.Waiting, plan.Claims = r.waitingNodes(), r.claimReports()
	plan.Faults, plan.Notes = r.faults(plan.Free), r.notes()
	if starved := r.starvedClaim(); starved.Reason != "" && len(plan.Waiting) == 0 {
		plan.Faults = append(plan.Faults, starved)
	} else if starved.Reason != "" {
		plan.Notes = append(plan.Notes, starved) // A waiting node comes first, and keeps the pool from being Ready too.
	}

	plan.Draining, plan.Unread, plan.Recheck = waits.draining, waits.unread, r.recheck()
	plan.RecordCluster = recordsCluster(x)
	if from := x.takeOverFrom(); from != "" {
		plan.TakeOver = &v1alpha1.PoolTakeOver{From: from, AddressIDs: sets.List(x.takenOver)}
	}
	return plan
}

func (r reporter) counts() (plan Plan) {
	for _, m := range r.members {
		if m.old == nil {
			continue
		}
		plan.Total++
		if m.old.Claimed() {
			plan.Claimed++
		}
		switch holder := m.old.Status.NodeName; {
		case holder != "" && (holder == m.old.Spec.NodeName || m.old.Claimed()):
			plan.Associated++
		case m.reserved() && r.x.free(m):
			plan.Free++
		}
	}
	return plan
}

// recheck returns when time alone changes what a node or a claim may have, or must give up.
func (r reporter) recheck() (next time.Time) {
	if r.x.mode == modePaused {
		return next
	}
	consider := func(times ...time.Time) {
		for _, at := range times {
			if r.x.Now.Before(at) {
				next = timing.Earliest(next, at)
			}
		}
	}
	for _, m := range r.members {
		consider(r.x.keptUntil(m), r.x.awaitsClaimUntil(m))
	}
	for _, node := range r.x.asking {
		consider(r.x.unreadyDeadline(node, nil), r.x.unreadyDeadline(node, r.byNode[node.Name]))
		if check := r.x.Instances[node.Instance]; check.bindRefused() {
			consider(check.RetryAt, check.forgivenAt())
		}
	}
	return next
}

// faults says what keeps the pool from being Ready, whether or not anybody waits.
func (r reporter) faults(free int32) []problems.Problem {
	if r.x.Pool.Deleting() {
		return nil
	}
	return present(invalidSpec(r.x), whyStoppedByRestore(r.x), r.selectorMatchesNothing(), r.deadMember(),
		r.sparesRefused(free))
}

// deadMember reports the first member whose node takes no traffic, unless that node is starting or leaving.
func (r reporter) deadMember() problems.Problem {
	for _, m := range r.members {
		if m.old == nil || m.remove || m.old.Spec.Paused {
			continue
		}
		if down := problems.Of(m.old.Status.Conditions, v1alpha1.ConditionHolderDown); !down.Routine() {
			down = problems.Stored(down.Reason, down.Message, m.old.Status.Remedy)
			return down.WithCause("ExternalIP " + m.name + ": " + down.Cause())
		}
	}
	return problems.Problem{}
}

func present(all ...problems.Problem) (found []problems.Problem) {
	for _, problem := range all {
		if problem.Reason != "" {
			found = append(found, problem)
		}
	}
	return found
}

func invalidSpec(x *index) problems.Problem {
	if x.Invalid == nil {
		return problems.Problem{}
	}
	return problems.Because(v1alpha1.ReasonInvalidSpec, "pool "+x.Pool.Name+": "+x.Invalid.Error()).
		WithRemedy("correct the pool's spec, because the pool changes no node until then")
}

// selectorMatchesNothing is the fault of a pool that keeps addresses on nodes which it no longer selects.
func (r reporter) selectorMatchesNothing() problems.Problem {
	if len(r.x.noLongerSelected) == 0 {
		return problems.Problem{}
	}
	cause := fmt.Sprintf("spec.nodeSelector (%s) matches no node, so pool %s leaves its addresses on %s",
		r.x.Demand.selectors[r.x.Pool.Name], r.x.Pool.Name, nameNodes(sets.List(r.x.noLongerSelected)))
	return problems.Because(v1alpha1.ReasonNoNodeMatches, cause).
		WithRemedy("make the selector match a node, remove the selector, or delete those Nodes")
}

// sparesRefused passes on why the cloud gives the pool no more spares, if that is so.
func (r reporter) sparesRefused(free int32) problems.Problem {
	at := slices.IndexFunc(r.members, func(m *member) bool { return !m.inUse() && !m.remove && m.stalled() })
	if at < 0 || free >= r.x.Pool.Spec.SpareAddresses {
		return problems.Problem{}
	}
	problem := r.members[at].readyProblem()
	cause := fmt.Sprintf("pool %s has %d of its %d spareAddresses: %s",
		r.x.Pool.Name, free, r.x.Pool.Spec.SpareAddresses, problem.Cause())
	return problem.WithCause(cause).WithRemedy(anyOf(problem.Remedy(), "lower spareAddresses"))
}

// withKept adds to a shortage the addresses that are kept for deleted claims, if there are any. It names no claim.
func withKept(shortage problems.Problem, kept []*offer) problems.Problem {
	if len(kept) == 0 {
		return shortage
	}
	first := kept[0]
	cause := fmt.Sprintf("%s, and the pool keeps %s for a deleted claim until %s",
		shortage.Cause(), first.address.IP, first.keptUntil.UTC().Format(time.RFC3339))
	if len(kept) > 1 {
		cause += fmt.Sprintf(", as it does %d more", len(kept)-1)
	}
	release := "an administrator can end that with kubectl externalip release " + first.address.IP
	return shortage.WithCause(cause).WithRemedy(anyOf(shortage.Remedy(), release))
}

// anyOf words alternative steps, leaving out empty ones.
func anyOf(steps ...string) string {
	return strings.Join(slices.DeleteFunc(steps, func(step string) bool { return step == "" }), ", or ")
}

// nameNodes words a list of nodes that may be long.
func nameNodes(names []string) string {
	const shown = 3
	if len(names) == 1 {
		return "node " + names[0]
	}
	return "the nodes " + prose.List(names, shown)
}
