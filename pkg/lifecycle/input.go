package lifecycle

import (
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
)

// Settings are the same for every object.
type Settings struct {
	ClusterID   string
	DefaultTags map[string]string
	Timing      timing.Timing
}

// Input is everything that a decision depends on.
type Input struct {
	Settings
	Now    time.Time
	Object *v1alpha1.ExternalIP
	// EditSeenAt is when this process first saw the object's generation.
	EditSeenAt time.Time
	// Pool is the spec of the object's pool, or zero.
	Pool v1alpha1.ExternalIPPoolSpec
	// Invalid is what this cloud cannot do of the spec.
	Invalid  error
	Backoffs Backoffs
	// Nonce starts a new series of attempt ids.
	Nonce string

	Listing inventory.Listing
	// Address is the one that Subject refers to.
	Address inventory.Observation
	// Outdated means that the address does not have the spec's mutable options.
	Outdated bool
	// Named are the addresses whose tags name this object.
	Named []inventory.Observation
	// Rivals are other objects that have or name one of those addresses, by its id.
	Rivals map[string]Rival

	// Location is the node that the address is on, if any.
	Location placement.Node
	Choice   placement.Choice
	// Occupant is another address that has the chosen node.
	Occupant string

	// Deprecated: use Backoffs.
	Holds Holds
}

// Rival is another ExternalIP that an address may belong to.
type Rival struct {
	Name string
	// Recorded means that it has the address's id. Otherwise only the address's tag names it.
	Recorded bool
}

// Subject returns the id or IP of the address that a decision about ip turns on, or "".
func Subject(ip *v1alpha1.ExternalIP) string {
	switch {
	case ip.Annotations[v1alpha1.AnnotationAddressID] != "" && !ip.ObserveOnly():
		return ip.Annotations[v1alpha1.AnnotationAddressID]
	case ip.Spec.Existing != nil:
		return string(ip.Spec.Existing.Address)
	case ip.Status.AddressID == "" && ip.Status.Attempt != nil:
		return ip.Status.Attempt.AddressID
	}
	return ip.Status.AddressID
}
