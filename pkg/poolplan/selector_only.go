package poolplan

import (
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// MustServe reports whether pool, and no other, must give an address to a node with these labels.
func (d Demand) MustServe(pool string, nodeLabels map[string]string) bool {
	return d.Winner(nodeLabels) == pool && !d.refuses(nodeLabels)
}

// refuses reports whether a node's label names a selectorOnly pool whose selector the node does not match.
func (d Demand) refuses(nodeLabels map[string]string) bool {
	pool := d.Pool(nodeLabels[v1alpha1.LabelPool])
	return pool != nil && pool.Spec.SelectorOnly && !d.Unreadable(pool.Name) && !d.Selects(pool.Name, nodeLabels)
}

// Refusal says why the pool that a node's label names gives it no address. It is zero if the pool admits the node.
func (d Demand) Refusal(nodeLabels map[string]string) problems.Problem {
	if !d.refuses(nodeLabels) {
		return problems.Problem{}
	}
	pool := nodeLabels[v1alpha1.LabelPool]
	cause := fmt.Sprintf("pool %s has spec.selectorOnly, and the node does not match its spec.nodeSelector (%s)",
		pool, d.selectors[pool])
	return problems.Because(v1alpha1.ReasonNodeNotSelected, cause).
		WithRemedy("give the node the labels that the selector wants, or remove its label " + v1alpha1.LabelPool)
}

// relabelled names the refused nodes that no longer match the selector which their member recorded. Somebody took
// their label away, so they surely must give their address up, whereas other refused nodes keep theirs.
func (p *planner) relabelled() sets.Set[string] {
	if !p.Pool.Spec.SelectorOnly {
		return nil
	}
	recorded := map[string]string{}
	for _, m := range p.members {
		recorded[m.node] = m.old.Annotations[v1alpha1.AnnotationSelectedBy]
	}
	found := sets.New[string]()
	for _, node := range p.Nodes {
		if recorded[node.Name] == "" || !p.Demand.refuses(node.Labels) {
			continue
		}
		selector, err := labels.Parse(recorded[node.Name])
		if err == nil && !selector.Matches(labels.Set(node.Labels)) {
			found.Insert(node.Name)
		}
	}
	return found
}

// admits reports whether selectorOnly lets a member be bound to a node. A refused node may only get back the
// address that its instance has, as after somebody has detached it.
func (p *planner) admits(node *facts.Node, m *member) bool {
	if !p.Demand.refuses(node.Labels) {
		return true
	}
	if m.old == nil {
		return m.on(node)
	}
	binding := records.BindingOf(&m.old.Status)
	return m.node == node.Name && binding.Active() && binding.Names(node.Instance)
}

// noteRefused reports the nodes that selectorOnly refuses, first those that keep an address from earlier.
func (p *planner) noteRefused() {
	var holders, others []string
	for _, node := range p.asking {
		if !p.Demand.refuses(node.Labels) {
			continue
		}
		if p.assigned[node.Name] != nil {
			holders = append(holders, node.Name)
		} else {
			others = append(others, node.Name)
		}
	}
	selector := p.Demand.selectors[p.Pool.Name]
	if len(holders) > 0 {
		cause := fmt.Sprintf("spec.nodeSelector (%s) does not match %s, but pool %s takes no working address away "+
			"for spec.selectorOnly", selector, nameNodes(holders), p.Pool.Name)
		p.note(problems.Because(v1alpha1.ReasonNodeNotSelected, cause).
			WithRemedy("make each node match, or remove its label " + v1alpha1.LabelPool + " to free its address"))
	}
	if len(others) > 0 {
		cause := fmt.Sprintf(
			"pool %s has spec.selectorOnly and refuses %s, which spec.nodeSelector (%s) does not match",
			p.Pool.Name, nameNodes(others), selector)
		p.note(problems.Because(v1alpha1.ReasonNodeNotSelected, cause).
			WithRemedy("make each node match, or remove its label " + v1alpha1.LabelPool))
	}
}
