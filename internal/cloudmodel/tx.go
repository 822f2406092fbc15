package cloudmodel

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"
)

// Tx is exclusive access to an account.
type Tx struct {
	Settings
	// Doomed means that the call is to be accepted, and its asynchronous part is to fail.
	Doomed   bool
	hang     <-chan struct{}
	account  *Account
	call     Call
	deferred bool
	// stored means that an address has been changed.
	stored bool
}

func (a *Account) transact(tx Tx, do func(*Tx)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	tx.account, tx.Settings = a, a.settings
	do(&tx)
}

// Identity returns the id of the account.
func (tx *Tx) Identity() string { return cmp.Or(tx.AccountID, DefaultAccountID) }

// Serial returns a number that the account has not used.
func (tx *Tx) Serial() int {
	tx.account.serial++
	return tx.account.serial
}

// NewAddress returns a free address that is not stored yet.
func (tx *Tx) NewAddress(tags map[string]string) Address {
	n, style := tx.Serial(), tx.account.Style
	return Address{
		ID:          fmt.Sprintf(style.AddressID, n),
		IP:          nthIP(publicRange, n),
		Tags:        tags,
		Kind:        style.Kind,
		BorderGroup: style.Region,
	}
}

// publicRange is set aside for benchmarks, so none of its IPs is anybody's.
var publicRange = netip.MustParsePrefix("198.18.0.0/15")

// nthIP counts from the start of an IPv4 range, and wraps around at its end.
func nthIP(within netip.Prefix, n int) string {
	ip := within.Addr().As4()
	size := 1 << (within.Addr().BitLen() - within.Bits())
	binary.BigEndian.PutUint32(ip[:], binary.BigEndian.Uint32(ip[:])+uint32(n%size)) //nolint:gosec // It fits.
	return netip.AddrFrom4(ip).String()
}

// Get returns the true state of an address.
func (tx *Tx) Get(id string) (Address, bool) { return tx.asOf(id, time.Now()) }

func (tx *Tx) asOf(id string, at time.Time) (Address, bool) {
	for _, v := range slices.Backward(tx.account.history[id]) {
		if !v.at.After(at) {
			if v.address == nil {
				break
			}
			return cloned(*v.address), true
		}
	}
	return Address{}, false
}

func cloned(address Address) Address {
	tags := make(map[string]string, len(address.Tags))
	maps.Copy(tags, address.Tags)
	address.Tags = tags
	return address
}

// Where returns the true state of the addresses that pass a test, by id. It must not change them.
func (tx *Tx) Where(test func(*Address) bool) (found []Address) {
	for _, versions := range tx.account.history {
		if address := versions[len(versions)-1].address; address != nil && test(address) {
			found = append(found, cloned(*address))
		}
	}
	slices.SortFunc(found, func(a, b Address) int { return cmp.Compare(a.ID, b.ID) })
	return found
}

// Recoverable reports whether an IP that the account does not have was once its own, and is nobody else's now.
func (tx *Tx) Recoverable(ip string) bool {
	for _, versions := range tx.account.history {
		if first := versions[0].address; first != nil && first.IP == ip {
			return !slices.Contains(tx.account.foreignIPs, ip)
		}
	}
	return false
}

// Count returns how many addresses there are.
func (tx *Tx) Count() (count int) {
	tx.Where(func(*Address) bool {
		count++
		return false
	})
	return count
}

// Visible returns the addresses as a read shows them, by id.
func (tx *Tx) Visible() (addresses []Address) {
	at := tx.ReadTime()
	for _, id := range slices.Sorted(maps.Keys(tx.account.history)) {
		if address, exists := tx.asOf(id, at); exists {
			if tx.TagLag > 0 {
				earlier, _ := tx.asOf(id, at.Add(-tx.TagLag))
				address.Tags = earlier.Tags
			}
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// Put stores an address.
func (tx *Tx) Put(address Address) { tx.store(address.ID, new(cloned(address))) }

// Delete releases an address.
func (tx *Tx) Delete(id string) {
	if address, _ := tx.Get(id); tx.account.Style.KeepsDeletedIP {
		tx.SetEphemeral(address.Instance, address.Interface,
			AccessConfig{Name: address.AssociationID, IP: address.IP, Tier: address.Kind})
	}
	tx.store(id, nil)
}

// SetEphemeral changes the ephemeral IP of an interface, if that exists.
func (tx *Tx) SetEphemeral(instanceID, interfaceID string, config AccessConfig) {
	instance, _ := tx.Instance(instanceID)
	at := slices.IndexFunc(instance.Interfaces, func(eni Interface) bool { return eni.ID == interfaceID })
	if at < 0 || instance.Interfaces[at].Ephemeral == config {
		return
	}
	instance.Interfaces = slices.Clone(instance.Interfaces)
	instance.Interfaces[at].Ephemeral = config
	tx.PutInstance(instance)
	for _, observe := range tx.account.ephemeralObservers {
		observe(tx.call, instance.Interfaces[at])
	}
}

// Earlier returns an address as it was some time ago, which is zero if it did not exist.
func (tx *Tx) Earlier(id string, ago time.Duration) Address {
	address, _ := tx.asOf(id, time.Now().Add(-ago))
	return address
}

func (tx *Tx) store(id string, address *Address) {
	a := tx.account
	tx.stored = true
	change := Change{Call: tx.call, After: address, Deferred: tx.deferred, Lag: tx.Lag + tx.TagLag, tx: tx}
	if versions := a.history[id]; len(versions) > 0 {
		change.Before = versions[len(versions)-1].address
	}
	a.history[id] = append(a.history[id], version{time.Now(), address})
	for _, observe := range a.observers {
		observe(change)
	}
}

// Bind puts an address on an interface, and silently displaces one that is there.
func (tx *Tx) Bind(address Address, instance string, eni Interface) Address {
	return tx.BindTo(address, instance, eni, eni.PrivateIP)
}

// BindTo is Bind for any private IP of the interface.
func (tx *Tx) BindTo(address Address, instance string, eni Interface, privateIP string) Address {
	secondary := privateIP != eni.PrivateIP
	inTheWay := func(other *Address) bool {
		sameIP := other.PrivateIP == privateIP || !secondary && !other.Secondary
		return other.Interface == eni.ID && sameIP && other.ID != address.ID
	}
	for _, displaced := range tx.Where(inTheWay) {
		tx.Unbind(displaced)
	}
	tx.SetEphemeral(instance, eni.ID, AccessConfig{})
	address.Holder = Holder{
		AssociationID: fmt.Sprintf("eipassoc-%017x", tx.Serial()),
		Instance:      instance,
		Interface:     eni.ID,
		PrivateIP:     privateIP,
		Secondary:     secondary,
	}
	tx.Put(address)
	return address
}

// Unbind frees an address, or releases it if it is set to go with its holder.
func (tx *Tx) Unbind(address Address) {
	address.Holder, address.Phase = Holder{}, Settled
	if address.CascadeRelease {
		tx.Delete(address.ID)
		return
	}
	tx.Put(address)
}

// Instance returns a machine that has not been terminated.
func (tx *Tx) Instance(id string) (Instance, bool) {
	instance, exists := tx.account.instances[id]
	return instance, exists
}

// Instances returns all machines, in no order.
func (tx *Tx) Instances() []Instance { return slices.Collect(maps.Values(tx.account.instances)) }

// PutInstance stores a machine.
func (tx *Tx) PutInstance(instance Instance) { tx.account.instances[instance.ID] = instance }

// Later finishes an asynchronous write, unless the address has left that phase meanwhile.
func (tx *Tx) Later(id string, phase Phase, finish func(*Tx, Address)) {
	a, later := tx.account, Tx{Doomed: tx.Doomed, call: tx.call, deferred: true}
	a.deferred++
	hang := tx.hang
	time.AfterFunc(tx.Settle, func() {
		if hang != nil {
			<-hang
		}
		a.transact(later, func(tx *Tx) {
			a.deferred--
			if address, exists := tx.Get(id); exists && address.Phase == phase {
				address.Phase = Settled
				finish(tx, address)
			}
		})
	})
}

// Defer runs the rest of a call once Settle has passed. If the call has changed no address so far, what it changes
// then counts as the write itself.
func (tx *Tx) Defer(finish func(*Tx)) {
	a, later := tx.account, Tx{Doomed: tx.Doomed, call: tx.call, deferred: tx.stored}
	a.deferred++
	hang := tx.hang
	time.AfterFunc(tx.Settle, func() {
		if hang != nil {
			<-hang
		}
		a.transact(later, func(tx *Tx) {
			a.deferred--
			finish(tx)
		})
	})
}
