// Package lookup reads from Kubernetes what several controllers need for their decisions.
package lookup

import (
	"context"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/poolplan"
	"externalip.dev/operator/pkg/provider"
)

// Demand reads every pool.
func Demand(ctx context.Context, reader client.Reader) (poolplan.Demand, error) {
	var pools v1alpha1.ExternalIPPoolList
	err := reader.List(ctx, &pools, client.UnsafeDisableDeepCopy)
	return poolplan.NewDemand(pools.Items), err
}

// NodeOf sums a node up, with its location if the cloud has such a thing.
func NodeOf(node *corev1.Node, cloud provider.Provider) facts.Node {
	summary := facts.NodeOf(node, cloud.InstanceID)
	if locations := cloud.Parts().Locations; locations != nil {
		summary.Location = locations.NodeLocation(node)
	}
	return summary
}

// Holder returns the cached ExternalIP that is on a node, or nil. A node that comes back under the same name
// with another instance has none.
func Holder(ctx context.Context, cache client.Reader, node facts.Node) (*v1alpha1.ExternalIP, error) {
	ips, err := kube.ByNode.IPs(ctx, cache, node.Name)
	var found *v1alpha1.ExternalIP
	for i := range ips {
		ip := &ips[i]
		onNode := ip.HeldNode() == node.Name && ip.Status.InstanceID == node.Instance
		if onNode && (found == nil || precedes(ip, found)) {
			found = ip
		}
	}
	return found, err
}

// precedes puts the object that manages an address before those that only observe it.
func precedes(a, b *v1alpha1.ExternalIP) bool {
	if a.ObserveOnly() != b.ObserveOnly() {
		return b.ObserveOnly()
	}
	return a.Name < b.Name
}

// PlacementChanged ignores whatever cannot change which address a node gets.
func PlacementChanged(identify facts.Identify) func(old, current *corev1.Node) bool {
	return func(old, current *corev1.Node) bool {
		return !reflect.DeepEqual(facts.NodeOf(old, identify), facts.NodeOf(current, identify))
	}
}
