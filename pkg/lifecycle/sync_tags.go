package lifecycle

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

var updating = problems.Because(v1alpha1.ReasonUpdating,
	"updating the address's tags and options to match the spec")

// tagKind is a set of tags that is written by a call of its own, and has its own backoff. A policy can deny a removal,
// or a key, and that must not keep the tags that say whose the address is from being current.
type tagKind int

const (
	ownerTags tagKind = iota
	staleOwnerTags
	specTags
	cancelledMark
	lastInstanceTag
	tagKinds
)

// syncTags keeps our own tags, and those of the spec, on the address.
func syncTags(s situation) result {
	if s.tagsMustWait() {
		return result{}
	}
	owner := ownershipChange(s)
	changes := [tagKinds]provider.TagChange{ownerTags: {Set: owner.Set}, staleOwnerTags: {Remove: owner.Remove}}
	var r result
	if s.Invalid == nil {
		changes[specTags], s.status.TagKeys = userTagChange(s)
	} else {
		r.problem = s.invalidSpec()
	}
	for kind := range tagKinds {
		if changes[kind].Empty() {
			continue
		}
		step := Step{Action: Tag, Address: s.Address, Tags: changes[kind], tagKind: kind, Priority: inventory.Bulk}
		tried := s.tryUpdate(step, updating)
		r.problem, r.recheck = cmp.Or(r.problem, tried.problem), timing.Earliest(r.recheck, tried.recheck)
		if r.step.Action == Wait {
			r.step = tried.step
		}
	}
	return r.concerning(aboutSpec).with(s.status)
}

// ownershipChange keeps our tags current. It never writes the cluster tag, so it cannot undo a take-over.
func ownershipChange(s situation) provider.TagChange {
	owner := s.owner
	owner.Name, owner.Pool, owner.Origin, owner.Reclaim = s.Object.Name, s.Object.Pool(), s.origin, s.policy
	owner.Claim, owner.ClaimExpired = s.Object.LastClaim(), s.deleting && claimExpired(s)
	if owner.Origin == v1alpha1.OriginAdopted {
		owner.Attempt = ""
	}
	return provider.TagChange(owner.Change(s.Address.Tags))
}

// claimExpired reports whether a deleted member need not be kept for its last claim, or has been for long enough.
func claimExpired(s situation) bool {
	if claim := s.Object.Spec.ClaimRef; claim != nil && claim.SingleUse {
		return true
	}
	since, err := time.Parse(time.RFC3339Nano, s.Object.Annotations[v1alpha1.AnnotationFreeSince])
	pool := v1alpha1.ExternalIPPool{Spec: s.Pool}
	return err == nil && !s.Now.Before(since.Add(pool.KeepsForClaim(s.ReleaseAfter)))
}

// userTagChange returns what would put spec.tags on the address, and the keys that are then ours to remove. A key
// is ours only if we were the first to write it.
func userTagChange(s situation) (provider.TagChange, []string) {
	have, want := s.Address.Tags, s.Object.Spec.Tags
	allocated := s.origin == v1alpha1.OriginAllocated
	change, ours := provider.TagChange{Set: map[string]string{}}, sets.New[string]()
	for key, value := range want {
		current, exists := have[key]
		if !exists || current != value {
			change.Set[key] = value
		}
		if !exists || allocated {
			ours.Insert(key)
		}
	}
	// A key that has left the spec stays ours until the address shows that it is gone, or back at its default.
	for _, key := range s.status.TagKeys {
		_, wanted := want[key]
		current, exists := have[key]
		fallback, hasDefault := s.DefaultTags[key]
		switch {
		case wanted:
			ours.Insert(key)
		case hasDefault && allocated:
			if current != fallback {
				change.Set[key] = fallback
				ours.Insert(key)
			}
		case exists:
			change.Remove = append(change.Remove, key)
			ours.Insert(key)
		}
	}
	return change, slices.Sorted(maps.Keys(ours))
}
