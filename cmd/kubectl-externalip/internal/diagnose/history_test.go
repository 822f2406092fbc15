package diagnose

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
)

func withHistories() *Snapshot {
	at := func(hours time.Duration) *metav1.MicroTime {
		return &metav1.MicroTime{Time: noon.Add(hours * time.Hour)}
	}
	snapshot := withHolder("sip", v1alpha1.ExternalIPSpec{}, "True")
	snapshot.ips[0].Status.History = []v1alpha1.HistoryEntry{
		{IP: "192.0.2.9", NodeName: "gone", InstanceID: "i-0", From: at(1), Until: at(2), EndCause: v1alpha1.CauseLost},
		{IP: "192.0.2.1", NodeName: "n1", InstanceID: "i-1", From: at(3), EndCause: v1alpha1.CauseSpecChanged},
	}
	other := func(name string, status v1alpha1.ExternalIPStatus) v1alpha1.ExternalIP {
		return v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: status}
	}
	snapshot.ips = append(snapshot.ips,
		other("turn", v1alpha1.ExternalIPStatus{History: []v1alpha1.HistoryEntry{
			{IP: "192.0.2.2", NodeName: "n1", InstanceID: "i-1", From: at(0), Until: at(1)},
		}}),
		other("old", v1alpha1.ExternalIPStatus{PublicIPAddress: "192.0.2.3", NodeName: "old", InstanceID: "i-3"}),
		other("spare", v1alpha1.ExternalIPStatus{PublicIPAddress: "192.0.2.4"}))
	return snapshot
}

func TestHistoryFindsBindings(t *testing.T) {
	for argument, want := range map[string][]string{
		"sip":                           {"sip gone", "sip n1"},
		"externalip.externalip.dev/sip": {"sip gone", "sip n1"},
		"192.0.2.1/32":                  {"sip n1"},
		"192.0.2.9":                     {"sip gone"},
		"n1":                            {"turn n1", "sip n1"},
		"node/gone":                     {"sip gone"},
		"i-0":                           {"sip gone"},
		"extip/old":                     {"old old"},
		"192.0.2.4":                     nil,
	} {
		g := NewWithT(t)
		history, err := withHistories().History(argument)
		g.Expect(err).NotTo(HaveOccurred(), argument)
		var found []string
		for _, binding := range history.Bindings {
			found = append(found, binding.Name+" "+binding.NodeName)
		}
		g.Expect(found).To(Equal(want), argument)
	}
}

func TestHistoryRefusesWhatItCannotAnswer(t *testing.T) {
	for argument, want := range map[string]string{
		"spi": "externalip_address_info", "node/sip": "exists or is in a history", "old": "write node/old or extip/old",
		"edge": "edge is a pool", "pod/x": "a pod has no history", "job/x": `"job" is not`, "": "is not NAME",
	} {
		NewWithT(t).Expect(withHistories().History(argument)).Error().To(MatchError(ContainSubstring(want)))
	}
}

func TestHistoryGivesAnEndCauseOnlyOnceTheAddressHasLeft(t *testing.T) {
	g := NewWithT(t)
	history, err := withHistories().History("sip")
	g.Expect(err).NotTo(HaveOccurred())
	var text strings.Builder
	g.Expect(history.Print(&text)).To(Succeed())
	g.Expect(text.String()).To(MatchRegexp(`13:00:00Z +2026-01-01T14:00:00Z .*no longer exists\n.*15:00:00Z[ -]+\n`))
}
