package plan

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
)

// checkClusterID fails if the operator that serves the cluster evidently has another id. The controllers would leave
// every address alone as another cluster's, so even a deletion would pass for harmless.
func (s *simulation) checkClusterID(objects []client.Object) (mismatch error) {
	for _, object := range objects {
		ip, isIP := object.(*v1alpha1.ExternalIP)
		if !isIP || !s.options.Scope.Has(ip) || ip.ObserveOnly() ||
			!ip.SpecMet() {
			continue
		}
		owner := ownership.Of(s.cloud.addresses[ip.AddressID()].Tags).Cluster
		if owner == s.options.ClusterID {
			return nil
		}
		if owner != "" && mismatch == nil {
			mismatch = fmt.Errorf("ExternalIP %s is Ready with an address of the cluster %q, but the plan is for %q; "+
				"set --cluster-id as the operator has it", ip.Name, owner, s.options.ClusterID)
		}
	}
	return mismatch
}
