package lifecycle

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/ephemeral"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

const premium = string(v1alpha1.GCPPremium)

var (
	ephemeralIP = provider.PublicIP{Name: "external-nat", IP: "100.64.0.1", EphemeralTier: premium}
	noIP        = provider.PublicIP{}
	justNow     = start.Add(-time.Second)
)

func instanceOf(node facts.Node, edit func(*ephemeral.Instance)) fact {
	return func(in *Input) {
		if in.Ephemeral.Instances == nil {
			in.Ephemeral.Instances = map[string]ephemeral.Instance{}
		}
		instance := in.Ephemeral.Instances[node.Instance]
		edit(&instance)
		in.Ephemeral.Instances[node.Instance] = instance
	}
}

// showing makes the cloud one that replaces IPs, and a node's instance one that has just been read.
func showing(node facts.Node, public provider.PublicIP) fact {
	return instanceOf(node, func(i *ephemeral.Instance) {
		i.ID, i.ReadAt, i.Interfaces = node.Instance, start,
			[]provider.Interface{{ID: "eni-" + node.Name, Public: public}}
	})
}

func recordOf(node facts.Node, since time.Time) v1alpha1.ReplacedIP {
	return v1alpha1.ReplacedIP{
		Place: v1alpha1.Place{NodeName: node.Name, InstanceID: node.Instance},
		Tier:  premium, IP: ephemeralIP.IP, Since: *stamp(since),
	}
}

func replaced(node facts.Node, since time.Time) fact {
	return func(in *Input) { in.Object.Status.ReplacedIPs = []v1alpha1.ReplacedIP{recordOf(node, since)} }
}

func TestReplacingAnEphemeralIP(t *testing.T) {
	var (
		inGap    = all(owned, replaced(nodeA, longAgo), showing(nodeA, noIP))
		standsIn = all(owned, boundTo(nodeA), replaced(nodeA, longAgo),
			showing(nodeA, provider.PublicIP{IP: addressIP}),
			func(in *Input) { in.Address.Association.ReplacedTier = premium })
		runsOn = func(node facts.Node) fact { return func(in *Input) { in.OwnNode = node.Name } }
		onA    = func(edit func(*ephemeral.Instance)) fact { return instanceOf(nodeA, edit) }
	)
	for name, test := range map[string]struct {
		facts  fact
		action Action
		// tier is that of Step.Replaced, and records counts those in the status that is saved before the call.
		tier    string
		records int
		reason  v1alpha1.Reason
	}{
		"a public node gives up its IP first": {
			all(owned, wants(nodeA), showing(nodeA, ephemeralIP)), RemoveEphemeralIP, premium, 1, "Associating"},
		"a private node needs one call": {
			all(owned, wants(nodeA), showing(nodeA, noIP)), Associate, "", 0, "Associating"},
		"the address fills the gap": {all(inGap, wants(nodeA)), Associate, premium, 1, "Associating"},
		"also on its way back": {
			all(inGap, wants(nodeB), failed(Associate, nodeB, provider.Rejected), func(in *Input) {
				in.WayBack = nodeA
				in.Object.Status.Move = &v1alpha1.Move{From: recordOf(nodeA, longAgo).Place, Since: *stamp(longAgo)}
			}), Associate, premium, 1, "CloudRejected"},
		"it waits out a passing fault": {
			all(inGap, wants(nodeA), failed(Associate, nodeA, provider.Busy)), Wait, "", 1, "CloudBusy"},
		"it also takes on another object's replacement": {
			all(owned, wants(nodeA), showing(nodeA, noIP),
				onA(func(i *ephemeral.Instance) { i.Owed = []v1alpha1.ReplacedIP{recordOf(nodeA, longAgo)} })),
			Associate, premium, 1, "Associating"},
		"nothing is sent while an operation runs": {
			all(inGap, wants(nodeA), onA(func(i *ephemeral.Instance) { i.Busy = true })), Wait, "", 1, "Associating"},
		"nor are tags written then": {
			all(inGap, wants(nodeA), tagged(v1alpha1.TagReclaim, ""),
				onA(func(i *ephemeral.Instance) { i.Busy = true })),
			Wait, "", 1, "Associating"},
		"nor is a mark removed": {
			all(inGap, wants(nodeA), dueIn(time.Hour), onA(func(i *ephemeral.Instance) { i.Busy = true })),
			Wait, "", 1, "Associating"},
		"a new leader reads the instance first": {
			all(inGap, onA(func(i *ephemeral.Instance) { i.ReadAt = time.Time{} })), ReadInstance, "", 1, "Reserved"},
		"a refusal gives an ephemeral IP back": {
			all(inGap, wants(nodeA), failed(Associate, nodeA, provider.Rejected)),
			RestoreEphemeralIP, premium, 1, "CloudRejected"},
		"so does a change of mind": {inGap, RestoreEphemeralIP, premium, 1, "Reserved"},
		"so does a lost address":   {all(inGap, wants(nodeA), lost), RestoreEphemeralIP, premium, 1, "Lost"},
		"a refused ephemeral IP is reported": {
			all(inGap, failed(RestoreEphemeralIP, nodeA, provider.Quota)), Wait, "", 1, "RestoringEphemeralIP"},
		"also once the address is released": {
			all(inGap, deleted, lost, failed(RestoreEphemeralIP, nodeA, provider.Quota)),
			Wait, "", 1, "RestoringEphemeralIP"},
		"an address on its way needs no ephemeral IP": {
			all(inGap, onA(func(i *ephemeral.Instance) { i.Occupied = true })), Wait, "", 1, "Reserved"},
		"one on another interface is no substitute": {
			all(inGap, onA(func(i *ephemeral.Instance) { i.Occupied, i.AddressIDs = true, []string{"address-2"} })),
			RestoreEphemeralIP, premium, 1, "Reserved"},
		"an ended instance is owed nothing": {
			all(inGap, onA(func(i *ephemeral.Instance) { i.Instance = provider.Instance{} })), Wait, "", 0, "Reserved"},
		"nor is one that has an IP": {all(inGap, showing(nodeA, ephemeralIP)), Wait, "", 0, "Reserved"},
		"unless its removal may yet land": {
			all(inGap, replaced(nodeA, justNow), showing(nodeA, ephemeralIP)), Wait, "", 1, "Reserved"},
		"the record stays while the address does": {all(standsIn, wants(nodeA)), Wait, "", 1, "Associated"},
		"an address that is found in place gets one": {
			all(standsIn, wants(nodeA), func(in *Input) { in.Object.Status.ReplacedIPs = nil }),
			Wait, "", 1, "Associated"},
		"unless its node is private": {
			all(owned, boundTo(nodeA), wants(nodeA), showing(nodeA, provider.PublicIP{IP: addressIP})),
			Wait, "", 0, "Associated"},
		"an unbinding saves the replacement": {
			all(standsIn, func(in *Input) { in.Object.Status.ReplacedIPs = nil }),
			Disassociate, premium, 1, "Disassociating"},
		"a deleted object stays until it is paid": {
			all(inGap, deleted, retained, tagged(v1alpha1.TagReclaim, "Retain"),
				onA(func(i *ephemeral.Instance) { i.Busy = true })),
			Wait, "", 1, "Deleting"},
		"an observer owes nothing for an address in place": {
			all(standsIn, existing(addressIP), observeOnly), Wait, "", 0, "Associated"},
		"a replica does not cut off its own node": {
			all(owned, wants(nodeA), showing(nodeA, ephemeralIP), runsOn(nodeA)), Wait, "", 0, "OperatorOnNode"},
		"nor does it unbind there": {all(standsIn, runsOn(nodeA)), Wait, "", 1, "OperatorOnNode"},
		"nor begin a move that it could not finish": {
			all(standsIn, wants(nodeB), showing(nodeB, ephemeralIP), runsOn(nodeB)), Wait, "", 1, "OperatorOnNode"},
		"a private node cannot be cut off": {
			all(owned, wants(nodeA), showing(nodeA, noIP), runsOn(nodeA)), Associate, "", 0, "Associating"},
	} {
		t.Run(name, func(t *testing.T) {
			g, step := NewWithT(t), Next(given(test.facts))
			g.Expect(step.Action).To(Equal(test.action))
			g.Expect(step.Replaced.Tier).To(Equal(test.tier))
			handsOver := len(step.LeaderAvoids) > 0
			if call, isChecked := map[Action]OmegaMatcher{
				Associate:          HaveField("ReplacedTier", test.tier),
				RemoveEphemeralIP:  HaveField("IP", ephemeralIP.IP),
				RestoreEphemeralIP: HaveField("To.Tier", test.tier),
			}[test.action]; isChecked {
				g.Expect(step.Call()).To(call)
			}
			g.Expect(Intend(step, "blue", start).Status.ReplacedIPs).To(HaveLen(test.records))
			g.Expect(problems.Of(step.Object.Status.Conditions, v1alpha1.ConditionReady).Reason).
				To(Equal(test.reason))
			g.Expect(handsOver).To(Equal(test.reason == v1alpha1.ReasonOperatorOnNode))
		})
	}
}

func TestANodeStaysPublicIfAnAddressThatWasFoundOnItIsRemovedByHand(t *testing.T) {
	found := Next(given(owned, boundTo(nodeA), wants(nodeA), showing(nodeA, provider.PublicIP{IP: addressIP}),
		func(in *Input) { in.Address.Association.ReplacedTier = premium }))
	repair := Next(given(owned, wants(nodeA), showing(nodeA, noIP),
		func(in *Input) { in.Object.Status.ReplacedIPs = found.Object.Status.ReplacedIPs }))
	NewWithT(t).Expect(repair).To(And(HaveField("Action", Associate), HaveField("Replaced.Tier", premium)))
}

func TestAPauseLeavesNoNodeWithoutAnExternalIP(t *testing.T) {
	g := NewWithT(t)
	paused := func(known ...fact) Step {
		return Next(given(owned, replaced(nodeA, longAgo), all(known...), func(in *Input) { in.Pool.Paused = true }))
	}
	g.Expect(paused(wants(nodeA), showing(nodeA, noIP)).Action).To(Equal(RestoreEphemeralIP))
	g.Expect(paused(boundTo(nodeA), showing(nodeA, noIP)).Action).To(Equal(Wait))
	g.Expect(paused(showing(nodeA, noIP), failed(RestoreEphemeralIP, nodeA, provider.Quota))).To(
		hasCondition(v1alpha1.ConditionPaused, HaveField("Message", ContainSubstring("node a has no external IP"))))
}

// refusedAfter says that the cloud refused the recorded node an ephemeral IP, that long after it had lost its own.
func refusedAfter(delay time.Duration) fact {
	return func(in *Input) {
		record := &in.Object.Status.ReplacedIPs[0]
		record.RefusedAt = stamp(record.Since.Add(delay))
	}
}

func TestARefusedNodeIsRecordedUntilAnAdditionWorks(t *testing.T) {
	var (
		inGap   = all(owned, replaced(nodeA, longAgo), showing(nodeA, noIP))
		refused = all(inGap, refusedAfter(time.Minute))
		ended   = instanceOf(nodeA, func(i *ephemeral.Instance) { i.Instance = provider.Instance{} })
		forget  = func(in *Input) { in.Object.Annotations[v1alpha1.AnnotationForgetRefusal] = "true" }
		addedAt = func(at time.Time) fact { return func(in *Input) { in.Ephemeral.AddedAt = at } }
		fails   = func(kind provider.Kind) fact { return failed(RestoreEphemeralIP, nodeA, kind) }
		thrice  = func(known fact) fact { return all(known, known, known) }
	)
	for name, c := range map[string]struct {
		known   fact
		refused int
	}{
		"a missing permission":          {all(inGap, fails(provider.Denied)), 1},
		"an organisation's policy":      {all(inGap, fails(provider.Rejected)), 1},
		"one internal error":            {all(inGap, fails(provider.OutcomeUnknown)), 0},
		"three":                         {all(inGap, thrice(fails(provider.OutcomeUnknown))), 1},
		"an instance that is not ready": {all(inGap, thrice(fails(provider.Busy))), 0},
		"after a restart":               {refused, 1},
		"an earlier addition elsewhere": {all(refused, addedAt(longAgo)), 1},
		"a later one":                   {all(refused, addedAt(justNow)), 0},
		"an IP that was added by hand":  {all(refused, showing(nodeA, ephemeralIP)), 0},
		"a binding that is under way":   {all(refused, on(nodeA), busy), 1},
		"one that has worked":           {all(refused, boundTo(nodeA), wants(nodeA)), 0},
		"an instance that has ended":    {all(refused, ended), 1},
		"one that may have been ending": {all(inGap, refusedAfter(time.Second), ended), 0},
		"a request to forget it":        {all(refused, ended, forget), 0},
		"while the instance runs":       {all(refused, forget), 1},
	} {
		t.Run(name, func(t *testing.T) {
			ip := Next(given(c.known)).Object
			NewWithT(t).Expect(records.RefusedNodes(&ip.Status)).To(Equal(c.refused))
			NewWithT(t).Expect(ip.Annotations).NotTo(HaveKey(v1alpha1.AnnotationForgetRefusal))
		})
	}
}

func TestNoExternalIPIsRemovedWhileAnotherNodeIsRefusedOne(t *testing.T) {
	held := func(in *Input) {
		in.Ephemeral.Refused, in.Ephemeral.RefusedOwner = recordOf(facts.Node{Name: "c"}, longAgo), "other"
	}
	private := all(boundTo(nodeA), showing(nodeA, provider.PublicIP{IP: addressIP}))
	public := all(private, func(in *Input) { in.Address.Association.ReplacedTier = premium })
	for name, c := range map[string]struct {
		known  fact
		action Action
	}{
		"an ephemeral IP":               {all(wants(nodeA), showing(nodeA, ephemeralIP)), Wait},
		"a public node's address":       {public, Wait},
		"not even for a deletion":       {all(public, deleted), Wait},
		"nor does a move begin":         {all(private, wants(nodeB), showing(nodeB, noIP)), Wait},
		"a private node may lose one":   {private, Disassociate},
		"and may get one, to try again": {all(wants(nodeA), showing(nodeA, noIP)), Associate},
	} {
		t.Run(name, func(t *testing.T) {
			g, step := NewWithT(t), Next(given(owned, c.known, held))
			g.Expect(step.Action).To(Equal(c.action))
			if c.action == Wait {
				g.Expect(step).To(hasCondition(v1alpha1.ConditionReady,
					HaveField("Reason", "AdditionRefused"), HaveField("Message", ContainSubstring("node c"))))
			}
		})
	}
}

func TestEachRefusalThatCostsANodeItsIPWaitsFourTimesAsLong(t *testing.T) {
	g, in := NewWithT(t), given()
	bind, now := Step{Action: Associate, Target: placement.Choice{Node: nodeA}}, start
	for _, delay := range []time.Duration{15 * time.Second, time.Minute, 4 * time.Minute, 16 * time.Minute} {
		restore := Step{Action: RestoreEphemeralIP, Replaced: recordOf(nodeA, now.Add(-time.Second))}
		in.Backoffs.Succeed(Step{Action: RemoveEphemeralIP, Target: bind.Target})
		in.Backoffs.Fail(bind, refusal(provider.Rejected), now, in.Timing)
		in.Backoffs.Interrupted(restore, in.Timing)
		in.Backoffs.Interrupted(restore, in.Timing) // Another try at the same ephemeral IP.
		g.Expect(in.Backoffs[bind.key()].Until.Sub(now)).To(Equal(delay))
		now = now.Add(delay)
	}
}

func TestAnEarlierLeadersOperationBelongsToTheRecordedBinding(t *testing.T) {
	in := given(owned, binding(nodeA, v1alpha1.BindingRequested, justNow))
	in.Address.Failure = inventory.Failure{Operation: provider.OpAssociate}
	NewWithT(t).Expect(StepOf(in.Object, in.Address).key()).To(Equal(keyOf(Associate, nodeA.Instance)))
}
