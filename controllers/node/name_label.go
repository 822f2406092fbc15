package node

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
)

// nameLabels keeps each value of the label externalip.dev/name off a second node, although the cache may lag.
type nameLabels struct {
	mu sync.Mutex
	// lastGivenTo has a node for each value whose write the cache may not show yet.
	lastGivenTo map[string]string
	writes      kube.Writes[corev1.Node, *corev1.Node]
}

// reserveName reports whether a node may be labelled with an ExternalIP's name now, and if so keeps others from it.
func (r *Reconciler) reserveName(ctx context.Context, node *corev1.Node, name string) (bool, error) {
	n, now := &r.nameLabels, r.Timing.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	if last := n.lastGivenTo[name]; last != node.Name {
		if settled, err := n.writes.Settle(ctx, r.Cluster, last, now); !settled {
			return false, err
		}
	}
	labelled, err := kube.ByName.Nodes(ctx, r.Client, name)
	if err != nil || slices.ContainsFunc(labelled, func(other corev1.Node) bool { return other.Name != node.Name }) {
		return false, err
	}
	if n.lastGivenTo == nil {
		n.lastGivenTo = map[string]string{}
	}
	const untilItEnds = 24 * time.Hour
	n.lastGivenTo[name] = node.Name
	n.writes.Sent(node, now.Add(untilItEnds))
	return true, nil
}

// settleName forgets the write that gave a cached node its label.
func (r *Reconciler) settleName(ctx context.Context, node *corev1.Node) error {
	n, name := &r.nameLabels, node.Labels[v1alpha1.LabelName]
	settled, err := n.writes.Settle(ctx, r.Cluster, node.Name, r.Timing.Now())
	n.mu.Lock()
	defer n.mu.Unlock()
	if settled && n.lastGivenTo[name] == node.Name {
		delete(n.lastGivenTo, name)
	}
	return err
}

// withholdName takes a new value of the label out of a Node that is to be written, while another node may have it.
func (r *Reconciler) withholdName(ctx context.Context, old, changed *corev1.Node) (withheld bool, err error) {
	name := changed.Labels[v1alpha1.LabelName]
	if name == "" || name == old.Labels[v1alpha1.LabelName] {
		return false, nil
	}
	reserved, err := r.reserveName(ctx, old, name)
	if !reserved {
		delete(changed.Labels, v1alpha1.LabelName)
	}
	return !reserved, err
}
