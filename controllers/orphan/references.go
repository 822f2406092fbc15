package orphan

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/provider"
)

// references say which addresses have an object. They come from every object, whatever its watch filter.
type references struct {
	// addresses are the ids and IPs that ExternalIPs name.
	addresses  sets.Set[string]
	ips, pools sets.Set[string]
	// undecided are the ExternalIPs that may yet take an address which bears their name.
	undecided sets.Set[string]
	// keeping are the pools whose marked addresses are not released, because they are paused or retain them.
	keeping sets.Set[string]
	// listedBy has, by id or IP, the pools whose spec.existing lists an address.
	listedBy map[string][]string
}

func readReferences(ctx context.Context, reader client.Reader) (references, error) {
	var (
		ips   v1alpha1.ExternalIPList
		pools v1alpha1.ExternalIPPoolList
	)
	err := errors.Join(
		reader.List(ctx, &ips, client.UnsafeDisableDeepCopy),
		reader.List(ctx, &pools, client.UnsafeDisableDeepCopy))
	r := references{
		addresses: sets.New[string](), ips: sets.New[string](),
		pools: sets.New[string](), undecided: sets.New[string](),
		keeping: sets.New[string](), listedBy: map[string][]string{},
	}
	for i := range ips.Items {
		ip := &ips.Items[i]
		r.ips.Insert(ip.Name)
		r.addresses.Insert(kube.AddressesOf(ip)...)
		if ip.AddressRef() == "" && ip.RequestedIP() == "" || ip.Spec.Paused {
			r.undecided.Insert(ip.Name)
		}
	}
	for _, pool := range pools.Items {
		r.pools.Insert(pool.Name)
		if pool.Spec.Paused || pool.Spec.Template.Spec.ReclaimPolicy == v1alpha1.ReclaimRetain {
			r.keeping.Insert(pool.Name)
		}
		if existing := pool.Spec.Existing; existing != nil {
			for _, ref := range existing.Addresses {
				r.listedBy[string(ref)] = append(r.listedBy[string(ref)], pool.Name)
			}
		}
	}
	r.addresses.Delete("")
	return r, err
}

// cover reports whether an object has an address, or will take it.
func (r references) cover(address provider.Address) bool {
	owner := ownership.Of(address.Tags)
	if r.addresses.HasAny(address.Refs()...) || r.undecided.Has(owner.Name) {
		return true
	}
	var listedBy []string
	for _, ref := range address.Refs() {
		listedBy = append(listedBy, r.listedBy[ref]...)
	}
	if ownership.AwaitsRelease(address.Tags) {
		// Its own pool has given it up. That pool's list would not have stopped a release at once either.
		anotherPool := func(pool string) bool { return pool != owner.Pool }
		return r.keeping.Has(owner.Pool) || slices.ContainsFunc(listedBy, anotherPool)
	}
	poolRebuildsIt := !r.ips.Has(owner.Name) && r.pools.Has(owner.Pool)
	return len(listedBy) > 0 || poolRebuildsIt
}
