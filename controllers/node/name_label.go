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

// labelWrites are the writes that add the label externalip.dev/name and that the cache may not show yet, by the
// label's value. With them, the cache is enough to keep a value off a second node.
type labelWrites struct {
	mu     sync.Mutex
	byName map[string]labelWrite
}

type labelWrite struct {
	node string
	// version is the one that the write is conditional on. A cache that has another shows what came of the write.
	version string
	// expires is set if the write failed, and is when it can no longer land.
	expires time.Time
}

// reserveName reports whether a node may be labelled with an ExternalIP's name now, and if so keeps others from it.
func (r *Reconciler) reserveName(ctx context.Context, node *corev1.Node, name string) (bool, error) {
	w := &r.labelWrites
	w.mu.Lock()
	defer w.mu.Unlock()
	if last, written := w.byName[name]; written && last.node != node.Name {
		other, err := kube.Find[corev1.Node](ctx, r.Client, last.node)
		mayLand := last.expires.IsZero() || r.Timing.Now().Before(last.expires)
		if err != nil || other != nil && other.ResourceVersion == last.version && mayLand {
			return false, err
		}
	}
	labelled, err := kube.ByName.Nodes(ctx, r.Client, name)
	if err != nil || slices.ContainsFunc(labelled, func(other corev1.Node) bool { return other.Name != node.Name }) {
		return false, err
	}
	if w.byName == nil {
		w.byName = map[string]labelWrite{}
	}
	w.byName[name] = labelWrite{node: node.Name, version: node.ResourceVersion}
	return true, nil
}

// failed limits how long a write to a node that ended in an error keeps other nodes from the name.
func (w *labelWrites) failed(node *corev1.Node, expires time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	name := node.Labels[v1alpha1.LabelName]
	if write := w.byName[name]; write.node == node.Name {
		write.expires = expires
		w.byName[name] = write
	}
}

// seen forgets the write that gave a cached node its label.
func (w *labelWrites) seen(node *corev1.Node) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if name := node.Labels[v1alpha1.LabelName]; w.byName[name].node == node.Name {
		delete(w.byName, name)
	}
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
