package poolplan

import (
	"maps"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/facts"
)

// markedAddress returns the address of a member that has gone. node is the one that it was serving, or "".
func markedAddress(name, node string, changes ...func(*entry)) entry {
	e := testMember(name, tagged(v1alpha1.TagReclaim, "Delete"))
	mark := ownership.NewMark(now, time.Hour)
	if node != "" {
		mark.LastInstance = "i-" + node
	}
	maps.Copy(e.address.Tags, mark.Tags())
	return changed(e, append(changes, objectLost))
}

func deletingWithDelay(e *entry) {
	deleting(e)
	e.ip.Finalizers = []string{v1alpha1.Finalizer}
	e.ip.Spec.ReleaseAfter = &v1alpha1.Duration{Duration: metav1.Duration{Duration: time.Hour}}
}

var withdrawing = notReady(v1alpha1.ReasonDNSWithdrawing)

func TestAPoolReusesItsMarkedAddresses(t *testing.T) {
	a, b := testNode("a"), testNode("b")
	retaining, delaying := poolSpec{}, poolSpec{}
	retaining.Template.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain
	delaying.Template.Spec.ReleaseAfter = &v1alpha1.Duration{Duration: metav1.Duration{Duration: time.Hour}}
	runPool(t, []poolCase{
		{name: "copies the template's delay", spec: delaying, entries: []entry{testMember("p-1")},
			writes: []string{"update p-1 free"},
			also:   writesField("Spec.ReleaseAfter", delaying.Template.Spec.ReleaseAfter)},
		{name: "leaves one that it does not need", entries: []entry{markedAddress("p-1", "a")}},
		{name: "gives each node its own, before a free member", nodes: []facts.Node{a, b},
			entries: []entry{markedAddress("p-1", "b"), markedAddress("p-2", "a"), testMember("p-3")},
			writes:  []string{"create p-2 on a with id-p-2", "create p-1 on b with id-p-1"},
			waiting: reasons{"a": pending, "b": pending}},
		{name: "even a cordoned node", nodes: []facts.Node{testNode("a", func(n *facts.Node) { n.Draining = true })},
			entries: []entry{markedAddress("p-1", "a")}, writes: []string{"create p-1 on a with id-p-1"}},
		{name: "gives another node one that is kept for no instance", nodes: []facts.Node{a},
			entries: []entry{markedAddress("p-1", "b"), markedAddress("p-2", "")},
			writes:  []string{"create p-2 on a with id-p-2"}, waiting: reasons{"a": pending},
			also: writesField("Annotations", Not(HaveKey(v1alpha1.AnnotationAddressID)))},
		{name: "but a free member first", nodes: []facts.Node{a},
			entries: []entry{markedAddress("p-1", ""), testMember("p-2")},
			writes:  []string{"update p-2 on a"}, waiting: reasons{"a": pending}},
		{name: "as spares", spec: poolSpec{SpareAddresses: 2}, entries: []entry{markedAddress("p-1", "")},
			writes: []string{"create p-1 free with id-p-1", "create p-2 free"}},
		{name: "up to the maximum", spec: poolSpec{MaxAddresses: new(int32(1))}, nodes: []facts.Node{a, b},
			entries: []entry{markedAddress("p-1", "a"), markedAddress("p-2", "b")},
			writes:  []string{"create p-1 on a with id-p-1"}, waiting: reasons{"a": pending, "b": atMaximum}},
		{name: "not one whose release has begun", nodes: []facts.Node{a},
			entries: []entry{markedAddress("p-1", "a", func(e *entry) { e.address.Busy = true })},
			writes:  []string{"create p-2 on a"}, waiting: reasons{"a": pending}},
		{name: "not another pool's", nodes: []facts.Node{a},
			entries: []entry{markedAddress("q-1", "a", tagged(v1alpha1.TagPool, "q"))},
			writes:  []string{"create p-1 on a"}, waiting: reasons{"a": pending}},
		{name: "an adopted one, before it adopts more", nodes: []facts.Node{a},
			spec:    poolSpec{Existing: edgeTags(), MaxAddresses: new(int32(1))},
			entries: []entry{edgeAddress("another"), markedAddress("p-1", "a", adopted)},
			writes:  []string{"create p-1 on a with id-p-1"}, waiting: reasons{"a": pending}},
		{name: "does not adopt again what it has shrunk away", spec: poolSpec{Existing: edgeTags()},
			entries: []entry{markedAddress("p-1", "", adopted)}},
		{name: "not an adopted one that it no longer selects", nodes: []facts.Node{a},
			entries: []entry{markedAddress("p-1", "a", adopted)},
			writes:  []string{"create p-2 on a"}, waiting: reasons{"a": pending}},
		{name: "all of them once it retains", spec: retaining, entries: []entry{markedAddress("p-1", "")},
			writes: []string{"create p-1 free with id-p-1"}},
		{name: "one that was bound by hand", nodes: []facts.Node{a},
			entries: []entry{markedAddress("p-1", "", attachedTo("a"))},
			writes:  []string{"create p-1 on a with id-p-1"}, waiting: reasons{"a": pending}},
	})
}

func TestAPoolWaitsForAnAddressThatIsBeingMarked(t *testing.T) {
	a, b := testNode("a"), testNode("b")
	denied := failing(v1alpha1.ReasonPermissionDenied)
	runPool(t, []poolCase{
		{name: "a node waits for its own", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", assignedTo("a"), deletingWithDelay), testMember("p-2")},
			waiting: reasons{"a": pending}},
		{name: "by the operator's default too", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", assignedTo("a"), deletingWithDelay, func(e *entry) {
				e.ip.Spec.ReleaseAfter = nil
			})},
			given: func(in *Input) { in.ReleaseAfter = time.Hour }, waiting: reasons{"a": pending}},
		{name: "which no other node waits for", nodes: []facts.Node{a, b},
			entries: []entry{testMember("p-1", boundTo("b"), deletingWithDelay)},
			writes:  []string{"create p-2 on a"}, waiting: reasons{"a": pending}},
		{name: "one node waits for one that was free", nodes: []facts.Node{a, b},
			entries: []entry{testMember("p-1", deletingWithDelay)},
			writes:  []string{"create p-2 on b"}, waiting: reasons{"a": pending, "b": pending}},
		{name: "and so does a spare", spec: poolSpec{SpareAddresses: 1},
			entries: []entry{testMember("p-1", deletingWithDelay)}},
		{name: "and one claim", spec: servingClaims(), given: withClaims("voip/a", "voip/b"),
			entries: []entry{testMember("p-1", deletingWithDelay)}, writes: []string{"create p-2 free"},
			also: And(givesTo("voip/b"), tells(pending, pending))},
		{name: "which keeps its place in its namespace", spec: servingClaims(1), given: withClaims("voip/a", "voip/b"),
			entries: []entry{testMember("p-1", deletingWithDelay)},
			also:    tells(pending, v1alpha1.ReasonNamespaceAtMaximum)},
		{name: "but no claim that could not use it", spec: servingClaims(),
			given:   both(withClaims("voip/sip"), func(in *Input) { in.Claims.Locations = sets.New("here") }),
			entries: []entry{testMember("p-1", deletingWithDelay, func(e *entry) { e.address.Location = "there" })},
			writes:  []string{"create p-2 free"}},
		{name: "also for one whose claim has been gone for the idle timeout", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", keptForClaim("voip/sip"), freeFor(time.Hour), deletingWithDelay)},
			waiting: reasons{"a": pending}},
		{name: "not for one that is still kept for its claim", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", keptForClaim("voip/sip"), freeFor(time.Second), deletingWithDelay)},
			writes:  []string{"create p-2 on a"}, waiting: reasons{"a": pending}},
		{name: "while its DNS record is withdrawn", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", deletingWithDelay, withdrawing)},
			waiting: reasons{"a": pending}},
		{name: "but not for ever", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", deletingWithDelay, withdrawing, blocked)},
			writes:  []string{"create p-2 on a"}, waiting: reasons{"a": pending}},
		{name: "not if its mark is refused", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", deletingWithDelay, denied)},
			writes:  []string{"create p-2 on a"}, waiting: reasons{"a": pending}},
		{name: "a node asks for its own back then", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", assignedTo("a"), deletingWithDelay, denied)},
			writes:  []string{"update p-1 on a"}, waiting: reasons{"a": pending},
			also: writesField("Annotations", HaveKey(v1alpha1.AnnotationWantedBack))},
		{name: "not for a paused member", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", assignedTo("a"), deletingWithDelay, paused)},
			writes:  []string{"create p-2 on a"}, waiting: reasons{"a": pending}},
	})
}
