package placement

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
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
		switch {
		case holder != "" && holder == m.old.Spec.NodeName:
			p.plan.Associated++
		case m.node == "" && m.reserved() && p.movable(m):
			p.plan.Free++
		}
	}
	for _, node := range p.asking {
		expectsMember := p.assigned[node.Name] != nil && !node.Draining
		if !holders.Has(node.Name) && (expectsMember || p.entitled(node)) {
			p.plan.Waiting = append(p.plan.Waiting, Wait{node.Name, node.UID, p.whyWaiting(node)})
		}
	}
	if p.Invalid != nil {
		p.plan.Notes = slices.Insert(p.plan.Notes, 0, Because(v1alpha1.ReasonInvalidSpec, p.Invalid.Error()))
	}
	p.noteOverlap()
}

// noteOverlap reports the first node that matches this pool and is served by another.
func (p *planner) noteOverlap() {
	for _, node := range p.asking {
		winner := p.Demand.Winner(node.Labels)
		if winner != p.Pool.Name && winner != "" && p.assigned[node.Name] == nil {
			cause := fmt.Sprintf("node %s also matches the older pool %s, which serves it", node.Name, winner)
			p.note(Because(v1alpha1.ReasonPoolOverlap, cause).WithRemedy("make the selectors disjoint"))
			return
		}
	}
}

func (p *planner) whyWaiting(node *Node) Problem {
	pool, occupant := p.Pool, p.onInstance.at(node.Instance)
	switch {
	case pool.Spec.Paused:
		return Because(v1alpha1.ReasonPaused, "pool "+pool.Name+" is paused").WithRemedy("unset its spec.paused")
	case pool.DeletionTimestamp != nil:
		return Because(v1alpha1.ReasonDeleting, "pool "+pool.Name+" is being deleted")
	case p.assigned[node.Name] != nil:
		return whyNotBound(p.assigned[node.Name])
	case node.Obstacle().Reason != "":
		return node.Obstacle()
	case occupant.ID != "":
		return Occupied(node.Name, occupant.IP)
	case p.Invalid != nil:
		return Because(v1alpha1.ReasonInvalidSpec, "pool "+pool.Name+": "+p.Invalid.Error())
	case !p.hasRoom():
		cause := fmt.Sprintf("pool %s is at its maximum of %d addresses", pool.Name, *pool.Spec.MaxAddresses)
		return Because(v1alpha1.ReasonPoolAtMaximum, cause).
			WithRemedy("raise maxAddresses, or " + handoverAdvice[pool.HandoverPolicy()])
	}
	return Because(v1alpha1.ReasonPoolExhausted, "pool "+pool.Name+" has no free address and may not allocate").
		WithRemedy("add one to existing, or " + handoverAdvice[pool.HandoverPolicy()])
}

// whyNotBound passes on the problem of a member that has not reached its node.
func whyNotBound(m *member) Problem {
	if !m.reassigned() {
		if problem := m.readyProblem(); !problem.Routine() {
			return problem.WithCause("ExternalIP " + m.name + ": " + problem.Cause())
		}
	}
	return Because(v1alpha1.ReasonMemberPending, "ExternalIP "+m.name+" is on its way").
		WithRemedy("no action is needed")
}

var handoverAdvice = map[v1alpha1.HandoverPolicy]string{
	v1alpha1.HandoverWhenGone:     "delete a node that holds one (handover policy WhenGone)",
	v1alpha1.HandoverWhenDrained:  "drain a node that holds one (handover policy WhenDrained)",
	v1alpha1.HandoverWhenDraining: "cordon a node that holds one (handover policy WhenDraining)",
}
