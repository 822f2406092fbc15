package poolplan

import (
	"fmt"
	"slices"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// handoversUnderWay names the nodes that count towards handover.maxConcurrent: those that have given up their address,
// or are to, and are not drained yet. Their gated pods are unready, and so use up a disruption budget.
func (p *planner) handoversUnderWay() (nodes []string) {
	if p.Pool.Spec.Handover.MaxConcurrent == nil || p.Pool.HandoverPolicy() != v1alpha1.HandoverWhenDraining {
		return nil
	}
	for _, node := range p.asking {
		if !node.Draining || p.Drained.Has(node.Name) || p.assigned[node.Name] != nil {
			continue
		}
		hadAddress := node.Served || p.ours(p.onInstance.at(node.Instance))
		if hadAddress && !p.servedByOthers.Has(node.Name) {
			nodes = append(nodes, node.Name)
		}
	}
	return nodes
}

// awaitsHandoverTurn reports whether handover.maxConcurrent keeps a member on a node that would otherwise give way.
func (p *planner) awaitsHandoverTurn(m *member, underWay []string) bool {
	limit, node := p.Pool.Spec.Handover.MaxConcurrent, p.nodes[m.node]
	return limit != nil && len(underWay) >= int(*limit) && node != nil && node.Draining && node.Ready &&
		!p.Drained.Has(node.Name) && !p.failsTrial(node, m)
}

// handsOverTo returns the test of a candidate for a handover to a node.
func (p *planner) handsOverTo(node *facts.Node, from *sources) func(*member) bool {
	return func(m *member) bool { return p.fits(m, node) && !p.awaitsHandoverTurn(m, from.underWay) }
}

// decidingTheLimit names the nodes whose drain would end a wait that handover.maxConcurrent causes.
func (p *planner) decidingTheLimit(from *sources) []string {
	if len(p.handoverLimited) == 0 {
		return nil
	}
	nodes := slices.Clone(from.underWay)
	for _, m := range from.handover {
		if p.awaitsHandoverTurn(m, from.underWay) {
			nodes = append(nodes, m.node)
		}
	}
	return nodes
}

// noteHeldBack records why a node waits, if that is handover.maxConcurrent.
func (p *planner) noteHeldBack(node *facts.Node, from *sources) {
	waitsFor := func(m *member) bool { return p.fits(m, node) && p.awaitsHandoverTurn(m, from.underWay) }
	if !slices.ContainsFunc(from.handover, waitsFor) {
		return
	}
	cause := fmt.Sprintf("pool %s has reached its handover.maxConcurrent of %d, and waits for the drain of %s",
		p.Pool.Name, *p.Pool.Spec.Handover.MaxConcurrent, nameNodes(from.underWay))
	if p.handoverLimited == nil {
		p.handoverLimited = map[string]problems.Problem{}
	}
	p.handoverLimited[node.Name] = problems.Because(v1alpha1.ReasonHandoverLimited, cause).
		WithRemedy("if that lasts, find out what blocks the drain, or raise handover.maxConcurrent")
}
