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

// claims come from every object, whatever its watch filter.
type claims struct {
	refs, pools sets.Set[string]
	// undecided says of each ExternalIP whether it may yet take an address that bears its name.
	undecided map[string]bool
}

func readClaims(ctx context.Context, reader client.Reader) (claims, error) {
	var (
		ips   v1alpha1.ExternalIPList
		pools v1alpha1.ExternalIPPoolList
	)
	err := errors.Join(reader.List(ctx, &ips, client.UnsafeDisableDeepCopy), reader.List(ctx, &pools, client.UnsafeDisableDeepCopy))
	c := claims{refs: sets.New[string](), pools: sets.New[string](), undecided: map[string]bool{}}
	for i := range ips.Items {
		ip := &ips.Items[i]
		c.refs.Insert(kube.AddressesOf(ip)...)
		c.undecided[ip.Name] = ip.AddressRef() == "" || ip.Spec.Paused
	}
	for _, pool := range pools.Items {
		c.pools.Insert(pool.Name)
		if existing := pool.Spec.Existing; existing != nil {
			for _, ref := range existing.Addresses {
				c.refs.Insert(string(ref))
			}
		}
	}
	c.refs.Delete("")
	return c, err
}

func (c claims) cover(address provider.Address) bool {
	owner := ownership.Of(address.Tags)
	undecided, exists := c.undecided[owner.Name]
	return c.refs.HasAny(address.ID, address.IP) || undecided || !exists && c.pools.Has(owner.Pool)
}
