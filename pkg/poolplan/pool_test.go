package poolplan

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
)

const (
	pending   = v1alpha1.ReasonMemberPending
	exhausted = v1alpha1.ReasonPoolExhausted
	atMaximum = v1alpha1.ReasonPoolAtMaximum
)

func TestAPoolServesNodes(t *testing.T) {
	a, b := testNode("a"), testNode("b")
	older := v1alpha1.ExternalIPPool{Spec: poolSpec{NodeSelector: selectingRole("edge")}}
	older.Name = "older"
	runPool(t, []poolCase{
		{name: "does nothing at rest", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", boundTo("a")), testMember("p-2")},
			also:    And(HaveField("Total", int32(2)), HaveField("Associated", int32(1)), HaveField("Free", int32(1)))},
		{name: "allocates", nodes: []facts.Node{a}, writes: []string{"create p-1 on a"},
			waiting: reasons{"a": pending}},
		{name: "skips names that an object or an address has", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", usersOwn), testMember("p-2", usersOwn, objectLost)},
			writes:  []string{"create p-3 on a"}, waiting: reasons{"a": pending}},
		{name: "prefers the member that was in use last", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", freeFor(5*time.Minute)), testMember("p-2")},
			writes:  []string{"update p-2 on a"}, waiting: reasons{"a": pending}},
		{name: "prefers a member that is kept anyway", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1"), testMember("p-2", retained, freeFor(time.Hour))},
			writes:  []string{"update p-2 on a"}, waiting: reasons{"a": pending}},
		{name: "prefers the member that is on the node", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1"), testMember("p-2", attachedTo("a"))},
			writes:  []string{"update p-2 on a"}, waiting: reasons{"a": pending}},
		{name: "serves the oldest node first, up to the maximum", spec: poolSpec{MaxAddresses: new(int32(1))},
			nodes:  []facts.Node{testNode("a", func(n *facts.Node) { n.Created = now }), b},
			writes: []string{"create p-1 on b"}, waiting: reasons{"a": atMaximum, "b": pending}},
		{name: "does not use a lost member, another cluster's, or one bound by hand", nodes: []facts.Node{a},
			entries: []entry{
				testMember("p-1", addressLost), testMember("p-2", tagged(v1alpha1.TagCluster, "green")),
				testMember("p-3", attachedTo("elsewhere")),
			},
			writes: []string{"create p-4 on a"}, waiting: reasons{"a": pending}},
		{name: "serves no node that cannot or need not have an address",
			nodes: []facts.Node{
				testNode("a", unsupported), testNode("b", timedOut), testNode("c", draining),
				testNode("d", uninitialized), testNode("e"), testNode("f"),
			},
			entries: []entry{testMember("own", usersOwn, assignedTo("e")), edgeAddress("x", attachedTo("f"))},
			waiting: reasons{"d": v1alpha1.ReasonNodeUninitialized, "f": v1alpha1.ReasonNodeOccupied},
			notes:   []v1alpha1.Reason{v1alpha1.ReasonNodeTimedOut}},
		{name: "passes on a member's problem", nodes: []facts.Node{a},
			entries: []entry{blankMember("p-1", assignedTo("a"), failing(v1alpha1.ReasonQuotaExceeded))},
			waiting: reasons{"a": v1alpha1.ReasonQuotaExceeded},
			also:    HaveField("Waiting", ConsistOf(HaveField("Message", "ExternalIP p-1: the cause; the remedy")))},
		{name: "replaces a stalled member with a real address", nodes: []facts.Node{a},
			entries: []entry{blankMember("p-1", assignedTo("a"), failing(v1alpha1.ReasonQuotaExceeded)),
				testMember("p-2")},
			writes: []string{"update p-2 on a", "delete p-1"}, waiting: reasons{"a": pending}},
		{name: "replaces a member whose allocation hangs with a free one", nodes: []facts.Node{a},
			entries: []entry{blankMember("p-1", assignedTo("a"), allocationHangs), testMember("p-2")},
			writes:  []string{"update p-2 on a", "update p-1 free"}, waiting: reasons{"a": pending}},
		{name: "but with none that hangs too, and with no new one", nodes: []facts.Node{a},
			entries: []entry{blankMember("p-1", assignedTo("a"), allocationHangs), blankMember("p-2", allocationHangs)},
			waiting: reasons{"a": v1alpha1.ReasonOverdue}},
		{name: "gives such a member to no other node", nodes: []facts.Node{a},
			entries: []entry{blankMember("p-1", allocationHangs)},
			writes:  []string{"create p-2 on a"}, waiting: reasons{"a": pending}},
		{name: "leaves a node to an older pool", spec: poolSpec{NodeSelector: selectingRole("edge")},
			others: []v1alpha1.ExternalIPPool{older}, nodes: []facts.Node{testNode("a", labelled("role", "edge"))},
			notes: []v1alpha1.Reason{v1alpha1.ReasonPoolOverlap}},
		{name: "allocates nothing with an invalid spec", nodes: []facts.Node{a},
			given:   func(in *Input) { in.Invalid = errors.New("bad") },
			waiting: reasons{"a": v1alpha1.ReasonInvalidSpec}, faults: []v1alpha1.Reason{v1alpha1.ReasonInvalidSpec}},
		{name: "does nothing while it is paused", spec: poolSpec{Paused: true}, nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", boundTo("gone"))}, waiting: reasons{"a": v1alpha1.ReasonPaused}},
	})
}

func TestAPoolFreesAndShrinks(t *testing.T) {
	a := testNode("a")
	byoip := v1alpha1.MemberTemplate{}
	byoip.Spec.AWS = &v1alpha1.AWSOptions{PublicIPv4Pool: "ipv4pool-1"}
	runPool(t, []poolCase{
		{name: "frees the member of a node that is gone",
			entries: []entry{testMember("p-1", boundTo("a"))}, writes: []string{"update p-1 free"}},
		{name: "frees the member of a node that stops asking",
			nodes:   []facts.Node{testNode("a", labelled("role", "web"))},
			entries: []entry{testMember("p-1", boundTo("a"))}, writes: []string{"update p-1 free"}},
		{name: "frees a member that had not reached a node that timed out",
			nodes:   []facts.Node{testNode("a", timedOut)},
			entries: []entry{testMember("p-1", assignedTo("a"))}, writes: []string{"update p-1 free"},
			notes: []v1alpha1.Reason{v1alpha1.ReasonNodeTimedOut}},
		{name: "frees the second member of a node", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", assignedTo("a")), testMember("p-2", boundTo("a"))},
			writes:  []string{"update p-1 free"}},
		{name: "leaves a paused member alone", entries: []entry{testMember("p-1", boundTo("a"), paused)}},
		{name: "keeps an idle member for a while", entries: []entry{testMember("p-1")},
			also: rechecksIn(9 * time.Minute)},
		{name: "deletes an idle member, unless it is retained",
			entries: []entry{testMember("p-1", freeFor(time.Hour)), testMember("p-2", freeFor(time.Hour), retained)},
			writes:  []string{"delete p-1"}},
		{name: "keeps and creates spares", spec: poolSpec{SpareAddresses: 2},
			entries: []entry{testMember("p-1", freeFor(time.Hour))}, writes: []string{"create p-2 free"}},
		{name: "deletes a free blank member at once", entries: []entry{blankMember("p-1")},
			writes: []string{"delete p-1"}},
		{name: "replaces a blank member of an earlier template", spec: poolSpec{Template: byoip},
			nodes:   []facts.Node{a},
			entries: []entry{blankMember("p-1", assignedTo("a"))},
			writes:  []string{"create p-2 on a", "delete p-1"}, waiting: reasons{"a": pending}},
		{name: "deletes a blank member once it is closed", spec: poolSpec{Existing: edgeTags()}, nodes: []facts.Node{a},
			entries: []entry{blankMember("p-1", assignedTo("a"))},
			writes:  []string{"delete p-1"}, waiting: reasons{"a": exhausted}},
		{name: "deletes its members when it is deleted", given: deletingPool, nodes: []facts.Node{a, testNode("b")},
			entries: []entry{testMember("p-1", boundTo("a")), testMember("p-2", deleting)},
			writes:  []string{"delete p-1"}, waiting: reasons{"b": v1alpha1.ReasonDeleting}},
	})
}

func TestAPoolAppliesItsTemplate(t *testing.T) {
	reclaim := func(policy v1alpha1.ReclaimPolicy) poolSpec {
		return poolSpec{Template: v1alpha1.MemberTemplate{Spec: v1alpha1.AddressSpec{ReclaimPolicy: policy}}}
	}
	labels := poolSpec{Template: v1alpha1.MemberTemplate{
		Metadata: v1alpha1.MemberMetadata{Labels: map[string]string{"new": "1"}},
		Spec:     v1alpha1.AddressSpec{Tags: v1alpha1.Tags{"team": "voice"}},
	}}
	earlierTemplate := func(e *entry) {
		e.ip.Labels["old"], e.ip.Labels["users"] = "1", "1"
		e.ip.Annotations[v1alpha1.AnnotationTemplateKeys] = "label:old"
	}
	runPool(t, []poolCase{
		{name: "replaces its own labels and keeps the user's", spec: labels,
			entries: []entry{testMember("p-1", earlierTemplate)}, writes: []string{"update p-1 free"},
			also: And(
				writesField("Labels", map[string]string{v1alpha1.LabelPool: "p", "new": "1", "users": "1"}),
				writesField("Spec.Tags", labels.Template.Spec.Tags))},
		{name: "passes Retain to a member whose release is stuck", spec: reclaim(v1alpha1.ReclaimRetain),
			entries: []entry{testMember("p-1", deleting)}, writes: []string{"update p-1 free"},
			also: writesField("Spec.ReclaimPolicy", v1alpha1.ReclaimRetain)},
		{name: "retains a paused member that no longer matches when it is deleted",
			spec: reclaim(v1alpha1.ReclaimDelete), given: deletingPool,
			entries: []entry{testMember("p-1", adopted, paused)}, writes: []string{"update p-1 free"},
			also: writesField("Spec.ReclaimPolicy", v1alpha1.ReclaimRetain)},
	})
}

func TestAPoolAdopts(t *testing.T) {
	a, closed := testNode("a"), poolSpec{Existing: edgeTags()}
	takeOver := poolSpec{Existing: edgeTags()}
	takeOver.Existing.TakeOverFrom = "green"
	green := tagged(v1alpha1.TagCluster, "green")
	spent := func(e *entry) {
		e.ip.Spec.Existing.TakeOverFrom = "green"
		e.ip.Status.TakeOver = &v1alpha1.TakeOver{From: "green", Spent: true}
	}
	runPool(t, []poolCase{
		{name: "rebuilds a member from its tags", nodes: []facts.Node{a},
			entries: []entry{testMember("p-7", boundTo("a"), objectLost)},
			writes:  []string{"create p-7 on a with id-p-7"}, waiting: reasons{"a": pending},
			also: writesField("Spec.Existing", BeNil())},
		{name: "adopts free addresses and those on its nodes", spec: closed, nodes: []facts.Node{a},
			entries: []entry{edgeAddress("x"), edgeAddress("y", attachedTo("a")),
				edgeAddress("z", tagged("use", "web"))},
			writes: []string{"create p-1 on a with y", "create p-2 free with x"}, waiting: reasons{"a": pending}},
		{name: "says why it cannot have an address", spec: closed,
			entries: []entry{
				edgeAddress("w", attachedTo("other")), edgeAddress("x", green),
				edgeAddress("y", func(e *entry) { e.address.Unusable = "it is a carrier IP" }),
				edgeAddress("z", tagged(v1alpha1.TagCluster, "blue"), tagged(v1alpha1.TagName, "own")),
				blankMember("own", usersOwn), edgeAddress("busy", func(e *entry) { e.address.Busy = true }),
			},
			notes: []v1alpha1.Reason{
				v1alpha1.ReasonAssociatedElsewhere, v1alpha1.ReasonOwnedElsewhere,
				v1alpha1.ReasonAddressUnusable, v1alpha1.ReasonAddressInUse,
			}},
		{name: "says which listed addresses are missing or in use",
			spec: poolSpec{Existing: &v1alpha1.ExistingAddresses{
				Addresses: []v1alpha1.AddressRef{"no", "ip-own", "ip-x"},
			}},
			entries: []entry{testMember("own", usersOwn), edgeAddress("x")}, writes: []string{"create p-1 free with x"},
			notes: []v1alpha1.Reason{v1alpha1.ReasonAddressNotFound, v1alpha1.ReasonAddressInUse}},
		{name: "retains a free member that no longer matches before it deletes it", spec: closed,
			entries: []entry{
				testMember("p-1", adopted, tagged("use", "web")),
				testMember("p-2", adopted, tagged("use", "web"), retained),
			},
			writes: []string{"update p-1 free", "delete p-2"}},
		{name: "takes over one address for each node, unbound ones first", spec: takeOver, nodes: []facts.Node{a},
			entries: []entry{edgeAddress("x", green, attachedTo("other")), edgeAddress("y", green)},
			writes:  []string{"create p-1 on a with y"}, waiting: reasons{"a": pending},
			also: writesField("Spec.Existing.TakeOverFrom", v1alpha1.ClusterID("green"))},
		{name: "takes a member's address back", spec: takeOver, nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", adopted, green)},
			writes:  []string{"update p-1 on a"}, waiting: reasons{"a": pending}},
		{name: "does not take it back twice", spec: takeOver, nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", adopted, green, spent)}, waiting: reasons{"a": exhausted}},
	})
}

func TestAPoolHandsOver(t *testing.T) {
	full := func(handover v1alpha1.Handover) poolSpec {
		return poolSpec{MaxAddresses: new(int32(1)), Handover: handover}
	}
	whenDrained := full(v1alpha1.Handover{Policy: v1alpha1.HandoverWhenDrained})
	whenDraining := full(v1alpha1.Handover{Policy: v1alpha1.HandoverWhenDraining})
	whenUnready := full(v1alpha1.Handover{NotReadyAfter: after(5 * time.Minute)})
	b, onA := testNode("b"), []entry{testMember("p-1", boundTo("a"))}
	replacing, down := []facts.Node{testNode("a", draining), b}, testNode("a", served, unreadyFor(time.Hour))
	justBound := func(e *entry) { e.ip.Status.Binding.Since = &metav1.MicroTime{Time: ago(time.Minute)} }
	runPool(t, []poolCase{
		{name: "not by default", spec: full(v1alpha1.Handover{}), nodes: replacing, entries: onA,
			waiting: reasons{"b": atMaximum}},
		{name: "from a draining node", spec: whenDraining, nodes: replacing, entries: onA,
			writes: []string{"update p-1 on b"}, waiting: reasons{"b": pending}},
		{name: "not while nobody waits", spec: whenDraining, nodes: replacing[:1], entries: onA},
		{name: "not before the pods are known", spec: whenDrained, nodes: replacing, entries: onA,
			waiting: reasons{"b": atMaximum}, also: HaveField("Draining", ConsistOf("a"))},
		{name: "from a drained node", spec: whenDrained, nodes: replacing, entries: onA,
			given:  func(in *Input) { in.Drained = sets.New("a") },
			writes: []string{"update p-1 on b"}, waiting: reasons{"b": pending}},
		{name: "from an unready node", spec: whenUnready, nodes: []facts.Node{down, b}, entries: onA,
			writes: []string{"update p-1 on b"}, waiting: reasons{"b": pending}},
		{name: "counting from binding at the earliest", spec: whenUnready, nodes: []facts.Node{down, b},
			entries: []entry{testMember("p-1", boundTo("a"), justBound)},
			waiting: reasons{"b": atMaximum}, also: rechecksIn(4 * time.Minute)},
		{name: "counting from the end of an outage of all nodes", spec: whenUnready, entries: onA,
			nodes:   []facts.Node{down, testNode("b", readyFor(time.Minute))},
			waiting: reasons{"b": atMaximum}, also: rechecksIn(4 * time.Minute)},
		{name: "and the unready node then does not wait", spec: whenUnready, nodes: []facts.Node{down, b},
			entries: []entry{testMember("p-1", boundTo("b"))}},
		{name: "and a node that has just turned unready waits for now", spec: whenUnready,
			nodes:   []facts.Node{testNode("a", served, unreadyFor(time.Minute)), b},
			entries: []entry{testMember("p-1", boundTo("b"))},
			waiting: reasons{"a": atMaximum}, also: rechecksIn(4 * time.Minute)},
	})
}
