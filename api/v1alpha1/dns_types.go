package v1alpha1

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
)

// DNSOptions say how a name is published.
type DNSOptions struct {
	// How long resolvers may keep the record, in whole seconds. Defaults to 60s.
	// +kubebuilder:validation:XValidation:rule=`duration(self) >= duration("1s")`,message="must be at least 1s"
	// +optional
	TTL *Duration `json:"ttl,omitempty"`

	// Labels for the DNSEndpoint, which external-dns's --label-filter can select.
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
}

// PoolDNS says how a pool and its members are published.
type PoolDNS struct {
	// If true, dnsName leaves out the addresses of nodes that are not Ready or are draining, unless no address would
	// be left.
	// +optional
	ReadyOnly bool `json:"readyOnly,omitempty"`

	// A domain under which each member of the pool gets a name of its own, <member>.<memberDomain>. While it
	// serves a claim, its name is <claim>.<namespace>.<memberDomain>.
	// +kubebuilder:validation:XValidation:rule=`size(self) <= 189`,message="must have at most 189 characters, because the name of a member is put before it"
	// +optional
	MemberDomain DNSName `json:"memberDomain,omitempty"`

	DNSOptions `json:",inline"`
}

// RecordTTL returns ttl or its default, which is short because a pool's set of addresses changes with its nodes.
func (o DNSOptions) RecordTTL() time.Duration { return o.TTL.Or(time.Minute) }

// OwnDNSName returns spec.dnsName, or "" if another object has that name.
func (ip *ExternalIP) OwnDNSName() DNSName {
	condition := meta.FindStatusCondition(ip.Status.Conditions, ConditionDNSReady)
	if condition != nil && condition.Reason == string(ReasonDNSNameConflict) {
		return ""
	}
	return ip.Spec.DNSName
}
