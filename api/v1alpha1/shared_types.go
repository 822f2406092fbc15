package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Duration is a length of time such as 30s, 10m or 1h30m.
//
// +kubebuilder:validation:Type=string
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule=`self.matches('^([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4}$')`,message="must be a duration in ms, s, m or h, such as 30s or 24h (there is no d)"
type Duration struct {
	metav1.Duration `json:",inline"`
}

// UnmarshalJSON keeps a duration in the range in which it is also valid when it is written again, as it is for a pool's
// member. Below that range Go writes µs, and above it more digits than the schema takes.
func (d *Duration) UnmarshalJSON(text []byte) error {
	const longest = 99999 * time.Hour
	err := d.Duration.UnmarshalJSON(text)
	if length := &d.Duration.Duration; *length > 0 {
		*length = min(max(*length, time.Millisecond), longest)
	}
	return err
}

// Or returns the duration, or fallback if it is unset.
func (d *Duration) Or(fallback time.Duration) time.Duration {
	if d == nil {
		return fallback
	}
	return d.Duration.Duration
}

// ReclaimPolicy says what becomes of an address when its ExternalIP is deleted.
//
// +kubebuilder:validation:Enum=Retain;Delete
type ReclaimPolicy string

// The reclaim policies.
const (
	ReclaimRetain ReclaimPolicy = "Retain"
	ReclaimDelete ReclaimPolicy = "Delete"
)

// AddressRef is an IPv4 address, the cloud's id for one, or on Google Cloud its name.
//
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:XValidation:rule=`self.matches('^((25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])[.]){3}(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])$') || self.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')`,message="must be an IPv4 address or a cloud id or name such as eipalloc-0abc, in lower case and without spaces"
type AddressRef string

// ResourceID is a cloud's id or name for something other than an address.
//
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:XValidation:rule=`self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')`,message="must be a cloud id in lower case and without spaces"
type ResourceID string

// ClusterID is the --cluster-id of an installation.
//
// +kubebuilder:validation:MaxLength=128
// +kubebuilder:validation:XValidation:rule=`self.matches('^[A-Za-z0-9][-A-Za-z0-9_.:/@]*$')`,message="must be a cluster id: letters, digits and -_.:/@, without spaces"
type ClusterID string

// DNSName is a fully qualified host name.
//
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:XValidation:rule=`self.matches('^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?[.])+[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')`,message="must be a DNS name such as sip.example.com, in lower case, without spaces or a final dot"
type DNSName string

// Tags are cloud tags. Of the clouds' limit of 50, ten are kept for ownership and default tags.
//
// +kubebuilder:validation:MaxProperties=40
// +kubebuilder:validation:XValidation:rule=`self.all(k, !k.startsWith('externalip.dev/') && !k.startsWith('aws:') && !k.startsWith('AWS:') && !k.startsWith('qcs:'))`,message="keys that start with externalip.dev/, aws: or qcs: are reserved"
// +kubebuilder:validation:XValidation:rule=`self.all(k, size(k) >= 1 && size(k) <= 127 && size(self[k]) <= 255)`,message="a key takes 1 to 127 characters and a value at most 255"
type Tags map[string]string

// AddressSpec describes the address itself, wherever it goes.
//
// +kubebuilder:validation:XValidation:rule=`!(has(self.aws) && has(self.tencent))`,message="aws and tencent exclude each other"
// +kubebuilder:validation:XValidation:rule=`!(has(self.gcp) && (has(self.aws) || has(self.tencent)))`,message="gcp and another cloud's options exclude each other"
type AddressSpec struct {
	// What happens to the address when the ExternalIP is deleted. Delete releases it, and Retain keeps it. By default
	// the policy in the address's tags applies. Without that tag, an adopted address is kept and an allocated one is
	// released.
	// +optional
	ReclaimPolicy ReclaimPolicy `json:"reclaimPolicy,omitempty"`

	// How long an address waits, unbound and still billed, before the policy Delete releases it. Applying the
	// object again meanwhile brings back the same IP. 0s releases at once. Defaults to the operator's --release-after.
	// +optional
	ReleaseAfter *Duration `json:"releaseAfter,omitempty"`

	// Cloud tags to keep on the address. Tags that others wrote are left alone.
	// +optional
	Tags Tags `json:"tags,omitempty"`

	CloudOptions `json:",inline"`
}
