package orphan

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/provider"
)

// references say which addresses have an object. They come from every object, whatever its watch filter.
type references struct {
	// addresses are the ids and IPs that objects name.
	addresses  sets.Set[string]
	ips, pools sets.Set[string]
	// undecided are the ExternalIPs that may yet take an address which bears their name.
	undecided sets.Set[string]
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
	}
	for i := range ips.Items {
		ip := &ips.Items[i]
		r.ips.Insert(ip.Name)
		r.addresses.Insert(kube.AddressesOf(ip)...)
		if ip.AddressRef() == "" || ip.Spec.Paused {
			r.undecided.Insert(ip.Name)
		}
	}
	for _, pool := range pools.Items {
		r.pools.Insert(pool.Name)
		if existing := pool.Spec.Existing; existing != nil {
			for _, ref := range existing.Addresses {
				r.addresses.Insert(string(ref))
			}
		}
	}
	r.addresses.Delete("")
	return r, err
}

// cover reports whether an object has an address, or will take it.
func (r references) cover(address provider.Address) bool {
	owner := ownership.Of(address.Tags)
	poolRebuildsIt := !r.ips.Has(owner.Name) && r.pools.Has(owner.Pool)
	return r.addresses.HasAny(address.ID, address.IP) || r.undecided.Has(owner.Name) || poolRebuildsIt
}
