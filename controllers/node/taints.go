package node

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// taintKeys are the keys of the taints that the operator manages.
type taintKeys []string

func (k taintKeys) match(taint corev1.Taint) bool { return slices.Contains(k, taint.Key) }

// on reports whether a node has any of the taints.
func (k taintKeys) on(node *corev1.Node) bool { return slices.ContainsFunc(node.Spec.Taints, k.match) }

// add gives the first taint to a node that has none of them.
func (k taintKeys) add(node *corev1.Node) {
	if !k.on(node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: k[0], Effect: corev1.TaintEffectNoSchedule})
	}
}

// lift removes all of them.
func (k taintKeys) lift(node *corev1.Node) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, k.match)
}
