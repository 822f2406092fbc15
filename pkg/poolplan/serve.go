package poolplan

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/compare"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/provider"
)

// entitled reports whether a node is this pool's to serve, whether or not it has its address yet.
func (p *planner) entitled(node *facts.Node) bool {
	gaveWay := node.Served && p.unreadyTooLong(node, nil)
	return p.responsibleFor(node) && !p.servedByOthers.Has(node.Name) && !node.TimedOut && !node.Draining && !gaveWay
}

// needsMember reports whether a node could be bound now, and has no member that will get an address.
func (p *planner) needsMember(node *facts.Node) bool {
	if current := p.assigned[node.Name]; current != nil && (!current.stalled() || !p.seesCloud()) {
		return false
	}
	if p.comingBack[node.Name] != nil {
		return false
	}
	return node.Instance != "" && p.onInstance[node.Instance] == nil && p.entitled(node) &&
		!p.Instances[node.Instance].refuses(p.Now)
}

// mayServeOneMore reports whether maxAddresses lets a node have a member. It may be lower than the pool's size.
func (p *planner) mayServeOneMore(node *facts.Node) bool {
	return p.assigned[node.Name] != nil || p.belowMaximum(len(p.assigned)+p.claimedCount)
}

// sources are the members that serve has yet to give out, best first.
type sources struct {
	free []*member
	// takeBack belong to another cluster, and stuck are being deleted in vain.
	takeBack, stuck []*member
	// handover are on nodes that must give way, and undecided names the nodes that might have to.
	handover  []*member
	undecided []string
	// underWay names the nodes that count towards handover.maxConcurrent.
	underWay []string
}

// serve finds a member for each node that needs one: oldest first, but those that have refused a binding last.
func (p *planner) serve() {
	p.returnToLastInstance()

	from := sources{free: p.free(), takeBack: p.membersThat(p.mayTakeBack)}
	// One whose tags name a claim would come back kept for that claim.
	from.stuck = p.membersThat(func(m *member) bool { return m.claimRef == nil && p.mayComeBack(m) })
	from.handover, from.undecided = p.handoverCandidates()
	from.underWay = p.handoversUnderWay()
	// A member is kept for its last instance for as long as others are free.
	slices.SortStableFunc(from.free, func(a, b *member) int {
		unused := func(m *member) bool { return m.address.ID != "" && m.lastInstance() == "" }
		return compare.TrueFirst(unused(a), unused(b))
	})

	var refusedBefore []*facts.Node
	for _, node := range p.asking {
		if p.Instances[node.Instance].bindRefused() {
			refusedBefore = append(refusedBefore, node)
		} else if p.needsMember(node) {
			p.serveNode(node, &from)
		}
	}
	for _, node := range refusedBefore {
		if p.needsMember(node) {
			p.serveNode(node, &from)
		}
	}
	p.plan.Draining = slices.Concat(p.plan.Draining, p.decidingTheLimit(&from))
}

// returnToLastInstance gives each node the free member that its instance had before.
func (p *planner) returnToLastInstance() {
	byInstance := map[string]*member{}
	for _, m := range slices.Backward(p.free()) {
		byInstance[m.lastInstance()] = m
	}
	for _, node := range p.asking {
		m := byInstance[node.Instance]
		if m == nil || m.node != "" || p.Instances[node.Instance].bindRefused() {
			continue
		}
		if p.needsMember(node) && p.mayServeOneMore(node) && p.fits(m, node) {
			p.assign(m, node.Name)
		}
	}
}

// serveNode gives a node a free member at once. Whatever costs money or another node's address waits until the
// instance is known to be fit.
func (p *planner) serveNode(node *facts.Node, from *sources) {
	if m := p.takeFree(node, from); m != nil {
		p.assign(m, node.Name)
		return
	}
	check := p.Instances[node.Instance]
	if !p.seesCloud() || check.bindRefused() && p.Now.Before(check.forgivenAt()) {
		return
	}
	next := p.nextSource(node, from)
	if next == noSource {
		if !p.unreadyTooLong(node, nil) {
			p.plan.Draining = from.undecided
			p.noteHeldBack(node, from)
		}
		return
	}
	if check.Unread {
		p.plan.Unread = append(p.plan.Unread, node.Instance)
		return
	}
	p.serveFrom(next, node, from)
}

// takeFree removes the best free member for a node from the sources, or returns nil.
func (p *planner) takeFree(node *facts.Node, from *sources) *member {
	if !p.mayServeOneMore(node) {
		return nil
	}
	check := p.Instances[node.Instance]
	// A member with no address yet is no better than a stalled one, and would be an allocation for a trial.
	needsAddress := p.assigned[node.Name] != nil || check.bindRefused()
	suits := func(m *member) bool { return p.fits(m, node) && (m.address.ID != "" || !needsAddress) }
	if check.bindRefused() {
		// The fault may have been the address's.
		another := func(m *member) bool { return suits(m) && m.address.ID != check.RefusedAddressID }
		if m := takeFirst(&from.free, another); m != nil {
			return m
		}
	}
	return takeFirst(&from.free, suits)
}

// source is a way to serve a node for which no member is free.
type source int

// The sources, in the order in which they are tried.
const (
	noSource source = iota
	fromMarked
	fromBeingMarked
	fromTakeBack
	fromTakeOver
	fromAllocation
	fromStuckRelease
	fromHandover
)

func (p *planner) nextSource(node *facts.Node, from *sources) source {
	fits := p.fitting(node)
	oneMore := p.mayServeOneMore(node)
	grows := oneMore && p.hasRoom()
	hasStalledMember := p.assigned[node.Name] != nil
	switch {
	case grows && slices.ContainsFunc(p.marked, inLocationOf(node)):
		return fromMarked
	case oneMore && slices.ContainsFunc(p.beingMarked, fits):
		return fromBeingMarked
	case oneMore && slices.ContainsFunc(from.takeBack, fits):
		return fromTakeBack
	case grows && slices.ContainsFunc(p.canTakeOver, inLocationOf(node)):
		return fromTakeOver
	case grows && p.mayAllocate() && !hasStalledMember && sameLocation(p.Location, node.Location):
		return fromAllocation
	case oneMore && slices.ContainsFunc(from.stuck, fits):
		return fromStuckRelease
	case !p.ListingOutdated && !p.unreadyTooLong(node, nil) &&
		slices.ContainsFunc(from.handover, p.handsOverTo(node, from)):
		return fromHandover
	}
	return noSource
}

func (p *planner) serveFrom(next source, node *facts.Node, from *sources) {
	fits := p.fitting(node)
	switch next {
	case fromMarked:
		p.assign(p.reuse(takeFirst(&p.marked, inLocationOf(node))), node.Name)
	case fromBeingMarked:
		p.comingBack[node.Name] = takeFirst(&p.beingMarked, fits)
	case fromTakeBack:
		p.assign(takeFirst(&from.takeBack, fits), node.Name)
	case fromTakeOver:
		p.assign(p.add(takeFirst(&p.canTakeOver, inLocationOf(node))), node.Name)
	case fromAllocation:
		p.assign(p.add(provider.Address{}), node.Name)
	case fromStuckRelease:
		// The object goes and leaves its tags, from which a later plan rebuilds it.
		m := takeFirst(&from.stuck, fits)
		m.wantedBack = true
		p.comingBack[node.Name] = m
	default:
		p.assign(takeFirst(&from.handover, p.handsOverTo(node, from)), node.Name)
		from.underWay = p.handoversUnderWay()
	}
}

// mayComeBack reports whether a member's deletion is stuck while its address could serve a node.
func (p *planner) mayComeBack(m *member) bool {
	if !m.deleting() || m.old.Spec.Paused || !p.taggedAsMember(m.address) || p.deselected(m) {
		return false
	}
	usable := !m.address.Bound() && !m.address.Busy && m.address.Unusable == "" && !p.namedByOthers.Has(m.address.ID)
	asked := metav1.HasAnnotation(m.old.ObjectMeta, v1alpha1.AnnotationWantedBack)
	return usable && (asked || !m.readyProblem().Routine())
}

// free returns the members that could go to a node, those most worth keeping first.
func (p *planner) free() []*member {
	free := p.membersThat(func(m *member) bool { return m.node == "" && !p.belongsToClaim(m) && p.movable(m) })
	slices.SortFunc(free, p.preferred)
	return free
}

func (p *planner) membersThat(test func(*member) bool) (found []*member) {
	for _, m := range p.members {
		if test(m) {
			found = append(found, m)
		}
	}
	return found
}

func (p *planner) fitting(node *facts.Node) func(*member) bool {
	return func(m *member) bool { return p.fits(m, node) }
}

func inLocationOf(node *facts.Node) func(provider.Address) bool {
	return func(address provider.Address) bool { return sameLocation(address.Location, node.Location) }
}

// takeFirst removes and returns the first item that passes a test, or returns zero.
func takeFirst[T any](items *[]T, test func(T) bool) (found T) {
	if at := slices.IndexFunc(*items, test); at >= 0 {
		found = (*items)[at]
		*items = slices.Delete(*items, at, at+1)
	}
	return found
}
