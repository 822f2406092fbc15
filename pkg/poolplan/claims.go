package poolplan

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/compare"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// This file has which claim a member belongs to: the one that it serves, or a deleted one for which it is kept.

// ClaimsInput is what a pool's plan needs to know of claims.
type ClaimsInput struct {
	// Items are the claims that name the pool.
	Items []v1alpha1.ExternalIPClaim
	// Unknown means that claims cannot be read, so that one which is missing may not have been deleted.
	Unknown bool
	// Namespaces has the labels of the claims' namespaces.
	Namespaces map[string]map[string]string
	// Locations are those of the nodes that match claims.nodeSelector. It is empty if they set no limit.
	Locations sets.Set[string]
}

// claim is an ExternalIPClaim as the plan would have it.
type claim struct {
	*v1alpha1.ExternalIPClaim
	// member serves it, or is nil.
	member *member
	// awaited is its member that is being deleted, and whose address it may get back.
	awaited *member
	// problem says why it has no member.
	problem problems.Problem
}

func (c *claim) key() types.NamespacedName {
	return types.NamespacedName{Namespace: c.Namespace, Name: c.Name}
}

// hadMember reports whether this very claim has been served before, so that it is not a new one.
func (c *claim) hadMember(name string) bool { return c.Status.ExternalIPName == name }

func (p *planner) indexClaims() {
	for i := range p.Claims.Items {
		p.claims = append(p.claims, &claim{ExternalIPClaim: &p.Claims.Items[i]})
	}
	slices.SortFunc(p.claims, func(a, b *claim) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

func (m *member) claimed() bool { return m.claimRef != nil && m.claimRef.UID != "" }

// inUse reports whether a member has a node or a claim.
func (m *member) inUse() bool { return m.node != "" || m.claimed() }

// lastClaim returns the claim that a member serves or served last, or zero.
func (m *member) lastClaim() types.NamespacedName {
	if m.claimRef == nil {
		return types.NamespacedName{}
	}
	return types.NamespacedName{Namespace: m.claimRef.Namespace, Name: m.claimRef.Name}
}

// taggedClaim returns the claim that an address's tags name, or zero.
func taggedClaim(address provider.Address) types.NamespacedName {
	return ownership.Of(address.Tags).Claim
}

// keptFor returns the claimRef of a member whose claim does not exist. It is nil for no claim.
func keptFor(claim types.NamespacedName) *v1alpha1.ClaimReference {
	if claim.Name == "" {
		return nil
	}
	return &v1alpha1.ClaimReference{Namespace: claim.Namespace, Name: claim.Name}
}

// keptUntil returns when others may have the member of a deleted claim. It is zero for any other member.
func (p *planner) keptUntil(m *member) time.Time {
	if m.claimRef == nil || m.claimed() {
		return time.Time{}
	}
	return cmp.Or(m.freeSince(), p.Now).Add(p.Pool.IdleTimeout())
}

// markedForClaim reports whether an address was marked for release while it belonged to a claim. It then stays that
// claim's until it is released, since its tags do not say when its idle time began.
func markedForClaim(address provider.Address) bool {
	owner := ownership.Of(address.Tags)
	return owner.Claim.Name != "" && !owner.ClaimExpired
}

// belongsToClaim reports whether a member serves a claim or is kept for one, so that nothing else may have it.
func (p *planner) belongsToClaim(m *member) bool {
	return m.claimed() || p.Now.Before(p.keptUntil(m))
}

// reviewClaims keeps each claim's member, and frees the members whose claim has gone.
func (p *planner) reviewClaims() {
	byUID := map[types.UID]*claim{}
	for _, c := range p.claims {
		byUID[c.UID] = c
	}
	claimed := p.membersThat((*member).claimed)
	// If two members name one claim, it keeps the one that it shows.
	shown := func(m *member) bool { c := byUID[m.claimRef.UID]; return c != nil && c.hadMember(m.name) }
	slices.SortStableFunc(claimed, func(a, b *member) int { return compare.TrueFirst(shown(a), shown(b)) })
	for _, m := range claimed {
		c := byUID[m.claimRef.UID]
		switch {
		case m.deleting() || m.remove:
			m.claimRef = keptFor(m.lastClaim())
		case c != nil && c.key() == m.lastClaim() && c.member == nil:
			p.giveToClaim(m, c)
		case m.frozen() || p.Claims.Unknown:
			p.claimedCount++
		default:
			m.freeFromClaim()
		}
	}
}

// deleteLostOfClaims removes the members that lost their address and then their claim, so that they take up no room.
func (p *planner) deleteLostOfClaims() {
	for _, m := range p.members {
		if m.old != nil && m.claimRef != nil && !m.inUse() && !m.frozen() && !m.old.Claimed() {
			m.remove = m.remove || records.Lost(&m.old.Status)
		}
	}
}

// giveToClaim makes a member serve a claim. Without valid rules, it keeps the nodes that it was allowed before.
func (p *planner) giveToClaim(m *member, c *claim) {
	var nodes *metav1.LabelSelector
	if rules := p.Pool.Spec.Claims; rules != nil && p.Invalid == nil {
		nodes = rules.NodeSelector
	} else if m.old != nil && m.old.Spec.ClaimRef != nil {
		nodes = m.old.Spec.ClaimRef.NodeSelector
	}
	if c.member == nil {
		p.claimedCount++
	}
	m.claimRef = &v1alpha1.ClaimReference{Namespace: c.Namespace, Name: c.Name, UID: c.UID, NodeSelector: nodes}
	m.claim, c.member = c, m
}

// freeFromClaim keeps a member for a claim of the same name, unless it never had an address.
func (m *member) freeFromClaim() {
	m.claim, m.claimRef = nil, keptFor(m.lastClaim())
	if m.blank() && m.address.ID == "" {
		m.claimRef = nil
	}
}

// applyClaim writes into a member's spec which claim it belongs to, and where that wants the address.
func (p *planner) applyClaim(m *member, spec *v1alpha1.ExternalIPSpec) {
	neverClaimed := spec.ClaimRef == nil && m.claimRef == nil
	claimUnknown := m.claimed() && m.claim == nil
	if neverClaimed || claimUnknown {
		return
	}
	spec.ClaimRef = m.claimRef
	spec.FollowPod, spec.NodeSelector, spec.FailoverAfter, spec.Failover = nil, nil, nil, nil
	if m.claim == nil {
		return
	}
	// This is all that a claim's author can put into a member.
	spec.FailoverAfter, spec.Failover = m.claim.Spec.FailoverAfter, m.claim.Spec.Failover
	if p.floats(m) {
		servicePlacement(spec, m.claim.ExternalIPClaim)
	} else {
		spec.FollowPod = &v1alpha1.FollowPod{Namespace: m.claim.Namespace, Name: m.claim.Spec.PodName}
	}
}
