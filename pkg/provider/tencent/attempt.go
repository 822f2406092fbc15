package tencent

import (
	"maps"
	"slices"
	"strings"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

// Each allocation has an attempt id of its own, and a tag key may only ever have 1,000 values. So the id travels in
// the address's name, and callers see it as the tag that it is on other clouds.

const attemptNamePrefix = "externalip-"

// nameFor returns the AddressName that carries the attempt tag, or "" if there is none.
func nameFor(tags map[string]string) string {
	if tags[v1alpha1.TagAttempt] == "" {
		return ""
	}
	return attemptNamePrefix + tags[v1alpha1.TagAttempt]
}

// keysToWrite returns the keys of those tags that the cloud is to store, in order.
func keysToWrite(tags map[string]string) []string {
	keys := slices.Sorted(maps.Keys(tags))
	return slices.DeleteFunc(keys, func(key string) bool { return key == v1alpha1.TagAttempt })
}

// presentAttempt adds the attempt tag to an address that has just been read. A real one, which earlier releases
// wrote, comes first. The name outlasts the ownership tags, so it only counts while they say that we allocated it.
func (c *cloud) presentAttempt(address provider.Address, name string) {
	attempt, named := strings.CutPrefix(name, attemptNamePrefix)
	_, tagged := address.Tags[v1alpha1.TagAttempt]
	_, removed := c.removedAttempts.Load(address.ID)
	if named && !tagged && !removed && address.Tags[v1alpha1.TagOrigin] == string(v1alpha1.OriginAllocated) {
		address.Tags[v1alpha1.TagAttempt] = attempt
	}
}

// noteAttemptChange makes a removal of the attempt tag show in this process's reads. Renaming the address would
// need another permission.
func (c *cloud) noteAttemptChange(id string, change provider.TagChange) {
	if slices.Contains(change.Remove, v1alpha1.TagAttempt) {
		c.removedAttempts.Store(id, struct{}{})
	} else if change.Set[v1alpha1.TagAttempt] != "" {
		c.removedAttempts.Delete(id)
	}
}
