package poolplan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// report counts the members, and says why each node without an address waits.
func (p *planner) report() {
	holders := sets.New[string]()
	for _, m := range p.members {
		if m.old == nil {
			continue
		}
		p.plan.Total++
		holder := m.old.Status.NodeName
		holders.Insert(holder)
		if m.old.Claimed() {
			p.plan.Claimed++
		}
		switch {
		case holder != "" && (holder == m.old.Spec.NodeName || m.old.Claimed()):
			p.plan.Associated++
		case m.node == "" && !p.belongsToClaim(m) && m.reserved() && p.movable(m):
			p.plan.Free++
		}
	}
	advice := p.newAdvice()
	for _, node := range p.asking {
		expectsMember := p.assigned[node.Name] != nil && !node.Draining
		if !holders.Has(node.Name) && (expectsMember || p.entitled(node)) {
			p.plan.Waiting = append(p.plan.Waiting, Wait{node.Name, node.UID, p.whyWaiting(node, advice)})
		}
	}
	p.reportFaults()
	p.reportClaims()
	p.noteTimedOut(holders)
	p.noteOverlap()
	p.noteRefused()
}

// noteOverlap reports the first node that matches this pool and is served by another.
func (p *planner) noteOverlap() {
	if p.Demand.Unreadable(p.Pool.Name) {
		return
	}
	for _, node := range p.asking {
		winner := p.Demand.Winner(node.Labels)
		if winner != p.Pool.Name && winner != "" && p.assigned[node.Name] == nil {
			cause := fmt.Sprintf("node %s also matches the older pool %s, which serves it", node.Name, winner)
			p.note(problems.Because(v1alpha1.ReasonPoolOverlap, cause).
				WithRemedy("change the selectors so that no node matches both"))
			return
		}
	}
}

// noteTimedOut reports the nodes that no longer count as waiting, and still have no address.
func (p *planner) noteTimedOut(holders sets.Set[string]) {
	var names []string
	for _, node := range p.asking {
		if node.TimedOut && p.responsibleFor(node) && !holders.Has(node.Name) {
			names = append(names, node.Name)
		}
	}
	if len(names) > 0 {
		p.note(problems.Because(v1alpha1.ReasonNodeTimedOut,
			"taint.timeout has left "+nameNodes(names)+" without an address").
			WithRemedy("to bind one anyway, remove the Node's annotation " + v1alpha1.AnnotationTimedOut))
	}
}

// reportFaults says what keeps the pool from being Ready, whether or not a node waits.
func (p *planner) reportFaults() {
	if p.Pool.Deleting() {
		return
	}
	var invalid problems.Problem
	if p.Invalid != nil {
		invalid = p.invalidSpec()
	}
	for _, fault := range []problems.Problem{invalid, p.restored, p.selectorMatchesNothing(), p.sparesRefused()} {
		if fault.Reason != "" {
			p.plan.Faults = append(p.plan.Faults, fault)
		}
	}
}

func (p *planner) invalidSpec() problems.Problem {
	return problems.Because(v1alpha1.ReasonInvalidSpec, "pool "+p.Pool.Name+": "+p.Invalid.Error()).
		WithRemedy("correct the pool's spec, because the pool changes no node until then")
}

// sparesRefused passes on why the cloud gives the pool no more spares, if that is so.
func (p *planner) sparesRefused() problems.Problem {
	if p.plan.Free >= p.Pool.Spec.SpareAddresses {
		return problems.Problem{}
	}
	for _, m := range p.members {
		if !m.inUse() && !m.remove && m.stalled() {
			problem := m.readyProblem()
			cause := fmt.Sprintf("pool %s has %d of its %d spareAddresses: %s",
				p.Pool.Name, p.plan.Free, p.Pool.Spec.SpareAddresses, problem.Cause())
			return problem.WithCause(cause).WithRemedy(anyOf(problem.Remedy(), "lower spareAddresses"))
		}
	}
	return problems.Problem{}
}

// nameNodes words a list of nodes that may be long.
func nameNodes(names []string) string {
	const shown = 3
	switch {
	case len(names) == 1:
		return "node " + names[0]
	case len(names) <= shown:
		return "the nodes " + strings.Join(names, ", ")
	}
	return fmt.Sprintf("the nodes %s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// anyOf words alternative steps, leaving out empty ones.
func anyOf(steps ...string) string {
	return strings.Join(slices.DeleteFunc(steps, func(step string) bool { return step == "" }), ", or ")
}
