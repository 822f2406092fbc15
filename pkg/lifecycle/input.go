package lifecycle

import (
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// Settings are the same for every object.
type Settings struct {
	ClusterID   string
	DefaultTags map[string]string
	Timing      timing.Timing
	// ReleaseAfter is the default of spec.releaseAfter.
	ReleaseAfter time.Duration
	// OwnNode is the node that this replica runs on, unless it reaches the cloud's API without an external IP.
	OwnNode string
}

// Input is everything that a decision depends on.
type Input struct {
	Settings
	Now    time.Time
	Object *v1alpha1.ExternalIP
	provider.Capabilities
	// EditSeenAt is when this process first saw the object's generation.
	EditSeenAt time.Time
	// DoubtedAt is when its node last showed a sign of having lost the address, such as a new boot id.
	DoubtedAt time.Time
	// Pool is the spec of the object's pool, or zero.
	Pool v1alpha1.ExternalIPPoolSpec
	// OnStrayPodIP means that an address for pods' own IPs has no record of a binding, as after a restore, and is on a
	// secondary IP of one of this cluster's nodes that none of its pods has.
	OnStrayPodIP bool
	// PoolStays means that this pool exists and is not being deleted.
	PoolStays bool
	// Invalid is what this cloud cannot do of the spec.
	Invalid  error
	Backoffs Backoffs
	// ClusterIDChange is set while nothing may be allocated, because existing addresses bear an earlier cluster id.
	ClusterIDChange problems.Problem
	// Nonce starts a new series of attempt ids.
	Nonce string

	Listing   inventory.Listing
	Ephemeral Ephemeral
	// Address is the one that Subject refers to.
	Address inventory.Observation
	// Outdated means that the address does not have the spec's mutable options.
	Outdated bool
	// Named are the addresses whose tags name this object, and this cluster's address with the IP that it asks for.
	Named []inventory.Observation
	// Rivals are other objects that have or name one of those addresses, by its id.
	Rivals map[string]Rival
	// MarkedIPs are those of the cluster that wait for their release. They are only needed if Backoffs.OverQuota.
	MarkedIPs []string
	// AddressCount is how many addresses the account has in the region. It too is only needed then.
	AddressCount int

	// Location is the node that the address is on, if any.
	Location facts.Node
	Choice   placement.Choice
	// PodKeepsIP is as in placement.Surroundings.
	PodKeepsIP bool
	// Occupant is another address that has the chosen node.
	Occupant string
	// Swap is set if the occupant waits, by itself or through others, for the node that this address is on.
	Swap Swap
	// WayBack is the node that status.move began on, if that still exists and no other address has it.
	WayBack facts.Node
	// OccupantLeaves means that the occupant has begun to move.
	OccupantLeaves bool
	// PartnerRefused means that the cloud refuses to move the occupant, or the address that this one has left for.
	PartnerRefused bool
	// TakenBackBy is an ExternalIP that undoes a swap, and goes back to the node that this address has or is to get.
	TakenBackBy string
	// CameFrom is the node that the address was on before that, if it is Ready.
	CameFrom facts.Node

	// The rest is only needed for an object that is being deleted.

	// NextOwner is another object that names the address.
	NextOwner NextOwner
	// Published is where DNS still has the address.
	Published Publication
	// BoundByOtherCluster are the IPs that bear this cluster's id and that another cluster seems to have bound.
	BoundByOtherCluster []string
}

// Swap is a cycle of addresses that each wait for the next one's node.
type Swap struct {
	// With is the ExternalIP that waits for the node of this one.
	With string
	// Targets are where they all go.
	Targets []inventory.Destination
}

// NextOwner is an object that is to have an address once its ExternalIP has gone.
type NextOwner struct {
	// Name includes the kind. It is empty if there is no such object.
	Name string
	// KeepsNode means that it wants the address on the node that it is on.
	KeepsNode bool
	// Observes means that it only observes the address, and so will not tag it.
	Observes bool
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
	case recordedID(ip) != "":
		return recordedID(ip)
	case ip.Spec.Existing != nil:
		return string(ip.Spec.Existing.Address)
	case ip.Status.AddressID == "" && ip.Status.Attempt != nil:
		return ip.Status.Attempt.AddressID
	}
	return ip.Status.AddressID
}
