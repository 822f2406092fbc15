// Package poolplan decides a pool's members, and the node or claim that each serves. It has no client and no clock.
package poolplan

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// Input is everything that a pool's plan depends on. Make changes none of it.
type Input struct {
	Now       time.Time
	ClusterID string
	Pool      *v1alpha1.ExternalIPPool
	// Invalid is what cannot be done of the pool's spec.
	Invalid error
	Demand  Demand
	// Nodes has at least those that ask this pool, match its selector, or are named by a member.
	Nodes []facts.Node
	// Instances has, by id, the instances that have not been read or that refuse an address.
	Instances map[string]InstanceCheck
	// Region is the operator's, for messages. It may be empty.
	Region string
	// Location is the one that the template insists on, or "".
	Location string
	// Drained names the nodes that are known to run only DaemonSet and static pods.
	Drained sets.Set[string]
	// IPs and Addresses are all of them, members or not.
	IPs       []v1alpha1.ExternalIP
	Addresses []provider.Address
	// ListingProblem says why the last listing of the cloud failed, if it did.
	ListingProblem problems.Problem
	// ListingOutdated means that Addresses may be older than spec.existing.
	ListingOutdated bool
	// ReleaseAfter is the default of spec.releaseAfter.
	ReleaseAfter time.Duration
	Claims       ClaimsInput
}

// ClaimsInput is what a pool's plan needs to know of claims.
type ClaimsInput struct {
	// Items are the claims that name the pool.
	Items []v1alpha1.ExternalIPClaim
	// Unknown means that claims cannot be read, so that one which is missing may not have been deleted.
	Unknown bool
	// Returning are the deleted single-use claims whose pods still run, and so will make them again.
	Returning sets.Set[types.UID]
	// Restore is Timing.Restore.
	Restore time.Duration
	// Refused are those whose member the API server has just refused. Nothing is written for them.
	Refused sets.Set[types.UID]
	// Namespaces has the labels of the claims' namespaces.
	Namespaces map[string]map[string]string
	// Locations are those of the nodes that match claims.nodeSelector. It is empty if they set no limit.
	Locations sets.Set[string]
}

// Plan is what a pool should do and say.
type Plan struct {
	// Writes has the most urgent first. It has at most maxWrites, so a plan may need a sequel.
	Writes []Write
	// Waiting has the oldest node first.
	Waiting []Wait
	// Claims has a report for each claim, oldest first.
	Claims []ClaimReport
	// Faults keep the pool from being Ready even if no node waits.
	Faults []problems.Problem
	// Notes are worth saying, but leave the pool Ready.
	Notes []problems.Problem
	// Draining names the nodes whose pods would decide a handover.
	Draining []string
	// Unread names the instances that must be read before the pool allocates for them or hands over to them.
	Unread []string

	// TakeOver is the pool's status.takeOver.
	TakeOver *v1alpha1.PoolTakeOver
	// RecordCluster means that the pool's cluster-id annotation should now name this cluster.
	RecordCluster bool

	Total, Associated, Free, Claimed int32
	// Recheck is when time alone would change the plan.
	Recheck time.Time
}

// Write creates a member if Old is nil, deletes it if New is nil, and otherwise changes it.
type Write struct{ Old, New *v1alpha1.ExternalIP }

// Wait is a node that asks and has no address.
type Wait struct {
	Node string
	UID  types.UID
	// HasMember means that the plan gives the node a member, which has yet to reach it.
	HasMember bool
	problems.Problem
}

// Make plans in stages. Each has a file of its name, and changes nothing that it is given.
func Make(in Input) Plan {
	x := newIndex(in)
	members := review(x)
	members, waits := assign(x, members, supplyOf(x, members))
	members, idleUntil := resize(x, members, supplyOf(x, members))

	plan := report(x, members, supplyOf(x, members), waits)
	plan.Writes = render(x, members)
	plan.Recheck = timing.Earliest(plan.Recheck, idleUntil)
	return plan
}
