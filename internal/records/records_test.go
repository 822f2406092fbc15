package records

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"externalip.dev/operator/api/v1alpha1"
)

type status = v1alpha1.ExternalIPStatus

var then = new(metav1.NowMicro())

func TestABindingGetsThePhaseThatWasNotStored(t *testing.T) {
	for name, row := range map[string]struct {
		stored    *v1alpha1.Binding
		holder    string
		phase     v1alpha1.BindingPhase
		stillOurs bool
	}{
		"none":              {},
		"stored":            {&v1alpha1.Binding{Phase: "Unbinding", Since: then}, "", v1alpha1.BindingUnbinding, true},
		"refused":           {&v1alpha1.Binding{Phase: "Refused"}, "", v1alpha1.BindingRefused, false},
		"on the instance":   {&v1alpha1.Binding{InstanceID: "i", Since: then}, "i", v1alpha1.BindingBound, true},
		"not there yet":     {&v1alpha1.Binding{InstanceID: "i", Since: then}, "", v1alpha1.BindingRequested, true},
		"ended":             {&v1alpha1.Binding{InstanceID: "i"}, "i", v1alpha1.BindingLeaving, false},
		"an outdated phase": {&v1alpha1.Binding{InstanceID: "i", Phase: "Bound"}, "i", v1alpha1.BindingLeaving, false},
	} {
		t.Run(name, func(t *testing.T) {
			g, binding := NewWithT(t), BindingOf(&status{Binding: row.stored, InstanceID: row.holder})
			g.Expect(binding.Phase).To(Equal(row.phase))
			g.Expect(binding.Active()).To(Equal(row.stillOurs))
			g.Expect(binding.ActiveSince().IsZero()).NotTo(Equal(row.stillOurs))
		})
	}
}

func TestAStateStandsInForARecordThatWasNotStored(t *testing.T) {
	g := NewWithT(t)
	g.Expect([]bool{Lost(&status{}), Lost(&status{LostAt: then}), Lost(&status{State: v1alpha1.StateLost})}).
		To(Equal([]bool{false, true, true}))
	g.Expect([]bool{
		ReleaseRequested(&status{}), ReleaseRequested(&status{ReleaseRequested: true}),
		ReleaseRequested(&status{State: v1alpha1.StateReleasing}),
	}).To(Equal([]bool{false, true, true}))
}

func TestOnlyAnotherObjectsUIDShowsACopy(t *testing.T) {
	for observed, copied := range map[string]bool{"": false, "own": false, "other": true} {
		ip := &v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{UID: "own"}}
		ip.Status.ObservedUID = types.UID(observed)
		NewWithT(t).Expect(Copied(ip)).To(Equal(copied), observed)
	}
}

func TestWhichEntryOfAHistoryHasEnded(t *testing.T) {
	on := func(instance string, until *metav1.MicroTime) v1alpha1.HistoryEntry {
		return v1alpha1.HistoryEntry{IP: "198.18.0.1", InstanceID: instance, Until: until}
	}
	with := func(entries ...v1alpha1.HistoryEntry) *status { return &status{History: entries} }
	for name, row := range map[string]struct {
		before, after *status
		ended         string
	}{
		"first binding":   {with(), with(on("a", nil)), ""},
		"stays":           {with(on("a", nil)), with(on("a", nil)), ""},
		"moves":           {with(on("a", nil)), with(on("a", then), on("b", nil)), "a"},
		"had ended":       {with(on("a", then)), with(on("a", then)), ""},
		"is back at once": {with(on("a", nil)), with(on("a", then), on("a", nil)), ""},
		"none was stored": {&status{InstanceID: "a", PublicIPAddress: "198.18.0.1"}, with(on("a", then)), "a"},
	} {
		t.Run(name, func(t *testing.T) {
			ended := ptr.Deref(Ended(row.before, row.after), v1alpha1.HistoryEntry{})
			NewWithT(t).Expect(ended.InstanceID).To(Equal(row.ended))
		})
	}
}
