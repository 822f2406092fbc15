// Package inventory is the operator's shared view of the cloud, and the only caller of a provider's reads and
// writes. It lists once for everybody, batches reads, paces calls and remembers our own recent writes.
//
// Every write goes through Do, which owns the order of its steps.
package inventory

import (
	"cmp"
	"context"
	"slices"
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
	cloud          provider.Provider
	parts          provider.Parts
	options        Options
	pacers         map[provider.Operation]*pacer
	addressReads   batcher
	instanceReads  batcher
	listingsWanted chan struct{}

	mu           sync.RWMutex
	entries      map[string]*entry
	byIP         index
	byName       index
	byInstance   index
	instances    map[string]instanceRead
	bindFailures map[string]bindFailure
	upcoming     map[string]time.Time
	locked       sets.Set[string]
	// instanceWrites has when the last call about each instance's external IP ended.
	instanceWrites map[string]time.Time
	listing        Listing
	security       groupState
	subscribers    []func(Change)
}

// Listing describes the shared listing.
type Listing struct {
	// At is when the last complete one began. It is zero until there has been one.
	At time.Time
	// Err is why the latest one failed.
	Err error
}

// Change tells subscribers what to look at again.
type Change struct {
	// Everything is set when the cloud comes into view, or turns out not to be.
	Everything bool
	// Versions are the old and new states of an address.
	Versions []provider.Address
	// Instances have gained or lost an address, or their InstanceCheck has another verdict.
	Instances []string
	// Groups is set when security groups have been listed, or one has changed.
	Groups bool
}

// New returns an Inventory that is empty until it is started.
func New(cloud provider.Provider, options Options) *Inventory {
	if options.Observer == nil {
		options.Observer = noObserver{}
	}
	inv := &Inventory{
		cloud:          cloud,
		parts:          cloud.Parts(),
		options:        options,
		pacers:         map[provider.Operation]*pacer{},
		listingsWanted: make(chan struct{}, 1),
		entries:        map[string]*entry{},
		byIP:           index{},
		byName:         index{},
		byInstance:     index{},
		instances:      map[string]instanceRead{},
		bindFailures:   map[string]bindFailure{},
		upcoming:       map[string]time.Time{},
		instanceWrites: map[string]time.Time{},
		locked:         sets.New[string](),
	}
	for operation, limit := range cloud.Capabilities().Limits {
		limit = cmp.Or(options.Limits[operation], limit)
		inv.pacers[operation] = newPacer(operation, limit, options.Timing, options.Observer)
	}
	inv.pacers[provider.OpAllocate].endsLater = inv.parts.Tracker != nil
	inv.addressReads = batcher{pacer: inv.pacers[provider.OpRead], read: inv.readAddresses}
	inv.instanceReads = batcher{pacer: inv.pacers[provider.OpInstances], read: inv.readInstances}
	inv.initGroups()
	return inv
}

func (inv *Inventory) now() time.Time { return inv.options.Timing.Now() }

func (inv *Inventory) since(then time.Time) time.Duration { return inv.options.Timing.Since(then) }

// Subscribe calls notify after each change. It must not block.
func (inv *Inventory) Subscribe(notify func(Change)) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.subscribers = append(inv.subscribers, notify)
}

// update edits the view, and then tells subscribers.
func (inv *Inventory) update(edit func() []Change) {
	inv.mu.Lock()
	changes, subscribers := edit(), inv.subscribers
	inv.mu.Unlock()
	for _, change := range changes {
		for _, notify := range subscribers {
			notify(change)
		}
	}
}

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
	if ids := inv.byIP[ref]; len(ids) > 0 {
		ref = ids[len(ids)-1]
	}
	if e := inv.entries[ref]; e != nil {
		return e.Observation
	}
	return Observation{Address: provider.Address{ID: ref}}
}

// Named returns the addresses whose tags name this cluster and this ExternalIP.
func (inv *Inventory) Named(name string) []Observation {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	var named []Observation
	for _, id := range inv.byName[name] {
		named = append(named, inv.entries[id].Observation)
	}
	return named
}

// Addresses returns every address that exists, in no order.
func (inv *Inventory) Addresses() []provider.Address {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	addresses := make([]provider.Address, 0, len(inv.entries))
	for _, e := range inv.entries {
		if e.Exists {
			addresses = append(addresses, e.Address)
		}
	}
	return addresses
}

// index maps a key to address ids.
type index map[string][]string

func (x index) move(id, from, to string) {
	if from == to {
		return
	}
	if at := slices.Index(x[from], id); at >= 0 {
		x[from] = slices.Delete(x[from], at, at+1)
		if len(x[from]) == 0 {
			delete(x, from)
		}
	}
	if to != "" {
		x[to] = append(x[to], id)
	}
}
