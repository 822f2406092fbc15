package poolplan

import (
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/provider"
)

// roster is one stage's own copy of the members, with whom each serves.
type roster struct {
	x              *index
	members        []*member
	byName, byNode map[string]*member
	byClaim        map[types.UID]*member
	// reserved counts the marked addresses that are kept for claims and have no member.
	reserved int
	// lastNumber is that of the last name which was tried for a new member.
	lastNumber int
}

func newRoster(x *index, members []member) *roster {
	r := &roster{
		x: x, members: pointersTo(slices.Clone(members)), byName: make(map[string]*member, len(members)),
		byNode: make(map[string]*member, len(members)), byClaim: map[types.UID]*member{},
		reserved: x.markedForClaims.Len(),
	}
	for _, m := range r.members {
		r.enter(m)
		if m.node != "" {
			r.byNode[m.node] = m
		}
		if m.claimed() {
			r.byClaim[m.claimRef.UID] = m
		}
	}
	return r
}

func (r *roster) enter(m *member) {
	r.byName[m.name] = m
	if r.x.markedForClaims.Has(m.address.ID) {
		r.reserved--
	}
}

func pointersTo(members []member) []*member {
	pointers := make([]*member, len(members))
	for i := range members {
		pointers[i] = &members[i]
	}
	return pointers
}

// result returns the members for the next stage.
func (r *roster) result() []member {
	members := make([]member, len(r.members))
	for i, m := range r.members {
		members[i] = *m
	}
	return members
}

// hasRoom reports whether maxAddresses allows another member, beside those that claims may come back for.
func (r *roster) hasRoom() bool { return r.x.belowMaximum(len(r.members) + r.reserved) }

// hasRoomFor reports whether maxAddresses allows an offer to be taken.
func (r *roster) hasRoomFor(o *offer) bool {
	if r.x.markedForClaims.Has(o.address.ID) {
		return r.x.belowMaximum(len(r.members))
	}
	return !o.source.addsMember() || r.hasRoom()
}

// mayServeOneMore reports whether maxAddresses lets one more member be in use. It may be lower than the pool's size.
func (r *roster) mayServeOneMore() bool { return r.x.belowMaximum(len(r.byNode) + len(r.byClaim)) }

// add plans a member under a name that no object or address has. It allocates if it is given noAddress.
func (r *roster) add(address *provider.Address) *member {
	for {
		r.lastNumber++
		name := r.x.Pool.Name + "-" + strconv.Itoa(r.lastNumber)
		if r.byName[name] == nil && !r.x.objectNames.Has(name) && !r.x.taggedNames.Has(name) {
			return r.addNamed(name, address)
		}
	}
}

// addTagged plans a member for an address of the pool, under the name that its tags have.
func (r *roster) addTagged(address *provider.Address) *member {
	return r.addNamed(address.Tags[v1alpha1.TagName], address)
}

func (r *roster) addNamed(name string, address *provider.Address) *member {
	m := &member{name: name, address: address, claimRef: keptFor(ownership.Of(address.Tags).Claim)}
	r.members = append(r.members, m)
	r.enter(m)
	return m
}

// giveToNode also frees the member that the node had.
func (r *roster) giveToNode(m *member, node string) {
	r.takeAway(m)
	if previous := r.byNode[node]; previous != nil {
		r.takeAway(previous)
	}
	m.node, m.claimRef = node, nil
	r.byNode[node] = m
}

// giveToClaim also frees the member that the claim had. Without valid rules, a member keeps the nodes that it was
// allowed before.
func (r *roster) giveToClaim(m *member, claim *v1alpha1.ExternalIPClaim) {
	if previous := r.byClaim[claim.UID]; previous != nil {
		r.takeAway(previous)
	}
	var nodes *metav1.LabelSelector
	if rules := r.x.Pool.Spec.Claims; rules != nil && r.x.Invalid == nil {
		nodes = rules.NodeSelector
	} else if m.old != nil && m.old.Spec.ClaimRef != nil {
		nodes = m.old.Spec.ClaimRef.NodeSelector
	}
	m.claim, m.claimRef = claim, &v1alpha1.ClaimReference{
		Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID, NodeSelector: nodes,
		SingleUse: claim.Annotations[v1alpha1.AnnotationSingleUse] == "true",
	}
	r.byClaim[claim.UID] = m
}

// takeAway takes a member from its node or claim. It is kept for a claim of the same name, if one may come and there is
// an address to keep.
func (r *roster) takeAway(m *member) {
	if r.byNode[m.node] == m {
		delete(r.byNode, m.node)
	}
	m.node = ""
	if !m.claimed() {
		return
	}
	if r.byClaim[m.claimRef.UID] == m {
		delete(r.byClaim, m.claimRef.UID)
	}
	if m.claimRef.SingleUse || m.blank() && m.address.ID == "" || m.allocationHangs() {
		m.claim, m.claimRef = nil, nil
	} else {
		m.claim, m.claimRef = nil, keptFor(m.lastClaim())
	}
}
