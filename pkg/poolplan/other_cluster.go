package poolplan

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// This file has the addresses of another cluster: one that the pool takes over from, or was restored from.

func (x *index) takeOverFrom() v1alpha1.ClusterID {
	if x.Pool.Spec.Existing == nil {
		return ""
	}
	return x.Pool.Spec.Existing.TakeOverFrom
}

// addressesTakenOver brings the record in the pool's status up to date.
func addressesTakenOver(x *index) sets.Set[string] {
	from, ids := x.takeOverFrom(), sets.New[string]()
	if from == "" {
		return ids
	}
	if record := x.Pool.Status.TakeOver; record != nil && record.From == from {
		for _, id := range record.AddressIDs {
			if released := x.seesCloud() && x.byRef[id] == nil; !released {
				ids.Insert(id)
			}
		}
	}
	for _, m := range x.stored {
		if record := m.old.Status.TakeOver; record != nil && record.From == from && record.Spent && m.address.ID != "" {
			ids.Insert(m.address.ID)
		}
	}
	for i := range x.Addresses {
		if address := &x.Addresses[i]; !x.ListingOutdated && x.ours(address) && x.selected(address) {
			ids.Insert(address.ID)
		}
	}
	return ids
}

// mayTakeOver reports whether an address is selected, belongs to the cluster that the pool may take from, and has
// not been taken before.
func (x *index) mayTakeOver(address *provider.Address) bool {
	cluster := address.Tags[v1alpha1.TagCluster]
	named := cluster != "" && cluster != x.ClusterID && cluster == string(x.takeOverFrom())
	return named && x.selected(address) && !x.takenOver.Has(address.ID)
}

func whyNotTakenOver(x *index, address *provider.Address) problems.Problem {
	problem := problems.OwnedElsewhere(*address)
	if address.Tags[v1alpha1.TagCluster] == string(x.takeOverFrom()) {
		return problem.WithRemedy("to take it once more, unset existing.takeOverFrom and set it again")
	}
	return problem
}

// earlierCluster returns the cluster that the pool or its members came from, if that still has their addresses.
func earlierCluster(x *index) string {
	if recorded := x.Pool.Annotations[v1alpha1.AnnotationClusterID]; recorded != "" && recorded != x.ClusterID {
		leftBehind := func(address provider.Address) bool {
			return address.Tags[v1alpha1.TagCluster] == recorded && address.Tags[v1alpha1.TagPool] == x.Pool.Name
		}
		if slices.ContainsFunc(x.Addresses, leftBehind) {
			return recorded
		}
	}
	for _, m := range x.stored {
		cluster := m.address.Tags[v1alpha1.TagCluster]
		if m.restored() && cluster != "" && cluster != x.ClusterID {
			return cluster
		}
	}
	return ""
}

// stoppedByRestore keeps a pool that was restored into another cluster from giving its nodes new IPs.
func stoppedByRestore(x *index) bool {
	return x.earlierCluster != "" && x.earlierCluster != string(x.takeOverFrom())
}

func whyStoppedByRestore(x *index) problems.Problem {
	if !stoppedByRestore(x) {
		return problems.Problem{}
	}
	cause := fmt.Sprintf("pool %s allocates nothing, because its addresses belong to cluster %s and this is cluster %s",
		x.Pool.Name, x.earlierCluster, x.ClusterID)
	return problems.Because(v1alpha1.ReasonOwnedElsewhere, cause).WithRemedy(anyOf(
		"run the operator with --cluster-id="+x.earlierCluster+" if that cluster is gone",
		fmt.Sprintf("take them over with existing.tags %s=%s and existing.takeOverFrom %s",
			v1alpha1.TagPool, x.Pool.Name, x.earlierCluster),
		fmt.Sprintf("accept new IPs by setting the pool's annotation %s=%s and deleting its OwnedElsewhere members",
			v1alpha1.AnnotationClusterID, x.ClusterID)))
}

// recordsCluster reports whether the pool's annotation should now be set to this cluster.
func recordsCluster(x *index) bool {
	recorded := x.Pool.Annotations[v1alpha1.AnnotationClusterID]
	// With no record, only a member that works here shows that this is the pool's own cluster.
	known := recorded != "" || slices.ContainsFunc(x.stored, func(m member) bool { return m.reserved() })
	return recorded != x.ClusterID && x.earlierCluster == "" && known && x.seesCloud() && x.mode != modePaused
}
