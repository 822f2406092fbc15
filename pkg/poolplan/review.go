package poolplan

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/compare"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// review returns the members that exist or that the cloud shows to be the pool's. Each has the node or claim that it
// may keep, and those that must go are marked so.
func review(x *index) []member {
	r := reviewer{newRoster(x, x.stored)}
	switch x.mode {
	case modeServing:
		r.rebuild()
		r.adopt()
		r.reviewNodes()
		r.reviewClaims()
		r.keepInPlace()
		r.sendBack()
		r.dropUnwanted()
	case modePaused:
		r.reviewNodes()
		r.reviewClaims()
	case modeDeleting:
		r.reviewClaims()
		r.deleteAll()
	case modeInvalid, modeBlind:
		r.reviewClaims()
	}
	return r.result()
}

type reviewer struct{ *roster }

// rebuild brings back the members that only the cloud's tags remember. They exist, so no maximum applies.
func (r reviewer) rebuild() {
	for _, address := range r.x.withoutObject {
		name := address.Tags[v1alpha1.TagName]
		nameTaken := r.x.objectNames.Has(name) || r.byName[name] != nil
		mayBeReleasing := address.Busy && !address.Bound()
		if r.x.taggedAsMember(address) && !nameTaken && !mayBeReleasing && !r.x.staysMarked(address) {
			r.addTagged(address)
		}
	}
}

// adopt adds a member for each selected address that is free or on a node that asks. It leaves room for the pool's
// marked addresses, which it takes back before it adopts more.
func (r reviewer) adopt() {
	marked := 0
	for _, address := range r.x.withoutObject {
		if r.x.reusable(address) {
			marked++
		}
	}
	for _, address := range r.x.withoutObject {
		if when, _ := r.x.adoptionOf(address); when == adoptedNow && r.x.belowMaximum(len(r.members)+marked) {
			r.add(address)
		}
	}
}

// reviewNodes keeps the assignments that are still right, frees the other members, and removes obsolete ones.
func (r reviewer) reviewNodes() {
	clear(r.byNode)
	for _, m := range r.members {
		switch {
		case !m.frozen() && r.obsolete(m):
			m.node, m.remove = "", true
		case m.node != "" && (m.frozen() || r.keepsNode(m)):
			r.giveToNode(m, m.node)
		default:
			m.node = ""
		}
	}
}

// keepsNode reports whether a member's node still asks for it and may have it.
func (r reviewer) keepsNode(m *member) bool {
	node, asks := r.x.nodes[m.node]
	if !asks {
		return false
	}
	other := r.byNode[node.Name]
	if m.on(node) {
		return other == nil || !other.frozen()
	}
	return other == nil && r.x.accepts(node, m) && !m.hangsElsewhere(node.Instance)
}

// obsolete reports whether a blank member could only ever get an address that the pool does not want.
func (r reviewer) obsolete(m *member) bool {
	switch {
	case m.old == nil || !m.blank():
		return false
	case m.old.Spec.Existing != nil:
		hasIt := func(ip *v1alpha1.ExternalIP) bool { return ip.AddressID() == m.address.ID && !ip.ObserveOnly() }
		return m.address.ID == "" || problems.Unusable(*m.address).Reason != "" ||
			slices.ContainsFunc(r.x.wanted.IPs(*m.address), hasIt)
	case !r.x.Pool.MayAllocate():
		return true
	}
	template := r.x.Pool.Spec.Template.Spec.CloudOptions
	sameImmutableOptions := reflect.DeepEqual(m.old.Spec.WithMutable(template), template.WithMutable(template))
	return !sameImmutableOptions
}

// reviewClaims keeps each claim's member, and frees the members whose claim has gone.
func (r reviewer) reviewClaims() {
	claims := make(map[types.UID]*v1alpha1.ExternalIPClaim, len(r.x.claims))
	names := sets.New[types.NamespacedName]()
	for _, claim := range r.x.claims {
		claims[claim.UID] = claim
		names.Insert(keyOf(claim))
	}
	claimed := slices.DeleteFunc(slices.Clone(r.members), func(m *member) bool { return !m.claimed() })
	// If two members name one claim, it keeps the one that it shows.
	shown := func(m *member) bool {
		claim := claims[m.claimRef.UID]
		return claim != nil && claim.Status.ExternalIPName == m.name
	}
	slices.SortStableFunc(claimed, func(a, b *member) int { return compare.TrueFirst(shown(a), shown(b)) })
	clear(r.byClaim)
	for _, m := range claimed {
		claim := claims[m.claimRef.UID]
		pausedInUse := claim != nil && m.old != nil && m.old.Spec.Paused // Even if it is deleted, it goes on serving.
		switch {
		case m.deleting() && !pausedInUse || m.remove:
			m.claimRef = keptFor(m.lastClaim())
		case claim != nil && !m.frozen() && m.missesIP(claim.Spec.Address):
			m.claimRef = nil
		case claim != nil && keyOf(claim) == m.lastClaim() && r.byClaim[claim.UID] == nil:
			r.giveToClaim(m, claim)
		case m.frozen() || r.x.Claims.Unknown:
		case !names.Has(m.lastClaim()) && r.x.Now.Before(r.x.awaitsClaimUntil(m)):
		case m.claimRef.SingleUse && !m.blank() && names.Has(m.lastClaim()): // Its claim has come again after all.
			m.claimRef = keptFor(m.lastClaim())
		case r.x.Claims.Returning.Has(m.claimRef.UID):
		default:
			r.takeAway(m)
		}
	}
}

func keyOf(claim *v1alpha1.ExternalIPClaim) types.NamespacedName {
	return types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
}

// keepInPlace gives each node the member that is already on it, unless that is being handed over.
func (r reviewer) keepInPlace() {
	onInstance := map[string]*member{}
	for _, m := range r.members {
		if !m.frozen() && !m.remove && !r.x.belongsToClaim(m) && !m.onPod() &&
			m.address.Association.InstanceID != "" {
			onInstance[m.address.Association.InstanceID] = m
		}
	}
	for _, node := range r.x.asking {
		m, current := onInstance[node.Instance], r.byNode[node.Name]
		if m == nil || m == current || current != nil && current.frozen() || !r.x.admits(node, m) {
			continue
		}
		if m.node == "" || !m.on(r.x.nodes[m.node]) && r.callsOffHandover(node, m) {
			r.giveToNode(m, node.Name)
		}
	}
}

// callsOffHandover reports whether a member that was assigned to another node has yet to leave a node that no
// longer has to give way.
func (r reviewer) callsOffHandover(holder *facts.Node, m *member) bool {
	return m.old != nil && m.associationRecorded() && !holder.Draining && !holder.Stopped &&
		!r.x.unreadyTooLong(holder, m)
}

// sendBack returns a member that has just lost its destination to the node that it came from. Left free, it would
// stay unbound.
func (r reviewer) sendBack() {
	for _, m := range r.members {
		if m.node != "" || m.old == nil || m.old.Spec.NodeName == "" || m.old.Status.Move == nil || !r.x.movable(m) {
			continue
		}
		from := m.old.Status.Move.From
		node := r.x.nodes[from.NodeName]
		if node != nil && node.Instance == from.InstanceID && r.byNode[node.Name] == nil && r.x.accepts(node, m) {
			r.giveToNode(m, node.Name)
		}
	}
}

// dropUnwanted lets go of the unused members that no longer match spec.existing, and of those that lost their address
// and then their claim.
func (r reviewer) dropUnwanted() {
	for _, m := range r.members {
		if m.inUse() || m.frozen() {
			continue
		}
		if m.old != nil && m.old.Spec.ClaimRef != nil && records.Lost(&m.old.Status) {
			m.remove = true
		}
		if r.x.deselected(m) {
			m.leaves, m.claimRef = true, nil
		}
	}
}

// deleteAll removes the members of a pool that is being deleted.
func (r reviewer) deleteAll() {
	if !r.x.seesCloud() {
		return
	}
	for _, m := range r.members {
		m.remove, m.leaves = true, r.x.deselected(m)
	}
}
