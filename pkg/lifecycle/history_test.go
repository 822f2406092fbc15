package lifecycle

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/provider"
)

var minuteAgo = start.Add(-time.Minute)

// entered adds an entry that began long ago. It is current if until is zero.
func entered(node facts.Node, until time.Time, end v1alpha1.Cause) fact {
	return func(in *Input) {
		entry := v1alpha1.HistoryEntry{
			IP: addressIP, NodeName: node.Name, InstanceID: node.Instance,
			From: stamp(longAgo), Cause: v1alpha1.CauseAssigned, EndCause: end,
		}
		if !until.IsZero() {
			entry.Until = stamp(until)
		}
		in.Object.Status.History = append(in.Object.Status.History, entry)
	}
}

func onAWith(end v1alpha1.Cause) fact {
	return all(owned, boundTo(nodeA), entered(nodeA, time.Time{}, end))
}

func unbound(in *Input) {
	in.Address.Association, in.Location = provider.Association{}, facts.Node{}
}

func movingToB(singleCall bool) fact {
	return func(in *Input) {
		in.Object.Status.Move = &v1alpha1.Move{
			From:  v1alpha1.Place{NodeName: "a", InstanceID: "i-a"},
			To:    v1alpha1.Place{NodeName: "b", InstanceID: "i-b"},
			Since: *stamp(minuteAgo), SingleCall: singleCall,
		}
	}
}

// summary gives each entry as its node, cause, times from start and end cause.
func summary(history []v1alpha1.HistoryEntry) string {
	offset := func(at *metav1.MicroTime) string {
		if at == nil {
			return ""
		}
		return fmt.Sprint(start.Sub(at.Time).Seconds())
	}
	var entries []string
	for _, e := range history {
		entry := fmt.Sprintf("%s %s %s..%s %s", e.NodeName, e.Cause, offset(e.From), offset(e.Until), e.EndCause)
		entries = append(entries, strings.TrimSpace(entry))
	}
	return strings.Join(entries, ", ")
}

func TestTheHistoryFollowsTheAddress(t *testing.T) {
	onA := all(onAWith(""), wants(nodeA))
	poolPaused := func(in *Input) { in.Pool.Paused = true }
	requested := func(node facts.Node) fact { return binding(node, v1alpha1.BindingRequested, minuteAgo) }
	missing := all(owned, entered(nodeA, minuteAgo, v1alpha1.CauseMissing), func(in *Input) {
		in.Object.Status.MissingSince = stamp(minuteAgo)
	})
	for name, c := range map[string]struct {
		facts fact
		// want has times in seconds ago.
		want string
	}{
		"never bound":         {owned, ""},
		"only requested":      {all(owned, wants(nodeA), requested(nodeA)), ""},
		"seen after the call": {all(owned, wants(nodeA), requested(nodeA), on(nodeA)), "a Assigned 60.."},
		"found in place":      {all(owned, wants(nodeA), on(nodeA)), "a Found 0.."},
		"observed":            {all(inCloud, existing(addressIP), observeOnly, on(nodeA)), "a Found 0.."},
		"at rest":             {onA, "a Assigned 3600.."},
		"paused":              {all(onA, unbound, poolPaused), "a Assigned 3600.."},
		"its Node is deleted": {all(onA, func(in *Input) { in.Location = facts.Node{} }), "a Assigned 3600.."},
		"stored by release 0.1": {
			all(owned, wants(nodeA), boundTo(nodeA), func(in *Input) { in.Object.Status.Binding.Phase = "" }),
			"a Unrecorded 3600..",
		},
		"a move that release 0.1 began": {
			all(owned, boundTo(nodeA), unbound, wants(nodeB), func(in *Input) {
				in.Object.Status.NodeName, in.Object.Status.Binding.Phase, in.Object.Status.Binding.Since = "a", "", nil
			}),
			"a Unrecorded ..0 Unrecorded",
		},
		"a move in one call whose reply was lost": {
			all(onAWith("NodeNotReady"), movingToB(true), wants(nodeB), on(nodeB)),
			"a Assigned 3600..60 NodeNotReady, b Assigned 60..",
		},
		"a move that is called off": {all(onAWith("SpecChanged"), movingToB(true), wants(nodeA)), "a Assigned 3600.."},
		"half of a move in two calls": {
			all(onAWith("SpecChanged"), movingToB(false), wants(nodeB), unbound), "a Assigned 3600..60 SpecChanged",
		},
		"a move that went back": {
			all(owned, entered(nodeA, minuteAgo, "SpecChanged"), movingToB(false), wants(nodeB),
				requested(nodeA), on(nodeA)),
			"a Assigned 3600..60 SpecChanged, a MovedBack 60..",
		},
		"detached by hand": {all(onA, unbound), "a Assigned 3600..0 Detached"},
		"put back": {
			all(owned, entered(nodeA, minuteAgo, "Detached"), wants(nodeA), requested(nodeA), on(nodeA)),
			"a Assigned 3600..60 Detached, a Repaired 60..",
		},
		"moved by hand": {all(onA, on(nodeB)), "a Assigned 3600..0 MovedByOthers, b Found 0.."},
		"a read from before the binding": {
			all(onA, binding(nodeA, v1alpha1.BindingBound, start), unbound), "a Assigned 3600..",
		},
		"a read from before the unbinding": {
			all(owned, entered(nodeA, start, "SpecChanged"), on(nodeA)), "a Assigned 3600..0 SpecChanged",
		},
		"bound by hand after the unbinding": {
			all(owned, entered(nodeA, minuteAgo, "SpecChanged"), on(nodeA)),
			"a Assigned 3600..60 SpecChanged, a Found 0..",
		},
		"missing":            {all(onA, absentSince(time.Second)), "a Assigned 3600..0 Missing"},
		"missing, then back": {all(missing, wants(nodeA), on(nodeA)), "a Assigned 3600.."},
		"missing, then lost": {all(missing, absentSince(time.Hour)), "a Assigned 3600..60 Lost"},
		"given up":           {all(onA, annotated("a-2")), "a Assigned 3600..0 GivenUp"},
	} {
		t.Run(name, func(t *testing.T) {
			g, in := NewWithT(t), given(c.facts)
			before := in.Object.DeepCopy()
			g.Expect(summary(Next(in).Object.Status.History)).To(Equal(c.want))
			g.Expect(in.Object).To(Equal(before), "the input is left alone")
		})
	}
}

func TestTheHistoryKeepsTheLastTen(t *testing.T) {
	in := given(owned, entered(nodeB, longAgo, "SpecChanged"), on(nodeA))
	for range historyLength - 1 {
		entered(nodeA, longAgo, "Detached")(&in)
	}
	history := Next(in).Object.Status.History
	NewWithT(t).Expect(history).To(And(HaveLen(10), HaveEach(HaveField("NodeName", "a"))))
}

func TestAnOlderBindingCausesNoWriteOfItsOwn(t *testing.T) {
	g, in := NewWithT(t), given(inCloud, existing(addressIP), observeOnly, on(nodeA))
	in.Object = Next(in).Object
	in.Object.Status.History = nil
	g.Expect(Next(in).Object).To(Equal(in.Object))
	g.Expect(summary(records.HistoryOf(&in.Object.Status))).To(Equal("a Found .."))
}

func TestTheCauseIsSavedBeforeTheCallAndDroppedIfThatIsRefused(t *testing.T) {
	floats := func(in *Input) {
		in.Object.Spec.NodeName = ""
		in.Object.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"role": "edge"}}
	}
	follows := func(in *Input) { in.Object.Spec.NodeName, in.Object.Spec.FollowPod = "", &v1alpha1.FollowPod{} }
	matches := func(in *Input) { in.Location.Labels = map[string]string{"role": "edge"} }
	unready := func(in *Input) { in.Location.Ready = false }
	draining := func(in *Input) { in.Location.Draining = true }
	member := func(handover v1alpha1.Handover) fact {
		return func(in *Input) {
			in.Object.Name, in.Object.Labels = "edge-1", map[string]string{v1alpha1.LabelPool: "edge"}
			in.Pool.Handover = handover
		}
	}
	eager := member(v1alpha1.Handover{Policy: v1alpha1.HandoverWhenDraining, NotReadyAfter: &v1alpha1.Duration{}})
	toB := wants(nodeB)
	for name, c := range map[string]struct {
		facts fact
		want  v1alpha1.Cause
	}{
		"another name":       {toB, "SpecChanged"},
		"in one call":        {all(toB, func(in *Input) { in.MovesInOneCall = true }), "SpecChanged"},
		"no placement":       {all(), "SpecChanged"},
		"deleted":            {deleted, "ObjectDeleted"},
		"no Node":            {all(toB, func(in *Input) { in.Location = facts.Node{} }), "NodeDeleted"},
		"failover":           {all(toB, floats, matches, unready), "NodeNotReady"},
		"label removed":      {all(toB, floats, unready), "NodeDeselected"},
		"pod gone":           {all(toB, follows), "PodUnavailable"},
		"pod's node unready": {all(toB, follows, unready), "NodeNotReady"},
		"member freed":       {all(eager, draining), "Unassigned"},
		"drain":              {all(toB, eager, draining), "NodeDraining"},
		"unready holder":     {all(toB, eager, unready), "NodeNotReady"},
		"no handover rule":   {all(toB, member(v1alpha1.Handover{}), draining, unready), "Unassigned"},
		"take-over":          {all(toB, takenOverOn(nodeA, nil)), "TakenOver"},
	} {
		t.Run(name, func(t *testing.T) {
			g, step := NewWithT(t), Next(given(onAWith(""), c.facts))
			g.Expect(step).To(And(HaveField("Cause", c.want), HaveField("OldNode", "a")))
			g.Expect(step.Why()).To(ContainSubstring(" "), "it has words")
			saved := Intend(step, "blue", start)
			g.Expect(summary(saved.Status.History)).To(Equal("a Assigned 3600.. " + string(c.want)))
			repeated := Record(saved, step, provider.Address{}, refusal(provider.NotFound), start)
			g.Expect(repeated.Status.History).To(Equal(saved.Status.History), "an earlier call may have worked")
			refused := Record(saved, step, provider.Address{}, refusal(provider.Denied), start)
			g.Expect(summary(refused.Status.History)).To(Equal("a Assigned 3600.."))
		})
	}
}

func TestEveryOtherWriteHasACause(t *testing.T) {
	for want, known := range map[string]fact{
		"had no address":   all(),
		"spec.existing":    all(inCloud, existing(addressIP)),
		"chose the node":   all(owned, wants(nodeA)),
		"tags differed":    all(owned, retained),
		"options differed": all(owned, func(in *Input) { in.Outdated = true }),
		"was deleted":      all(owned, deleted),
		"duplicate":        all(owned, attempt(time.Minute, ""), named("a-2", "series-1")),
	} {
		NewWithT(t).Expect(Next(given(known)).Why()).To(ContainSubstring(want))
	}
}
