package lookup

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/wanted"
)

// AllWanted indexes every cached object, for a question about many addresses.
func AllWanted(ctx context.Context, cache client.Reader) (wanted.Index, error) {
	var (
		ips   v1alpha1.ExternalIPList
		pools v1alpha1.ExternalIPPoolList
	)
	err := errors.Join(
		cache.List(ctx, &ips, client.UnsafeDisableDeepCopy), cache.List(ctx, &pools, client.UnsafeDisableDeepCopy))
	return wanted.NewIndex(ips.Items, pools.Items), err
}

// Wanted indexes the cached ExternalIPs that refer to one address, and the pools that reader has.
func Wanted(ctx context.Context, cache, reader client.Reader, address provider.Address) (wanted.Index, error) {
	return wantedAmong(ctx, cache, reader, address, nil)
}

// ConfirmedWanted is the API server's word on one address, which a release needs. The API server has no index, and
// members of pools can be thousands. So of those it reads only the one that the address's tags name: any other would
// be a member of a pool that lists the address.
func ConfirmedWanted(ctx context.Context, cluster kube.Cluster, address provider.Address) (wanted.Index, error) {
	noMember, err := labels.NewRequirement(v1alpha1.LabelPool, selection.DoesNotExist, nil)
	if err != nil {
		return wanted.Index{}, err
	}
	var ips v1alpha1.ExternalIPList
	selector := client.MatchingLabelsSelector{Selector: labels.NewSelector().Add(*noMember)}
	listErr := cluster.Live.List(ctx, &ips, selector)
	named, namedErr := kube.Find[v1alpha1.ExternalIP](ctx, cluster.Live, ownership.Of(address.Tags).Name)
	if named != nil {
		ips.Items = append(ips.Items, *named)
	}
	index, err := wantedAmong(ctx, cluster.Client, cluster.Live, address, ips.Items)
	return index, errors.Join(listErr, namedErr, err)
}

func wantedAmong(
	ctx context.Context, cache, reader client.Reader, address provider.Address, live []v1alpha1.ExternalIP,
) (wanted.Index, error) {
	var (
		ips   []v1alpha1.ExternalIP
		pools v1alpha1.ExternalIPPoolList
	)
	err := reader.List(ctx, &pools, client.UnsafeDisableDeepCopy)
	for _, ref := range address.Refs() {
		cached, cacheErr := kube.ByAddress.IPs(ctx, cache, ref)
		ips, err = append(ips, cached...), errors.Join(err, cacheErr)
	}
	return wanted.NewIndex(append(ips, live...), pools.Items), err // Under its name, the later version counts.
}
