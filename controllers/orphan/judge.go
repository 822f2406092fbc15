package orphan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/backoff"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/wanted"
)

// survey is everything that a sweep's decisions about addresses depend on.
type survey struct {
	now, listedAt time.Time
	clusterID     string
	policy        Policy
	grace         time.Duration
	// addresses has all of the account's, by id.
	addresses map[string]*provider.Address
	wanted    wanted.Index
	// boundByOtherCluster are the IPs that show a second cluster with this one's id. Nothing is released then.
	boundByOtherCluster []string

	// The rest is from earlier sweeps, by id.

	orphanSince     map[string]time.Time
	delays          map[string]backoff.Delay
	reportedOrphans sets.Set[string]
}

// findings are what a sweep does unasked.
type findings struct {
	entries []report.Entry
	due     []release
	// nextDue is when time alone makes another release due, or zero.
	nextDue time.Time
	// orphanSince and delays are the survey's, for the addresses that still have no object.
	orphanSince map[string]time.Time
	delays      map[string]backoff.Delay
}

// ours returns the addresses whose tags name this cluster, by their ids.
func (s survey) ours() (addresses []*provider.Address) {
	for _, id := range slices.Sorted(maps.Keys(s.addresses)) {
		if s.addresses[id].Tags[v1alpha1.TagCluster] == s.clusterID {
			addresses = append(addresses, s.addresses[id])
		}
	}
	return addresses
}

// mayTry reports whether the cloud would take a release of the address now.
func (s survey) mayTry(address provider.Address) bool {
	return !address.Bound() && !address.Busy && !s.delays[address.ID].Holds(s.now)
}

// judge sorts the addresses that have no object into those to report, and those of them to release.
func (s survey) judge() findings {
	found := findings{orphanSince: map[string]time.Time{}, delays: map[string]backoff.Delay{}}
	for _, address := range s.ours() {
		if s.wanted.KeeperOf(*address).Why != "" {
			continue
		}
		if delay, failed := s.delays[address.ID]; failed {
			found.delays[address.ID] = delay
		}
		// With no time to wait for, a marked address would be billed for ever. As an orphan it is at least reported.
		if ownership.AwaitsRelease(address.Tags) && !ownership.MarkOf(address.Tags).Due.IsZero() {
			found.addMarked(s, *address)
		} else {
			found.addUnmarked(s, *address)
		}
	}
	return found
}

// addMarked goes by the mark, whatever the orphan policy is.
func (f *findings) addMarked(s survey, address provider.Address) {
	mark, entry := ownership.MarkOf(address.Tags), entryOf(address)
	entry.ReleaseAt = mark.Due.Format(time.RFC3339)
	f.entries = append(f.entries, entry)
	if !mark.IsDue(s.now) {
		f.nextDue = timing.Earliest(f.nextDue, mark.Due)
	} else if s.mayTry(address) {
		f.due = append(f.due, release{address, "its releaseAfter has passed"})
	}
}

func (f *findings) addUnmarked(s survey, address provider.Address) {
	since, entry := cmp.Or(s.orphanSince[address.ID], s.now), entryOf(address)
	f.orphanSince[address.ID] = since
	entry.Retained = ownership.Of(address.Tags).Reclaim != v1alpha1.ReclaimDelete
	entry.UnreadableMark = ownership.AwaitsRelease(address.Tags)
	graceOver, neverReleased := s.listedAt.After(since.Add(s.grace)), entry.Retained || entry.UnreadableMark
	if graceOver || neverReleased || s.reportedOrphans.Has(address.ID) {
		f.entries = append(f.entries, entry)
	}
	if graceOver && !neverReleased && s.policy == Release && s.mayTry(address) {
		f.due = append(f.due, release{address, "it had no ExternalIP"})
	}
}

func entryOf(address provider.Address) report.Entry {
	return report.Entry{ID: address.ID, IP: address.IP, Name: address.Tags[v1alpha1.TagName], Bound: address.Bound()}
}
