package lookup

import (
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/provider"
)

// BoundByOtherCluster returns the sorted IPs of addresses that bear this cluster's id, that this cluster never bound,
// and that are on instances which are not its nodes. They suggest a copy of the cluster, or its original, that
// runs under the same id and whose free addresses look like ours.
func BoundByOtherCluster(
	ctx context.Context, cache client.Reader, clusterID string, addresses []provider.Address,
) (ips []string, err error) {
	for _, address := range addresses {
		instance := address.Association.InstanceID
		if instance == "" || address.Tags[v1alpha1.TagCluster] != clusterID {
			continue
		}
		nodes, err := kube.ByInstance.Nodes(ctx, cache, instance)
		if err != nil {
			return nil, err
		}
		if len(nodes) > 0 {
			continue
		}
		byID, idErr := kube.ByAddress.IPs(ctx, cache, address.ID)
		byIP, ipErr := kube.ByAddress.IPs(ctx, cache, address.IP)
		if err := errors.Join(idErr, ipErr); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(slices.Concat(byID, byIP), handledHere) {
			ips = append(ips, address.IP)
		}
	}
	slices.Sort(ips)
	return ips, nil
}

// handledHere reports whether this cluster has itself tagged or bound an object's address. An object that was
// copied here only found it.
func handledHere(ip v1alpha1.ExternalIP) bool {
	if records.Copied(&ip) {
		return false
	}
	status := ip.Status
	boundHere := func(entry v1alpha1.HistoryEntry) bool {
		inherited := entry.From != nil && entry.From.Time.Before(ip.CreationTimestamp.Time)
		return entry.IP == status.PublicIPAddress && entry.Cause != v1alpha1.CauseFound && !inherited
	}
	return status.Attempt != nil || status.Binding != nil || status.Move != nil || status.LastInstanceID != "" ||
		slices.ContainsFunc(status.History, boundHere)
}
