// Package provider is the interface to a cloud. Controllers see these types and never a vendor's.
package provider

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
)

// Provider manages the public addresses of one account and region.
//
// No method retries, sleeps or polls: pacing and retries belong to the caller, who knows what a repeat would
// risk. A write that the cloud finishes later returns an Address that is Busy. Failed calls return an *Error.
type Provider interface {
	// InstanceID names the instance behind a node, without a call. It returns "" while the node does not say
	// yet, and an error if the node can never hold an address.
	InstanceID(node *corev1.Node) (string, error)
	// Validate reports what this cloud cannot do of a spec, without a call.
	Validate(spec v1alpha1.AddressSpec) error
	// CanBind reports why Associate would refuse an instance, without a call.
	CanBind(instance Instance, options v1alpha1.CloudOptions) error
	// Outdated reports whether Configure would change the address, without a call.
	Outdated(address Address, options v1alpha1.CloudOptions) bool
	// Limits gives the cloud's documented rate for each operation.
	Limits() map[Operation]Limit

	// List returns every elastic address, whoever owns it, or fails as a whole.
	List(ctx context.Context) ([]Address, error)
	// Get returns those of at most BatchSize addresses that exist.
	Get(ctx context.Context, ids []string) ([]Address, error)
	// Instances returns those of at most BatchSize instances that may exist.
	Instances(ctx context.Context, ids []string) ([]Instance, error)

	// Allocate creates an address with its tags. It may create a second one if repeated.
	Allocate(ctx context.Context, request Allocation) (Address, error)
	// Associate binds a free address. It never takes one from its holder, but may displace the instance's own.
	Associate(ctx context.Context, address Address, instance Instance, options v1alpha1.CloudOptions) (Address, error)
	// Disassociate ends the association that address shows.
	Disassociate(ctx context.Context, address Address) (Address, error)
	// Release gives an address up. Some clouds do so even while it is bound.
	Release(ctx context.Context, address Address) error
	// Tag sets and removes tags.
	Tag(ctx context.Context, address Address, change TagChange) error
	// Configure applies the options that may change after allocation.
	Configure(ctx context.Context, address Address, options v1alpha1.CloudOptions) (Address, error)

	// Check tests credentials, permissions and quota without changing anything.
	Check(ctx context.Context, clusterID string) []Finding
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
}

// Allocation asks for a new address.
type Allocation struct {
	// Token makes a repeat harmless, where the cloud supports that.
	Token   string
	Tags    map[string]string
	Options v1alpha1.CloudOptions
	// Location is where a Locator allocates if the options name no place. Empty means the region.
	Location string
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
