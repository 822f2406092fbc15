package cloudmodel

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"
)

// DetachedInterfaces returns those that are on no instance, in no order.
func (tx *Tx) DetachedInterfaces() []Interface {
	return slices.Collect(maps.Values(tx.account.security.detached))
}

// ReplaceInterface gives an instance a new secondary interface by hand. It returns the id of the old one, which is
// then on no instance, and keeps its groups and its address.
func (a *Account) ReplaceInterface(instance string, deviceIndex int) (id string) {
	a.ByHand(func(tx *Tx) {
		from, n := a.instances[instance], tx.groupSerial()
		old := from.Interfaces[deviceIndex]
		from.Interfaces = slices.Clone(from.Interfaces)
		from.Interfaces[deviceIndex] = Interface{
			ID: fmt.Sprintf("eni-b%07x", n), PrivateIP: nthIP(netip.MustParsePrefix("10.254.0.0/16"), n),
		}
		tx.PutInstance(from)
		id, a.security.detached[old.ID] = old.ID, old
		tx.carryAddresses(id, "")
	})
	return id
}

// AttachInterface puts a detached interface on an instance by hand, at the next device index.
func (a *Account) AttachInterface(id, instance string) {
	a.ByHand(func(tx *Tx) {
		to := a.instances[instance]
		to.Interfaces = append(slices.Clone(to.Interfaces), a.security.detached[id])
		tx.PutInstance(to)
		delete(a.security.detached, id)
		tx.carryAddresses(id, instance)
	})
}

func (tx *Tx) carryAddresses(networkInterface, instance string) {
	for _, address := range tx.Where(func(address *Address) bool { return address.Interface == networkInterface }) {
		address.Instance, address.BareInterface = instance, instance == ""
		tx.Put(address)
	}
}

// GroupsOnInterface returns the groups of an interface, wherever it is.
func (a *Account) GroupsOnInterface(id string) (groups []string) {
	a.ByHand(func(tx *Tx) { groups = tx.GroupsOn(id, time.Now()) })
	return groups
}
