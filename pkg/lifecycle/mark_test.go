package lifecycle

import (
	"maps"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

func delay(d time.Duration) *v1alpha1.Duration {
	return &v1alpha1.Duration{Duration: metav1.Duration{Duration: d}}
}

func delayed(d time.Duration) fact { return func(in *Input) { in.Object.Spec.ReleaseAfter = delay(d) } }

func dueIn(d time.Duration) fact {
	return func(in *Input) { maps.Copy(in.Address.Tags, ownership.NewMark(start, d).Tags()) }
}

func servingMember(in *Input) {
	in.Object.Name, in.Object.Labels = "p-1", map[string]string{v1alpha1.LabelPool: "p"}
	in.Object.Spec.NodeName, in.Object.Status.LastInstanceID = nodeA.Name, nodeA.Instance
	in.Address.Tags[v1alpha1.TagName], in.Address.Tags[v1alpha1.TagPool] = "p-1", "p"
}

func requesting(ip string) fact {
	return func(in *Input) { in.Object.Spec.AWS = &v1alpha1.AWSOptions{Address: v1alpha1.IPv4Address(ip)} }
}

func tagFails(kind provider.Kind) fact { return failed(Tag, facts.Node{}, kind) }

func denied(kind tagKind) fact {
	return func(in *Input) {
		in.Backoffs.Fail(Step{Action: Tag, tagKind: kind}, &provider.Error{Kind: provider.Denied}, in.Now, in.Timing)
	}
}

func readyMessage(facts ...fact) string {
	return problems.Of(Next(given(facts...)).Object.Status.Conditions, v1alpha1.ConditionReady).Message
}

var undoable = all(owned, deleted, delayed(time.Hour))

func TestADelayedRelease(t *testing.T) {
	byFlag := func(in *Input) { in.ReleaseAfter = time.Hour }
	sharedID := func(in *Input) { in.BoundByOtherCluster = []string{"198.18.0.9"} }
	askedBack := func(in *Input) { in.Object.Annotations[v1alpha1.AnnotationWantedBack] = "true" }
	check(t, []row{
		{"unbinds first", all(undoable, boundTo(nodeA)), Disassociate, "Disassociating", "Disassociating"},
		{"marks", undoable, Tag, "Reserved", "Deleting"},
		{"by the flag", all(owned, deleted, byFlag), Tag, "Reserved", "Deleting"},
		{"0s overrules the flag", all(owned, deleted, byFlag, delayed(0)), Release, "Releasing", "Releasing"},
		{"the template counts at once",
			all(undoable, func(in *Input) { in.Pool.Template.Spec.ReleaseAfter = delay(0) }),
			Release, "Releasing", "Releasing"},
		{"then goes", all(undoable, dueIn(time.Hour)), RemoveFinalizer, "Reserved", "Deleting"},
		{"renews an earlier deletion's mark", all(undoable, dueIn(time.Minute)), Tag, "Reserved", "Deleting"},
		{"renews an unreadable mark", all(undoable, tagged(v1alpha1.TagReleaseDate, "x")), Tag, "Reserved", "Deleting"},
		{"stays if denied", all(undoable, tagFails(provider.Denied)), Wait, "Reserved", "PermissionDenied"},
		{"unless its pool wants it back", all(undoable, tagFails(provider.Denied), askedBack),
			RemoveFinalizer, "Reserved", "Deleting"},
		{"marks nothing under a shared id", all(undoable, sharedID), Wait, "Reserved", "ClusterIDShared"},
		{"marks nothing for a next owner", all(undoable, func(in *Input) { in.NextOwner.Name = "ExternalIP heir" }),
			RemoveFinalizer, "Reserved", "Deleting"},
		{"marks nothing under Retain", all(undoable, retained, tagged(v1alpha1.TagReclaim, "Retain")),
			RemoveFinalizer, "Reserved", "Deleting"},
		{"marks nothing of another cluster", all(undoable, elsewhere), RemoveFinalizer, "Reserved", "Deleting"},
	})
}

func TestWhatAMarkSays(t *testing.T) {
	g := NewWithT(t)
	written := func(facts ...fact) map[string]string { return Next(given(facts...)).Tags.Set }
	g.Expect(written(undoable)).To(Equal(map[string]string{
		v1alpha1.TagReleaseDate: "2001-09-09", v1alpha1.TagReleaseTime: "02:48:00Z",
	}))
	serverAhead := func(in *Input) { in.Now = longAgo }
	g.Expect(written(undoable, serverAhead)).To(Equal(written(undoable)))

	g.Expect(written(undoable, servingMember)).To(HaveKeyWithValue(v1alpha1.TagLastInstance, "i-a"))
	idle := func(in *Input) { in.Object.Spec.NodeName = "" }
	g.Expect(written(undoable, servingMember, idle)).To(HaveKeyWithValue(v1alpha1.TagLastInstance, "i-a"))
	forClaim := func(in *Input) { in.Object.Spec.ClaimRef = &v1alpha1.ClaimReference{Namespace: "voip", Name: "sip"} }
	g.Expect(written(undoable, servingMember, idle, forClaim)).NotTo(HaveKey(v1alpha1.TagLastInstance))
	later := func(in *Input) { in.Now = start.Add(time.Minute) }
	g.Expect(written(undoable, servingMember, tagFails(provider.Quota), later)).To(HaveLen(2))

	deletes := func(in *Input) { in.Object.Spec.ReclaimPolicy = v1alpha1.ReclaimDelete }
	g.Expect(written(undoable, adopted, deletes)).To(HaveKeyWithValue(v1alpha1.TagReclaim, "Delete"))
	g.Expect(Next(given(undoable, dueIn(time.Hour))).News.Message).
		To(And(ContainSubstring("2001-09-09T02:48:00Z"), ContainSubstring("apply ExternalIP sip again")))
}

func TestAMarkedAddressComesBack(t *testing.T) {
	marked := all(owned, dueIn(time.Hour), wants(nodeA))
	unrecorded := func(in *Input) { in.Address = observed(addressID, ourTags()) }
	check(t, []row{
		{"is bound first", marked, Associate, "Associating", "Associating"},
		{"also if the binding must wait for reads", all(marked, unsettled(Associate, nodeA)),
			Wait, "Associating", "Associating"},
		{"and then loses its mark", all(marked, boundTo(nodeA)), Tag, "Associated", "Updating"},
		{"loses it while it waits for a node", all(owned, dueIn(time.Hour)), Tag, "Reserved", "Updating"},
		{"says so if that is denied", all(marked, boundTo(nodeA), denied(cancelledMark)),
			Wait, "Associated", "PermissionDenied"},
		{"by spec.existing", all(unrecorded, dueIn(0), existing(addressIP)), Choose, "Pending", "Adopting"},
		{"not once its release has begun", all(unrecorded, dueIn(0), existing(addressIP), busy),
			Read, "Pending", "Adopting"},
		{"by the IP that it asks for", all(named(addressID, ""), requesting(addressIP)),
			Choose, "Pending", "Allocating"},
		{"never in place of that IP", all(named(addressID, ""), requesting("198.18.0.2")),
			Allocate, "Pending", "Allocating"},
	})

	g, keys := NewWithT(t), []string{v1alpha1.TagReleaseDate, v1alpha1.TagReleaseTime}
	g.Expect(Next(given(marked, boundTo(nodeA))).Tags.Remove).To(Equal(keys))
	g.Expect(Next(given(marked, deleted, retained)).Tags.Remove).To(Equal(keys))

	twoMarked := given(named("a-1", ""), named("a-2", ""))
	maps.Copy(twoMarked.Named[0].Tags, ownership.NewMark(longAgo, time.Hour).Tags())
	maps.Copy(twoMarked.Named[1].Tags, ownership.NewMark(start, time.Hour).Tags())
	g.Expect(Next(twoMarked).Address.ID).To(Equal("a-2"))
}

func TestADeniedTagWriteKeepsNoOtherFromBeingCurrent(t *testing.T) {
	outOfDate := all(owned, dueIn(time.Hour), retained, tagged(v1alpha1.TagClaim, "voip/sip"),
		func(in *Input) { in.Object.Spec.Tags = v1alpha1.Tags{"team": "a"} })
	g := NewWithT(t)
	g.Expect(Next(given(outOfDate, denied(cancelledMark), denied(staleOwnerTags), denied(specTags))).Tags).
		To(Equal(provider.TagChange{Set: map[string]string{v1alpha1.TagReclaim: "Retain"}}))
	g.Expect(Next(given(outOfDate, denied(cancelledMark), denied(staleOwnerTags), denied(ownerTags))).Tags).
		To(Equal(provider.TagChange{Set: map[string]string{"team": "a"}}))
	g.Expect(Next(given(outOfDate, deleted, denied(cancelledMark))).Tags.Set).
		To(HaveKeyWithValue(v1alpha1.TagReclaim, "Retain"))

	unanswered := func(in *Input) {
		in.Backoffs.Unanswered(Step{Action: Tag, tagKind: cancelledMark}, in.Now, in.Timing)
	}
	g.Expect(Next(given(undoable, unanswered)).Action).To(Equal(Wait), "a late removal would take the new mark")
}

func TestMessagesGiveTheWayOut(t *testing.T) {
	g := NewWithT(t)
	g.Expect(readyMessage(undoable, tagFails(provider.Denied))).
		To(MatchRegexp("is kept, because .*policy write the tags .*releaseAfter: 0s in this ExternalIP"))
	inTemplate := func(in *Input) { in.Pool.Template.Spec.ReleaseAfter = delay(time.Hour) }
	g.Expect(readyMessage(undoable, servingMember, inTemplate, tagFails(provider.Quota))).
		To(MatchRegexp("unused values .*releaseAfter: 0s in the template of pool p"))

	overQuota := failed(Allocate, facts.Node{}, provider.Quota)
	g.Expect(given(overQuota).Backoffs.OverQuota()).To(BeTrue())
	g.Expect(readyMessage(overQuota)).NotTo(ContainSubstring("wait for their release"))
	g.Expect(readyMessage(overQuota, func(in *Input) { in.MarkedIPs = []string{addressIP} })).
		To(MatchRegexp(`wait for their release \(` + addressIP + `\).*kubectl externalip release --all`))

	onAWS := all(lost, func(in *Input) { in.RecoveryField = "spec.aws.address" })
	g.Expect(readyMessage(lost)).NotTo(ContainSubstring("AWS"))
	g.Expect(readyMessage(onAWS)).To(ContainSubstring("create it again with spec.aws.address: " + addressIP))
	g.Expect(readyMessage(onAWS, requesting(addressIP))).
		To(And(ContainSubstring("to ask for it again"), Not(ContainSubstring("another address"))))
}

func TestTheLastInstanceOutlastsItsMark(t *testing.T) {
	g, takenBack := NewWithT(t), all(owned, dueIn(time.Hour), tagged(v1alpha1.TagLastInstance, "i-a"))
	step := Next(given(takenBack))
	g.Expect(step.Action).To(Equal(Save))
	g.Expect(step.Object.Status.LastInstanceID).To(Equal("i-a"))

	saved := func(in *Input) { in.Object.Status.LastInstanceID = "i-a" }
	g.Expect(Next(given(takenBack, saved)).Tags.Remove).To(ContainElement(v1alpha1.TagLastInstance))
}

func TestAMarkSaysWhetherAClaimsTimeIsUp(t *testing.T) {
	for freeFor, want := range map[time.Duration]string{time.Hour: "voip/sip", 25 * time.Hour: "voip/sip/expired"} {
		step := Next(given(undoable, servingMember, func(in *Input) {
			in.ReleaseAfter, in.Object.Spec.NodeName = 24*time.Hour, ""
			in.Object.Spec.ClaimRef = &v1alpha1.ClaimReference{Namespace: "voip", Name: "sip"}
			in.Object.Annotations[v1alpha1.AnnotationFreeSince] = start.Add(-freeFor).Format(time.RFC3339)
		}))
		NewWithT(t).Expect(step.Tags.Set).To(HaveKeyWithValue(v1alpha1.TagClaim, want))
	}
}

func TestADNSRecordHoldsAMarkBackOnlyWhileNobodyWaits(t *testing.T) {
	g := NewWithT(t)
	published := all(undoable, func(in *Input) { in.Published.Endpoint = "default/externalip-sip" })
	overdue := func(in *Input) { in.Now = start.Add(in.Timing.Resync) }
	askedBack := func(in *Input) { in.Object.Annotations[v1alpha1.AnnotationWantedBack] = "true" }
	g.Expect(Next(given(published))).To(And(HaveField("Action", Wait), HaveField("Object.Status.Blocked", false)))
	g.Expect(Next(given(published, overdue))).To(And(HaveField("Action", Wait),
		HaveField("Object.Status.Blocked", true)))
	g.Expect(Next(given(published, askedBack)).Tags.Set).To(HaveKey(v1alpha1.TagReleaseDate))
	g.Expect(Next(given(published, askedBack, delayed(0))).Action).To(Equal(RemoveFinalizer))
}
