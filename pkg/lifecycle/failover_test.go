package lifecycle

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// floatingOnA is a floating address that belongs where it is.
var floatingOnA = all(owned, boundTo(nodeA), func(in *Input) {
	in.Object.Spec.NodeSelector, in.Object.Status.NodeName = &metav1.LabelSelector{}, "a"
	in.Choice, in.MovesInOneCall = placement.Choice{Node: nodeA}, true
})

func askedToMove(node string) fact {
	return func(in *Input) { metav1.SetMetaDataAnnotation(&in.Object.ObjectMeta, v1alpha1.AnnotationMoveTo, node) }
}

func hasCondition(kind string, matchers ...types.GomegaMatcher) types.GomegaMatcher {
	return HaveField("Object.Status.Conditions", ContainElement(And(append(matchers, HaveField("Type", kind))...)))
}

// afterSaving returns the first step that is not a Save.
func afterSaving(g *WithT, in Input) Step {
	for range 5 {
		step := Next(in)
		if step.Action != Save {
			return step
		}
		in.Object = step.Object
	}
	g.Expect(Next(in).Action).NotTo(Equal(Save))
	return Step{}
}

func TestTheAnswerToARequestedMove(t *testing.T) {
	granted := func(in *Input) {
		in.Choice = placement.Choice{
			Node: nodeB, Cause: v1alpha1.CauseMoveRequested, Request: placement.MoveAnswer{Node: nodeB},
		}
	}
	ineligible := func(in *Input) {
		in.Choice.Request = placement.MoveAnswer{
			Node: nodeB, Refusal: problems.Because(v1alpha1.ReasonMoveRefused, "not eligible"),
		}
	}
	removed := HaveField("Object.Annotations", Not(HaveKey(v1alpha1.AnnotationMoveTo)))
	asksForB := HaveField("Object.Annotations", HaveKeyWithValue(v1alpha1.AnnotationMoveTo, "b"))
	refused := func(text string) types.GomegaMatcher {
		return And(removed, HaveField("Action", Wait),
			hasCondition(v1alpha1.ConditionMoveRefused, HaveField("Message", ContainSubstring(text))))
	}
	for name, c := range map[string]struct {
		facts fact
		want  types.GomegaMatcher
	}{
		"names the node before it moves": {all(floatingOnA, askedToMove(""), granted),
			And(asksForB, HaveField("Action", Move), HaveField("Cause", v1alpha1.CauseMoveRequested))},
		"ends on arrival": {all(floatingOnA, askedToMove("a")),
			And(removed, Not(hasCondition(v1alpha1.ConditionMoveRefused)))},
		"waits for a probe":          {all(floatingOnA, askedToMove("b")), And(asksForB, HaveField("Action", Wait))},
		"waits for the cloud":        {all(floatingOnA, askedToMove("b"), ineligible, busy), asksForB},
		"refuses an ineligible node": {all(floatingOnA, askedToMove("b"), ineligible), refused("not eligible")},
		"passes on the cloud's word": {
			all(floatingOnA, askedToMove("b"), ineligible, failed(Move, nodeB, provider.Denied)),
			refused("cannot be bound to node b")},
		"refuses a named address": {all(owned, boundTo(nodeA), wants(nodeA), askedToMove("b")),
			refused("set spec.nodeName")},
		"refuses an observer": {all(floatingOnA, existing(addressIP), observeOnly, askedToMove("b")),
			refused("only observes")},
		"refuses one that was moved by hand": {
			all(floatingOnA, on(facts.Node{Name: "c", Instance: "i-c"}), askedToMove("b"), granted),
			refused("where the operator did not put it")},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(afterSaving(g, given(c.facts))).To(c.want)
		})
	}

	g := NewWithT(t)
	first := Next(given(floatingOnA, askedToMove("b"), ineligible))
	g.Expect(first).To(And(removed, HaveField("Action", Save), hasCondition(v1alpha1.ConditionMoveRefused)),
		"the request goes together with its refusal")
}

func TestTheFirstAnswerIsSavedOnceForEachPort(t *testing.T) {
	g, in := NewWithT(t), given(floatingOnA)
	in.Object.Spec.Failover = &v1alpha1.Failover{Probe: &v1alpha1.Probe{}}
	in.Choice.Failover = placement.Failover{
		AnsweredPort: 5060, Ready: true, State: problems.Because(v1alpha1.ReasonProbeAnswered, "it answers"),
	}
	first := Next(in)
	g.Expect(first.Object.Status.Binding.ProbeAnswer).To(HaveField("Port", BeEquivalentTo(5060)))
	g.Expect(first).To(hasCondition(v1alpha1.ConditionFailoverReady, HaveField("Status", metav1.ConditionTrue)))

	in.Object, in.Now = first.Object, start.Add(in.Timing.Resync)
	g.Expect(Next(in).Object).To(Equal(first.Object))
	in.Choice.Failover = placement.Failover{Pending: true}
	g.Expect(Next(in).Object).To(Equal(first.Object), "a new leader writes nothing")
	in.Choice.Failover.AnsweredPort = 5061
	g.Expect(Next(in).Object.Status.Binding.ProbeAnswer).To(HaveField("Port", BeEquivalentTo(5061)))

	in.Object.Spec.Failover, in.Choice.Failover = nil, placement.Failover{}
	g.Expect(Next(in)).To(And(
		HaveField("Object.Status.Binding.ProbeAnswer", BeNil()), Not(hasCondition(v1alpha1.ConditionFailoverReady))))
}

func TestAReleaseWaitsUntilTheRecordIsWithdrawn(t *testing.T) {
	g, in := NewWithT(t), given(owned, deleted)
	waits := And(HaveField("Action", Wait), HaveField("Recheck", start.Add(in.Timing.Poll)),
		hasCondition(v1alpha1.ConditionReady, HaveField("Reason", string(v1alpha1.ReasonDNSWithdrawing))))
	in.Published = Publication{Endpoint: "default/externalip-sip"}
	g.Expect(Next(in)).To(waits)
	in.Published.Err = errors.New("forbidden")
	g.Expect(Next(in)).To(waits)
	in.ReleaseAfter = time.Hour
	g.Expect(Next(in)).To(waits, "a later release")
	in.Published = Publication{}
	g.Expect(Next(in).Action).To(Equal(Tag))
	in.ReleaseAfter = 0
	g.Expect(Next(in).Action).To(Equal(Release))
}
