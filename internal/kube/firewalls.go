package kube

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
)

// Firewalls returns the cached firewalls of every installation, which the caller must not change.
func (c Cluster) Firewalls(ctx context.Context) ([]v1alpha1.ExternalIPFirewall, error) {
	var list v1alpha1.ExternalIPFirewallList
	err := c.Client.List(ctx, &list, client.UnsafeDisableDeepCopy)
	return list.Items, err
}
