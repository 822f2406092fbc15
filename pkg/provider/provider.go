// Package provider is the interface to a cloud. Controllers see these types and never a vendor's.
package provider

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
)

// Provider manages the public addresses of one account and region. A decorator embeds one, and overrides what it
// changes: no caller asks for more than this interface.
//
// No method retries, sleeps or polls: pacing and retries belong to the caller, who knows what a repeat would
// risk. A write that the cloud finishes later returns an Address that is Busy. Failed calls return an *Error.
type Provider interface {
	Reader
	// Parts returns what only some clouds have.
	Parts() Parts

	// Allocate creates an address with its tags. It may create a second one if repeated.
	Allocate(ctx context.Context, request Allocation) (Address, error)
	// Associate binds or moves an address. It may displace one that is on the target.
	Associate(ctx context.Context, binding Binding) (Address, error)
	// Disassociate ends the association that address shows.
	Disassociate(ctx context.Context, address Address) (Address, error)
	// Release gives an address up. Some clouds do so even while it is bound.
	Release(ctx context.Context, address Address) error
	// Tag sets and removes tags.
	Tag(ctx context.Context, address Address, change TagChange) error
	// Configure applies the options that may change after allocation.
	Configure(ctx context.Context, address Address, options v1alpha1.CloudOptions) (Address, error)
}

// Reader is the half of a Provider that changes nothing. Methods without a context make no call.
type Reader interface {
	// Capabilities says how this cloud differs from others.
	Capabilities() Capabilities
	// InstanceID names the instance behind a node. It returns "" while the node does not say yet, and an error if the
	// node can never hold an address.
	InstanceID(node *corev1.Node) (string, error)
	// Validate reports what this cloud cannot do of a spec.
	Validate(spec v1alpha1.AddressSpec) error
	// TargetOn returns where on an instance an address with these options goes, or why it cannot be bound there.
	TargetOn(instance Instance, options v1alpha1.CloudOptions) (Target, error)
	// Outdated reports whether Configure would change the address.
	Outdated(address Address, options v1alpha1.CloudOptions) bool

	// Identity returns the region even if the call for the account fails.
	Identity(ctx context.Context) (Identity, error)
	// List returns every elastic address, whoever owns it, or fails as a whole.
	List(ctx context.Context) ([]Address, error)
	// Get returns those of at most BatchSize addresses that exist.
	Get(ctx context.Context, ids []string) ([]Address, error)
	// Instances returns those of at most BatchSize instances that may exist.
	Instances(ctx context.Context, ids []string) ([]Instance, error)
	// AddressQuota reads how many addresses the account has and may have in the region.
	AddressQuota(ctx context.Context) (Usage, error)
	// Check tests credentials, permissions and quota.
	Check(ctx context.Context, request CheckRequest) []Finding
}

// Capabilities are the facts in which clouds differ. Treat them as immutable.
type Capabilities struct {
	// Region is the one that the provider works in, for messages.
	Region string
	// Limits has the cloud's documented rate for each operation.
	Limits map[Operation]Limit
	// MovesInOneCall means that Binding.Move works, so that a refusal leaves the address where it was. Otherwise a
	// move is a Disassociate and then an Associate.
	MovesInOneCall bool
	// RecoveryField names the field of an ExternalIP that asks for a released IP again, if the cloud can give one back.
	RecoveryField string
	// TagsAreLabels means that no address can have a tag which Validate refuses, whoever wrote it.
	TagsAreLabels bool
	// WidensZeroRanges means that a firewall rule takes any source 0.0.0.0/N for 0.0.0.0/0.
	WidensZeroRanges bool
}

// ErrCannotBindToPods words the lack of Parts.PodNetwork.
var ErrCannotBindToPods = errors.New("bindTo: Pod needs AWS, since this cloud binds no address to a pod's own IP")

// Identity is an account and a region, in the cloud's own words.
type Identity struct {
	Account, Region string
}

// Usage is how much of a quota is used. It is zero if the cloud reports no limit.
type Usage struct {
	Used, Limit int
}

// BatchSize is the most ids that one read takes, on every cloud.
const BatchSize = 100

// Config is what every provider is built from. Credentials come from the SDK's usual sources.
type Config struct {
	// Region overrides the SDK's own setting.
	Region string
	// DiscoverRegion is asked if neither gives one.
	DiscoverRegion func(context.Context) (string, error)
	// Endpoint, if set, is the URL for every call.
	Endpoint string
	// Project is the one to work in, where the credentials do not decide that.
	Project string
	// ProviderIDs, which returns those of some nodes, is asked if Project is needed and empty.
	ProviderIDs func(context.Context) ([]string, error)
	// WrapTransport, if set, sees every call to the cloud's API, and none that fetches credentials.
	WrapTransport func(http.RoundTripper) http.RoundTripper
}

// Allocation asks for a new address.
type Allocation struct {
	// Token makes a repeat harmless, where the cloud supports that.
	Token   string
	Tags    map[string]string
	Options v1alpha1.CloudOptions
	// Location is where a cloud with Locations allocates if the options name no place. Empty means the region.
	Location string
}

// Binding asks for an address to be bound.
type Binding struct {
	Address Address
	// Target comes from TargetOn.
	Target Target
	// Move takes the address from whatever holds it. Without it, the cloud refuses an address that is bound.
	Move bool
	// OrdinaryIP is the instance's, which the cloud gives up for good if it is in the way.
	OrdinaryIP string
	// ReplacedTier is that of an ephemeral IP which the target has given up. Reads show it in the Association.
	ReplacedTier string
	// AccessConfig is for a cloud with EphemeralIPs.
	AccessConfig v1alpha1.AccessConfig
}

// OnlyOptionsFor fails if options has another cloud's block.
func OnlyOptionsFor(cloud string, options v1alpha1.CloudOptions) error {
	for _, set := range options.Clouds() {
		if set != cloud {
			return fmt.Errorf("%s options are set, but the operator runs with --provider=%s", set, cloud)
		}
	}
	return nil
}
