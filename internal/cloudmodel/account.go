// Package cloudmodel is the state behind the fake provider and the simulators: an account whose reads lag, an
// API that throttles and fails, and a console for changes by hand. Each cloud adds its own rules.
// The operator's binary does not link it.
package cloudmodel

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Phase is what the cloud is doing to an address.
type Phase string

// The phases.
const (
	Settled   Phase = ""
	Creating  Phase = "creating"
	Binding   Phase = "binding"
	Unbinding Phase = "unbinding"
	Releasing Phase = "releasing"
)

// Address is an elastic address.
type Address struct {
	ID, IP string
	Tags   map[string]string
	Phase  Phase
	Holder
	// Kind is the Tencent address type, and Source the AWS pool or the Tencent anycast zone.
	Kind, Source, BorderGroup string
	BandwidthMbps             int32
	Locked, CascadeRelease    bool
	// Name is Tencent's AddressName, or the name on Google Cloud.
	Name string
	// Labels and Description are how Google Cloud stores Tags. The labels only count until Tags are edited by hand.
	Labels      map[string]string
	Description string
	// PTRSet means that the address has a reverse DNS record, so that EC2 and the fake refuse to release it.
	PTRSet bool
}

// Holder is what an address is bound to. Instance is empty for a NAT gateway and for a bare interface.
type Holder struct {
	AssociationID, Instance, Interface, PrivateIP string
	// BareInterface means that the interface has outlived its instance.
	BareInterface bool
}

// OnGateway reports whether a NAT gateway has the address.
func (a Address) OnGateway() bool { return a.Bound() && a.Instance == "" && !a.BareInterface }

// Bound reports whether the address has a holder.
func (a Address) Bound() bool { return a.Holder != Holder{} }

// Instance is a machine. Its first interface is the primary one.
type Instance struct {
	ID         string
	Interfaces []Interface
	OrdinaryIP string
	Pending    bool
	// BorderGroup is the EC2 network border group. Empty means the region.
	BorderGroup string
	// RefusesBinding fails every binding for good, and no read shows why.
	RefusesBinding bool
	// Terminating means that Tencent still lists the instance, which is being ended.
	Terminating bool
}

// Interface is a network interface.
type Interface struct {
	ID, PrivateIP string
	// Ephemeral is Google Cloud's external IP that is no address. It is zero if there is none.
	Ephemeral AccessConfig
}

// AccessConfig is an external IP of an interface on Google Cloud.
type AccessConfig struct{ Name, IP, Tier string }

// Style is how a cloud spells things.
type Style struct {
	AddressID, InstanceID, ProviderID string // formats
	Region, Kind                      string
	// ProviderIDIn, if set, gives the providerID of an instance that has a border group.
	ProviderIDIn func(borderGroup, instance string) string
	// Launched, if set, edits the nth instance.
	Launched func(n int, instance *Instance)
	// KeepsDeletedIP leaves the IP of an address that is released while bound on its holder, as an ephemeral one.
	KeepsDeletedIP bool
}

// DefaultAccountID is the id of an account whose settings name none.
const DefaultAccountID = "123456789012"

// Settings may be changed while the account is in use.
type Settings struct {
	// AccountID is what the cloud calls the account. Empty means DefaultAccountID.
	AccountID string
	// Quota is the most addresses there may be.
	Quota int
	// Lag is how far reads are behind, and TagLag how much further their tags are.
	Lag, TagLag time.Duration
	// ErraticLag gives each read a lag of its own, up to Lag, so a later read may show an earlier state.
	ErraticLag                bool
	ReadLatency, WriteLatency time.Duration
	// Settle is how long an asynchronous write takes.
	Settle time.Duration
	// Throttle enforces the documented rates.
	Throttle bool
	// GroupLimits are the quotas of security groups.
	GroupLimits GroupLimits
}

// Change is one address before and after a write. Either may be nil.
type Change struct {
	// Call is zero for changes by hand.
	Call          Call
	Before, After *Address
	// Deferred marks the end of an asynchronous write.
	Deferred bool
	// Lag is the longest that a read may take to show it.
	Lag time.Duration

	tx *Tx
}

// Others returns every address. It may only be called by an observer.
func (c Change) Others() []Address { return c.tx.Where(func(*Address) bool { return true }) }

// Instance returns a machine that has not been terminated. It may only be called by an observer.
func (c Change) Instance(id string) (Instance, bool) { return c.tx.Instance(id) }

// Account is safe for concurrent use.
type Account struct {
	Style Style

	mu        sync.Mutex
	settings  Settings
	history   map[string][]version
	instances map[string]Instance
	// foreignIPs have gone to other accounts.
	foreignIPs []string
	serial     int
	terminated int
	calls      []Call
	buckets    map[string]*rate.Limiter
	intercepts []func(Call) Fault
	observers  []func(Change)
	deferred   int
	security   groupState

	ephemeralObservers []func(Call, Interface)
}

// version has a nil address from its release on.
type version struct {
	at      time.Time
	address *Address
}

// New returns an empty account.
func New(style Style, settings Settings) *Account {
	return &Account{
		Style: style, settings: settings, security: newGroupState(),
		history: map[string][]version{}, instances: map[string]Instance{}, buckets: map[string]*rate.Limiter{},
	}
}

// Tune changes the settings.
func (a *Account) Tune(edit func(*Settings)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	edit(&a.settings)
}

// Observe calls observe on every change, while no other can happen.
func (a *Account) Observe(observe func(Change)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.observers = append(a.observers, observe)
}

// Tx is exclusive access to an account.
type Tx struct {
	Settings
	// Doomed means that the call is to be accepted, and its asynchronous part is to fail.
	Doomed   bool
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
			AccessConfig{address.AssociationID, address.IP, address.Kind})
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

// ObserveEphemeral calls observe whenever an interface gains or loses an ephemeral IP, while nothing else can change.
func (a *Account) ObserveEphemeral(observe func(Call, Interface)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ephemeralObservers = append(a.ephemeralObservers, observe)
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
	inTheWay := func(other *Address) bool { return other.Interface == eni.ID && other.ID != address.ID }
	for _, displaced := range tx.Where(inTheWay) {
		tx.Unbind(displaced)
	}
	tx.SetEphemeral(instance, eni.ID, AccessConfig{})
	address.Holder = Holder{
		AssociationID: fmt.Sprintf("eipassoc-%017x", tx.Serial()),
		Instance:      instance,
		Interface:     eni.ID,
		PrivateIP:     eni.PrivateIP,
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
	time.AfterFunc(tx.Settle, func() {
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
	time.AfterFunc(tx.Settle, func() {
		a.transact(later, func(tx *Tx) {
			a.deferred--
			finish(tx)
		})
	})
}
