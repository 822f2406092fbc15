// Package cloudmodel is the state behind the fake provider and the simulators: an account whose reads lag, an
// API that throttles and fails, and a console for changes by hand. Each cloud adds its own rules.
// The operator's binary does not link it.
package cloudmodel

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Style is how a cloud spells things.
type Style struct {
	AddressID, InstanceID, ProviderID string // formats
	Region, Kind                      string
	// ProviderIDIn, if set, gives the providerID of an instance that has a border group.
	ProviderIDIn func(borderGroup, instance string) string
	// Launched, if set, edits the nth instance.
	Launched func(n int, instance *Instance)
	// Terminated, if set, deals with each address of an instance that has ended. Otherwise it is free at once.
	Terminated func(*Tx, Address)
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

// ObserveEphemeral calls observe whenever an interface gains or loses an ephemeral IP, while nothing else can change.
func (a *Account) ObserveEphemeral(observe func(Call, Interface)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ephemeralObservers = append(a.ephemeralObservers, observe)
}
