package diagnose

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/report"
)

func TestStatusListsMarkedAddressesByTheirDueTime(t *testing.T) {
	g := NewWithT(t)
	snapshot := &Snapshot{
		ips: []v1alpha1.ExternalIP{{Status: v1alpha1.ExternalIPStatus{AddressID: "back"}}},
		withoutObject: []report.Entry{
			{ID: "late", IP: "198.18.0.1", Name: "p-1", ReleaseAt: "2026-02-01T00:00:00Z", Bound: true},
			{ID: "soon", IP: "198.18.0.2", Name: "sip", ReleaseAt: "2026-01-31T14:30:00Z"},
			{ID: "back", ReleaseAt: "2026-01-31T14:30:00Z"},
			{ID: "garbled", UnreadableMark: true},
		},
	}
	status := snapshot.Status()
	g.Expect(status.Marked).To(HaveExactElements(HaveField("ID", "soon"), HaveField("ID", "late")))
	g.Expect(status.WithoutObject).To(ConsistOf(HaveField("ID", "garbled")))
	g.Expect(status.Idle).To(Equal(2))

	var text strings.Builder
	g.Expect(status.Print(&text)).To(Succeed())
	g.Expect(text.String()).To(MatchRegexp(
		`(?s)unreadable release time.*soon +198.18.0.2 +sip +2026-01-31T14:30:00Z\n.*not while it is bound`))
}
