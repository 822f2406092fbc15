package poolplan

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/facts"
)

// This file tells a node that has stopped asking from a slip in a label or a selector, which takes no address away.

// holdersOf returns the stored members that have an address, by their nodes.
func holdersOf(x *index) map[string]*member {
	holders := map[string]*member{}
	for i := range x.stored {
		if m := &x.stored[i]; m.node != "" && !m.blank() {
			holders[m.node] = m
		}
	}
	return holders
}

// recordSelector notes on a member the selector that its node matches. That record later tells a node that was
// relabelled from a selector that was mistyped.
func recordSelector(x *index, m *member, ip *v1alpha1.ExternalIP) {
	node := x.nodes[m.node]
	if node != nil && x.Demand.Selects(x.Pool.Name, node.Labels) {
		ip.Annotations[v1alpha1.AnnotationSelectedBy] = x.Demand.selectors[x.Pool.Name].String()
		return
	}
	asksByLabel := node != nil && node.Labels[v1alpha1.LabelPool] != "" && !x.Pool.SelectorOnly()
	if m.node == "" || asksByLabel {
		delete(ip.Annotations, v1alpha1.AnnotationSelectedBy)
	}
}

// matchesRecord compares a node with the selector that its member recorded. m may be nil.
func matchesRecord(node *facts.Node, m *member) (matches, recorded bool) {
	if m == nil {
		return false, false
	}
	text, has := m.old.Annotations[v1alpha1.AnnotationSelectedBy]
	selector, err := labels.Parse(text)
	recorded = has && err == nil
	return recorded && selector.Matches(labels.Set(node.Labels)), recorded
}

// lostSelectedLabel reports whether the pool refuses a node that it once selected, because the node has changed. Such
// a node gives its address up, whereas other refused nodes keep theirs.
func lostSelectedLabel(x *index, node *facts.Node, m *member) bool {
	if !x.Demand.refuses(node.Labels) {
		return false
	}
	matches, recorded := matchesRecord(node, m)
	return recorded && !matches
}

// noLongerSelected names the nodes that keep their members because the pool's selector was edited so that it matches
// no node at all.
func noLongerSelected(x *index, holders map[string]*member) sets.Set[string] {
	selected := func(node facts.Node) bool { return x.Demand.Selects(x.Pool.Name, node.Labels) }
	if x.Pool.Spec.NodeSelector == nil || x.Demand.Unreadable(x.Pool.Name) || slices.ContainsFunc(x.Nodes, selected) {
		return nil
	}
	found := sets.New[string]()
	for i := range x.Nodes {
		node := &x.Nodes[i]
		if matches, _ := matchesRecord(node, holders[node.Name]); matches && node.Labels[v1alpha1.LabelPool] == "" {
			found.Insert(node.Name)
		}
	}
	return found
}

// mislabelled names the nodes that keep their members because their label names another pool, which will not serve
// them.
func mislabelled(x *index, holders map[string]*member) sets.Set[string] {
	found := sets.New[string]()
	for i := range x.Nodes {
		node := &x.Nodes[i]
		m := holders[node.Name]
		if m == nil || node.Labels[v1alpha1.LabelPool] == x.Pool.Name || x.Demand.Refusal(node.Labels).Reason == "" {
			continue
		}
		if m.on(node) || records.BindingOf(&m.old.Status).Names(node.Instance) {
			found.Insert(node.Name)
		}
	}
	return found
}
