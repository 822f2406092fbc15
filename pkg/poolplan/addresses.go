package poolplan

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// This file has which of the cloud's addresses are the pool's, or may become so.

func (x *index) ours(address *provider.Address) bool {
	return address.Tags[v1alpha1.TagCluster] == x.ClusterID
}

func (x *index) taggedAsMember(address *provider.Address) bool {
	return x.ours(address) && address.Tags[v1alpha1.TagPool] == x.Pool.Name &&
		v1alpha1.IsMemberName(address.Tags[v1alpha1.TagName], x.Pool.Name)
}

// outsiderOf returns an ExternalIP outside this pool that has or names an address, or nil.
func (x *index) outsiderOf(address *provider.Address) *v1alpha1.ExternalIP {
	for _, ip := range x.wanted.IPs(*address) {
		if ip.Pool() != x.Pool.Name {
			return ip
		}
	}
	return nil
}

// staysMarked reports whether an address of the pool gets a member only when the pool needs one.
func (x *index) staysMarked(address *provider.Address) bool {
	retains := x.Pool.Spec.Template.Spec.ReclaimPolicy == v1alpha1.ReclaimRetain
	return ownership.AwaitsRelease(address.Tags) && !address.Bound() && !retains
}

// reusable reports whether the pool could take back a marked address that has no object.
func (x *index) reusable(address *provider.Address) bool {
	if !x.taggedAsMember(address) || !x.staysMarked(address) || address.Busy || address.Unusable != "" {
		return false
	}
	owner := ownership.Of(address.Tags)
	return !x.objectNames.Has(owner.Name) && (owner.Origin == v1alpha1.OriginAllocated || x.selected(address))
}

// markedForClaim reports whether an address was marked for release while it belonged to a claim. It then stays that
// claim's until it is released, since its tags do not say when the claim was deleted.
func markedForClaim(address *provider.Address) bool {
	owner := ownership.Of(address.Tags)
	return owner.Claim.Name != "" && !owner.ClaimExpired
}

func addressesMarkedForClaims(x *index) sets.Set[string] {
	ids := sets.New[string]()
	for _, address := range x.withoutObject {
		if x.reusable(address) && markedForClaim(address) {
			ids.Insert(address.ID)
		}
	}
	return ids
}

// selected is SelectsAddress in a time that does not grow with the list.
func (x *index) selected(address *provider.Address) bool {
	existing := x.Pool.Spec.Existing
	return existing != nil && (x.listed.HasAny(address.Refs()...) || hasTags(address, existing.Tags))
}

// SelectsAddress reports whether a pool's spec.existing picks an address.
func SelectsAddress(pool *v1alpha1.ExternalIPPool, address provider.Address) bool {
	existing := pool.Spec.Existing
	return existing != nil && (slices.ContainsFunc(existing.Addresses, address.Is) || hasTags(&address, existing.Tags))
}

func hasTags(address *provider.Address, tags map[string]string) bool {
	for key, value := range tags {
		if tagged, has := address.Tags[key]; !has || tagged != value {
			return false
		}
	}
	return len(tags) > 0
}

// adoption says when the pool takes an address that has no object.
type adoption int

const (
	notAdopted adoption = iota
	adoptedNow
	// takenOverOnDemand is for another cluster's, which is only taken for a node or a claim that waits.
	takenOverOnDemand
)

// adoptionOf also says why the pool cannot have an address that it selects, if that needs somebody's attention.
func (x *index) adoptionOf(address *provider.Address) (adoption, problems.Problem) {
	owner, onOurNode := ownership.Of(address.Tags), x.servedInstances.Has(address.Association.InstanceID)
	elsewhere := owner.Cluster != "" && !x.ours(address)
	ownerExists := x.ours(address) && (x.objectNames.Has(owner.Name) || x.Demand.Pool(owner.Pool) != nil)
	unusable := problems.Unusable(*address)
	switch {
	case address.Busy || !x.selected(address):
		return notAdopted, problems.Problem{}
	case unusable.Reason != "":
		return notAdopted, unusable
	case elsewhere && !x.mayTakeOver(address):
		return notAdopted, whyNotTakenOver(x, address)
	case elsewhere && (owner.Claim.Name != "" || !onOurNode):
		return takenOverOnDemand, problems.Problem{}
	case ownerExists && owner.Pool == x.Pool.Name:
		return notAdopted, problems.Problem{}
	case ownerExists:
		return notAdopted, inUseBy(x, address, owner.Name)
	case address.Bound() && !onOurNode:
		cause := fmt.Sprintf("%s is on instance %s, which does not ask this pool",
			address.IP, address.Association.InstanceID)
		return notAdopted, problems.Because(v1alpha1.ReasonAssociatedElsewhere, cause).
			WithRemedy("to let the pool adopt it, unbind it there")
	}
	return adoptedNow, problems.Problem{}
}

func inUseBy(x *index, address *provider.Address, object string) problems.Problem {
	return problems.Because(v1alpha1.ReasonAddressInUse, address.IP+" belongs to ExternalIP "+object).
		WithRemedy("change the spec.existing of pool " + x.Pool.Name + " so that it leaves that address out")
}
