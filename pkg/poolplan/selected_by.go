package poolplan

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// recordSelector notes on a member the selector that its node matches. That record later tells a node that was
// relabelled from a selector that was mistyped.
func (p *planner) recordSelector(m *member, ip *v1alpha1.ExternalIP) {
	node := p.nodes[m.node]
	if node != nil && p.Demand.Selects(p.Pool.Name, node.Labels) {
		ip.Annotations[v1alpha1.AnnotationSelectedBy] = p.Demand.selectors[p.Pool.Name].String()
		return
	}
	freed := m.node == ""
	asksByLabel := node != nil && node.Labels[v1alpha1.LabelPool] != "" && !p.Pool.Spec.SelectorOnly
	if freed || asksByLabel {
		delete(ip.Annotations, v1alpha1.AnnotationSelectedBy)
	}
}

// keptByEarlierSelector names the nodes that keep their members because the pool's selector was edited so that it
// matches no node at all.
func (p *planner) keptByEarlierSelector() sets.Set[string] {
	matches := func(node facts.Node) bool { return p.Demand.Selects(p.Pool.Name, node.Labels) }
	if p.Pool.Spec.NodeSelector == nil || p.Demand.Unreadable(p.Pool.Name) || slices.ContainsFunc(p.Nodes, matches) {
		return nil
	}
	recorded := map[string]string{}
	for _, m := range p.members {
		if metav1.HasAnnotation(m.old.ObjectMeta, v1alpha1.AnnotationSelectedBy) && !m.blank() && !m.deleting() {
			recorded[m.node] = m.old.Annotations[v1alpha1.AnnotationSelectedBy]
		}
	}
	kept := sets.New[string]()
	for _, node := range p.Nodes {
		text, has := recorded[node.Name]
		if !has || node.Labels[v1alpha1.LabelPool] != "" {
			continue
		}
		if selector, err := labels.Parse(text); err == nil && selector.Matches(labels.Set(node.Labels)) {
			kept.Insert(node.Name)
		}
	}
	return kept
}

// selectorMatchesNothing is the fault of a pool that keeps addresses on nodes which it no longer selects.
func (p *planner) selectorMatchesNothing() problems.Problem {
	if len(p.noLongerSelected) == 0 {
		return problems.Problem{}
	}
	cause := fmt.Sprintf("spec.nodeSelector (%s) matches no node, so pool %s leaves its addresses on %s",
		p.Demand.selectors[p.Pool.Name], p.Pool.Name, nameNodes(sets.List(p.noLongerSelected)))
	return problems.Because(v1alpha1.ReasonNoNodeMatches, cause).
		WithRemedy("make the selector match a node, remove the selector, or delete those Nodes")
}
