package v1alpha1

import (
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GCPNetworkTier is the network that carries an address's traffic.
//
// +kubebuilder:validation:Enum=PREMIUM;STANDARD
type GCPNetworkTier string

// The Google Cloud network tiers.
const (
	GCPPremium  GCPNetworkTier = "PREMIUM"
	GCPStandard GCPNetworkTier = "STANDARD"
)

// GCPOptions configure a static external address on Google Cloud.
type GCPOptions struct {
	// The tier of a newly allocated address. Defaults to the cloud's choice. Immutable.
	// +optional
	NetworkTier GCPNetworkTier `json:"networkTier,omitempty"`

	// Allocate from this public delegated prefix (BYOIP): its name, or projects/P/regions/R/publicDelegatedPrefixes/N.
	// Immutable.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule=`self.matches('^(projects/[-a-z0-9.:]+/regions/[-a-z0-9]+/publicDelegatedPrefixes/)?[a-z][-a-z0-9]*$')`,message="must be a prefix's name, or projects/P/regions/R/publicDelegatedPrefixes/NAME"
	// +optional
	IPCollection string `json:"ipCollection,omitempty"`

	// The network interface to bind to. Defaults to nic0. A change counts from the next binding.
	// +kubebuilder:validation:MaxLength=5
	// +kubebuilder:validation:XValidation:rule=`self.matches('^nic[1-9]?[0-9]$')`,message="must be an interface's name, such as nic0"
	// +optional
	NetworkInterface string `json:"networkInterface,omitempty"`
}

// DeviceIndex returns the number of the network interface to bind to.
func (o CloudOptions) DeviceIndex() int32 {
	if o.GCP == nil {
		return valueOf(o.AWS).DeviceIndex
	}
	index, _ := strconv.ParseInt(strings.TrimPrefix(o.GCP.NetworkInterface, "nic"), 10, 32) // Unset is 0.
	return int32(index)
}

// ReplacedIP is saved before a node's external IP is removed, so that the node gets an ephemeral one again if it
// ends up without this object's address.
type ReplacedIP struct {
	Place `json:",inline"`

	// The number of the network interface.
	// +optional
	DeviceIndex int32 `json:"deviceIndex,omitempty"`

	// The network tier of the ephemeral IP.
	Tier string `json:"tier"`

	// The security policy that the interface's external IP had, and that its next one gets.
	// +optional
	SecurityPolicy string `json:"securityPolicy,omitempty"`

	// The IP that the last call was to remove.
	// +optional
	IP string `json:"ip,omitempty"`

	// When that call went out.
	Since metav1.MicroTime `json:"since"`

	// When the cloud last refused the node an ephemeral IP. While this is set, no node's external IP is removed.
	// +optional
	RefusedAt *metav1.MicroTime `json:"refusedAt,omitempty"`
}

// AccessConfig has the settings that Google Cloud keeps with an interface's external IP, and deletes with it.
type AccessConfig struct {
	// The name in the IP's public PTR record.
	// +optional
	ReverseDNS string `json:"reverseDNS,omitempty"`

	// The URL of the network edge security policy.
	// +optional
	SecurityPolicy string `json:"securityPolicy,omitempty"`
}
