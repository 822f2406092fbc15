package lifecycle

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// dueToMove is an address that is on node a and belongs on node b.
var dueToMove = all(owned, boundTo(nodeA), wants(nodeB))

func inOneCall(in *Input)  { in.MovesInOneCall = true }
func nodeIsGone(in *Input) { in.Location = facts.Node{} }

func inASwap(in *Input) {
	in.Swap = Swap{With: "two", Targets: []inventory.Destination{
		{Target: provider.Target{InstanceID: "i-a"}}, {Target: provider.Target{InstanceID: "i-b"}},
	}}
}

// moveBegan records a move from node a to node b.
func moveBegan(ago time.Duration) fact {
	return func(in *Input) {
		in.Object.Status.Move = &v1alpha1.Move{
			From:  v1alpha1.Place{NodeName: nodeA.Name, InstanceID: nodeA.Instance},
			To:    v1alpha1.Place{NodeName: nodeB.Name, InstanceID: nodeB.Instance},
			Since: *stamp(start.Add(-ago)),
		}
	}
}

// leftNodeA is an address that has been unbound on its way to node b.
func leftNodeA(ago time.Duration) fact {
	return all(owned, wants(nodeB), moveBegan(ago), func(in *Input) { in.WayBack = nodeA })
}

func wentBack(in *Input) {
	destination := placement.Choice{Node: nodeB, Problem: Explain(refusal(provider.Rejected))}
	in.Backoffs.Abandon(Step{Object: in.Object, Abandons: destination}, start, in.Timing)
}

func deniedOn(instances ...string) fact {
	return func(in *Input) {
		for _, instance := range instances {
			failed(Associate, facts.Node{Instance: instance}, provider.Denied)(in)
		}
	}
}

func TestAnAddressLeavesAWorkingNodeOnlyForOneThatCanTakeIt(t *testing.T) {
	blocked := func(in *Input) { in.Address.Unusable = "it is blocked" }
	edited := func(in *Input) { in.Backoffs.Reconsider() }
	refused := failed(Associate, nodeB, provider.Rejected)
	check(t, []row{
		{"in one call", all(dueToMove, inOneCall), Move, "Associating", "Associating"},
		{"which is refused", all(dueToMove, inOneCall, failed(Move, nodeB, provider.Rejected)),
			Wait, "Associated", "CloudRejected"},
		{"for a typo", all(dueToMove, wantsMissingNode), Wait, "Associated", "NodeNotFound"},
		{"for an occupied node", all(dueToMove, occupied), Wait, "Associated", "NodeOccupied"},
		{"for a node that has just refused", all(dueToMove, refused), Wait, "Associated", "CloudRejected"},
		{"while it is blocked", all(dueToMove, blocked), Wait, "Associated", "AddressUnusable"},
		{"after going back", all(dueToMove, wentBack), Wait, "Associated", "CloudRejected"},
		{"and then an edit", all(dueToMove, wentBack, edited), Disassociate, "Disassociating", "Disassociating"},
		{"in a swap", all(dueToMove, occupied, inASwap, inOneCall), Disassociate, "Disassociating", "Disassociating"},

		{"its node is gone, and the next is missing", all(dueToMove, nodeIsGone, wantsMissingNode),
			Disassociate, "Disassociating", "Disassociating"},
		{"or occupied", all(dueToMove, nodeIsGone, occupied), Disassociate, "Disassociating", "Disassociating"},
		{"or refuses", all(dueToMove, nodeIsGone, refused), Disassociate, "Disassociating", "Disassociating"},
	})
}

func TestAMoveInOneCallThatWentUnanswered(t *testing.T) {
	sent := func(ago time.Duration) fact {
		return all(dueToMove, inOneCall, moveBegan(ago), func(in *Input) { in.Object.Status.Move.SingleCall = true })
	}
	check(t, []row{
		{"may yet land", sent(time.Second), Read, "Associating", "Associating"},
		{"has landed", all(sent(time.Second), on(nodeB)), Save, "Associated", "Associating"},
		{"never landed", sent(time.Minute), Move, "Associating", "Associating"},
	})

	g, status := NewWithT(t), Next(given(sent(time.Second), on(nodeB))).Object.Status
	g.Expect(status.Move).To(BeNil())
	g.Expect(status.Binding).To(HaveField("InstanceID", nodeB.Instance))
}

func TestWhereAnAddressGoesAfterLeavingItsNode(t *testing.T) {
	var (
		left      = leftNodeA(time.Second)
		nowhere   = facts.Node{}
		refused   = failed(Associate, nodeB, provider.Rejected)
		throttled = failed(Associate, nodeB, provider.Throttled)
		busyNode  = failed(Associate, nodeB, provider.Busy)
		swapping  = func(in *Input) { in.Object.Status.Move.SwapWith = "two" }
		noWayBack = func(in *Input) { in.WayBack = nowhere }
	)
	for _, c := range []struct {
		name     string
		facts    fact
		target   facts.Node
		abandons string
		reason   v1alpha1.Reason
	}{
		{"onwards", left, nodeB, "", "Associating"},
		{"back, if that is refused", all(left, refused), nodeA, "i-b", "CloudRejected"},
		{"back, if the node has gone", all(left, wantsMissingNode), nodeA, "i-b", "NodeNotFound"},
		{"back, if the node is taken", all(left, occupied), nodeA, "i-b", "NodeOccupied"},
		{"back, if other nodes deny it", all(left, deniedOn("i-x", "i-y", "i-z")), nodeA, "i-b", "PermissionDenied"},
		{"not back for throttling", all(left, throttled, throttled, throttled), nowhere, "", "Throttled"},
		{"nor for two passing failures", all(left, busyNode, busyNode), nowhere, "", "CloudBusy"},
		{"but for three", all(left, busyNode, busyNode, busyNode), nodeA, "i-b", "CloudBusy"},
		{"not back to a node that is taken", all(left, refused, noWayBack), nowhere, "", "CloudRejected"},
		{"nor to one that refuses too", all(left, occupied, deniedOn("i-a")), nowhere, "", "NodeOccupied"},
		{"a swap waits for room", all(left, swapping, occupied), nowhere, "", "NodeOccupied"},
		{"for one resync period", all(leftNodeA(time.Minute), swapping, occupied), nodeA, "i-b", "NodeOccupied"},
	} {
		t.Run(c.name, func(t *testing.T) {
			g, step := NewWithT(t), Next(given(c.facts))
			g.Expect(step.Target.Node).To(Equal(c.target))
			g.Expect(step.Abandons.Node.Instance).To(Equal(c.abandons))
			g.Expect(readyProblem(step).Reason).To(Equal(c.reason))
		})
	}
}

func readyProblem(step Step) problems.Problem {
	return problems.Of(step.Object.Status.Conditions, v1alpha1.ConditionReady)
}

func TestTheDelayAfterGoingBackGrowsFourfoldToAnHour(t *testing.T) {
	g, in := NewWithT(t), given()
	for _, delay := range []time.Duration{15 * time.Second, time.Minute, 4 * time.Minute, 16 * time.Minute, time.Hour} {
		moveBegan(-time.Second)(&in) // After the last failure, so that it is another move.
		wentBack(&in)
		g.Expect(in.Backoffs[abandonedKey(nodeB.Instance)].Until).To(Equal(start.Add(delay)))
	}
	in.Backoffs.Succeed(Step{Action: Associate, Target: placement.Choice{Node: nodeB}})
	g.Expect(in.Backoffs).To(BeEmpty())
}

func TestDenialsOnThreeNodesStopAnAddressTryingAFourth(t *testing.T) {
	free := all(owned, wants(nodeA))
	check(t, []row{
		{"two", all(free, deniedOn("i-x", "i-y")), Associate, "Associating", "Associating"},
		{"three", all(free, deniedOn("i-x", "i-y", "i-z")), Wait, "Associating", "PermissionDenied"},
	})
}

func TestAnAssociationIsOursOnlyOnTheRecordedInterface(t *testing.T) {
	otherInterface := func(in *Input) { in.Address.Association.InterfaceID = "eni-other" }
	instanceEnded := all(nodeIsGone, func(in *Input) { in.Address.Association.InstanceID = "" })
	check(t, []row{
		{"on another of its node", all(owned, boundTo(nodeA), wants(nodeA), otherInterface),
			Wait, "Associated", "AssociatedElsewhere"},
		{"left on ours", all(dueToMove, instanceEnded), Disassociate, "Disassociating", "Disassociating"},
		{"left on another", all(dueToMove, instanceEnded, otherInterface), Wait, "Reserved", "AssociatedElsewhere"},
	})
}

func TestOnlyAnAddressThatWasSeenOnItsNodeIsRepaired(t *testing.T) {
	for phase, repair := range map[v1alpha1.BindingPhase]bool{"Bound": true, "Requested": false} {
		step := Next(given(owned, wants(nodeA), binding(nodeA, phase, longAgo)))
		NewWithT(t).Expect(step).To(And(HaveField("Action", Associate), HaveField("Repair", repair)), string(phase))
	}
}

func TestAFailoverIsAnnouncedUntilTheNodeRecovers(t *testing.T) {
	g, due := NewWithT(t), start.Add(10*time.Second)
	in := given(owned, boundTo(nodeA), wants(nodeA))
	in.Choice.Recheck, in.Choice.Next = due, nodeB.Name
	step := Next(in)
	g.Expect(step.Object.Status.PlannedMove).To(Equal(&v1alpha1.PlannedMove{At: *stamp(due), NodeName: "b"}))
	g.Expect(step.Recheck).To(Equal(due))

	in.Object, in.Choice = step.Object, placement.Choice{Node: nodeA}
	g.Expect(Next(in).Object.Status.PlannedMove).To(BeNil())
}

func TestAMoveIsOnRecordFromBeforeItsCallUntilItsOutcome(t *testing.T) {
	ended := start.Add(time.Second)
	for _, c := range []struct {
		name      string
		facts     fact
		err       error
		moveSince time.Time
		instance  string
		phase     v1alpha1.BindingPhase
	}{
		{"moved", inOneCall, nil, time.Time{}, "i-b", "Requested"},
		{"move refused", inOneCall, refusal(provider.Rejected), time.Time{}, "i-a", "Bound"},
		{"move unanswered", inOneCall, refusal(provider.OutcomeUnknown), ended, "i-a", "Bound"},
		{"unbound", all(), nil, start, "i-a", "Leaving"},
		{"unbinding refused", all(), refusal(provider.Rejected), time.Time{}, "i-a", "Bound"},
	} {
		t.Run(c.name, func(t *testing.T) {
			g, step := NewWithT(t), Next(given(dueToMove, c.facts))
			saved := Intend(step, "blue", start)
			want := given(moveBegan(0)).Object.Status.Move
			want.SingleCall = step.Action == Move
			g.Expect(saved.Status.Move).To(Equal(want))

			status := Record(saved, step, provider.Address{}, c.err, ended).Status
			g.Expect(records.MoveOf(&status).Since.Time).To(Equal(c.moveSince))
			g.Expect(status.Binding).To(And(HaveField("InstanceID", c.instance), HaveField("Phase", c.phase)))
		})
	}
}

func TestTheCallOfAMoveNamesWhatMustBeCheckedFirst(t *testing.T) {
	g := NewWithT(t)
	call := func(facts ...fact) inventory.Call { return Next(given(dueToMove, all(facts...))).Call() }
	unbinds := BeAssignableToTypeOf(inventory.Disassociate{})
	g.Expect(call(inOneCall)).To(And(
		BeAssignableToTypeOf(inventory.Associate{}), HaveField("Move", true), HaveField("To.InstanceID", "i-b")))
	g.Expect(call()).To(And(unbinds, HaveField("Next.InstanceID", "i-b"), HaveField("Swap", BeEmpty())))
	g.Expect(call(occupied, inASwap)).To(And(unbinds, HaveField("Next", BeZero()), HaveField("Swap", HaveLen(2))))
}
