package poolplan

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

const day = 24 * time.Hour

func releasingAfterADay(in *Input) { in.ReleaseAfter = day }

func lastOn(node string) func(*entry) {
	return func(e *entry) { e.ip.Status.LastInstanceID = "i-" + node }
}

func saying(field string, parts ...string) types.GomegaMatcher {
	var all []types.GomegaMatcher
	for _, part := range parts {
		all = append(all, ContainSubstring(part))
	}
	return HaveField(field, ContainElement(HaveField("Problem.Message", And(all...))))
}

func TestANodeWaitsForItsOwnAddress(t *testing.T) {
	a, b := testNode("a"), testNode("b")
	// takenBack is a member for a marked address that has recorded nothing yet.
	takenBack := func(e *entry) {
		e.address.Tags[v1alpha1.TagReclaim] = "Delete"
		e.ip.Spec.Existing, e.ip.Status = &v1alpha1.ExistingAddress{Address: "id-p-1"}, v1alpha1.ExternalIPStatus{}
		delete(e.ip.Annotations, v1alpha1.AnnotationAddressID)
	}
	open := poolSpec{Existing: edgeTags()}
	open.Existing.AllowAllocation = true
	runPool(t, []poolCase{
		{name: "whose member was deleted again before it had a status", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", assignedTo("a"), takenBack, deletingWithDelay),
				markedAddress("p-2", "b")},
			waiting: reasons{"a": pending}},
		{name: "whose member was free when it was deleted", nodes: []facts.Node{a, b},
			entries: []entry{testMember("p-1", lastOn("b"), deletingWithDelay), testMember("p-2")},
			writes:  []string{"update p-2 on a"}, waiting: reasons{"a": pending, "b": pending}},
		{name: "and takes no other meanwhile", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", lastOn("a"), deletingWithDelay), testMember("p-2")},
			waiting: reasons{"a": pending}},
		{name: "that is retained", spec: open, nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", adopted, assignedTo("a"), deletingWithDelay)},
			waiting: reasons{"a": pending}},
		{name: "that was taken back as a spare", nodes: []facts.Node{a, b},
			entries: []entry{testMember("p-1", tagged(v1alpha1.TagLastInstance, "i-b")),
				testMember("p-2", lastOn("c"))},
			writes: []string{"update p-2 on a", "update p-1 on b"}, waiting: reasons{"a": pending, "b": pending}},
		{name: "also while the cloud refuses every binding", nodes: []facts.Node{a, b},
			given: func(in *Input) {
				denied := problems.Because(v1alpha1.ReasonPermissionDenied, "no")
				in.Instances = map[string]InstanceCheck{
					"i-a": {Refusal: denied, Refusals: 1, RefusedAt: now, RefusedAddressID: "id-p-1"},
					"i-b": {Refusal: denied, Refusals: 1, RefusedAt: now, RefusedAddressID: "id-p-2"},
				}
			},
			entries: []entry{testMember("p-1", lastOn("a")), testMember("p-2", lastOn("b"))},
			writes:  []string{"update p-1 on a", "update p-2 on b"},
			waiting: reasons{"a": v1alpha1.ReasonPermissionDenied, "b": v1alpha1.ReasonPermissionDenied}},
		{name: "but not behind a DNS record that stays", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", assignedTo("a"), deletingWithDelay, withdrawing, blocked)},
			writes:  []string{"update p-1 on a"}, waiting: reasons{"a": pending},
			also: writesField("Annotations", HaveKey(v1alpha1.AnnotationWantedBack))},
		{name: "nor for an unbinding that hangs", nodes: []facts.Node{a},
			entries: []entry{
				testMember("p-1", assignedTo("a"), deletingWithDelay, blocked,
					func(e *entry) { e.address.Busy = true }),
			},
			writes: []string{"create p-2 on a"}, waiting: reasons{"a": pending}},
	})
}

func TestAMarkedAddressComesBeforeAnAllocation(t *testing.T) {
	a, marked := []facts.Node{testNode("a")}, markedAddress("p-2", "")
	overQuota := failing(v1alpha1.ReasonQuotaExceeded)
	runPool(t, []poolCase{
		{name: "for a node, in place of a member that has no address yet", nodes: a,
			entries: []entry{blankMember("p-1"), marked},
			writes:  []string{"create p-2 on a with id-p-2", "delete p-1"}, waiting: reasons{"a": pending}},
		{name: "for a node whose stalled member fills the pool", spec: poolSpec{MaxAddresses: new(int32(1))}, nodes: a,
			entries: []entry{blankMember("p-1", assignedTo("a"), overQuota), marked},
			writes:  []string{"delete p-1"}, waiting: reasons{"a": pending}},
		{name: "for a claim whose member is stalled", spec: servingClaims(), given: withClaims("voip/sip"),
			entries: []entry{blankMember("p-1", claimedBy("voip/sip"), overQuota), marked},
			writes:  []string{"create p-2 free with id-p-2", "delete p-1"}},
		{name: "for a spare that is stalled", spec: poolSpec{SpareAddresses: 1},
			entries: []entry{blankMember("p-1", overQuota), marked},
			writes:  []string{"delete p-1", "create p-2 free with id-p-2"}},
	})
}

func TestAnAddressIsKeptForItsClaim(t *testing.T) {
	full := servingClaims()
	full.MaxAddresses = new(int32(1))
	keptFor := func(d time.Duration) []entry { return []entry{testMember("p-1", keptForClaim("voip/sip"), freeFor(d))} }
	kept, until := keptFor(time.Hour), now.Add(23*time.Hour).Format(time.RFC3339)
	const release = "kubectl externalip release ip-p-1"
	singleUse := func(e *entry) { e.ip.Spec.ClaimRef.SingleUse = true }
	runPool(t, []poolCase{
		{name: "for releaseAfter, if that is longer than idleTimeout", given: releasingAfterADay, entries: kept,
			also: rechecksIn(23 * time.Hour)},
		{name: "and no longer", given: releasingAfterADay, entries: keptFor(day), writes: []string{"delete p-1"}},
		{name: "from a node, even in a full pool", spec: full, given: releasingAfterADay, entries: kept,
			nodes: []facts.Node{testNode("a")}, waiting: reasons{"a": atMaximum},
			also: saying("Waiting", "keeps ip-p-1 for a deleted claim until "+until, release)},
		{name: "from another team, which is not told whose it is", spec: full, entries: kept,
			given: both(releasingAfterADay, withClaims("web/shop")), faults: []v1alpha1.Reason{atMaximum},
			also: And(tells(atMaximum), saying("Claims", until, release), Not(saying("Claims", "voip")))},
		{name: "from another claim of a namespace at its maximum", spec: servingClaims(1), entries: kept,
			given: both(releasingAfterADay, withClaims("voip/other")),
			also:  And(tells(v1alpha1.ReasonNamespaceAtMaximum), saying("Claims", until, release, "spec.address"))},
		{name: "from a node that the quota leaves without one", given: releasingAfterADay,
			entries: append(keptFor(time.Hour),
				blankMember("p-2", assignedTo("a"), failing(v1alpha1.ReasonQuotaExceeded))),
			nodes: []facts.Node{testNode("a")}, waiting: reasons{"a": v1alpha1.ReasonQuotaExceeded},
			also: saying("Waiting", release)},
		{name: "from spares and nodes that would take its room while it is marked", given: releasingAfterADay,
			spec:    poolSpec{MaxAddresses: new(int32(1)), SpareAddresses: 1},
			entries: []entry{testMember("p-1", keptForClaim("voip/sip"), onlyMarked)},
			nodes:   []facts.Node{testNode("a")}, waiting: reasons{"a": atMaximum}, also: saying("Waiting", release)},
		{name: "which takes that room", spec: full, given: both(releasingAfterADay, withClaims("voip/sip")),
			entries: []entry{testMember("p-1", keptForClaim("voip/sip"), onlyMarked)},
			writes:  []string{"create p-1 free with id-p-1"}},
		{name: "that is for a single use, while its pod runs", spec: full,
			given: func(in *Input) { in.Claims.Returning = sets.New[k8stypes.UID]("voip/job") },
			nodes: []facts.Node{testNode("a")}, waiting: reasons{"a": atMaximum},
			entries: []entry{testMember("p-1", claimedBy("voip/job"), singleUse)}},
		{name: "without the claim's labels", spec: servingClaims(), writes: []string{"update p-1 free"},
			entries: []entry{testMember("p-1", claimedBy("voip/sip"))},
			also:    writesField("Labels", map[string]string{v1alpha1.LabelPool: "p"})},
		{name: "unless the claim is for a single use", spec: servingClaims(), writes: []string{"create p-1 free"},
			given: both(withClaims("voip/job"), func(in *Input) {
				in.Claims.Items[0].Annotations = map[string]string{v1alpha1.AnnotationSingleUse: "true"}
			}),
			also: And(writesField("Spec.ClaimRef.SingleUse", true), writesField("Labels", map[string]string{
				v1alpha1.LabelPool: "p", v1alpha1.LabelClaimNamespace: "voip", v1alpha1.LabelClaimName: "job",
			}))},
		{name: "or its member has been restored ahead of it", spec: servingClaims(), given: awaitingRestores,
			entries: []entry{testMember("p-1", claimedBy("voip/job"), singleUse, func(e *entry) {
				e.ip.Status = v1alpha1.ExternalIPStatus{}
			})}},
		{name: "and has been looked at since", spec: servingClaims(), given: awaitingRestores,
			entries: []entry{testMember("p-1", claimedBy("voip/job"), singleUse, restoredAgo(time.Minute))},
			also:    rechecksIn(14 * time.Minute)},
		{name: "whatever the template says by now", spec: servingClaims(),
			given: both(awaitingRestores, func(in *Input) {
				in.Pool.Spec.Template.Spec.Tags = map[string]string{"team": "voice"}
			}),
			entries: []entry{testMember("p-1", claimedBy("voip/job"), singleUse, restoredAgo(time.Minute))}},
		{name: "but not for ever", spec: servingClaims(), given: awaitingRestores, writes: []string{"update p-1 free"},
			entries: []entry{testMember("p-1", claimedBy("voip/job"), singleUse, restoredAgo(time.Hour))},
			also:    writesField("Spec.ClaimRef", BeNil())},
		{name: "or together with it", spec: servingClaims(), writes: []string{"update p-1 free"},
			given:   both(withClaims("voip/job"), func(in *Input) { in.Claims.Items[0].UID = "restored" }),
			entries: []entry{testMember("p-1", claimedBy("voip/job"), singleUse), testMember("p-2")},
			also:    givesTo("restored")},
		{name: "whose address the next claim waits for", spec: servingClaims(), given: withClaims("web/next"),
			entries: []entry{
				testMember("p-1", claimedBy("voip/job"), singleUse, followedTo("a"),
					notReady(v1alpha1.ReasonNoEligiblePod)),
			},
			writes: []string{"update p-1 free"},
			also:   And(tells(pending), writesField("Spec.ClaimRef", BeNil()))},
	})
}

func TestSlipsWithANodesLabels(t *testing.T) {
	edge := poolSpec{NodeSelector: selectingRole("edge")}
	lenient := poolSpec{NodeSelector: selectingRole("edge"), SelectorOnly: new(false)}
	picky := v1alpha1.ExternalIPPool{ObjectMeta: metav1.ObjectMeta{Name: "q"}, Spec: edge}
	namesQ, onA := []facts.Node{testNode("a", labelled(v1alpha1.LabelPool, "q"))}, testMember("p-1", boundTo("a"))
	runPool(t, []poolCase{
		{name: "a pool with a selector admits no node by its label", spec: edge, nodes: []facts.Node{testNode("a")},
			notes: []v1alpha1.Reason{v1alpha1.ReasonNodeNotSelected}},
		{name: "unless it says so", spec: lenient, nodes: []facts.Node{testNode("a")},
			writes: []string{"create p-1 on a"}, waiting: reasons{"a": pending}},
		{name: "a node that names no pool keeps its address", nodes: namesQ, entries: []entry{onA},
			notes: []v1alpha1.Reason{v1alpha1.ReasonPoolNotFound}},
		{name: "as does one that names a pool which refuses it", nodes: namesQ, entries: []entry{onA},
			others: []v1alpha1.ExternalIPPool{picky}, notes: []v1alpha1.Reason{v1alpha1.ReasonNodeNotSelected}},
		{name: "but not a member that has not reached it", nodes: namesQ,
			entries: []entry{testMember("p-1", assignedTo("a"))}, writes: []string{"update p-1 free"}},
	})
}

func TestHandoversGoOneAtATime(t *testing.T) {
	spec := poolSpec{MaxAddresses: new(int32(2)), Handover: v1alpha1.Handover{Policy: v1alpha1.HandoverWhenDraining}}
	unlimited := spec
	unlimited.Handover.MaxConcurrent = new(int32(0))
	nodes := []facts.Node{testNode("a", draining), testNode("b", draining), testNode("x"), testNode("y")}
	held := []entry{testMember("p-1", boundTo("a")), testMember("p-2", boundTo("b"))}
	runPool(t, []poolCase{
		{name: "by default", spec: spec, nodes: nodes, entries: held, writes: []string{"update p-1 on x"},
			waiting: reasons{"x": pending, "y": v1alpha1.ReasonHandoverLimited}},
		{name: "but not with a limit of 0", spec: unlimited, nodes: nodes, entries: held,
			writes: []string{"update p-1 on x", "update p-2 on y"}, waiting: reasons{"x": pending, "y": pending}},
	})
}

func TestAStoppedNode(t *testing.T) {
	stopped := testNode("a", func(n *facts.Node) { n.Stopped, n.Ready = true, false })
	one, both := poolSpec{MaxAddresses: new(int32(1))}, []facts.Node{stopped, testNode("b")}
	runPool(t, []poolCase{
		{name: "gets no address", spec: one, nodes: both, entries: []entry{testMember("p-1")},
			writes: []string{"update p-1 on b"}, waiting: reasons{"b": pending}},
		{name: "keeps the one that it has", nodes: both, entries: []entry{testMember("p-1", boundTo("a"))},
			writes: []string{"create p-2 on b"}, waiting: reasons{"b": pending}},
		{name: "unless the pool has no other for a running node", spec: one, nodes: both,
			entries: []entry{testMember("p-1", boundTo("a"))},
			writes:  []string{"update p-1 on b"}, waiting: reasons{"b": pending}},
	})
}

func awaitingRestores(in *Input) { in.Claims.Restore = 15 * time.Minute }

func restoredAgo(age time.Duration) func(*entry) {
	return func(e *entry) { e.ip.Status.RestoredAt = &metav1.MicroTime{Time: now.Add(-age)} }
}

func TestABindingThatHangsHoldsUpOnlyItsOwnInstance(t *testing.T) {
	hangsOnA := func(e *entry) {
		e.address.Busy, e.ip.Status.Blocked = true, true
		e.ip.Status.Wait = &v1alpha1.Wait{For: v1alpha1.WaitBinding, Overdue: true}
		e.ip.Status.Binding = &v1alpha1.Binding{
			NodeName: "a", InstanceID: "i-a", Phase: v1alpha1.BindingRequested, Since: &metav1.MicroTime{Time: now},
		}
	}
	for node, writes := range map[string]int{"a": 0, "b": 2} {
		in := poolCase{
			nodes: []facts.Node{testNode(node)}, entries: []entry{testMember("p-1", assignedTo(node), hangsOnA)},
		}.input()
		NewWithT(t).Expect(Make(in).Writes).To(HaveLen(writes), node)
	}
}

func TestANamespaceHasALimitByDefault(t *testing.T) {
	var keys []string
	for n := range 5001 {
		keys = append(keys, fmt.Sprintf("voip/%04d", n))
	}
	reports := Make(poolCase{spec: servingClaims(), given: withClaims(keys...)}.input()).Claims
	NewWithT(t).Expect(reports[4999:]).To(HaveExactElements(
		HaveField("Problem.Reason", v1alpha1.ReasonMemberPending),
		HaveField("Problem.Reason", v1alpha1.ReasonNamespaceAtMaximum)))
}
