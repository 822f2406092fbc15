// Package inventory is the operator's shared view of the cloud, and the only caller of a provider's reads and
// writes. It lists once for everybody, batches reads, paces calls and remembers our own recent writes.
//
// Every write goes through Do, which owns the order of its steps.
package inventory

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
)

// Options configure an Inventory.
type Options struct {
	ClusterID string
	Timing    timing.Timing
	// Limits replace the provider's documented rates.
	Limits map[provider.Operation]provider.Limit
	// Fence, if set, is asked just before each write, and stops it with an error.
	Fence func() error
	// Expected, if set, names what the cluster knows to be in the cloud. If none of it shows, the operator is looking
	// at another account or region, and the listing fails with ErrCloudMismatch.
	Expected func(context.Context) (Expected, error)
	// Observer may be nil.
	Observer Observer
}

// Inventory is safe for concurrent use. Methods without a context answer from memory.
type Inventory struct {
	// Groups is the part that only firewalls need.
	Groups *Groups

	cloud          provider.Provider
	parts          provider.Parts
	options        Options
	timing         timing.Timing
	calls          *caller
	subscribers    *subscribers
	addressReads   batcher
	instanceReads  batcher
	listingsWanted chan struct{}

	mu           sync.RWMutex
	listing      Listing
	addresses    addressView
	instances    map[string]instanceRead
	bindFailures bindFailures
	upcoming     map[string]time.Time
	locked       sets.Set[string]
	// instanceWrites has when the last call about each instance's external IP ended.
	instanceWrites map[string]time.Time
}

// Listing describes the shared listing.
type Listing struct {
	// At is when the last complete one began. It is zero until there has been one.
	At time.Time
	// Err is why the latest one failed.
	Err error
}

// New returns an Inventory that is empty until it is started.
func New(cloud provider.Provider, options Options) *Inventory {
	if options.Observer == nil {
		options.Observer = noObserver{}
	}
	calls := newCaller(cloud, options)
	inv := &Inventory{
		cloud: cloud, parts: cloud.Parts(), options: options, timing: options.Timing,
		calls: calls, subscribers: &subscribers{}, listingsWanted: make(chan struct{}, 1),

		instances:      map[string]instanceRead{},
		bindFailures:   bindFailures{options.Timing, map[string]bindFailure{}},
		upcoming:       map[string]time.Time{},
		locked:         sets.New[string](),
		instanceWrites: map[string]time.Time{},
	}
	inv.addresses = addressView{
		clusterID: options.ClusterID, timing: options.Timing,
		tracker: inv.parts.Tracker, allocations: calls.pacers[provider.OpAllocate], bindFailures: inv.bindFailures,
		entries: map[string]*entry{}, byIP: index{}, byName: index{}, byInstance: index{},
	}
	inv.addressReads = batcher{
		pacer: calls.pacers[provider.OpRead], read: inv.readAddresses, likelyNext: inv.likelyAddresses,
	}
	inv.instanceReads = batcher{
		pacer: calls.pacers[provider.OpInstances], read: inv.readInstances, likelyNext: inv.likelyInstances,
	}
	calls.beforeWrites = []*batcher{&inv.addressReads, &inv.instanceReads}
	inv.Groups = newGroups(inv.parts, options, calls, inv.subscribers)
	return inv
}

// Subscribe calls notify after each change. It must not block.
func (inv *Inventory) Subscribe(notify func(Change)) { inv.subscribers.add(notify) }

// update edits the view, and then tells subscribers.
func (inv *Inventory) update(edit func() []Change) { inv.subscribers.after(&inv.mu, edit) }

// Listing says how current the view is.
func (inv *Inventory) Listing() Listing {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	return inv.listing
}

// Find returns what is known of the address with this id, IP or name.
func (inv *Inventory) Find(ref string) Observation {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	if ids := inv.addresses.byIP[ref]; len(ids) > 0 {
		ref = ids[len(ids)-1]
	}
	if e := inv.addresses.entries[ref]; e != nil {
		return e.Observation
	}
	return Observation{Address: provider.Address{ID: ref}}
}

// Named returns the addresses whose tags name this cluster and this ExternalIP.
func (inv *Inventory) Named(name string) []Observation {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	var named []Observation
	for _, id := range inv.addresses.byName[name] {
		named = append(named, inv.addresses.entries[id].Observation)
	}
	return named
}

// Addresses returns every address that exists, in no order.
func (inv *Inventory) Addresses() []provider.Address {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	addresses := make([]provider.Address, 0, len(inv.addresses.entries))
	for _, e := range inv.addresses.entries {
		if e.Exists {
			addresses = append(addresses, e.Address)
		}
	}
	return addresses
}
