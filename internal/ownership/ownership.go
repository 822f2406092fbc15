// Package ownership reads and writes the cloud tags that say whose an address is.
package ownership

import (
	"errors"
	"fmt"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// Owner is what an address's tags say. A missing tag is an empty field.
type Owner struct {
	Cluster string
	Name    string
	Pool    string
	Attempt string
	Origin  v1alpha1.Origin
	Reclaim v1alpha1.ReclaimPolicy
}

// Of reads the tags of address. Tags can be edited by hand, so values that mean nothing err towards keeping it.
func Of(address provider.Address) Owner {
	owner := Owner{
		Cluster: address.Tags[v1alpha1.TagCluster],
		Name:    address.Tags[v1alpha1.TagName],
		Pool:    address.Tags[v1alpha1.TagPool],
		Attempt: address.Tags[v1alpha1.TagAttempt],
		Origin:  v1alpha1.Origin(address.Tags[v1alpha1.TagOrigin]),
		Reclaim: v1alpha1.ReclaimPolicy(address.Tags[v1alpha1.TagReclaim]),
	}
	if owner.Origin != "" && owner.Origin != v1alpha1.OriginAllocated {
		owner.Origin = v1alpha1.OriginAdopted
	}
	if owner.Reclaim != "" && owner.Reclaim != v1alpha1.ReclaimDelete {
		owner.Reclaim = v1alpha1.ReclaimRetain
	}
	return owner
}

// Change returns what would make tags name this owner. The zero Owner removes them all.
func (o Owner) Change(tags map[string]string) provider.TagChange {
	change := provider.TagChange{Set: map[string]string{}}
	for _, tag := range [...]struct{ key, value string }{
		{v1alpha1.TagCluster, o.Cluster},
		{v1alpha1.TagName, o.Name},
		{v1alpha1.TagPool, o.Pool},
		{v1alpha1.TagAttempt, o.Attempt},
		{v1alpha1.TagOrigin, string(o.Origin)},
		{v1alpha1.TagReclaim, string(o.Reclaim)},
	} {
		switch {
		case tags[tag.key] == tag.value:
		case tag.value == "":
			change.Remove = append(change.Remove, tag.key)
		default:
			change.Set[tag.key] = tag.value
		}
	}
	return change
}

// Releasable is the cloud's half of the proof that a release needs: our tags, and no association.
func Releasable(address provider.Address, cluster, name string) error {
	switch owner := Of(address); {
	case owner.Cluster != cluster || owner.Name != name:
		return fmt.Errorf("its tags name %q of cluster %q", owner.Name, owner.Cluster)
	case address.Bound():
		return errors.New("it is associated")
	case address.Busy:
		return errors.New("the cloud is still working on it")
	}
	return nil
}
