package orphan

import (
	"maps"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/internal/report"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/backoff"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/wanted"
)

const id, ip = "a-1", "198.18.0.1"

var now = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

// fact changes a survey in which one free address of ours has just lost its object.
type fact func(*survey)

func ourTags(name string) map[string]string {
	return ownership.Owner{Cluster: "blue", Name: name, Reclaim: v1alpha1.ReclaimDelete}.Change(nil).Set
}

func given(facts ...fact) survey {
	s := survey{
		now: now, listedAt: now, clusterID: "blue", policy: Report, grace: 10 * time.Minute,
		addresses: byID([]provider.Address{{ID: id, IP: ip, Tags: ourTags("sip")}}),
	}
	for _, apply := range facts {
		apply(&s)
	}
	return s
}

func dueIn(d time.Duration) fact {
	return func(s *survey) { maps.Copy(s.addresses[id].Tags, ownership.NewMark(now, d).Tags()) }
}

func tagged(key, value string) fact { return func(s *survey) { s.addresses[id].Tags[key] = value } }

func refused(kind provider.Kind) fact {
	err := &provider.Error{Kind: kind, Action: "release", Message: "the cloud says no"}
	return func(s *survey) {
		s.delays = map[string]backoff.Delay{id: backoff.Delay{}.Failed(err, now, timing.Default())}
	}
}

func heldBy(meta metav1.ObjectMeta) fact {
	object := v1alpha1.ExternalIP{ObjectMeta: meta, Status: v1alpha1.ExternalIPStatus{AddressID: id}}
	return func(s *survey) { s.wanted = wanted.NewIndex([]v1alpha1.ExternalIP{object}, nil) }
}

var (
	due      = dueIn(-time.Hour)
	early    = dueIn(time.Hour)
	retained = tagged(v1alpha1.TagReclaim, "Retain")
	garbled  = tagged(v1alpha1.TagReleaseDate, "tomorrow")
	foreign  = tagged(v1alpha1.TagCluster, "green")
	inUse    = heldBy(metav1.ObjectMeta{Name: "sip"})
	leaving  = heldBy(metav1.ObjectMeta{Name: "sip", DeletionTimestamp: new(metav1.Now())})
)

func bound(s *survey) {
	s.addresses[id].Association = provider.Association{ID: "b-1", InstanceID: "i-1"}
}
func busy(s *survey)      { s.addresses[id].Busy = true }
func gone(s *survey)      { clear(s.addresses) }
func releasing(s *survey) { s.policy = Release }
func graceOver(s *survey) { s.orphanSince = map[string]time.Time{id: now.Add(-time.Hour)} }

func kindOf(entries []report.Entry) string {
	switch {
	case len(entries) == 0:
		return ""
	case entries[0].Orphan():
		return "orphan"
	case entries[0].Retained:
		return "retained"
	}
	return "marked"
}

func TestWhatIsReportedAndReleased(t *testing.T) {
	staleListing := func(s *survey) { s.listedAt = now.Add(-55 * time.Minute) }
	reportedBefore := func(s *survey) { s.reportedOrphans = sets.New(id) }
	for name, row := range map[string]struct {
		facts    []fact
		reported string
		released bool
	}{
		"within the grace":         {facts: []fact{releasing}},
		"an orphan":                {[]fact{graceOver}, "orphan", false},
		"an orphan, by policy":     {[]fact{graceOver, releasing}, "orphan", true},
		"not listed since":         {facts: []fact{graceOver, releasing, staleListing}},
		"known to the last leader": {[]fact{releasing, reportedBefore}, "orphan", false},
		"a bound orphan":           {[]fact{graceOver, releasing, bound}, "orphan", false},
		"retained":                 {[]fact{graceOver, releasing, retained}, "retained", false},
		"with no policy":           {[]fact{graceOver, releasing, tagged(v1alpha1.TagReclaim, "")}, "retained", false},
		"another cluster's":        {facts: []fact{graceOver, releasing, due, foreign}},
		"marked":                   {[]fact{graceOver, releasing, early}, "marked", false},
		"due":                      {[]fact{due}, "marked", true},
		"due this moment":          {[]fact{dueIn(0)}, "marked", true},
		"due and bound":            {[]fact{due, bound}, "marked", false},
		"due and busy":             {[]fact{due, busy}, "marked", false},
		"due and just refused":     {[]fact{due, refused(provider.Denied)}, "marked", false},
		"due and retained":         {[]fact{due, retained}, "retained", false},
		"due and taken back":       {facts: []fact{due, inUse}},
		"an unreadable mark":       {[]fact{graceOver, releasing, due, garbled}, "orphan", false},
	} {
		t.Run(name, func(t *testing.T) {
			g, found := NewWithT(t), given(row.facts...).judge()
			g.Expect(kindOf(found.entries)).To(Equal(row.reported))
			g.Expect(len(found.due) == 1).To(Equal(row.released))
		})
	}
}

func TestAnObjectEndsTheGraceAndTheDelay(t *testing.T) {
	g, found := NewWithT(t), given(graceOver, refused(provider.Denied), inUse).judge()
	g.Expect(found.orphanSince).To(BeEmpty())
	g.Expect(found.delays).To(BeEmpty())
}

func verdict(items []report.ReleaseItem, releases []release) string {
	switch {
	case len(items) == 0:
		return "left out"
	case items[0].Released:
		return "released"
	case len(releases) > 0:
		return "releasing"
	case items[0].Pending():
		return "pending"
	}
	return items[0].Refusal
}

func TestWhatARequestReleases(t *testing.T) {
	sharedID := func(s *survey) { s.boundByOtherCluster = []string{"198.18.0.9"} }
	for name, row := range map[string]struct {
		facts        []fact
		byIP, forAll string
	}{
		"marked":               {[]fact{early}, "releasing", "releasing"},
		"no such address":      {[]fact{gone}, "no such address", "left out"},
		"another cluster's":    {[]fact{early, foreign}, "not an address of this cluster", "left out"},
		"an orphan":            {[]fact{graceOver}, "not marked", "left out"},
		"retained":             {[]fact{early, retained}, "not marked", "left out"},
		"in use":               {[]fact{inUse}, "not marked for release, and ExternalIP sip has it", "left out"},
		"in use with its mark": {[]fact{early, inUse}, "ExternalIP sip has it", "left out"},
		"its object is going":  {[]fact{early, leaving}, "pending", "pending"},
		"an unreadable mark":   {[]fact{garbled}, "releasing", "left out"},
		"bound":                {[]fact{early, bound}, "unbind it", "unbind it"},
		"under a shared id":    {[]fact{early, sharedID}, "another cluster seems", "another cluster seems"},
		"denied":               {[]fact{early, refused(provider.Denied)}, "the cloud says no", "the cloud says no"},
		"throttled":            {[]fact{early, refused(provider.Throttled)}, "pending", "pending"},
	} {
		t.Run(name, func(t *testing.T) {
			g, s := NewWithT(t), given(row.facts...)
			byIP := s.resolve(&report.Release{IPs: []string{ip}, Expires: now})
			g.Expect(verdict(s.advance(byIP.Items))).To(ContainSubstring(row.byIP))
			forAll := s.resolve(&report.Release{All: true, Expires: now})
			g.Expect(verdict(s.advance(forAll.Items))).To(ContainSubstring(row.forAll))
		})
	}
}

func TestARequestIsAboutOneMark(t *testing.T) {
	g := NewWithT(t)
	items := given(early).resolve(&report.Release{All: true, Expires: now}).Items
	g.Expect(verdict(given(gone).advance(items))).To(Equal("released"))
	g.Expect(verdict(given().advance(items))).To(ContainSubstring("taken back"))
	g.Expect(verdict(given(dueIn(2 * time.Hour)).advance(items))).To(ContainSubstring("taken back"))
	g.Expect(verdict(given(early, foreign).advance(items))).To(ContainSubstring("taken it over"))
	g.Expect(given(early).resolve(&report.Release{All: true, Expires: now.Add(-time.Second)})).
		To(Equal(&report.ReleaseAnswer{Expired: true}))
}

func TestALongRefusalIsCut(t *testing.T) {
	s := given(early, heldBy(metav1.ObjectMeta{Name: strings.Repeat("x", 2*report.MaxRefusal)}))
	items, _ := s.advance(s.resolve(&report.Release{IPs: []string{ip}, Expires: now}).Items)
	NewWithT(t).Expect(items[0].Refusal).To(HaveLen(report.MaxRefusal))
}
