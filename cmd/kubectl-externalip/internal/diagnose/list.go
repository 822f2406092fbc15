package diagnose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"text/tabwriter"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
)

// List is the IPs that nodes have or may be given, in numerical order and each once.
type List struct {
	Addresses []ListedAddress `json:"addresses"`
	// Warnings say what is left out, and why the list may change.
	Warnings []string `json:"warnings,omitempty"`
}

// ListedAddress is one IP of a List.
type ListedAddress struct {
	IP    netip.Addr     `json:"ip"`
	CIDR  netip.Prefix   `json:"cidr"`
	Name  string         `json:"name"`
	Pool  string         `json:"pool"`
	Node  string         `json:"node"`
	Zone  string         `json:"zone"`
	State v1alpha1.State `json:"state"`
	// Claim is only set in the list of a namespace, which has no zones and states.
	Claim string `json:"claim,omitempty"`
}

// ReadList lists the members of a pool, or every ExternalIP if pool is empty. It reads only the custom resources.
func ReadList(ctx context.Context, reader client.Reader, pool string) (*List, error) {
	var ips v1alpha1.ExternalIPList
	if err := reader.List(ctx, &ips); err != nil {
		return nil, err
	}
	var pools v1alpha1.ExternalIPPoolList
	if err := reader.List(ctx, &pools); err != nil {
		return nil, err
	}
	return listOf(ips.Items, pools.Items, pool)
}

func listOf(ips []v1alpha1.ExternalIP, pools []v1alpha1.ExternalIPPool, only string) (*List, error) {
	if only != "" && !slices.ContainsFunc(pools, func(pool v1alpha1.ExternalIPPool) bool { return pool.Name == only }) {
		return nil, noSuchPool(only, pools)
	}
	list := &List{Addresses: []ListedAddress{}}
	for i := range ips {
		if only == "" || ips[i].Pool() == only {
			list.add(&ips[i])
		}
	}
	// Of an object that has an address and one that observes it, the member of a pool says more.
	slices.SortFunc(list.Addresses, func(a, b ListedAddress) int {
		return cmp.Or(a.IP.Compare(b.IP), cmp.Compare(b.Pool, a.Pool), cmp.Compare(a.Name, b.Name))
	})
	list.Addresses = slices.CompactFunc(list.Addresses, func(a, b ListedAddress) bool { return a.IP == b.IP })

	for i := range pools {
		if pool := &pools[i]; (only == "" || pool.Name == only) && changesByItself(pool) {
			list.warn("pool %s allocates or releases addresses as nodes come and go, so its IPs may change", pool.Name)
		}
	}
	if len(list.Addresses) == 0 {
		list.warn("there are no addresses to list")
	}
	return list, nil
}

func (l *List) add(ip *v1alpha1.ExternalIP) {
	status := &ip.Status
	address, err := netip.ParseAddr(status.PublicIPAddress)
	switch {
	case records.Lost(status):
		l.warn("ExternalIP %s is left out: it is Lost, and anybody may have %s by now",
			ip.Name, cmp.Or(status.PublicIPAddress, "its IP"))
	case ip.DeletionTimestamp != nil && status.InstanceID == "":
		l.warn("ExternalIP %s is left out: it is being deleted, and is on no node", ip.Name)
	case err != nil:
		l.warn("ExternalIP %s is left out: it has no IP yet; see kubectl externalip why extip/%[1]s", ip.Name)
	default:
		l.Addresses = append(l.Addresses, ListedAddress{
			IP: address, CIDR: netip.PrefixFrom(address, address.BitLen()),
			Name: ip.Name, Pool: ip.Pool(), Node: status.NodeName, Zone: status.Zone, State: status.State,
		})
	}
}

// List lists the IPs of the namespace's claims. pool and name may each narrow that down.
func (n *Namespace) List(pool, name string) (*List, error) {
	claims := n.claims
	if name != "" {
		claim, err := n.Find(name)
		if err != nil {
			return nil, err
		}
		claims = []v1alpha1.ExternalIPClaim{*claim}
	}
	list := &List{Addresses: []ListedAddress{}}
	for i := range claims {
		claim := &claims[i]
		switch address, err := netip.ParseAddr(claim.Status.PublicIPAddress); {
		case pool != "" && claim.Spec.PoolName != pool:
		case err != nil:
			list.warn("claim %s is left out: it has no IP; see kubectl externalip why claim/%[1]s", claim.Name)
		default:
			list.Addresses = append(list.Addresses, ListedAddress{
				IP: address, CIDR: netip.PrefixFrom(address, address.BitLen()), Claim: claim.Name,
				Name: claim.Status.ExternalIPName, Pool: claim.Spec.PoolName, Node: claim.Status.NodeName,
			})
		}
	}
	slices.SortFunc(list.Addresses, func(a, b ListedAddress) int { return a.IP.Compare(b.IP) })
	if len(list.Addresses) == 0 {
		list.warn("there are no addresses to list in namespace %s", n.name)
	}
	return list, nil
}

func (l *List) warn(format string, args ...any) {
	l.Warnings = append(l.Warnings, fmt.Sprintf(format, args...))
}

// changesByItself reports whether a pool may allocate another address, or release one and replace it later.
func changesByItself(pool *v1alpha1.ExternalIPPool) bool {
	spec := pool.Spec
	if !pool.MayAllocate() {
		return false
	}
	if spec.MaxAddresses == nil || pool.Status.Total < *spec.MaxAddresses {
		return true
	}
	return spec.Template.Spec.ReclaimPolicy != v1alpha1.ReclaimRetain && spec.SpareAddresses < pool.Status.Total
}

func noSuchPool(name string, pools []v1alpha1.ExternalIPPool) error {
	problem := fmt.Sprintf("there is no pool %q", name)
	if len(pools) == 0 {
		return errors.New(problem + ", nor any other; check the context")
	}
	var names []string
	for _, pool := range pools {
		names = append(names, pool.Name)
	}
	return errors.New(problem + "; the pools are: " + strings.Join(names, ", "))
}

// Print writes one IP a line.
func (l *List) Print(to io.Writer) error {
	return l.printEach(to, func(a ListedAddress) fmt.Stringer { return a.IP })
}

// PrintCIDRs writes one block a line. Neighbours are not merged, so that a line changes only with its own address.
func (l *List) PrintCIDRs(to io.Writer) error {
	return l.printEach(to, func(a ListedAddress) fmt.Stringer { return a.CIDR })
}

func (l *List) printEach(to io.Writer, line func(ListedAddress) fmt.Stringer) error {
	for _, address := range l.Addresses {
		if _, err := fmt.Fprintln(to, line(address)); err != nil {
			return err
		}
	}
	return nil
}

// PrintWide writes a table.
func (l *List) PrintWide(to io.Writer) error {
	const padding = 3
	table := tabwriter.NewWriter(to, 0, 0, padding, ' ', 0)
	section(table, "IP\tEXTERNALIP\tPOOL\tNODE\tZONE\tSTATE", l.Addresses, func(a ListedAddress) []string {
		return []string{a.IP.String(), a.Name, a.Pool, a.Node, a.Zone, string(a.State)}
	})
	return table.Flush()
}
