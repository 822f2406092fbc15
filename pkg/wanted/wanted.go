// Package wanted answers the question of which objects want an address. Whatever releases an address, or gives it to
// an object, asks here first.
package wanted

import (
	"slices"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/provider"
)

// Index has ExternalIPs and pools by the addresses that they refer to. It points into the slices it was made from.
type Index struct {
	ipsByRef   map[string][]*v1alpha1.ExternalIP
	poolsByRef map[string][]*v1alpha1.ExternalIPPool
	ips        map[string]*v1alpha1.ExternalIP
	pools      map[string]*v1alpha1.ExternalIPPool
}

// NewIndex should get every object that may want the addresses in question, whatever its watch filter.
func NewIndex(ips []v1alpha1.ExternalIP, pools []v1alpha1.ExternalIPPool) Index {
	x := Index{
		ipsByRef:   make(map[string][]*v1alpha1.ExternalIP, len(ips)),
		poolsByRef: map[string][]*v1alpha1.ExternalIPPool{},
		ips:        make(map[string]*v1alpha1.ExternalIP, len(ips)),
		pools:      make(map[string]*v1alpha1.ExternalIPPool, len(pools)),
	}
	for i := range ips {
		ip := &ips[i]
		x.ips[ip.Name] = ip
		for _, ref := range ip.AddressRefs() {
			x.ipsByRef[ref] = append(x.ipsByRef[ref], ip)
		}
	}
	for i := range pools {
		pool := &pools[i]
		x.pools[pool.Name] = pool
		if existing := pool.Spec.Existing; existing != nil {
			for _, ref := range existing.Addresses {
				x.poolsByRef[string(ref)] = append(x.poolsByRef[string(ref)], pool)
			}
		}
	}
	return x
}

// IPs returns the ExternalIPs that have an address, are being given it by the cloud, or name it in their spec.
func (x Index) IPs(address provider.Address) []*v1alpha1.ExternalIP {
	return under(x.ipsByRef, address)
}

// Naming returns the ExternalIPs whose spec names an address, in existing.address or in aws.address.
func (x Index) Naming(address provider.Address) []*v1alpha1.ExternalIP {
	return slices.DeleteFunc(x.IPs(address), func(ip *v1alpha1.ExternalIP) bool {
		adopts := ip.Spec.Existing != nil && address.Is(ip.Spec.Existing.Address)
		requests := ip.AddressID() == "" && address.IP != "" && ip.RequestedIP() == address.IP
		return !adopts && !requests
	})
}

// Listing returns the pools that have an address in existing.addresses.
func (x Index) Listing(address provider.Address) []*v1alpha1.ExternalIPPool {
	return under(x.poolsByRef, address)
}

// under returns, once each, the objects under any of an address's ids, IPs and names.
func under[T comparable](index map[string][]T, address provider.Address) (found []T) {
	for _, ref := range address.Refs() {
		for _, object := range index[ref] {
			if !slices.Contains(found, object) {
				found = append(found, object)
			}
		}
	}
	return found
}

// Keeper is an object for whose sake an address must not be released.
type Keeper struct {
	// Why is a clause that names the object, such as "ExternalIP sip has it". It is empty if there is no keeper.
	Why string
	// InUse means that the object is an ExternalIP which has the address, and which is not being deleted.
	InUse bool
	// Leaving means that the object is being deleted, and so keeps the address only for a moment.
	Leaving bool
}

// KeeperOf returns the object that has an address of this cluster, or will take it. A keeper that stays comes first.
func (x Index) KeeperOf(address provider.Address) Keeper {
	keepers := slices.Concat(x.keepingIPs(address), x.keepingPools(address))
	if len(keepers) == 0 {
		return Keeper{}
	}
	staying := slices.IndexFunc(keepers, func(keeper Keeper) bool { return !keeper.Leaving })
	return keepers[max(staying, 0)]
}

func (x Index) keepingIPs(address provider.Address) (keepers []Keeper) {
	for _, ip := range x.IPs(address) {
		keeper := Keeper{Why: "ExternalIP " + ip.Name + " names it", Leaving: ip.Deleting() && !ip.Spec.Paused}
		if ip.AddressID() == address.ID {
			keeper.Why, keeper.InUse = "ExternalIP "+ip.Name+" has it", !ip.Deleting()
		}
		keepers = append(keepers, keeper)
	}
	// An object that has chosen no address yet takes the one whose tags name it.
	ip := x.ips[ownership.Of(address.Tags).Name]
	if ip != nil && (ip.AddressRef() == "" && ip.RequestedIP() == "" || ip.Spec.Paused) {
		keepers = append(keepers, Keeper{
			Why: "ExternalIP " + ip.Name + " may take it", Leaving: ip.Deleting() && !ip.Spec.Paused,
		})
	}
	return keepers
}

func (x Index) keepingPools(address provider.Address) (keepers []Keeper) {
	owner, marked := ownership.Of(address.Tags), ownership.AwaitsRelease(address.Tags)
	for _, pool := range x.Listing(address) {
		// A pool that has marked an address has given it up, although it still lists it.
		if !marked || pool.Name != owner.Pool {
			keepers = append(keepers, Keeper{Why: "pool " + pool.Name + " lists it"})
		}
	}
	switch pool := x.pools[owner.Pool]; {
	case pool == nil:
	case marked && pool.Spec.Paused:
		keepers = append(keepers, Keeper{Why: "its pool " + pool.Name + " is paused"})
	case marked && pool.Spec.Template.Spec.ReclaimPolicy == v1alpha1.ReclaimRetain:
		keepers = append(keepers, Keeper{Why: "its pool " + pool.Name + " has the reclaim policy Retain"})
	case !marked && x.ips[owner.Name] == nil:
		keepers = append(keepers, Keeper{Why: "pool " + pool.Name + " makes its member again"})
	}
	return keepers
}
