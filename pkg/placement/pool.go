package placement

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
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
	// Nodes has at least those that ask this pool.
	Nodes []Node
	// Drained names the nodes that are known to run only DaemonSet and static pods.
	Drained sets.Set[string]
	// IPs and Addresses are all of them, members or not.
	IPs       []v1alpha1.ExternalIP
	Addresses []provider.Address
}

// Plan is what a pool should do and say.
type Plan struct {
	// Writes has those that serve a node first. It has at most maxWrites, so a plan may need a sequel.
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
		p.reviewAssignments()
		p.report()
		return p.plan
	case in.Pool.DeletionTimestamp != nil:
		p.deleteAll()
	default:
		p.rebuild()
		p.adopt()
		p.reviewAssignments()
		p.keepInPlace()
		p.markDeselected()
		p.serve()
		p.addSpares()
		p.deleteSurplus()
		p.recheckUnreadyNodes()
	}
	p.report()
	p.render()
	return p.plan
}
