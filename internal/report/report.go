// Package report has the formats of the ConfigMaps through which the operator and the kubectl plugin talk. They have
// the label externalip.dev/report.
package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Name starts the name of the ConfigMap that has a Report.
const Name = "externalip-report"

// MaxListed is how many addresses a Report lists, and how many groups. With the longest names, that is most of what a
// ConfigMap holds.
const MaxListed = 1000

// Report lists what the cloud has under this cluster's id with no object.
type Report struct {
	Addresses []Entry
	// Unlisted counts the addresses for which there was no room.
	Unlisted Unlisted
	Groups   []Group
}

// Entry is an address whose tags name this cluster and that has no object.
type Entry struct {
	ID string `json:"id"`
	IP string `json:"ip"`
	// Name is the ExternalIP that its tags name.
	Name string `json:"name"`
	// Retained means that it is kept on purpose, and so is no orphan.
	Retained bool `json:"retained,omitempty"`
	Bound    bool `json:"bound,omitempty"`
	// ReleaseAt is when a marked address is due for release, in RFC 3339. Such an address is no orphan.
	ReleaseAt string `json:"releaseAt,omitempty"`
	// UnreadableMark means that the address is marked with something that is no time, and so never comes due.
	UnreadableMark bool `json:"unreadableMark,omitempty"`
}

// Orphan reports whether the address is neither kept on purpose nor waiting for its release.
func (a Entry) Orphan() bool { return !a.Retained && a.ReleaseAt == "" }

// Unlisted counts addresses by their kind.
type Unlisted struct {
	Orphans  int `json:"orphans,omitempty"`
	Retained int `json:"retained,omitempty"`
	Marked   int `json:"marked,omitempty"`
	// Unbound counts those of all three kinds that are on nothing.
	Unbound int `json:"unbound,omitempty"`
}

// Plus returns the sums.
func (u Unlisted) Plus(other Unlisted) Unlisted {
	return Unlisted{
		u.Orphans + other.Orphans, u.Retained + other.Retained, u.Marked + other.Marked, u.Unbound + other.Unbound,
	}
}

// Group is a security group whose tags name this cluster, and a firewall that does not exist.
type Group struct {
	ID       string `json:"id"`
	Firewall string `json:"firewall"`
}

// New returns a Report that fits a ConfigMap. Marked addresses are the first to be left out, the latest due first,
// because they need nobody's attention.
func New(addresses []Entry, groups []Group) Report {
	rank := func(a Entry) int { return slices.Index([]bool{a.Orphan(), a.Retained, true}, true) }
	addresses = slices.SortedFunc(slices.Values(addresses), func(a, b Entry) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.ReleaseAt, b.ReleaseAt), cmp.Compare(a.ID, b.ID))
	})
	r := Report{Addresses: addresses[:min(len(addresses), MaxListed)], Groups: groups[:min(len(groups), MaxListed)]}
	for _, address := range addresses[len(r.Addresses):] {
		switch {
		case address.Orphan():
			r.Unlisted.Orphans++
		case address.Retained:
			r.Unlisted.Retained++
		default:
			r.Unlisted.Marked++
		}
		if !address.Bound {
			r.Unlisted.Unbound++
		}
	}
	return r
}

// Equal reports whether two reports say the same.
func (r Report) Equal(other Report) bool {
	return slices.Equal(r.Addresses, other.Addresses) && r.Unlisted == other.Unlisted &&
		slices.Equal(r.Groups, other.Groups)
}

// The keys of the ConfigMap.
const (
	keyAddresses = "unclaimed.json"
	keyUnlisted  = "unlisted.json"
	keyGroups    = "groups.json"
)

// Read returns zero for a ConfigMap that has no Report.
func Read(from *corev1.ConfigMap) (r Report, err error) {
	err = errors.Join(
		read(from, keyAddresses, &r.Addresses), read(from, keyUnlisted, &r.Unlisted), read(from, keyGroups, &r.Groups))
	if err != nil {
		return Report{}, fmt.Errorf("reading ConfigMap %s/%s: %w", from.Namespace, from.Name, err)
	}
	return r, nil
}

// Write replaces the data of a ConfigMap.
func (r Report) Write(to *corev1.ConfigMap) error {
	to.Data = map[string]string{}
	return errors.Join(
		write(to, keyAddresses, r.Addresses), write(to, keyUnlisted, r.Unlisted), write(to, keyGroups, r.Groups))
}

func read[T any](from *corev1.ConfigMap, key string, into *T) error {
	return json.Unmarshal([]byte(cmp.Or(from.Data[key], "null")), into)
}

func write[T any](to *corev1.ConfigMap, key string, value T) error {
	text, err := json.Marshal(value)
	to.Data[key] = string(text)
	return err
}
