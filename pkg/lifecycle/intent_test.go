package lifecycle

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/provider"
)

func TestIntendSavesWhatACrashMustFind(t *testing.T) {
	sent := &v1alpha1.Attempt{ID: "series-1", SentAt: stamp(start)}
	toAdopt := all(existing(addressIP), inCloud)
	for name, c := range map[string]struct {
		facts fact
		want  types.GomegaMatcher
	}{
		"allocating": {all(), HaveField("Status.Attempt", sent)},
		"adopting":   {toAdopt, And(HaveField("Status.Attempt", sent), HaveField("Status.TakeOver", BeNil()))},
		"taking over": {all(toAdopt, elsewhere, takingOver, on(nodeA)),
			HaveField("Status.TakeOver", &v1alpha1.TakeOver{From: "green", InstanceID: "i-a", Since: stamp(start)})},
		"choosing": {named("a-2", ""), HaveField("AddressID()", "a-2")},
		"binding": {all(owned, wants(nodeA)), HaveField("Status.Binding",
			&v1alpha1.Binding{NodeName: "a", InstanceID: "i-a", Phase: "Requested", Since: stamp(start)})},
		"unbinding": {all(owned, boundTo(nodeA)), HaveField("Status.Binding.InstanceID", "i-a")},
		"releasing": {all(owned, deleted), HaveField("Status.ReleaseRequested", true)},
		"going":     {deleted, HaveField("ObjectMeta.Finalizers", BeEmpty())},
	} {
		NewWithT(t).Expect(Intend(Next(given(c.facts)), "blue", start)).To(c.want, name)
	}
}

func TestRecordSavesWhatCameOfACall(t *testing.T) {
	ended := start.Add(time.Second)
	unbindingAgain := all(owned, on(nodeA), binding(nodeA, v1alpha1.BindingUnbinding, longAgo))
	var (
		allocating, adopting = all(), all(existing(addressIP), inCloud)
		binding, unbinding   = all(owned, wants(nodeA)), all(owned, boundTo(nodeA))
		attemptIs            = func(want v1alpha1.Attempt) types.GomegaMatcher {
			return HaveField("Status.Attempt", &want)
		}
		bindingIs = func(phase v1alpha1.BindingPhase, since types.GomegaMatcher) types.GomegaMatcher {
			return HaveField("Status.Binding", And(HaveField("Phase", phase), HaveField("Since", since)))
		}
	)
	for name, c := range map[string]struct {
		facts fact
		busy  bool
		kind  provider.Kind
		want  types.GomegaMatcher
	}{
		"allocated": {allocating, false, "", HaveField("AddressID()", "a-2")},
		"promised": {allocating, true, "",
			attemptIs(v1alpha1.Attempt{ID: "series-1", SentAt: stamp(start), AddressID: "a-2"})},
		"allocation unanswered": {allocating, false, provider.OutcomeUnknown,
			attemptIs(v1alpha1.Attempt{ID: "series-1", SentAt: stamp(ended)})},
		"over quota":         {allocating, false, provider.Quota, attemptIs(v1alpha1.Attempt{ID: "series-1"})},
		"token spent":        {allocating, false, provider.TokenSpent, attemptIs(v1alpha1.Attempt{ID: "series-2"})},
		"adoption denied":    {adopting, false, provider.Denied, attemptIs(v1alpha1.Attempt{ID: "series-1"})},
		"bound":              {binding, false, "", bindingIs("Requested", Equal(stamp(start)))},
		"binding unanswered": {binding, false, provider.OutcomeUnknown, bindingIs("Requested", Equal(stamp(ended)))},
		"binding denied":     {binding, false, provider.Denied, bindingIs("Refused", BeNil())},
		"unbound":            {unbinding, false, "", bindingIs("Leaving", BeNil())},
		"unbinding unanswered": {unbinding, false, provider.OutcomeUnknown,
			bindingIs("Unbinding", Equal(stamp(longAgo)))},
		"unbinding denied": {unbinding, false, provider.Denied, bindingIs("Bound", Equal(stamp(longAgo)))},
		"unbinding busy":   {unbinding, false, provider.Busy, bindingIs("Bound", Equal(stamp(longAgo)))},
		"busy after an unanswered one": {unbindingAgain, false, provider.Busy,
			bindingIs("Unbinding", Equal(stamp(longAgo)))},
		"denied after an unanswered one": {unbindingAgain, false, provider.Denied,
			bindingIs("Bound", Equal(stamp(longAgo)))},
	} {
		var err error
		if c.kind != "" {
			err = refusal(c.kind)
		}
		step := Next(given(c.facts))
		saved := Intend(step, "blue", start)
		recorded := Record(saved, step, provider.Address{ID: "a-2", Busy: c.busy}, err, ended)
		NewWithT(t).Expect(recorded).To(c.want, name)
	}
}

func TestAnOutcomeFitsOnlyTheIntentThatItFollows(t *testing.T) {
	g, saved := NewWithT(t), given(owned, binding(nodeA, "Requested", start)).Object
	g.Expect(SameIntent(saved, given(owned, binding(nodeA, "Requested", start), retained).Object)).To(BeTrue())
	g.Expect(SameIntent(saved, given(owned, binding(nodeB, "Requested", start)).Object)).To(BeFalse())
	g.Expect(SameIntent(saved, given(owned, binding(nodeA, "Requested", start), annotated("a-2")).Object)).To(BeFalse())
}
