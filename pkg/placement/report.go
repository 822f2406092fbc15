package placement

import (
	"cmp"
	"fmt"
	"slices"

	"externalip.dev/operator/api/v1alpha1"
)

// report counts the members, and says why each node without an address waits.
func (p *planner) report() {
	holding := map[string]bool{}
	for _, m := range p.members {
		if m.old == nil {
			continue
		}
		p.plan.Total++
		at := m.old.Status.NodeName
		holding[at] = true
		switch {
		case at != "" && at == m.old.Spec.NodeName:
			p.plan.Associated++
		case m.node == "" && m.reserved() && p.movable(m):
			p.plan.Free++
		}
	}
	overlap := Problem{}
	for _, node := range p.asking {
		switch {
		case !p.wins(node) && p.byNode[node.Name] == nil && p.Demand.Winner(node.Labels) != "":
			overlap = cmp.Or(overlap, Because(v1alpha1.ReasonPoolOverlap, fmt.Sprintf(
				"node %s also matches the older pool %s, which serves it; make the selectors disjoint", node.Name, p.Demand.Winner(node.Labels))))
		case !holding[node.Name] && (p.waits(node) || p.byNode[node.Name] != nil && !node.Draining):
			p.plan.Waiting = append(p.plan.Waiting, Wait{node.Name, node.UID, p.whyWaiting(node)})
		}
	}
	if p.Invalid != nil {
		p.plan.Notes = slices.Insert(p.plan.Notes, 0, Because(v1alpha1.ReasonInvalidSpec, p.Invalid.Error()))
	}
	if overlap.Reason != "" {
		p.plan.Notes = append(p.plan.Notes, overlap)
	}
}

func (p *planner) whyWaiting(node *Node) Problem {
	pool, m := p.Pool, p.byNode[node.Name]
	switch occupant := p.onInstance.at(node.Instance); {
	case pool.Spec.Paused:
		return Because(v1alpha1.ReasonPaused, "pool "+pool.Name+" is paused; unset its spec.paused")
	case pool.DeletionTimestamp != nil:
		return Because(v1alpha1.ReasonDeleting, "pool "+pool.Name+" is being deleted")
	case m != nil:
		if m.old != nil && m.old.Spec.NodeName == node.Name {
			if problem := ProblemOf(m.old.Status.Conditions, v1alpha1.ConditionReady); !problem.Routine() {
				return Because(problem.Reason, "ExternalIP "+m.name+": "+problem.Message)
			}
		}
		return Because(v1alpha1.ReasonMemberPending, "ExternalIP "+m.name+" is on its way; no action is needed")
	case node.Obstacle().Reason != "":
		return node.Obstacle()
	case occupant.ID != "":
		return Occupied(node.Name, occupant.IP)
	case p.Invalid != nil:
		return Because(v1alpha1.ReasonInvalidSpec, "pool "+pool.Name+": "+p.Invalid.Error())
	case !p.below(len(p.members)):
		return Because(v1alpha1.ReasonPoolAtMaximum, fmt.Sprintf("pool %s is at its maximum of %d addresses; raise maxAddresses, or %s",
			pool.Name, *pool.Spec.MaxAddresses, handoverAdvice[pool.HandoverPolicy()]))
	}
	return Because(v1alpha1.ReasonPoolExhausted, fmt.Sprintf("pool %s has no free address and may not allocate; add one to existing, or %s",
		pool.Name, handoverAdvice[pool.HandoverPolicy()]))
}

var handoverAdvice = map[v1alpha1.HandoverPolicy]string{
	v1alpha1.HandoverWhenGone:     "delete a node that holds one (handover policy WhenGone)",
	v1alpha1.HandoverWhenDrained:  "drain a node that holds one (handover policy WhenDrained)",
	v1alpha1.HandoverWhenDraining: "cordon a node that holds one (handover policy WhenDraining)",
}
