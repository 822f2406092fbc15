package cloudmodel

import (
	"fmt"
	"net/netip"
	"slices"
)

// The methods here are what the VPC CNI does. It knows nothing of addresses.

// InterfaceWith returns the interface that has a private IP, as its primary one or otherwise.
func (i Instance) InterfaceWith(privateIP string) (Interface, bool) {
	ip, _ := netip.ParseAddr(privateIP)
	for _, eni := range slices.Concat(i.Interfaces, i.Branches) {
		secondary := slices.ContainsFunc(eni.Secondary, func(p netip.Prefix) bool { return p.Contains(ip) })
		if secondary || eni.PrivateIP == privateIP {
			return eni, true
		}
	}
	return Interface{}, false
}

// AssignIP gives the interface at a device index a secondary private IP, alone or in a prefix, and returns it.
func (a *Account) AssignIP(instance string, deviceIndex int, inPrefix bool) (ip string) {
	const prefixBits, prefixSize = 28, 16
	a.ByHand(func(tx *Tx) {
		ip = nthIP(netip.MustParsePrefix("10.128.0.0/10"), tx.groupSerial()*prefixSize+1)
		assigned := netip.MustParsePrefix(ip + "/32")
		if inPrefix {
			assigned = netip.PrefixFrom(assigned.Addr(), prefixBits).Masked()
		}
		if to, exists := tx.Instance(instance); exists {
			to.Interfaces = slices.Clone(to.Interfaces)
			to.Interfaces[deviceIndex].Secondary = append(slices.Clip(to.Interfaces[deviceIndex].Secondary), assigned)
			tx.PutInstance(to)
		}
	})
	return ip
}

// BranchPrefix starts the id of each branch interface.
const BranchPrefix = "eni-c"

// AddBranch gives an instance a branch interface, and returns its IP.
func (a *Account) AddBranch(instance string) (ip string) {
	a.ByHand(func(tx *Tx) {
		n := tx.groupSerial()
		ip = nthIP(netip.MustParsePrefix("10.253.0.0/16"), n)
		if to, exists := tx.Instance(instance); exists {
			to.Branches = append(slices.Clip(to.Branches), Interface{
				ID:        fmt.Sprintf("%s%07x", BranchPrefix, n),
				Secondary: []netip.Prefix{netip.MustParsePrefix(ip + "/32")},
			})
			tx.PutInstance(to)
		}
	})
	return ip
}

// UnassignIP takes a secondary private IP off an instance, with its prefix or its branch interface. That ends the
// associations there.
func (a *Account) UnassignIP(instance, privateIP string) {
	ip := netip.MustParseAddr(privateIP)
	a.ByHand(func(tx *Tx) {
		from, exists := tx.Instance(instance)
		if !exists {
			return
		}
		from.Interfaces = slices.Clone(from.Interfaces)
		for i, eni := range from.Interfaces {
			from.Interfaces[i].Secondary = slices.DeleteFunc(slices.Clone(eni.Secondary),
				func(p netip.Prefix) bool { return p.Contains(ip) })
		}
		from.Branches = slices.DeleteFunc(slices.Clone(from.Branches),
			func(branch Interface) bool { return branch.Secondary[0].Contains(ip) })
		tx.PutInstance(from)
		for _, address := range tx.Where(func(a *Address) bool { return a.Instance == instance && a.Secondary }) {
			if _, assigned := from.InterfaceWith(address.PrivateIP); !assigned {
				tx.Unbind(address)
			}
		}
	})
}
