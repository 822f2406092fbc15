package installation

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

var errNotListed = errors.New("the cloud has not been listed yet")

// ClusterIDChange says why nothing may be allocated, if the cluster id has changed while addresses exist.
func (m *Monitor) ClusterIDChange(ctx context.Context) (problems.Problem, error) {
	if m.idAccepted.Load() {
		return problems.Problem{}, nil
	}
	record, err := m.readRecord(ctx)
	if err != nil {
		return problems.Problem{}, err
	}
	earlier, err := m.earlierID(ctx, record)
	return idChanged(earlier, m.ClusterID), err
}

// earlierID returns the id that the installation had before, while addresses that it managed are tagged with that.
func (m *Monitor) earlierID(ctx context.Context, record *corev1.ConfigMap) (string, error) {
	recorded := report.ReadInstallation(record).ClusterID
	if m.AllowClusterIDChange || m.idAccepted.Load() || recorded == m.ClusterID {
		return "", nil
	}
	listing := m.Inventory.Listing()
	listed := !listing.At.IsZero() && listing.Err == nil
	if recorded != "" {
		if !listed {
			return "", errNotListed
		}
		if m.hasMarkedAddress(recorded) {
			return recorded, nil
		}
	}
	var ips v1alpha1.ExternalIPList
	if err := m.Client.List(ctx, &ips, client.UnsafeDisableDeepCopy); err != nil {
		return "", err
	}
	owners := sets.New[string]()
	for i := range ips.Items {
		// Only an object that has owned its address has an origin. One that waits for another cluster's has none.
		ip := &ips.Items[i]
		if !m.Scope.Has(ip) || ip.ObserveOnly() || ip.Status.Origin == "" || ip.AddressID() == "" {
			continue
		}
		if !listed {
			return "", errNotListed
		}
		owners.Insert(ownership.Of(m.Inventory.Find(ip.AddressID()).Tags).Cluster)
	}
	return earlierAmong(sets.List(owners.Delete("")), recorded, m.ClusterID), nil
}

// hasMarkedAddress reports whether an address with that cluster id waits for a release, which no other id would make.
func (m *Monitor) hasMarkedAddress(clusterID string) bool {
	return slices.ContainsFunc(m.Inventory.Addresses(), func(address provider.Address) bool {
		return ownership.Of(address.Tags).Cluster == clusterID && ownership.AwaitsRelease(address.Tags)
	})
}

// earlierAmong picks the earlier id from the cluster tags of the ExternalIPs' addresses, or returns "". A record tells
// a changed id from a take-over by another cluster. Release 0.1 kept none, and then the id counts as changed if no
// address bears it.
func earlierAmong(owners []string, recorded, current string) string {
	switch {
	case recorded != current && slices.Contains(owners, recorded):
		return recorded
	case recorded == "" && len(owners) > 0 && !slices.Contains(owners, current):
		return owners[0]
	}
	return ""
}

func idChanged(earlier, current string) problems.Problem {
	if earlier == "" {
		return problems.Problem{}
	}
	cause := fmt.Sprintf("the operator allocates no address, because its cluster id is now %q "+
		"and addresses that it has managed are tagged with the id %q", current, earlier)
	return problems.Because(v1alpha1.ReasonClusterIDChanged, cause).WithRemedy(fmt.Sprintf(
		"set the chart value clusterID (--cluster-id) back to %q, "+
			"or set allowClusterIDChange (--allow-cluster-id-change) to stop managing those addresses", earlier))
}
