package poolplan

import (
	"fmt"
	"slices"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// checkForRestore stops a pool that was restored into another cluster from giving its nodes new IPs.
func (p *planner) checkForRestore() {
	recorded := p.Pool.Annotations[v1alpha1.AnnotationClusterID]
	if recorded == p.ClusterID {
		return
	}
	earlier := p.earlierCluster(recorded)
	if earlier == "" {
		// With no record, only a member that works here shows that this is the pool's own cluster.
		known := recorded != "" || slices.ContainsFunc(p.members, (*member).reserved)
		p.plan.RecordCluster = known && p.seesCloud() && !p.Pool.Spec.Paused
		return
	}
	if earlier == string(p.takeOverFrom()) {
		return
	}
	cause := fmt.Sprintf("pool %s allocates nothing, because its addresses belong to cluster %s and this is cluster %s",
		p.Pool.Name, earlier, p.ClusterID)
	p.restored = problems.Because(v1alpha1.ReasonOwnedElsewhere, cause).WithRemedy(anyOf(
		"run the operator with --cluster-id="+earlier+" if that cluster is gone",
		fmt.Sprintf("take them over with existing.tags %s=%s and existing.takeOverFrom %s",
			v1alpha1.TagPool, p.Pool.Name, earlier),
		fmt.Sprintf("accept new IPs by setting the pool's annotation %s=%s and deleting its OwnedElsewhere members",
			v1alpha1.AnnotationClusterID, p.ClusterID)))
}

// earlierCluster returns the cluster that the pool came from, if that still has addresses of the pool.
func (p *planner) earlierCluster(recorded string) string {
	if recorded != "" {
		leftBehind := func(address provider.Address) bool {
			owner := ownership.Of(address.Tags)
			return owner.Cluster == recorded && owner.Pool == p.Pool.Name
		}
		if slices.ContainsFunc(p.Addresses, leftBehind) {
			return recorded
		}
		return ""
	}
	// A backup keeps a member's annotations and drops its status, so one that was never ours here has no origin.
	for _, m := range p.members {
		cluster := m.address.Tags[v1alpha1.TagCluster]
		fromBackup := m.old.Annotations[v1alpha1.AnnotationAddressID] != "" && m.old.Status.Origin == ""
		if fromBackup && cluster != "" && cluster != p.ClusterID {
			return cluster
		}
	}
	return ""
}
