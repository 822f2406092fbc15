package lifecycle

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// row is a situation, and the action, the state and the reason of Ready that it calls for.
type row struct {
	name   string
	facts  fact
	action Action
	state  v1alpha1.State
	reason v1alpha1.Reason
}

func check(t *testing.T, rows []row) {
	t.Helper()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			g, in := NewWithT(t), given(r.facts)
			before := in.Object.DeepCopy()
			step := Next(in)
			status := step.Object.Status
			ready := problems.Of(status.Conditions, v1alpha1.ConditionReady)
			g.Expect(fmt.Sprint(step.Action, "/", status.State, "/", ready.Reason)).
				To(Equal(fmt.Sprint(r.action, "/", r.state, "/", r.reason)), ready.Message)
			g.Expect(ready.Message).To(HaveSuffix(status.Remedy))
			g.Expect(in.Object).To(Equal(before), "the input is not changed")
		})
	}
}

func named(id, attempt string) fact {
	return func(in *Input) {
		address := observed(id, ourTags())
		address.Tags[v1alpha1.TagAttempt] = attempt
		in.Named = append(in.Named, address)
	}
}

func TestBeforeAnyDecision(t *testing.T) {
	unlisted := func(err error) fact { return func(in *Input) { in.Listing = inventory.Listing{Err: err} } }
	wasReady := func(in *Input) { in.Object = Next(*in).Object }
	check(t, []row{
		{"paused", all(owned, deleted, func(in *Input) { in.Object.Spec.Paused = true }), Wait, "", ""},
		{"its pool is paused", func(in *Input) { in.Pool.Paused = true }, Wait, "", ""},
		{"new", noFinalizer, Save, "", ""},
		{"the cluster id has changed", func(in *Input) {
			in.ClusterIDChange = problems.Because(v1alpha1.ReasonClusterIDChanged, "it was another")
		}, Wait, "Pending", "ClusterIDChanged"},
		{"deleted, with no finalizer", all(owned, deleted, noFinalizer), Wait, "", ""},
		{"before the first listing", unlisted(nil), Wait, "", ""},
		{"that fails", unlisted(refusal(provider.Denied)), Wait, "Pending", "PermissionDenied"},
		{"but it was Ready", all(owned, wasReady, unlisted(refusal(provider.Denied))), Wait, "Reserved", "Reserved"},
		{"contradicted", all(owned, func(in *Input) { in.Address.ConfirmAt = start }), Read, "Reserved", "Reserved"},
		{"only lately", all(owned, func(in *Input) { in.Address.ConfirmAt = start.Add(1) }),
			Wait, "Reserved", "Reserved"},
	})
}

func TestAnObjectThatHasNoAddressYet(t *testing.T) {
	promised := all(attempt(time.Second, addressID), inCloud)
	check(t, []row{
		{"none", all(), Allocate, "Pending", "Allocating"},
		{"an invalid spec", invalid, Wait, "Pending", "InvalidSpec"},
		{"over quota", failed(Allocate, facts.Node{}, provider.Quota), Wait, "Pending", "QuotaExceeded"},
		{"an unanswered call", attempt(time.Second, ""), Wait, "Pending", "OutcomeUnknown"},
		{"that made nothing", attempt(time.Minute, ""), Allocate, "Pending", "Allocating"},
		{"that made one", all(attempt(time.Second, ""), named("a-2", "series-1")), Choose, "Pending", "Allocating"},
		{"a retained one", named("a-2", ""), Choose, "Pending", "Allocating"},
		{"that is busy", all(named("a-2", ""), func(in *Input) { in.Named[0].Busy = true }),
			Read, "Pending", "Allocating"},
		{"promised", all(promised, busy), Read, "Pending", "Allocating"},
		{"delivered", all(promised, tagged(v1alpha1.TagCluster, "blue")), Choose, "Pending", "Allocating"},
		{"with its tags lagging", promised, Read, "Pending", "Allocating"},
		{"without its tags", all(promised, attempt(time.Minute, addressID)), Tag, "Pending", "Allocating"},
		{"never delivered", all(attempt(time.Minute, addressID), absentSince(0)), Save, "Pending", "Allocating"},

		{"deleted, with none", deleted, RemoveFinalizer, "Pending", "Deleting"},
		{"deleted, beside a retained one", all(deleted, named("a-2", "")), RemoveFinalizer, "Pending", "Deleting"},
		{"deleted in a call", all(deleted, attempt(time.Second, "")), Wait, "Pending", "OutcomeUnknown"},
		{"deleted after it", all(deleted, attempt(time.Second, ""), named("a-2", "")), Choose, "Pending", "Allocating"},
	})
}

func TestAdoption(t *testing.T) {
	toAdopt := all(existing(addressIP), inCloud)
	ours := all(toAdopt, tagged(v1alpha1.TagCluster, "blue"), tagged(v1alpha1.TagName, "sip"))
	spent := func(in *Input) { in.Object.Status.TakeOver = &v1alpha1.TakeOver{From: "green", Spent: true} }
	justEdited := func(in *Input) { in.EditSeenAt = start.Add(1) }
	check(t, []row{
		{"not found", existing(addressIP), Wait, "Pending", "AddressNotFound"},
		{"free", toAdopt, Adopt, "Pending", "Adopting"},
		{"tagged already", ours, Choose, "Pending", "Adopting"},
		{"another object's", all(toAdopt, rival), Wait, "Pending", "AddressInUse"},
		{"an invalid spec", all(toAdopt, invalid), Wait, "Pending", "InvalidSpec"},
		{"a gateway's", all(toAdopt, on(facts.Node{})), Wait, "Pending", "AddressUnusable"},
		{"another cluster's", all(toAdopt, elsewhere), Wait, "Pending", "OwnedElsewhere"},
		{"to be taken over", all(toAdopt, elsewhere, takingOver), Adopt, "Pending", "TakingOver"},
		{"taken over once already", all(toAdopt, elsewhere, takingOver, spent), Wait, "Pending", "OwnedElsewhere"},
		{"just retagged", all(takenOverOn(nodeA, stamp(start)), wants(nodeB)), Wait, "Associated", "TakingOver"},
		{"retagged long ago", all(takenOverOn(nodeA, stamp(longAgo)), wants(nodeA)), Wait, "Associated", "Associated"},
		{"and not read since",
			all(takenOverOn(nodeA, stamp(longAgo)), func(in *Input) { in.Address.CheckedAt = longAgo }),
			Read, "Associated", "TakingOver"},
		{"ours when the field is set", all(adopted, takingOver), Wait, "Reserved", "Reserved"},
		{"by an old read", all(adopted, takingOver, justEdited), Read, "Reserved", "TakingOver"},

		{"deleted before it is tagged", all(toAdopt, deleted), RemoveFinalizer, "Pending", "Deleting"},
		{"deleted in the call", all(toAdopt, deleted, attempt(time.Second, "")), Wait, "Pending", "OutcomeUnknown"},
		{"deleted after it", all(ours, deleted), Choose, "Pending", "Deleting"},
	})
}

func TestAnObserver(t *testing.T) {
	observer := all(existing(addressIP), observeOnly, inCloud, noFinalizer)
	check(t, []row{
		{"not found", all(existing(addressIP), observeOnly), Wait, "Pending", "AddressNotFound"},
		{"free", observer, Wait, "Reserved", "Reserved"},
		{"anywhere", all(observer, on(nodeA)), Wait, "Associated", "Associated"},
		{"in place", all(observer, on(nodeA), wants(nodeA)), Wait, "Associated", "Associated"},
		{"on another node", all(observer, on(nodeA), wants(nodeB)), Wait, "Associated", "AssociatedElsewhere"},
		{"on none", all(observer, wants(nodeB)), Wait, "Reserved", "NotAssociated"},
	})
}

func TestARecordedAddress(t *testing.T) {
	unlisted := func(in *Input) { in.Address = inventory.Observation{Address: provider.Address{ID: addressID}} }
	duplicate := all(owned, attempt(time.Minute, ""), named("a-2", "series-1"))
	check(t, []row{
		{"owned", owned, Wait, "Reserved", "Reserved"},
		{"recorded by its IP", all(owned, annotated(addressIP)), Save, "", ""},
		{"its record is dropped", all(owned, annotated("")), Save, "", ""},
		{"an adopted one's", all(adopted, annotated("")), Choose, "", "Adopting"},
		{"another is recorded", all(owned, annotated("a-2")), Save, "Pending", "Allocating"},
		{"not in the listing", all(owned, unlisted), Read, "", ""},
		{"missing", all(owned, absentSince(time.Second)), Wait, "Pending", "AddressMissing"},
		{"for over a minute", all(owned, absentSince(2*time.Minute)), Wait, "Lost", "Lost"},
		{"lost, after a restart", all(lost, unlisted), Wait, "Lost", "Lost"},
		{"lost and given up", all(lost, annotated("")), Save, "Pending", "Allocating"},
		{"lost and back", all(lost, owned), Wait, "Reserved", "Reserved"},
		{"another object's", all(owned, rival), Wait, "Pending", "AddressInUse"},
		{"not the one that the spec names", all(owned, existing("a-2")), Wait, "Reserved", "InvalidSpec"},
		{"untagged", all(owned, untagged, wants(nodeA)), Wait, "Reserved", "Untagged"},
		{"another cluster's", all(owned, elsewhere, wants(nodeA)), Wait, "Reserved", "OwnedElsewhere"},
		{"short of a tag", all(owned, tagged(v1alpha1.TagReclaim, "")), Tag, "Reserved", "Updating"},
		{"with other options", all(owned, func(in *Input) { in.Outdated = true }), Configure, "Reserved", "Updating"},
		{"with an invalid spec", all(owned, invalid), Wait, "Reserved", "InvalidSpec"},
		{"with a duplicate", duplicate, Release, "Reserved", "Releasing"},
		{"that is busy", all(duplicate, func(in *Input) { in.Named[0].Busy = true }), Read, "Reserved", "Releasing"},
		{"beside another's", all(owned, attempt(time.Minute, ""), named("a-2", "x-1")), Wait, "Reserved", "Reserved"},
	})
}

func TestBinding(t *testing.T) {
	undecided := func(in *Input) { in.Choice.Undecided = true }
	check(t, []row{
		{"free", all(owned, wants(nodeA)), Associate, "Associating", "Associating"},
		{"for a missing node", all(owned, wantsMissingNode), Wait, "Reserved", "NodeNotFound"},
		{"for an occupied node", all(owned, wants(nodeA), occupied), Wait, "Reserved", "NodeOccupied"},
		{"blocked", all(owned, wants(nodeA), func(in *Input) { in.Address.Unusable = "it is blocked" }),
			Wait, "Reserved", "AddressUnusable"},
		{"throttled", all(owned, wants(nodeA), failed(Associate, nodeA, provider.Throttled)),
			Wait, "Associating", "Throttled"},
		{"requested", all(owned, wants(nodeB), binding(nodeA, "Requested", start)), Read, "Associating", "Associating"},
		{"busy", all(owned, busy), Read, "Reserved", "CloudBusy"},
		{"busy leaving", all(owned, boundTo(nodeA), busy, func(in *Input) { endBinding(&in.Object.Status, "Leaving") }),
			Read, "Disassociating", "Disassociating"},
		{"in place", all(owned, wants(nodeA), boundTo(nodeA)), Wait, "Associated", "Associated"},
		{"wanted there again after an unanswered unbinding", all(owned, wants(nodeA), on(nodeA),
			binding(nodeA, v1alpha1.BindingUnbinding, longAgo),
			failed(Disassociate, facts.Node{}, provider.OutcomeUnknown),
		), Read, "Associating", "Associating"},
		{"that came to nothing", all(owned, wants(nodeA), on(nodeA),
			binding(nodeA, v1alpha1.BindingUnbinding, longAgo)), Wait, "Associated", "Associated"},
		{"found in place", all(owned, wants(nodeA), on(nodeA)), Wait, "Associated", "Associated"},
		{"detached", all(owned, wants(nodeA), binding(nodeA, "Bound", longAgo)),
			Associate, "Associating", "Associating"},
		{"wanted nowhere", all(owned, boundTo(nodeA)), Disassociate, "Disassociating", "Disassociating"},
		{"wanted on another", all(owned, wants(nodeB), boundTo(nodeA)),
			Disassociate, "Disassociating", "Disassociating"},
		{"undecided", all(owned, wantsMissingNode, undecided, boundTo(nodeA)), Wait, "Associated", "NodeNotFound"},
		{"moved by hand", all(owned, wants(nodeA), boundTo(nodeA), on(nodeB)),
			Wait, "Associated", "AssociatedElsewhere"},
		{"released if it left", all(owned, boundTo(nodeA), func(in *Input) { in.Address.ReleasedOnUnbind = true }),
			Wait, "Associated", "ReleasedOnUnbind"},
		{"taken over", all(takenOverOn(nodeA, nil), wants(nodeB)), Disassociate, "Disassociating", "Disassociating"},
		{"for no node", all(takenOverOn(nodeA, nil), wantsMissingNode), Wait, "Associated", "NodeNotFound"},
		{"for a full one", all(takenOverOn(nodeA, nil), wants(nodeB), occupied), Wait, "Associated", "NodeOccupied"},
	})
}

// TestDeletion crosses the address and its binding with the two policies.
func TestDeletion(t *testing.T) {
	type outcome struct {
		action Action
		reason v1alpha1.Reason
	}
	var (
		goes, retags = outcome{RemoveFinalizer, "Deleting"}, outcome{Tag, "Deleting"}
		unbinds      = outcome{Disassociate, "Disassociating"}
		releasing    = func(in *Input) { in.Object.Status.ReleaseRequested = true }
		released     = func(in *Input) { in.Address.Released = true }
		unshown      = func(in *Input) { in.Address.ReadAt, in.Address.WrittenAt = longAgo, longAgo.Add(1) }
		cascading    = func(in *Input) { in.Address.ReleasedOnUnbind = true }
	)
	for _, c := range []struct {
		name           string
		facts          fact
		delete, retain outcome
	}{
		{"free", owned, outcome{Release, "Releasing"}, goes},
		{"adopted", adopted, outcome{Release, "Releasing"}, retags},
		{"bound", all(owned, wants(nodeA), boundTo(nodeA)), unbinds, unbinds},
		{"being bound", all(owned, binding(nodeA, "Requested", start)),
			outcome{Read, "Associating"}, outcome{Read, "Associating"}},
		{"bound by hand", all(owned, on(nodeA)), outcome{Wait, "AssociatedElsewhere"}, goes},
		{"released on unbinding", all(owned, boundTo(nodeA), cascading), outcome{Wait, "ReleasedOnUnbind"}, goes},
		{"locked", all(owned, failed(Release, facts.Node{}, provider.Rejected)),
			outcome{Wait, "CloudRejected"}, goes},
		{"with a write not shown", all(owned, unshown), outcome{Release, "Releasing"}, outcome{Read, "Deleting"}},
		{"under another name", all(owned, tagged(v1alpha1.TagName, "old")), retags, retags},
		{"untagged", all(owned, untagged), outcome{Wait, "Untagged"}, goes},
		{"another cluster's", all(owned, elsewhere), goes, goes},
		{"another object's", all(owned, rival), goes, goes},
		{"with a duplicate", all(owned, attempt(time.Minute, ""), named("a-2", "series-1")),
			outcome{Release, "Releasing"}, outcome{Release, "Releasing"}},
		{"being released", all(owned, released), outcome{Read, "Releasing"}, outcome{Read, "Releasing"}},
		{"released", all(owned, absentSince(0), released), goes, goes},
		{"released before a restart", all(owned, releasing, absentSince(time.Second)),
			outcome{Wait, "Releasing"}, outcome{Wait, "Releasing"}},
		{"and lag is ruled out", all(owned, releasing, absentSince(20*time.Second)), goes, goes},
		{"missing", all(owned, absentSince(20*time.Second)),
			outcome{Wait, "AddressMissing"}, outcome{Wait, "AddressMissing"}},
		{"just lost", all(owned, absentSince(2*time.Minute)), outcome{Save, "Lost"}, outcome{Save, "Lost"}},
		{"lost", lost, goes, goes},
	} {
		for policy, want := range map[v1alpha1.ReclaimPolicy]outcome{"Delete": c.delete, "Retain": c.retain} {
			t.Run(c.name+" under "+string(policy), func(t *testing.T) {
				g, in := NewWithT(t), given(c.facts, deleted)
				in.Object.Spec.ReclaimPolicy = policy
				if in.Address.Exists {
					in.Address.Tags[v1alpha1.TagReclaim] = string(policy)
				}
				step := Next(in)
				ready := meta.FindStatusCondition(step.Object.Status.Conditions, v1alpha1.ConditionReady)
				g.Expect(outcome{step.Action, v1alpha1.Reason(ready.Reason)}).To(Equal(want), ready.Message)
				if stuck := want.action == Wait && c.retain == goes; stuck {
					g.Expect(step.Object.Status.Remedy).To(ContainSubstring("reclaimPolicy: Retain"))
				}
			})
		}
	}
}

func TestOnlyTagsThatWeWroteAreRemoved(t *testing.T) {
	spec := func(tags v1alpha1.Tags, ours ...string) fact {
		return func(in *Input) {
			in.Object.Spec.Tags, in.Object.Status.TagKeys, in.DefaultTags = tags, ours, map[string]string{"cost": "all"}
		}
	}
	for name, c := range map[string]struct {
		facts  fact
		set    map[string]string
		remove []string
		ours   []string
	}{
		"added": {all(adopted, spec(v1alpha1.Tags{"k": "v"})),
			map[string]string{"k": "v"}, nil, []string{"k"}},
		"there before": {all(adopted, tagged("k", "v"), spec(v1alpha1.Tags{"k": "v"})), nil, nil, nil},
		"dropped": {all(owned, tagged("k", "v"), spec(nil, "k")),
			map[string]string{}, []string{"k"}, []string{"k"}},
		"dropped and removed": {all(owned, spec(nil, "k")), nil, nil, nil},
		"back to its default": {
			all(owned, tagged("cost", "sip"), spec(nil, "cost")),
			map[string]string{"cost": "all"}, nil, []string{"cost"},
		},
	} {
		g, step := NewWithT(t), Next(given(c.facts))
		g.Expect(step.Tags).To(Equal(provider.TagChange{Set: c.set, Remove: c.remove}), name)
		g.Expect(step.Object.Status.TagKeys).To(Equal(c.ours), name)
	}
}

func TestTheSubjectIsTheAddressThatADecisionTurnsOn(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Subject(given().Object)).To(BeEmpty())
	g.Expect(Subject(given(attempt(0, "a-2")).Object)).To(Equal("a-2"))
	g.Expect(Subject(given(published, attempt(0, "a-2")).Object)).To(Equal(addressID))
	g.Expect(Subject(given(published, existing("a-3")).Object)).To(Equal("a-3"))
	g.Expect(Subject(given(annotated("a-4"), existing("a-3")).Object)).To(Equal("a-4"))
}

func TestAnAllocationIsOnlyRepeatedAtOnceIfItSurelyFailed(t *testing.T) {
	for kind, want := range map[provider.Kind]Action{provider.Quota: Allocate, provider.OutcomeUnknown: Wait} {
		saved := Next(given(attempt(time.Second, addressID), func(in *Input) {
			in.Address.Failure = inventory.Failure{Operation: provider.OpAllocate, Err: &provider.Error{Kind: kind}}
		})).Object
		next := Next(given(func(in *Input) { in.Object = saved }))
		NewWithT(t).Expect(next.Action).To(Equal(want), string(kind))
	}
}
