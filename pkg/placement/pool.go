package placement

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
)

// PoolInput is everything that a pool's plan depends on. PlanPool changes none of it.
type PoolInput struct {
	Now       time.Time
	ClusterID string
	Pool      *v1alpha1.ExternalIPPool
	// Invalid is what cannot be done of the pool's spec.
	Invalid error
	Demand  Demand
	// Nodes holds at least those that ask this pool.
	Nodes []Node
	// Drained names the nodes that are known to run only DaemonSet and static pods.
	Drained sets.Set[string]
	// IPs and Addresses are all of them, members or not.
	IPs       []v1alpha1.ExternalIP
	Addresses []provider.Address
}

// Plan is what a pool should do and say.
type Plan struct {
	// Writes has those that serve a node first. It holds at most maxWrites, so a plan may need a sequel.
	Writes []Write
	// Waiting has the oldest node first.
	Waiting []Wait
	// Notes are faults that need not keep a node waiting.
	Notes []Problem
	// Draining names the nodes whose pods would decide a handover.
	Draining []string

	Total, Associated, Free int32
	// Recheck is when time alone would change the plan.
	Recheck time.Time
}

// Write creates a member if Old is nil, deletes it if New is nil, and otherwise changes it.
type Write struct{ Old, New *v1alpha1.ExternalIP }

// Wait is a node that asks and has no address.
type Wait struct {
	Node string
	UID  types.UID
	Problem
}

// PlanPool decides a pool's members and their nodes.
func PlanPool(in PoolInput) Plan {
	p := newPlanner(in)
	switch {
	case in.Pool.Spec.Paused:
		p.review()
		p.report()
		return p.plan
	case in.Pool.DeletionTimestamp != nil:
		p.dissolve()
	default:
		p.rebuild()
		p.adopt()
		p.review()
		p.keepInPlace()
		p.serve()
		p.trim()
	}
	p.report()
	p.render()
	return p.plan
}

type planner struct {
	PoolInput
	plan    Plan
	members []*member
	// byNode has the member that is assigned to each node.
	byNode map[string]*member

	// asking is oldest first.
	asking            []*Node
	nodes             map[string]*Node
	onInstance, byRef addressIndex
	// names are taken by objects or by addresses' tags. nextIndex is the first that may not be.
	names, objects sets.Set[string]
	nextIndex      int
	// claims has the ExternalIP that lays claim to an id or IP.
	claims map[string]string
	// spokenFor has the ExternalIP, not a member, that names or holds a node.
	spokenFor map[string]string
	// foreign are other clusters' addresses that this pool may take.
	foreign []provider.Address
}

// addressIndex holds pointers because a pass over thousands of copies would set the operator's peak memory.
type addressIndex map[string]*provider.Address

// at returns zero if there is none.
func (x addressIndex) at(key string) provider.Address { return ptr.Deref(x[key], provider.Address{}) }

func newPlanner(in PoolInput) *planner {
	p := &planner{
		PoolInput: in, byNode: map[string]*member{}, nodes: make(map[string]*Node, len(in.Nodes)), nextIndex: 1,
		onInstance: make(addressIndex, len(in.Addresses)), byRef: make(addressIndex, 2*len(in.Addresses)),
		names: sets.New[string](), objects: sets.New[string](), claims: map[string]string{}, spokenFor: map[string]string{},
	}
	for i := range in.Nodes {
		if node := &in.Nodes[i]; in.Demand.Asks(in.Pool.Name, node.Labels) && node.Unsupported == "" {
			p.asking, p.nodes[node.Name] = append(p.asking, node), node
		}
	}
	slices.SortFunc(p.asking, func(a, b *Node) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name)) })

	for i := range in.Addresses {
		address := &in.Addresses[i]
		p.byRef[address.ID], p.byRef[address.IP] = address, address
		p.onInstance[address.Association.InstanceID] = address
		if address.Tags[v1alpha1.TagCluster] == in.ClusterID {
			p.names.Insert(address.Tags[v1alpha1.TagName])
		}
	}
	delete(p.byRef, "")
	delete(p.onInstance, "")

	for i := range in.IPs {
		p.note(&in.IPs[i])
	}
	slices.SortFunc(p.members, func(a, b *member) int { return cmp.Compare(a.name, b.name) })
	return p
}

func (p *planner) note(ip *v1alpha1.ExternalIP) {
	p.names.Insert(ip.Name)
	p.objects.Insert(ip.Name)
	address := p.byRef.at(string(ip.AddressRef()))
	if ip.Pool() == p.Pool.Name {
		p.members = append(p.members, &member{old: ip, name: ip.Name, node: ip.Spec.NodeName, address: address})
	} else {
		p.spokenFor[ip.Spec.NodeName], p.spokenFor[ip.Status.NodeName] = ip.Name, ip.Name
	}
	if address.ID != "" {
		p.claims[address.ID] = ip.Name
	}
}

func (p *planner) recheck(at time.Time) { p.plan.Recheck = timing.Earliest(p.plan.Recheck, at) }

func (p *planner) below(count int) bool {
	return p.Pool.Spec.MaxAddresses == nil || count < int(*p.Pool.Spec.MaxAddresses)
}

func (p *planner) wins(node *Node) bool { return p.Demand.Winner(node.Labels) == p.Pool.Name }
