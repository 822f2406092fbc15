// Package ownership reads and writes the cloud tags that say whose an address is.
package ownership

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"externalip.dev/operator/api/v1alpha1"
)

// Owner is what an address's tags say. A missing tag is an empty field.
type Owner struct {
	Cluster string
	Name    string
	Pool    string
	Attempt string
	Origin  v1alpha1.Origin
	Reclaim v1alpha1.ReclaimPolicy
	// Claim is the one that a pool's address serves or served last.
	Claim types.NamespacedName
	// ClaimExpired means that the address had been kept for that claim long enough when it was marked for release.
	ClaimExpired bool
}

// TrialName is in the tags of what `externalip-operator trial` makes. No object can have it, because of the slash.
const TrialName = "externalip-operator/trial"

const expiredSuffix = "/expired"

// Of reads the tags of an address. Tags can be edited by hand, so values that mean nothing err towards keeping it.
func Of(tags map[string]string) Owner {
	owner := Owner{
		Cluster: tags[v1alpha1.TagCluster],
		Name:    tags[v1alpha1.TagName],
		Pool:    tags[v1alpha1.TagPool],
		Attempt: tags[v1alpha1.TagAttempt],
		Origin:  v1alpha1.Origin(tags[v1alpha1.TagOrigin]),
		Reclaim: v1alpha1.ReclaimPolicy(tags[v1alpha1.TagReclaim]),
	}
	namespace, name, _ := strings.Cut(tags[v1alpha1.TagClaim], "/")
	name, expired := strings.CutSuffix(name, expiredSuffix)
	if fitsAClaim(namespace) && fitsAClaim(name) {
		owner.Claim, owner.ClaimExpired = types.NamespacedName{Namespace: namespace, Name: name}, expired
	}
	if owner.Origin != "" && owner.Origin != v1alpha1.OriginAllocated {
		owner.Origin = v1alpha1.OriginAdopted
	}
	if owner.Reclaim != "" && owner.Reclaim != v1alpha1.ReclaimDelete {
		owner.Reclaim = v1alpha1.ReclaimRetain
	}
	return owner
}

func fitsAClaim(name string) bool { return name != "" && len(name) <= validation.DNS1123LabelMaxLength }

// TagChange converts to the provider package's type of the same name.
type TagChange struct {
	Set    map[string]string
	Remove []string
}

// Change returns what would make tags name this owner. The zero Owner removes them all.
func (o Owner) Change(tags map[string]string) TagChange {
	change, claim := TagChange{Set: map[string]string{}}, ""
	if o.Claim.Name != "" {
		claim = o.Claim.String()
		if o.ClaimExpired {
			claim += expiredSuffix
		}
	}
	for _, tag := range [...]struct{ key, value string }{
		{v1alpha1.TagCluster, o.Cluster},
		{v1alpha1.TagName, o.Name},
		{v1alpha1.TagPool, o.Pool},
		{v1alpha1.TagClaim, claim},
		{v1alpha1.TagAttempt, o.Attempt},
		{v1alpha1.TagOrigin, string(o.Origin)},
		{v1alpha1.TagReclaim, string(o.Reclaim)},
	} {
		if tags[tag.key] == tag.value {
			continue
		}
		if tag.value == "" {
			change.Remove = append(change.Remove, tag.key)
		} else {
			change.Set[tag.key] = tag.value
		}
	}
	return change
}
