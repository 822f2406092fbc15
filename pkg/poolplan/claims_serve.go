package poolplan

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// returnToClaims gives each claim that has no member the address that a claim of its name had last.
func (p *planner) returnToClaims() {
	if len(p.claims) == 0 {
		return
	}
	own := p.membersByLastClaim()
	busy := p.withoutObject(func(a provider.Address) bool { return a.Busy && (p.taggedAsMember(a) || p.selected(a)) })
	counts := p.claimsPerNamespace()
	for _, c := range p.claims {
		if c.member != nil {
			continue
		}
		isOwn := func(address provider.Address) bool { return taggedClaim(address) == c.key() }
		m := own[c.key()]
		marked := cmp.Or(findFirst(p.keptMarked, isOwn), findFirst(p.marked, isOwn))
		takeOver := findFirst(p.keptForTakeOver, isOwn)
		if m == nil && marked == nil && takeOver == nil {
			if slices.ContainsFunc(busy, isOwn) {
				c.problem = problems.Because(v1alpha1.ReasonMemberPending,
					"the cloud is working on this claim's last address")
			}
			continue
		}
		// A claim that has only lost its member is not a new one, so narrower rules do not apply to it.
		if c.Status.ExternalIPName == "" {
			c.problem = p.refusal(c, counts[c.Namespace])
		}
		if c.problem.Reason != "" {
			continue
		}
		counts[c.Namespace]++
		switch {
		case m != nil && m.frozen():
			c.awaited = m
			m.wantedBack = p.mayComeBack(m)
		case m != nil:
			p.giveToClaim(m, c)
		case !p.hasRoom():
			c.problem = p.whyNothingForClaims()
		case marked != nil:
			p.giveToClaim(p.reuseForClaim(*marked), c)
		default:
			p.giveToClaim(p.add(*takeOver), c)
		}
	}
}

// membersByLastClaim returns the members that a claim of the same name could get back.
func (p *planner) membersByLastClaim() map[types.NamespacedName]*member {
	found := map[types.NamespacedName]*member{}
	for _, m := range p.membersThat(p.mayReturnToClaim) {
		other := found[m.lastClaim()]
		if other == nil || p.keptUntil(m).After(p.keptUntil(other)) {
			found[m.lastClaim()] = m
		}
	}
	return found
}

func (p *planner) mayReturnToClaim(m *member) bool {
	if m.claimRef == nil || m.inUse() || m.remove || m.leaves || m.deleting() && m.address.ID == "" {
		return false
	}
	return m.old == nil || !p.addressIsGone(m) || p.mayTakeOver(m.address)
}

// claimsPerNamespace counts the claims that have their address or wait to get it back.
func (p *planner) claimsPerNamespace() map[string]int {
	counts := map[string]int{}
	for _, c := range p.claims {
		if c.member != nil || c.awaited != nil {
			counts[c.Namespace]++
		}
	}
	return counts
}

// refusal says why the pool's rules allow a claim no address, when its namespace has this many already.
func (p *planner) refusal(c *claim, served int) problems.Problem {
	rules, pool := p.Pool.Spec.Claims, p.Pool.Name
	if rules == nil {
		return problems.Because(v1alpha1.ReasonClaimsNotAllowed, "pool "+pool+" serves no claims").
			WithRemedy("ask an administrator to set its spec.claims, or make a claim on another pool")
	}
	selector, err := metav1.LabelSelectorAsSelector(rules.NamespaceSelector)
	namespace, known := p.Claims.Namespaces[c.Namespace]
	if err != nil || !known || !selector.Matches(labels.Set(namespace)) {
		cause := fmt.Sprintf("namespace %s does not match claims.namespaceSelector (%s) of pool %s",
			c.Namespace, metav1.FormatLabelSelector(rules.NamespaceSelector), pool)
		return problems.Because(v1alpha1.ReasonNamespaceNotAllowed, cause).
			WithRemedy("ask an administrator to label the namespace, or make a claim on another pool")
	}
	if c.ForService() && rules.Services == nil {
		return problems.ServicesNotAllowed(pool)
	}
	if p.atNamespaceMaximum(served) {
		return p.namespaceFull(c)
	}
	return problems.Problem{}
}

func (p *planner) atNamespaceMaximum(count int) bool {
	limit := p.Pool.Spec.Claims.MaxPerNamespace
	return limit != nil && count >= int(*limit)
}

func (p *planner) namespaceFull(c *claim) problems.Problem {
	cause := fmt.Sprintf("pool %s gives a namespace at most %d addresses, and namespace %s has no more left",
		p.Pool.Name, *p.Pool.Spec.Claims.MaxPerNamespace, c.Namespace)
	return problems.Because(v1alpha1.ReasonNamespaceAtMaximum, cause).
		WithRemedy("delete another claim, or ask an administrator to raise claims.maxPerNamespace")
}

// serveClaims finds a member for each claim that the rules allow one, oldest first. Nodes have been served before.
func (p *planner) serveClaims() {
	for _, m := range p.members {
		p.recheck(p.keptUntil(m))
	}
	if len(p.claims) == 0 {
		return
	}
	free := slices.DeleteFunc(p.free(), func(m *member) bool { return !p.suitsClaims(m.address) })
	counts := p.claimsPerNamespace()
	for _, c := range p.claims {
		switch {
		case c.member != nil && c.member.stalled() && p.Pool.Spec.Claims != nil:
			p.replaceStalled(c, &free)
		case c.member == nil && c.awaited == nil && c.problem.Reason == "":
			c.problem = p.refusal(c, counts[c.Namespace])
			if c.problem.Reason == "" {
				c.problem = p.serveClaim(c, counts[c.Namespace], &free)
			}
			if c.member != nil || c.problem.Reason == v1alpha1.ReasonMemberPending {
				counts[c.Namespace]++
			}
		}
	}
}

// replaceStalled gives a claim a free address in place of a member that the cloud will give none.
func (p *planner) replaceStalled(c *claim, free *[]*member) {
	if m := takeFirst(free, func(m *member) bool { return m.address.ID != "" && m.offItsNode() }); m != nil {
		c.member.freeFromClaim()
		p.giveToClaim(m, c)
	}
}

// serveClaim gives a member to a claim whose namespace has this many already, or says why it has to wait.
func (p *planner) serveClaim(c *claim, served int, free *[]*member) problems.Problem {
	if p.Pool.Spec.Claims.MaxPerNamespace != nil {
		members, marked := p.keptIn(c.Namespace)
		if p.atNamespaceMaximum(served + len(members) + len(marked)) {
			return p.reuseOldestKept(c, members, marked)
		}
	}
	if !p.belowMaximum(len(p.assigned) + p.claimedCount) {
		return p.whyNothingForClaims()
	}
	if m := takeFirst(free, (*member).offItsNode); m != nil {
		p.giveToClaim(m, c)
		return problems.Problem{}
	}
	leaving := takeFirst(free, func(m *member) bool { return m.old != nil && m.readyProblem().Routine() })
	if leaving != nil {
		return problems.Because(v1alpha1.ReasonMemberPending,
			"a free address of pool "+p.Pool.Name+" is leaving its last node")
	}
	suits := func(m *member) bool { return p.suitsClaims(m.address) }
	switch {
	case p.hasRoom() && slices.ContainsFunc(p.marked, p.suitsClaims):
		p.giveToClaim(p.reuse(takeFirst(&p.marked, p.suitsClaims)), c)
	case slices.ContainsFunc(p.beingMarked, suits):
		takeFirst(&p.beingMarked, suits)
		return problems.Because(v1alpha1.ReasonMemberPending,
			"pool "+p.Pool.Name+" is deleting a member, whose address it will take back for this claim")
	case p.hasRoom() && slices.ContainsFunc(p.canTakeOver, p.suitsClaims):
		p.giveToClaim(p.add(takeFirst(&p.canTakeOver, p.suitsClaims)), c)
	case p.hasRoom() && p.mayAllocate():
		p.giveToClaim(p.add(provider.Address{}), c)
	default:
		return p.whyNothingForClaims()
	}
	return problems.Problem{}
}

// keptIn returns what is kept for the deleted claims of a namespace.
func (p *planner) keptIn(namespace string) (members []*member, marked []provider.Address) {
	members = p.membersThat(func(m *member) bool {
		return m.lastClaim().Namespace == namespace && p.belongsToClaim(m) && p.mayReturnToClaim(m) && !m.deleting()
	})
	for _, address := range p.keptMarked {
		if taggedClaim(address).Namespace == namespace {
			marked = append(marked, address)
		}
	}
	return members, marked
}

// reuseOldestKept gives a claim the address that its namespace gave up first. Marked ones left the pool before those
// that are still members.
func (p *planner) reuseOldestKept(c *claim, members []*member, marked []provider.Address) problems.Problem {
	members = slices.DeleteFunc(members, (*member).frozen)
	switch {
	case len(marked) > 0 && p.hasRoom():
		oldest := slices.MinFunc(marked, func(a, b provider.Address) int {
			return ownership.MarkOf(a.Tags).Due.Compare(ownership.MarkOf(b.Tags).Due)
		})
		p.giveToClaim(p.reuseForClaim(oldest), c)
	case len(members) > 0:
		p.giveToClaim(slices.MinFunc(members, func(a, b *member) int {
			return p.keptUntil(a).Compare(p.keptUntil(b))
		}), c)
	default:
		return p.namespaceFull(c)
	}
	return problems.Problem{}
}

func (p *planner) reuseForClaim(address provider.Address) *member {
	same := func(other provider.Address) bool { return other.ID == address.ID }
	p.marked, p.keptMarked = slices.DeleteFunc(p.marked, same), slices.DeleteFunc(p.keptMarked, same)
	return p.reuse(address)
}

// suitsClaims reports whether an address could go to any of the nodes that claims may use.
func (p *planner) suitsClaims(address provider.Address) bool {
	return address.Location == "" || len(p.Claims.Locations) == 0 || p.Claims.Locations.Has(address.Location)
}

// offItsNode reports whether a free member has left its last node. A claim must not get it sooner, since a following
// address stays where it is, and that may be a node that claims are not allowed.
func (m *member) offItsNode() bool {
	if m.old == nil {
		return !m.address.Bound()
	}
	status := &m.old.Status
	placed := m.old.PlacementMode() != v1alpha1.PlacementNone
	return !placed && !m.address.Bound() && !records.BindingOf(status).Active()
}

// findFirst returns the first item that passes a test, or nil.
func findFirst[T any](items []T, test func(T) bool) *T {
	if at := slices.IndexFunc(items, test); at >= 0 {
		return new(items[at])
	}
	return nil
}
