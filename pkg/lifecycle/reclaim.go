package lifecycle

import (
	"fmt"
	"slices"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/prose"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

var releasing = problems.Because(v1alpha1.ReasonReleasing, "releasing the address")

// reclaim applies the reclaim policy to the address of a deleted object.
func reclaim(s situation) result {
	switch {
	case s.addressState != addressOwned:
		return result{}
	case s.NextOwner.Name != "" && !s.NextOwner.Observes:
		return result{} // It keeps its tags, which that object then changes to its own.
	case s.NextOwner.Name != "" && s.policy == v1alpha1.ReclaimDelete:
		return result{} // Somebody relies on it still.
	case s.policy == v1alpha1.ReclaimDelete && s.releaseAfter() > 0:
		return markForRelease(s)
	case s.policy == v1alpha1.ReclaimDelete:
		return release(s)
	case slices.Contains(s.BoundByOtherCluster, s.Address.IP):
		return result{} // Its tags are the other cluster's, and the only sign of that cluster.
	case s.owesLastInstance():
		return tagLastInstance(s)
	case s.origin == v1alpha1.OriginAdopted:
		return removeOurTags(s).concerning(aboutBinding).last()
	}
	return result{} // It keeps its tags, so that an ExternalIP of the same name gets it back.
}

func release(s situation) result {
	step := Step{
		Action: Release, Address: s.Address, Priority: inventory.Bulk,
		News: problems.Because(v1alpha1.ReasonReleased, s.Address.IP+" is released"),
	}
	refused := s.Backoffs[step.key()].Lasting()
	if wantedBack(s.Object) && (refused || len(s.BoundByOtherCluster) > 0 || s.Published.Endpoint != "") {
		return result{} // It keeps its tags, from which its pool makes a new member.
	}
	if len(s.BoundByOtherCluster) > 0 {
		return blockedBySharedID(s)
	}

	if s.Published.Endpoint != "" {
		return awaitWithdrawal(s)
	}

	r := s.try(step, releasing)
	if refused {
		r.problem = orRetain(r.problem)
	}
	s.status.ReleaseRequested = true
	return r.showing(v1alpha1.StateReleasing).concerning(aboutBinding).with(s.status).last()
}

func wantedBack(ip *v1alpha1.ExternalIP) bool {
	_, annotated := ip.Annotations[v1alpha1.AnnotationWantedBack]
	return annotated
}

func blockedBySharedID(s situation) result {
	problem := orRetain(ClusterIDShared(s.ClusterID, s.BoundByOtherCluster))
	return result{problem: problem, about: aboutBinding, blocked: true}.last()
}

// nameIPs words a list of IPs that may be long.
func nameIPs(ips []string) string { return prose.List(ips, 5) }

// ClusterIDShared says why nothing is released while another cluster seems to run under this one's id.
func ClusterIDShared(clusterID string, ips []string) problems.Problem {
	cause := fmt.Sprintf("nothing is released, because another cluster seems to use the id %s: "+
		"this one never bound %s, which have that id and are on instances that are not its nodes",
		clusterID, nameIPs(ips))
	return problems.Because(v1alpha1.ReasonClusterIDShared, cause).
		WithRemedy("if there is no such cluster, unbind them or remove their tag " + v1alpha1.TagCluster)
}

// returnsToItsNode reports whether a deleted member leaves a retained address that its node may get back. An adopted
// one that leaves for good keeps no tag for that.
func (s situation) returnsToItsNode() bool {
	servedANode := s.Object.Pool() != "" && s.Object.Spec.NodeName != ""
	return s.deleting && servedANode && (s.origin == v1alpha1.OriginAllocated || s.PoolStays)
}

// owesLastInstance is false once the cloud has refused the tag, which is not worth holding up a deletion.
func (s situation) owesLastInstance() bool {
	last := s.status.LastInstanceID
	return s.returnsToItsNode() && last != "" && s.Address.Tags[v1alpha1.TagLastInstance] != last &&
		!s.Backoffs[lastInstanceStep(s).key()].Lasting()
}

func lastInstanceStep(s situation) Step {
	tags := provider.TagChange{Set: map[string]string{v1alpha1.TagLastInstance: s.status.LastInstanceID}}
	return Step{Action: Tag, Address: s.Address, Tags: tags, tagKind: lastInstanceTag, Priority: inventory.Bulk}
}

func tagLastInstance(s situation) result {
	return s.try(lastInstanceStep(s), beingDeleted).concerning(aboutBinding).last()
}

// removeOurTags leaves only those by which a pool that adopts the address again gives it to the same claim or node.
func removeOurTags(s situation) result {
	change := provider.TagChange(ownership.Owner{Claim: s.Object.LastClaim()}.Change(s.Address.Tags))
	change.Remove = append(change.Remove, s.staleMarkKeys()...)
	for _, key := range s.status.TagKeys {
		if _, exists := s.Address.Tags[key]; exists {
			change.Remove = append(change.Remove, key)
		}
	}
	return s.try(Step{Action: Tag, Address: s.Address, Tags: change, Priority: inventory.Bulk}, beingDeleted)
}
