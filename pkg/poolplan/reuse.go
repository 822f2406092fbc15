package poolplan

import (
	"cmp"
	"slices"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/compare"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/provider"
)

// This file has the reuse of a pool's marked addresses: those whose member has gone and whose release is to wait.

// withdrawalPatience is how long others wait for a free member's DNS record to go, which nothing else limits.
const withdrawalPatience = 30 * time.Second

// staysMarked reports whether an address of the pool gets a member only when the pool needs one.
func (p *planner) staysMarked(address provider.Address) bool {
	retains := p.Pool.Spec.Template.Spec.ReclaimPolicy == v1alpha1.ReclaimRetain
	return ownership.AwaitsRelease(address.Tags) && !address.Bound() && !retains
}

// findMarked collects the addresses that the pool could take back, now or in a moment.
func (p *planner) findMarked() {
	for _, address := range p.withoutObject(p.reusable) {
		if markedForClaim(address) {
			p.keptMarked = append(p.keptMarked, address)
		} else {
			p.marked = append(p.marked, address)
		}
	}
	// One that no instance or claim may want back comes first, and then the one that was in use last.
	slices.SortStableFunc(p.marked, func(a, b provider.Address) int {
		markA, markB := ownership.MarkOf(a.Tags), ownership.MarkOf(b.Tags)
		return cmp.Or(compare.TrueFirst(markA.LastInstance == "", markB.LastInstance == ""),
			compare.TrueFirst(taggedClaim(a).Name == "", taggedClaim(b).Name == ""), markB.Due.Compare(markA.Due))
	})
	p.beingMarked = p.membersThat(func(m *member) bool { return !p.belongsToClaim(m) && p.willBeMarked(m) })
}

func (p *planner) reusable(address provider.Address) bool {
	if !p.taggedAsMember(address) || !p.staysMarked(address) || address.Busy || address.Unusable != "" {
		return false
	}
	owner := ownership.Of(address.Tags)
	return !p.objectNames.Has(owner.Name) && (owner.Origin == v1alpha1.OriginAllocated || p.selected(address))
}

// willBeMarked reports whether a member's deletion will leave a marked address that the pool can use.
func (p *planner) willBeMarked(m *member) bool {
	if !m.deleting() || m.old.Spec.Paused || !slices.Contains(m.old.Finalizers, v1alpha1.Finalizer) {
		return false
	}
	delayed := p.policy(m) == v1alpha1.ReclaimDelete && m.old.ReleaseAfter(&p.Pool.Spec, p.ReleaseAfter) > 0
	stuckElsewhere := m.address.Bound() && !m.associationRecorded()
	usable := m.address.Unusable == "" && !stuckElsewhere && !p.namedByOthers.Has(m.address.ID)
	return delayed && usable && p.taggedAsMember(m.address) && !p.deselected(m)
}

// returnMarked gives each node the address that it had when its member was deleted, or keeps the node waiting for it.
func (p *planner) returnMarked() {
	p.beingMarked = slices.DeleteFunc(p.beingMarked, func(m *member) bool {
		node := p.nodes[m.old.Spec.NodeName]
		if node == nil {
			p.recheck(m.withdrawalOverdueAt())
			return p.markMayTakeLong(m) // Nothing waits for it then.
		}
		if p.wantsOwnBack(node) {
			m.wantedBack = p.mayComeBack(m)
			p.comingBack[node.Name] = m
		}
		return true
	})

	byInstance := map[string]provider.Address{}
	for _, address := range slices.Backward(p.marked) {
		byInstance[ownership.MarkOf(address.Tags).LastInstance] = address
	}
	for _, node := range p.asking {
		address, found := byInstance[node.Instance]
		if found && p.wantsOwnBack(node) && p.mayServeOneMore(node) && p.hasRoom() {
			p.assign(p.reuse(address), node.Name)
			delete(byInstance, node.Instance)
		}
	}
	p.marked = slices.DeleteFunc(p.marked, func(address provider.Address) bool { return p.objectOf[address.ID] != "" })
}

func (p *planner) markMayTakeLong(m *member) bool {
	overdueAt := m.withdrawalOverdueAt()
	return !m.readyProblem().Routine() || !overdueAt.IsZero() && !p.Now.Before(overdueAt)
}

// withdrawalOverdueAt is zero unless a deleted member waits for its DNS record to go.
func (m *member) withdrawalOverdueAt() time.Time {
	if m.readyProblem().Reason != v1alpha1.ReasonDNSWithdrawing {
		return time.Time{}
	}
	return m.old.DeletionTimestamp.Add(withdrawalPatience)
}

// wantsOwnBack is needsMember for an address that the node had a moment ago, which a cordon would not have taken away.
func (p *planner) wantsOwnBack(node *facts.Node) bool {
	uncordoned := *node
	uncordoned.Draining = false
	return p.needsMember(&uncordoned) && !p.Instances[node.Instance].bindRefused()
}

// reuse plans a member for a marked address, under the name that its tags have.
func (p *planner) reuse(address provider.Address) *member {
	return p.addNamed(address.Tags[v1alpha1.TagName], address)
}

// reuseAsSpares takes back up to count marked addresses. It returns how many spares the pool has then to allocate.
func (p *planner) reuseAsSpares(count int) (missing int) {
	for ; count > 0 && len(p.marked) > 0 && p.hasRoom(); count-- {
		p.reuse(p.marked[0]).claimRef = nil // It has been kept for its last claim long enough.
		p.marked = p.marked[1:]
	}
	return count - len(p.beingMarked)
}
