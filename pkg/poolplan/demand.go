package poolplan

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// Demand says which pool a node asks.
type Demand struct {
	oldestFirst []*v1alpha1.ExternalIPPool
	selectors   map[string]labels.Selector
}

// NewDemand takes every pool in the cluster.
func NewDemand(pools []v1alpha1.ExternalIPPool) Demand {
	demand := Demand{selectors: map[string]labels.Selector{}}
	for i := range pools {
		pool := &pools[i]
		demand.oldestFirst = append(demand.oldestFirst, pool)
		if selector, err := facts.Selector(pool.Spec.NodeSelector); err == nil {
			demand.selectors[pool.Name] = selector
		}
	}
	slices.SortFunc(demand.oldestFirst, func(a, b *v1alpha1.ExternalIPPool) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return demand
}

// Pool returns the pool of that name, or nil.
func (d Demand) Pool(name string) *v1alpha1.ExternalIPPool {
	for _, pool := range d.oldestFirst {
		if pool.Name == name {
			return pool
		}
	}
	return nil
}

// Winner names the pool that must serve a node with these labels, or "". The pool may not exist, or
// may refuse the node: see Refusal.
func (d Demand) Winner(nodeLabels map[string]string) string {
	if named := nodeLabels[v1alpha1.LabelPool]; named != "" {
		return named
	}
	for _, pool := range d.oldestFirst {
		if selector, valid := d.selectors[pool.Name]; valid && selector.Matches(labels.Set(nodeLabels)) {
			return pool.Name
		}
	}
	return ""
}

// Asks reports whether a node may keep an address of pool. Neither an older pool's selector nor a typo in its
// own ends that, since it would swap the IP of a working node.
func (d Demand) Asks(pool string, nodeLabels map[string]string) bool {
	if named := nodeLabels[v1alpha1.LabelPool]; named != "" {
		return named == pool
	}
	return d.Unreadable(pool) || d.Selects(pool, nodeLabels)
}

// Selects reports whether a pool's selector matches a node, whichever pool the node's label names.
func (d Demand) Selects(pool string, nodeLabels map[string]string) bool {
	selector, valid := d.selectors[pool]
	return valid && selector.Matches(labels.Set(nodeLabels))
}

// Unreadable reports whether it is unknown which nodes a pool selects, because its selector is invalid or it does
// not exist.
func (d Demand) Unreadable(pool string) bool {
	_, valid := d.selectors[pool]
	return !valid
}

// Complete reports whether every pool's selector is valid, so that a node with no Winner surely asks none.
func (d Demand) Complete() bool { return len(d.selectors) == len(d.oldestFirst) }

// MustServe reports whether pool, and no other, must give an address to a node with these labels.
func (d Demand) MustServe(pool string, nodeLabels map[string]string) bool {
	return d.Winner(nodeLabels) == pool && !d.refuses(nodeLabels)
}

// refuses reports whether a node's label names a pool that only serves other nodes.
func (d Demand) refuses(nodeLabels map[string]string) bool {
	pool := d.Pool(nodeLabels[v1alpha1.LabelPool])
	return pool != nil && pool.SelectorOnly() && !d.Unreadable(pool.Name) && !d.Selects(pool.Name, nodeLabels)
}

// Refusal says why the pool that a node's label names gives it no address. It is zero if the node has no such label, or
// if the pool admits it.
func (d Demand) Refusal(nodeLabels map[string]string) problems.Problem {
	pool := nodeLabels[v1alpha1.LabelPool]
	switch {
	case pool != "" && d.Pool(pool) == nil:
		cause := fmt.Sprintf("the label %s names pool %s, which does not exist", v1alpha1.LabelPool, pool)
		return problems.Because(v1alpha1.ReasonPoolNotFound, cause).WithRemedy("correct the label, or create that pool")
	case d.refuses(nodeLabels):
		cause := fmt.Sprintf("pool %s serves only nodes that match its spec.nodeSelector (%s), and this one does not",
			pool, d.selectors[pool])
		return problems.Because(v1alpha1.ReasonNodeNotSelected, cause).
			WithRemedy("give the node the labels that the selector wants, or remove its label " + v1alpha1.LabelPool)
	}
	return problems.Problem{}
}
