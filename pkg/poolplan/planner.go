package poolplan

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// planner is a plan in the making, and the indexes of its input. The steps of Make change its members.
type planner struct {
	Input
	plan    Plan
	members []*member
	// assigned has the member of each node.
	assigned map[string]*member
	// canTakeOver are other clusters' addresses that this pool may take.
	canTakeOver []provider.Address
	// takenOver has the ids in the plan's TakeOver.
	takenOver sets.Set[string]
	// adoptsMore means that only maxAddresses keeps an existing address out of the pool.
	adoptsMore bool
	// restored is set if the pool came from another cluster that still has its addresses.
	restored problems.Problem
	// handoverLimited has, by node, the waits that handover.maxConcurrent causes.
	handoverLimited map[string]problems.Problem
	// comingBack has, by node, the member whose deletion is called off for it.
	comingBack map[string]*member
	// marked are the pool's addresses that wait for their release, and beingMarked the members that will leave one.
	// Both have only those that the plan has no use for yet.
	marked      []provider.Address
	beingMarked []*member

	// claims has the oldest first, and claimedCount counts the members that serve one.
	claims       []*claim
	claimedCount int
	// keptMarked and keptForTakeOver are left out of marked and canTakeOver, because their tags name a claim.
	keptMarked, keptForTakeOver []provider.Address

	// asking has the nodes that ask this pool, oldest first, and nodes has the same by name.
	asking []*facts.Node
	nodes  map[string]*facts.Node
	// noLongerSelected are those of them that ask only by the selector that their member recorded.
	noLongerSelected sets.Set[string]
	// onInstance has the addresses by instance, and byRef by id and by IP.
	onInstance, byRef addressIndex
	// objectNames are those of all ExternalIPs. usedNames adds those in our addresses' tags.
	objectNames, usedNames sets.Set[string]
	// nextIndex is the first number of a member that may be unused.
	nextIndex int
	// objectOf has, by address id, the ExternalIP that has or names the address.
	objectOf map[string]string
	// servedByOthers are the nodes that a claim's address is on, or that an ExternalIP outside this pool names or
	// is on.
	servedByOthers sets.Set[string]
	// namedByOthers are the ids of the addresses that an ExternalIP outside this pool names.
	namedByOthers sets.Set[string]
}

// addressIndex has pointers because a pass over thousands of copies would set the operator's peak memory.
type addressIndex map[string]*provider.Address

// at returns zero if there is none.
func (x addressIndex) at(key string) provider.Address { return ptr.Deref(x[key], provider.Address{}) }

func newPlanner(in Input) *planner {
	p := &planner{
		Input:          in,
		assigned:       map[string]*member{},
		nodes:          make(map[string]*facts.Node, len(in.Nodes)),
		onInstance:     make(addressIndex, len(in.Addresses)),
		byRef:          make(addressIndex, 2*len(in.Addresses)),
		objectNames:    sets.New[string](),
		usedNames:      sets.New[string](),
		nextIndex:      1,
		objectOf:       map[string]string{},
		servedByOthers: sets.New[string](),
		namedByOthers:  sets.New[string](),
		takenOver:      sets.New[string](),
		comingBack:     map[string]*member{},
	}
	p.indexAddresses()
	p.indexObjects()
	p.indexNodes()
	p.indexClaims()
	return p
}

func (p *planner) indexNodes() {
	p.noLongerSelected = p.keptByEarlierSelector()
	relabelled := p.relabelled()
	for i := range p.Nodes {
		node := &p.Nodes[i]
		asks := p.Demand.Asks(p.Pool.Name, node.Labels) || p.noLongerSelected.Has(node.Name)
		if asks && node.Unsupported == "" && !relabelled.Has(node.Name) {
			p.asking = append(p.asking, node)
			p.nodes[node.Name] = node
		}
	}
	slices.SortFunc(p.asking, func(a, b *facts.Node) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
	})
}

func (p *planner) indexAddresses() {
	for i := range p.Addresses {
		address := &p.Addresses[i]
		for _, ref := range address.Refs() {
			p.byRef[ref] = address
		}
		p.onInstance[address.Association.InstanceID] = address
		if p.ours(*address) {
			p.usedNames.Insert(address.Tags[v1alpha1.TagName])
		}
	}
	delete(p.byRef, "")
	delete(p.onInstance, "")
}

func (p *planner) indexObjects() {
	for i := range p.IPs {
		ip := &p.IPs[i]
		address := p.byRef.at(string(ip.AddressRef()))
		p.indexName(ip.Name, address)
		if ip.Pool() == p.Pool.Name {
			p.members = append(p.members, &member{
				old: ip, name: ip.Name, node: ip.Spec.NodeName, claimRef: ip.Spec.ClaimRef, address: address,
			})
			if ip.Claimed() {
				p.servedByOthers.Insert(ip.Status.NodeName)
			}
		} else {
			p.servedByOthers.Insert(ip.Spec.NodeName, ip.Status.NodeName)
			p.namedByOthers.Insert(address.ID)
		}
	}
	p.namedByOthers.Delete("")
	slices.SortFunc(p.members, func(a, b *member) int { return cmp.Compare(a.name, b.name) })
}

func (p *planner) indexName(name string, address provider.Address) {
	p.usedNames.Insert(name)
	p.objectNames.Insert(name)
	if address.ID != "" {
		p.objectOf[address.ID] = name
	}
}

// add plans a member under a name that no object or address has.
func (p *planner) add(address provider.Address) *member {
	for ; ; p.nextIndex++ {
		if name := p.Pool.Name + "-" + strconv.Itoa(p.nextIndex); !p.usedNames.Has(name) {
			return p.addNamed(name, address)
		}
	}
}

func (p *planner) addNamed(name string, address provider.Address) *member {
	m := &member{name: name, address: address, claimRef: keptFor(taggedClaim(address))}
	p.members = append(p.members, m)
	p.indexName(name, address)
	return m
}

// assign gives a member to a node, and frees the one that the node had.
func (p *planner) assign(m *member, node string) {
	if p.assigned[m.node] == m {
		delete(p.assigned, m.node)
	}
	if previous := p.assigned[node]; previous != nil {
		previous.node = ""
	}
	m.node, m.claimRef = node, nil
	p.assigned[node] = m
}

// recheck asks for another plan at a time, unless that has passed.
func (p *planner) recheck(at time.Time) {
	if p.Now.Before(at) {
		p.plan.Recheck = timing.Earliest(p.plan.Recheck, at)
	}
}

func (p *planner) note(problem problems.Problem) { p.plan.Notes = append(p.plan.Notes, problem) }

// recheckNodes asks for another plan when time alone changes what a node may have or must give up.
func (p *planner) recheckNodes() {
	for _, node := range p.asking {
		p.recheck(p.unreadyDeadline(node, nil))
		p.recheck(p.unreadyDeadline(node, p.assigned[node.Name]))
		if check := p.Instances[node.Instance]; check.bindRefused() {
			p.recheck(check.RetryAt)
			p.recheck(check.forgivenAt())
		}
	}
}

func (p *planner) seesCloud() bool { return p.ListingProblem.Reason == "" }

// mayAllocate reports whether the pool may ask the cloud for a new address now, maxAddresses aside.
func (p *planner) mayAllocate() bool {
	return p.Pool.MayAllocate() && !p.ListingOutdated && p.restored.Reason == ""
}

func (p *planner) belowMaximum(count int) bool {
	return p.Pool.Spec.MaxAddresses == nil || count < int(*p.Pool.Spec.MaxAddresses)
}

func (p *planner) hasRoom() bool { return p.belowMaximum(len(p.members)) }

// responsibleFor reports whether this pool, and no other that the node asks, must serve it.
func (p *planner) responsibleFor(node *facts.Node) bool {
	return p.Demand.MustServe(p.Pool.Name, node.Labels)
}

func (p *planner) ours(address provider.Address) bool {
	return address.Tags[v1alpha1.TagCluster] == p.ClusterID
}
