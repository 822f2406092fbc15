package provider

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
)

// A Provider may implement any of the interfaces in this file. The operator works without each of them.

// Mover moves a bound address in one call, so that a refusal leaves it where it was. Without this, a move is a
// Disassociate and then an Associate.
type Mover interface {
	// Move takes the address from whatever holds it, and may displace the instance's own address.
	Move(ctx context.Context, address Address, instance Instance, options v1alpha1.CloudOptions) (Address, error)
}

// Locator is a cloud in which an address can only be bound within its own part of the region.
type Locator interface {
	// NodeLocation returns the Location that an address must have to be bound to the node, without a call. It
	// returns "" if the node does not say.
	NodeLocation(node *corev1.Node) string
	// RequestedLocation returns the Location that the options insist on, or "".
	RequestedLocation(options v1alpha1.CloudOptions) string
}

// Recoverer is a cloud that can give a released IP back, until another account allocates it.
type Recoverer interface {
	// RecoveryField names the field of an ExternalIP that asks for the IP, without a call.
	RecoveryField() string
}

// RecoveryFieldOf returns "" for a cloud that is no Recoverer.
func RecoveryFieldOf(cloud any) string {
	if recoverer, ok := cloud.(Recoverer); ok {
		return recoverer.RecoveryField()
	}
	return ""
}

// Labeller is a cloud that stores tags as labels, which cannot hold every key and value.
type Labeller interface {
	// ValidateLabels says why no address can have one of these tags, without a call.
	ValidateLabels(tags map[string]string) error
}

// Identifier says which account a Provider works in.
type Identifier interface {
	// Identity returns the region even if the call for the account fails.
	Identity(ctx context.Context) (Identity, error)
}

// Regional says which region a Provider works in, without a call, so that messages can name it.
type Regional interface {
	Region() string
}

// RegionOf returns "" for a Provider that does not say.
func RegionOf(cloud Provider) string {
	if regional, ok := cloud.(Regional); ok {
		return regional.Region()
	}
	return ""
}

// Identity is an account and a region, in the cloud's own words.
type Identity struct {
	Account, Region string
}
