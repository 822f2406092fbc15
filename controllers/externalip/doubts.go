package externalip

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
)

// machineChanged reports a sign that a node's machine may no longer have its address. One that was preempted or
// repaired comes back under its old Node, with a new boot id and another external IP.
func machineChanged(old, current *corev1.Node) bool {
	held := corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: current.Labels[v1alpha1.LabelAddress]}
	before, now := old.Status.Addresses, current.Status.Addresses
	return old.Status.NodeInfo.BootID != current.Status.NodeInfo.BootID ||
		!slices.Equal(before, now) && !slices.Contains(now, held)
}

// doubt makes the ExternalIPs on a node read their addresses at once.
func (r *Reconciler) doubt(ctx context.Context, node *corev1.Node) ([]reconcile.Request, error) {
	l := r.lookups()
	l.add(ctx, kube.ByNode, func(ip *v1alpha1.ExternalIP) bool { return ip.Status.NodeName == node.Name }, node.Name)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, request := range l.requests {
		if m := r.memories[request.Name]; m != nil {
			m.doubted = r.Timing.Now()
		}
	}
	return l.requests, l.err
}

func (p *pass) doubtedAt() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.doubted
}
