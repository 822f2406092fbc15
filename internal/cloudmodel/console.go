package cloudmodel

import (
	"fmt"
	"net/netip"
)

// The methods here are what a person does in the cloud's console. They see the truth and are never refused.

// ByHand runs do with exclusive access.
func (a *Account) ByHand(do func(*Tx)) { a.transact(Tx{}, do) }

// Launch starts an instance with two interfaces, as the VPC CNI leaves them, and returns its id.
func (a *Account) Launch(edits ...func(*Instance)) (id string) {
	a.ByHand(func(tx *Tx) {
		n := len(a.instances) + a.terminated + 1
		instance := Instance{ID: fmt.Sprintf(a.Style.InstanceID, n)}
		for device := range 2 {
			subnet := netip.MustParsePrefix(fmt.Sprintf("10.%d.0.0/16", device))
			instance.Interfaces = append(instance.Interfaces, Interface{
				ID: fmt.Sprintf("eni-%07x%x", n, device), PrivateIP: nthIP(subnet, n),
			})
		}
		if a.Style.Launched != nil {
			a.Style.Launched(n, &instance)
		}
		for _, edit := range edits {
			edit(&instance)
		}
		tx.PutInstance(instance)
		id = instance.ID
	})
	return id
}

// ProviderID returns what the Node of an instance has in its spec.
func (a *Account) ProviderID(instance string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if group := a.instances[instance].BorderGroup; group != "" && a.Style.ProviderIDIn != nil {
		return a.Style.ProviderIDIn(group, instance)
	}
	return fmt.Sprintf(a.Style.ProviderID, instance)
}

// EditInstance changes an instance, if it exists.
func (a *Account) EditInstance(id string, edit func(*Instance)) {
	a.ByHand(func(tx *Tx) {
		if instance, exists := tx.Instance(id); exists {
			edit(&instance)
			tx.PutInstance(instance)
		}
	})
}

// Terminate ends an instance. Its addresses stay allocated.
func (a *Account) Terminate(instance string) {
	free := a.Style.Terminated
	if free == nil {
		free = (*Tx).Unbind
	}
	a.ByHand(func(tx *Tx) {
		tx.terminate(instance)
		for _, address := range tx.Where(func(address *Address) bool { return address.Instance == instance }) {
			free(tx, address)
		}
	})
}

// TerminateLeavingInterface ends an instance whose interfaces outlive it, with their addresses and groups.
func (a *Account) TerminateLeavingInterface(instance string) {
	a.ByHand(func(tx *Tx) {
		interfaces := a.instances[instance].Interfaces
		tx.terminate(instance)
		for _, eni := range interfaces {
			a.security.detached[eni.ID] = eni
			tx.carryAddresses(eni.ID, "")
		}
	})
}

func (tx *Tx) terminate(instance string) {
	if _, exists := tx.account.instances[instance]; exists {
		delete(tx.account.instances, instance)
		tx.account.terminated++
	}
}

// Create allocates an address.
func (a *Account) Create(tags map[string]string) (address Address) {
	a.ByHand(func(tx *Tx) {
		address = tx.NewAddress(tags)
		tx.Put(address)
	})
	return address
}

// Edit changes an address, if it exists.
func (a *Account) Edit(id string, edit func(*Address)) {
	a.with(id, func(tx *Tx, address Address) {
		edit(&address)
		tx.Put(address)
	})
}

// Attach moves an address to an instance's primary interface.
func (a *Account) Attach(id, instance string) { a.AttachToInterface(id, instance, 0) }

// AttachToInterface moves an address to the interface that an instance has at a device index.
func (a *Account) AttachToInterface(id, instance string, deviceIndex int) {
	a.with(id, func(tx *Tx, address Address) {
		if target, exists := tx.Instance(instance); exists {
			address.Phase = Settled
			tx.Bind(address, instance, target.Interfaces[deviceIndex])
		}
	})
}

// AttachToGateway gives an address to a NAT gateway.
func (a *Account) AttachToGateway(id string) {
	a.with(id, func(tx *Tx, address Address) {
		tx.Bind(address, "", Interface{ID: fmt.Sprintf("eni-a%07x", tx.Serial()), PrivateIP: "10.255.0.1"})
	})
}

// Detach frees an address.
func (a *Account) Detach(id string) { a.with(id, (*Tx).Unbind) }

// Destroy releases an address, bound or not.
func (a *Account) Destroy(id string) { a.with(id, func(tx *Tx, _ Address) { tx.Delete(id) }) }

// GiveToAnotherAccount lets somebody else allocate a released IP, so that it cannot be recovered.
func (a *Account) GiveToAnotherAccount(ip string) {
	a.ByHand(func(*Tx) { a.foreignIPs = append(a.foreignIPs, ip) })
}

// Address returns an address, which is zero if it does not exist.
func (a *Account) Address(id string) (found Address) {
	a.with(id, func(_ *Tx, address Address) { found = address })
	return found
}

// Addresses returns them all, by id.
func (a *Account) Addresses() (all []Address) {
	a.ByHand(func(tx *Tx) { all = tx.Where(func(*Address) bool { return true }) })
	return all
}

func (a *Account) with(id string, do func(*Tx, Address)) {
	a.ByHand(func(tx *Tx) {
		if address, exists := tx.Get(id); exists {
			do(tx, address)
		}
	})
}
