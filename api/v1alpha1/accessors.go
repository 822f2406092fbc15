package v1alpha1

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
)

// Pool returns the pool that ip is a member of, or "". A member has both the pool's label and a name of
// the form <pool>-<n>, so that a label alone never lets a pool edit a user's object.
func (ip *ExternalIP) Pool() string {
	pool := ip.Labels[LabelPool]
	if !IsMemberName(ip.Name, pool) {
		return ""
	}
	return pool
}

// IsMemberName reports whether a name has the form <pool>-<n>.
func IsMemberName(name, pool string) bool {
	suffix, prefixed := strings.CutPrefix(name, pool+"-")
	_, err := strconv.ParseUint(suffix, 10, 32)
	return prefixed && err == nil
}

// AddressID returns the cloud's id of the address that ip has chosen, or "".
func (ip *ExternalIP) AddressID() string {
	return cmp.Or(ip.Annotations[AnnotationAddressID], ip.Status.AddressID)
}

// AddressRef returns the address that ip has chosen, else the one that it is to adopt, or "".
func (ip *ExternalIP) AddressRef() AddressRef {
	if id := ip.AddressID(); id != "" || ip.Spec.Existing == nil {
		return AddressRef(id)
	}
	return ip.Spec.Existing.Address
}

// AddressRefs returns every id, IP and name by which ip has an address or asks for one.
func (ip *ExternalIP) AddressRefs() []string {
	refs := []string{cmp.Or(ip.AddressID(), ip.RequestedIP())}
	if ip.Spec.Existing != nil {
		refs = append(refs, string(ip.Spec.Existing.Address))
	}
	if ip.Status.Attempt != nil {
		refs = append(refs, ip.Status.Attempt.AddressID)
	}
	return slices.DeleteFunc(refs, func(ref string) bool { return ref == "" })
}

// SpecMet reports whether ip is Ready, or would be if its node were well. Whatever moves an address asks this and not
// Ready, since a node's health has its own rules and delays.
func (ip *ExternalIP) SpecMet() bool {
	return ip.Status.OnlyHolderDown || meta.IsStatusConditionTrue(ip.Status.Conditions, ConditionReady)
}

// ObserveOnly reports whether the address is managed elsewhere.
func (ip *ExternalIP) ObserveOnly() bool {
	return ip.Spec.Existing != nil && ip.Spec.Existing.ObserveOnly
}

// FailoverAfter returns spec.failoverAfter or its default.
func (ip *ExternalIP) FailoverAfter() time.Duration {
	return ip.Spec.FailoverAfter.Or(30 * time.Second)
}

// DefaultReleaseAfter is the default of the operator's --release-after.
const DefaultReleaseAfter = 24 * time.Hour

// ReleaseAfter returns how long the release of ip's address waits. pool is the spec of its pool, or zero. A template
// counts at once, and not only when it has reached its member.
func (ip *ExternalIP) ReleaseAfter(pool *ExternalIPPoolSpec, fallback time.Duration) time.Duration {
	return pool.Template.Spec.ReleaseAfter.Or(ip.Spec.ReleaseAfter.Or(fallback))
}

// RequestedIP returns the only IP that ip may allocate, or "" if any will do.
func (ip *ExternalIP) RequestedIP() string { return ip.Spec.RequestedIP() }

// IdleTimeout returns spec.idleTimeout or its default.
func (p *ExternalIPPool) IdleTimeout() time.Duration {
	return p.Spec.IdleTimeout.Or(10 * time.Minute)
}

// KeepsForClaim returns how long the address of a deleted claim is kept for that claim. releaseAfter is the
// operator's default.
func (p *ExternalIPPool) KeepsForClaim(releaseAfter time.Duration) time.Duration {
	return max(p.IdleTimeout(), p.Spec.Template.Spec.ReleaseAfter.Or(releaseAfter))
}

// SelectorOnly returns spec.selectorOnly or its default.
func (p *ExternalIPPool) SelectorOnly() bool {
	return p.Spec.NodeSelector != nil && ptr.Deref(p.Spec.SelectorOnly, true)
}

// MaxConcurrentHandovers returns spec.handover.maxConcurrent or its default. Zero means no limit.
func (p *ExternalIPPool) MaxConcurrentHandovers() int {
	return int(ptr.Deref(p.Spec.Handover.MaxConcurrent, 1))
}

// HandoverPolicy returns spec.handover.policy or its default.
func (p *ExternalIPPool) HandoverPolicy() HandoverPolicy {
	return cmp.Or(p.Spec.Handover.Policy, HandoverWhenGone)
}

// MayAllocate reports whether the pool may ask the cloud for new addresses.
func (p *ExternalIPPool) MayAllocate() bool {
	return p.Spec.Existing == nil || p.Spec.Existing.AllowAllocation
}

// PlacementMode says how an ExternalIP gets its node.
type PlacementMode string

// The placement modes.
const (
	// PlacementNone means that the address is only reserved.
	PlacementNone PlacementMode = ""
	// PlacementNamed means that spec.nodeName names the node.
	PlacementNamed PlacementMode = "Named"
	// PlacementFloating means that the operator picks a node that matches spec.nodeSelector.
	PlacementFloating PlacementMode = "Floating"
	// PlacementFollowing means that the address goes to the node of a pod that spec.followPod allows.
	PlacementFollowing PlacementMode = "Following"
)

// PlacementMode returns the mode that the spec asks for.
func (ip *ExternalIP) PlacementMode() PlacementMode {
	switch {
	case ip.Spec.NodeName != "":
		return PlacementNamed
	case ip.Spec.NodeSelector != nil:
		return PlacementFloating
	case ip.Spec.FollowPod != nil:
		return PlacementFollowing
	}
	return PlacementNone
}
