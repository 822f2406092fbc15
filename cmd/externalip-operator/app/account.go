package app

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/metrics"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/provider"
)

// expectedInCloud tells the inventory what the cluster's own account must show.
func expectedInCloud(cluster kube.Cluster, cloud provider.Provider) func(context.Context) (inventory.Expected, error) {
	return func(ctx context.Context) (inventory.Expected, error) {
		var (
			ips   v1alpha1.ExternalIPList
			nodes corev1.NodeList
		)
		err := errors.Join(
			cluster.Client.List(ctx, &ips, client.UnsafeDisableDeepCopy),
			cluster.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy, client.Limit(2*provider.BatchSize)))
		expected := inventory.Expected{Addresses: sets.New[string]()}
		for i := range ips.Items {
			ip := &ips.Items[i]
			if cluster.Scope.Has(ip) && ip.AddressID() != "" && !records.Lost(&ip.Status) &&
				!records.ReleaseRequested(&ip.Status) {
				expected.Addresses.Insert(ip.AddressID())
			}
		}
		for i := range nodes.Items {
			instance, _ := cloud.InstanceID(&nodes.Items[i])
			if instance != "" && len(expected.Instances) < provider.BatchSize {
				expected.Instances = append(expected.Instances, instance)
			}
		}
		return expected, err
	}
}

// reportMismatch keeps the metric of a wrong account or region in step with the listing.
func reportMismatch(view *inventory.Inventory) {
	view.Subscribe(func(change inventory.Change) {
		if !change.Everything {
			return
		}
		metrics.CloudMismatch.Reset()
		if mismatch, ok := errors.AsType[*inventory.MismatchError](view.Listing().Err); ok {
			metrics.CloudMismatch.WithLabelValues(mismatch.Account, mismatch.Region).Set(1)
		} else {
			metrics.CloudMismatch.WithLabelValues("", "").Set(0)
		}
	})
}
