package dns

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/facts"
)

// health orders nodes by how well they can take new clients.
type health int

const (
	unready health = iota
	draining
	healthy
)

// healthOf takes a node that has gone for unready.
func healthOf(node *corev1.Node) health {
	if node == nil {
		return unready
	}
	switch summary := facts.NodeOf(node, func(*corev1.Node) (string, error) { return "", nil }); {
	case !summary.Ready:
		return unready
	case summary.Draining:
		return draining
	}
	return healthy
}

// memberAddresses returns the IPs of a pool's members that are on nodes. Under dns.readyOnly it has only those of the
// healthiest nodes, which never empties the record.
func (r *Reconciler) memberAddresses(ctx context.Context, pool *v1alpha1.ExternalIPPool) (ips []string, err error) {
	members, err := kube.ByTrait.IPs(ctx, r.Client, kube.Membership(pool.Name))
	best := unready
	for i := range members {
		member := &members[i]
		if member.Status.NodeName == "" || member.Deleting() && !member.Spec.Paused {
			continue
		}
		state := healthy
		if pool.Spec.DNS.ReadyOnly {
			node, err := kube.Find[corev1.Node](ctx, r.Client, member.Status.NodeName)
			if err != nil {
				return nil, err
			}
			state = healthOf(node)
		}
		if state > best {
			best, ips = state, nil
		}
		if state == best {
			ips = append(ips, member.Status.PublicIPAddress)
		}
	}
	return ips, err
}

func healthChanged(old, current *corev1.Node) bool { return healthOf(old) != healthOf(current) }

// concernedByNode finds the pools with dns.readyOnly that have a member on a node.
func (r *Reconciler) concernedByNode(ctx context.Context, node *corev1.Node) (requests []reconcile.Request, _ error) {
	ips, err := kube.ByNode.IPs(ctx, r.Client, node.Name)
	for i := range ips {
		pool, err := kube.Find[v1alpha1.ExternalIPPool](ctx, r.Client, ips[i].Pool())
		if err != nil {
			return requests, err
		}
		if pool != nil && pool.Spec.DNS.ReadyOnly {
			requests = append(requests, ofPool(pool).request())
		}
	}
	return requests, err
}
