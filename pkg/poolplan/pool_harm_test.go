package poolplan

import (
	"errors"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

func annotated(key, value string) func(*entry) {
	return func(e *entry) { e.ip.Annotations[key] = value }
}

func cameFrom(node string) func(*entry) {
	return func(e *entry) {
		e.ip.Status.Move = &v1alpha1.Move{From: v1alpha1.Place{NodeName: node, InstanceID: "i-" + node}}
	}
}

func advises(remedy string) types.GomegaMatcher {
	return HaveField("Waiting", ContainElement(HaveField("Remedy()", remedy)))
}

func TestAPoolWhoseSelectorIsEdited(t *testing.T) {
	edge, typo := poolSpec{NodeSelector: selectingRole("edge")}, poolSpec{NodeSelector: selectingRole("egde")}
	a := testNode("a", labelled("role", "edge"))
	onA := []entry{testMember("p-1", boundTo("a"), annotated(v1alpha1.AnnotationSelectedBy, "role=edge"))}
	freed := []string{"update p-1 free"}
	notYetServed := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: v1alpha1.LabelAddress, Operator: metav1.LabelSelectorOpDoesNotExist},
	}}
	runPool(t, []poolCase{
		{name: "records the selector that a node matches", spec: edge, nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", boundTo("a"))}, writes: []string{"update p-1 on a"},
			also: writesField("Annotations", HaveKeyWithValue(v1alpha1.AnnotationSelectedBy, "role=edge"))},
		{name: "frees nothing while no node matches", spec: typo, nodes: []facts.Node{a}, entries: onA,
			faults: []v1alpha1.Reason{v1alpha1.ReasonNoNodeMatches}},
		{name: "frees the rest once a node matches", spec: typo, entries: onA, writes: freed,
			nodes: []facts.Node{a, testNode("b", labelled("role", "egde"), draining)},
			also:  writesField("Annotations", Not(HaveKey(v1alpha1.AnnotationSelectedBy)))},
		{name: "frees them when the selector is removed", nodes: []facts.Node{a}, entries: onA, writes: freed},
		{name: "frees the member of a deleted Node", spec: typo, entries: onA, writes: freed},
		{name: "frees the last node when that loses its label", spec: edge, entries: onA, writes: freed,
			nodes: []facts.Node{testNode("a", labelled("role", "web"))}},
		{name: "frees a node that names another pool", spec: typo, entries: onA, writes: freed,
			others: []v1alpha1.ExternalIPPool{{ObjectMeta: metav1.ObjectMeta{Name: "q"}}},
			nodes: []facts.Node{testNode("a",
				func(n *facts.Node) { n.Labels["role"], n.Labels[v1alpha1.LabelPool] = "edge", "q" })}},
		{name: "is stable if it selects nodes without an address", spec: poolSpec{NodeSelector: notYetServed},
			nodes:   []facts.Node{testNode("a", labelled(v1alpha1.LabelAddress, "ip-p-1"))},
			entries: []entry{testMember("p-1", boundTo("a"), annotated(v1alpha1.AnnotationSelectedBy, ""))}},
		{name: "changes no node while it is invalid", spec: poolSpec{NodeSelector: selectingRole("edge ")},
			given: func(in *Input) { in.Invalid = errors.New("bad") }, nodes: []facts.Node{a, testNode("b")},
			entries: append([]entry{testMember("p-2", freeFor(time.Hour)), testMember("p-3", boundTo("gone"))}, onA...),
			waiting: reasons{"b": v1alpha1.ReasonInvalidSpec}, faults: []v1alpha1.Reason{v1alpha1.ReasonInvalidSpec}},
	})
}

func checks(byNode map[string]InstanceCheck) func(*Input) {
	return func(in *Input) {
		in.Instances = map[string]InstanceCheck{}
		for node, check := range byNode {
			in.Instances["i-"+node] = check
		}
	}
}

func checked(node string, check InstanceCheck) func(*Input) {
	return checks(map[string]InstanceCheck{node: check})
}

// refusedAgo is an instance that has long been refusing.
func refusedAgo(d time.Duration) InstanceCheck { return refusedTimes(10, d) }

func refusedTimes(times int, d time.Duration) InstanceCheck {
	return InstanceCheck{
		Refusal: problems.Because(rejected, "no gateway"), Refusals: times, RefusedAddressID: "id-p-1",
		RefusedAt: ago(d), RetryAt: ago(d).Add(time.Minute),
	}
}

const (
	rejected   = v1alpha1.ReasonCloudRejected
	noInstance = v1alpha1.ReasonInstanceNotFound
)

var (
	unread = InstanceCheck{Unread: true}
	ended  = InstanceCheck{Unfit: problems.Because(noInstance, "no such instance")}
)

func TestANodeThatCannotTakeAnAddress(t *testing.T) {
	a, b := testNode("a"), testNode("b")
	one, trialDue := poolSpec{MaxAddresses: new(int32(1))}, checked("a", refusedAgo(5*time.Minute))
	idleSince := func(d time.Duration) types.GomegaMatcher {
		since := ago(d).Format(time.RFC3339Nano)
		return writesField("Annotations", HaveKeyWithValue(v1alpha1.AnnotationFreeSince, since))
	}
	runPool(t, []poolCase{
		{name: "is read before an allocation", nodes: []facts.Node{a}, given: checked("a", unread),
			waiting: reasons{"a": pending}, also: HaveField("Unread", ConsistOf("i-a"))},
		{name: "says why it cannot be read", nodes: []facts.Node{a},
			given: checked("a",
				InstanceCheck{Unread: true, ReadFailure: problems.Because(v1alpha1.ReasonPermissionDenied, "no")}),
			waiting: reasons{"a": v1alpha1.ReasonPermissionDenied}},
		{name: "is not read for a free member", nodes: []facts.Node{a}, given: checked("a", unread),
			entries: []entry{testMember("p-1")}, writes: []string{"update p-1 on a"},
			waiting: reasons{"a": pending}, also: HaveField("Unread", BeEmpty())},
		{name: "is not read while there is nothing for it", spec: one, nodes: []facts.Node{a, b},
			given:   checked("a", unread),
			entries: []entry{testMember("p-1", boundTo("b"))},
			waiting: reasons{"a": atMaximum}, also: HaveField("Unread", BeEmpty())},
		{name: "causes no allocation", nodes: []facts.Node{a, b}, given: checked("a", ended),
			writes: []string{"create p-1 on b"}, waiting: reasons{"a": noInstance, "b": pending}},
		{name: "gives its member to a good node", spec: one, nodes: []facts.Node{a, b}, given: checked("a", ended),
			entries: []entry{testMember("p-1", assignedTo("a"))},
			writes:  []string{"update p-1 on b"}, waiting: reasons{"a": noInstance, "b": pending}},
		{name: "keeps an address that is on it", nodes: []facts.Node{a}, given: checked("a", ended),
			entries: []entry{testMember("p-1", boundTo("a"))}},
		{name: "is untied until its retry", nodes: []facts.Node{a}, given: checked("a", refusedAgo(time.Second)),
			entries: []entry{testMember("p-1", assignedTo("a"))}, writes: []string{"update p-1 free"},
			waiting: reasons{"a": rejected}, also: And(idleSince(0), rechecksIn(59*time.Second))},
		{name: "comes after good nodes", nodes: []facts.Node{a, b}, given: trialDue,
			entries: []entry{testMember("p-1")},
			writes:  []string{"update p-1 on b"}, waiting: reasons{"a": rejected, "b": pending}},
		{name: "is tried with another address, whose idle time runs on", nodes: []facts.Node{a}, given: trialDue,
			entries: []entry{testMember("p-1"), testMember("p-2", freeFor(3*time.Minute))},
			writes:  []string{"update p-2 on a"}, waiting: reasons{"a": rejected}, also: idleSince(3 * time.Minute)},
		{name: "is tried with the same address for want of another", nodes: []facts.Node{a}, given: trialDue,
			entries: []entry{testMember("p-1")}, writes: []string{"update p-1 on a"}, waiting: reasons{"a": rejected}},
		{name: "does not restart the idle time by failing a trial", nodes: []facts.Node{a},
			given:   checked("a", refusedAgo(time.Second)),
			entries: []entry{testMember("p-1", assignedTo("a"), freeFor(3*time.Minute))},
			writes:  []string{"update p-1 free"}, waiting: reasons{"a": rejected}, also: idleSince(3 * time.Minute)},
		{name: "yields a stuck trial to a good node", spec: one, nodes: []facts.Node{a, b}, given: trialDue,
			entries: []entry{testMember("p-1", assignedTo("a"), failing(rejected))},
			writes:  []string{"update p-1 on b"}, waiting: reasons{"a": rejected, "b": pending}},
		{name: "gets no allocation for an hour", nodes: []facts.Node{a}, given: trialDue,
			waiting: reasons{"a": rejected}, also: rechecksIn(55 * time.Minute)},
		{name: "waits only four minutes after its second refusal", nodes: []facts.Node{a},
			given:   checked("a", refusedTimes(2, 3*time.Minute)),
			waiting: reasons{"a": rejected}, also: rechecksIn(time.Minute)},
		{name: "gets one after the pause", nodes: []facts.Node{a}, given: checked("a", refusedAgo(time.Hour)),
			writes: []string{"create p-1 on a"}, waiting: reasons{"a": rejected}},
	})
}

func TestAHandoverThatDoesNotWork(t *testing.T) {
	spec := poolSpec{MaxAddresses: new(int32(1)), Handover: v1alpha1.Handover{Policy: v1alpha1.HandoverWhenDraining}}
	b := testNode("b")
	replacing := []facts.Node{testNode("a", draining), b}
	onA, underWay := testMember("p-1", boundTo("a")), testMember("p-1", boundTo("a"), assignedTo("b"))
	unbound := testMember("p-1", assignedTo("b"), cameFrom("a"))
	refused, back := checked("b", refusedAgo(time.Second)), []string{"update p-1 on a"}
	runPool(t, []poolCase{
		{name: "does not begin before the new node is read", spec: spec, nodes: replacing, entries: []entry{onA},
			given: checked("b", unread), waiting: reasons{"b": pending}, also: HaveField("Unread", ConsistOf("i-b"))},
		{name: "does not begin soon after a refusal", spec: spec, nodes: replacing, entries: []entry{onA},
			given: checked("b", refusedAgo(5*time.Minute)), waiting: reasons{"b": rejected}},
		{name: "goes on while nothing is wrong", spec: spec, nodes: replacing, entries: []entry{underWay},
			waiting: reasons{"b": pending}},
		{name: "ends on the node that the address is still on", spec: spec, nodes: replacing, given: refused,
			entries: []entry{underWay}, writes: back, waiting: reasons{"b": rejected}},
		{name: "ends on the node that the address came from", spec: spec, nodes: replacing, given: refused,
			entries: []entry{unbound}, writes: back, waiting: reasons{"b": rejected}},
		{name: "ends free if that node is gone", spec: spec, nodes: []facts.Node{b}, given: refused,
			entries: []entry{unbound}, writes: []string{"update p-1 free"}, waiting: reasons{"b": rejected}},
		{name: "is called off when the old node stops draining", spec: spec, nodes: []facts.Node{testNode("a"), b},
			entries: []entry{underWay}, writes: back, waiting: reasons{"b": atMaximum}},
	})
}

func TestAnAddressGoesOnlyWhereItCanBeBound(t *testing.T) {
	local := testNode("a", func(n *facts.Node) { n.Location = "lax" })
	in := func(location string) func(*entry) { return func(e *entry) { e.address.Location = location } }
	regional := func(in *Input) { in.Location = "region" }
	runPool(t, []poolCase{
		{name: "picks a member of the node's location", nodes: []facts.Node{local},
			entries: []entry{testMember("p-1", in("region")), testMember("p-2", in("lax"))},
			writes:  []string{"update p-2 on a"}, waiting: reasons{"a": pending}},
		{name: "gives any to a node with no location", nodes: []facts.Node{testNode("a")},
			entries: []entry{testMember("p-1", in("lax"))},
			writes:  []string{"update p-1 on a"}, waiting: reasons{"a": pending}},
		{name: "replaces a member of another location", nodes: []facts.Node{local},
			entries: []entry{testMember("p-1", in("region"), assignedTo("a"))},
			writes:  []string{"create p-2 on a", "update p-1 free"}, waiting: reasons{"a": pending}},
		{name: "allocates nothing against the template", nodes: []facts.Node{local}, given: regional,
			waiting: reasons{"a": v1alpha1.ReasonOtherLocation}},
		{name: "names the member that is in the way", spec: poolSpec{MaxAddresses: new(int32(1))},
			nodes:   []facts.Node{local},
			entries: []entry{testMember("p-1", in("region"))}, waiting: reasons{"a": atMaximum},
			also: advises("raise maxAddresses, or delete ExternalIP p-1, which this node cannot use")},
	})
}

func TestAReleaseThatIsRefused(t *testing.T) {
	one, a := poolSpec{MaxAddresses: new(int32(1))}, []facts.Node{testNode("a")}
	stuck := testMember("p-1", deleting, failing(rejected))
	runPool(t, []poolCase{
		{name: "is called off for a node that has nothing else", spec: one, nodes: a, entries: []entry{stuck},
			writes: []string{"update p-1 free"}, waiting: reasons{"a": pending},
			also: writesField("Annotations", HaveKey(v1alpha1.AnnotationWantedBack))},
		{name: "is called off once", spec: one, nodes: a, waiting: reasons{"a": pending},
			entries: []entry{testMember("p-1", deleting, annotated(v1alpha1.AnnotationWantedBack, "true"))}},
		{name: "goes on while nobody waits", spec: one, entries: []entry{stuck}},
		{name: "goes on if the pool can allocate", nodes: a, entries: []entry{stuck},
			writes: []string{"create p-2 on a"}, waiting: reasons{"a": pending}},
		{name: "goes on if it is not stuck", spec: one, nodes: a, waiting: reasons{"a": atMaximum},
			entries: []entry{testMember("p-1", deleting, notReady(v1alpha1.ReasonReleasing))}},
		{name: "goes on if the address is bound", spec: one, nodes: a, waiting: reasons{"a": atMaximum},
			entries: []entry{testMember("p-1", deleting, failing(rejected), attachedTo("other"))}},
	})
}

func TestAPoolThatCannotSeeTheCloud(t *testing.T) {
	const denied = v1alpha1.ReasonPermissionDenied
	a, open := []facts.Node{testNode("a")}, poolSpec{Existing: edgeTags(), SpareAddresses: 1}
	open.Existing.AllowAllocation = true
	blind := func(in *Input) { in.ListingProblem = problems.Because(denied, "no") }
	runPool(t, []poolCase{
		{name: "allocates nothing before it has listed", spec: open, nodes: a,
			given: func(in *Input) { in.ListingOutdated = true }, waiting: reasons{"a": v1alpha1.ReasonAdopting}},
		{name: "creates nothing", spec: open, nodes: a, given: blind,
			entries: []entry{edgeAddress("x"), testMember("p-1", objectLost)}, waiting: reasons{"a": denied}},
		{name: "frees and deletes nothing", given: blind,
			entries: []entry{testMember("p-1", boundTo("gone")), testMember("p-2", freeFor(time.Hour))}},
		{name: "deletes nothing when it is deleted itself", entries: []entry{testMember("p-1")},
			given: func(in *Input) {
				blind(in)
				deletingPool(in)
			}},
		{name: "still gives out a free member", nodes: a, given: blind, entries: []entry{testMember("p-1")},
			writes: []string{"update p-1 on a"}, waiting: reasons{"a": pending}},
	})
}

func TestAPoolRemembersWhoseAddressIsWhose(t *testing.T) {
	a, b := testNode("a"), testNode("b")
	namesFirst := func(e *entry) { e.ip.Spec.Existing = &v1alpha1.ExistingAddress{Address: "ip-p-1"} }
	untagged := func(e *entry) { e.address.Tags = map[string]string{"use": "edge"} }
	onInterface := func(recorded string) func(*entry) {
		return func(e *entry) {
			e.address.Association.InterfaceID = "eni-1"
			e.ip.Status.Binding = &v1alpha1.Binding{InstanceID: "i-gone", InterfaceID: recorded}
		}
	}
	open := poolSpec{Existing: edgeTags()}
	open.Existing.AllowAllocation = true
	runPool(t, []poolCase{
		{name: "gives each instance its own", nodes: []facts.Node{a, b},
			entries: []entry{testMember("p-1", lastOn("b")), testMember("p-2", lastOn("a"))},
			writes:  []string{"update p-2 on a", "update p-1 on b"}, waiting: reasons{"a": pending, "b": pending}},
		{name: "even before an older node", nodes: []facts.Node{a, b}, entries: []entry{testMember("p-1", lastOn("b"))},
			writes: []string{"create p-2 on a", "update p-1 on b"}, waiting: reasons{"a": pending, "b": pending}},
		{name: "keeps a member for its instance while others are free", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", lastOn("b")), testMember("p-2", freeFor(5*time.Minute))},
			writes:  []string{"update p-2 on a"}, waiting: reasons{"a": pending}},
		{name: "but no longer", nodes: []facts.Node{a}, entries: []entry{testMember("p-1", lastOn("b"))},
			writes: []string{"update p-1 on a"}, waiting: reasons{"a": pending}},
		{name: "keeps an idle member that another object names",
			entries: []entry{testMember("p-1", freeFor(time.Hour)), blankMember("own", usersOwn, namesFirst)}},
		{name: "does not replace an adopted member that lost its tags", spec: open, nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", adopted, untagged)},
			writes:  []string{"update p-1 on a"}, waiting: reasons{"a": pending}},
		{name: "uses a member that is left on our interface", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", onInterface("eni-1"))},
			writes:  []string{"update p-1 on a"}, waiting: reasons{"a": pending}},
		{name: "leaves one on another interface alone", nodes: []facts.Node{a},
			entries: []entry{testMember("p-1", onInterface("eni-2"))},
			writes:  []string{"create p-2 on a"}, waiting: reasons{"a": pending}},
	})
}

func TestAPoolThatIsRestoredIntoAnotherCluster(t *testing.T) {
	const elsewhere = v1alpha1.ReasonOwnedElsewhere
	a, green := []facts.Node{testNode("a")}, tagged(v1alpha1.TagCluster, "green")
	recorded := func(cluster string) func(*Input) {
		return func(in *Input) { in.Pool.Annotations = map[string]string{v1alpha1.AnnotationClusterID: cluster} }
	}
	noStatus := func(e *entry) { e.ip.Status = v1alpha1.ExternalIPStatus{} }
	leftBehind, stopped := []entry{testMember("p-1", green, objectLost)}, []v1alpha1.Reason{elsewhere}
	takeOver := poolSpec{Existing: &v1alpha1.ExistingAddresses{
		Tags: map[string]string{v1alpha1.TagPool: "p"}, TakeOverFrom: "green",
	}}
	runPool(t, []poolCase{
		{name: "allocates nothing", spec: poolSpec{SpareAddresses: 1}, nodes: a, given: recorded("green"),
			entries: leftBehind, waiting: reasons{"a": elsewhere}, faults: stopped,
			also: HaveField("RecordCluster", false)},
		{name: "is known by its members if it has no record", nodes: a,
			entries: []entry{testMember("p-1", green, noStatus)}, waiting: reasons{"a": elsewhere}, faults: stopped},
		{name: "also if it was applied anew, and only they were restored", nodes: a, given: recorded("blue"),
			entries: []entry{testMember("p-1", green, noStatus)}, waiting: reasons{"a": elsewhere}, faults: stopped},
		{name: "is not one whose member was taken over", nodes: a, entries: []entry{testMember("p-1", green)},
			writes: []string{"create p-2 on a"}, waiting: reasons{"a": pending}},
		{name: "takes the addresses over if it is told to", spec: takeOver, nodes: a, given: recorded("green"),
			entries: leftBehind, writes: []string{"create p-1 on a with id-p-1"}, waiting: reasons{"a": pending}},
		{name: "allocates once the record names this cluster", nodes: a, given: recorded("blue"), entries: leftBehind,
			writes: []string{"create p-1 on a"}, waiting: reasons{"a": pending}},
		{name: "records this cluster when the other has nothing left", given: recorded("green"),
			also: HaveField("RecordCluster", true)},
		{name: "records nothing while its members may be on their way", also: HaveField("RecordCluster", false)},
	})
}

func TestAPoolTakesAnAddressOverOnce(t *testing.T) {
	a, spec := []facts.Node{testNode("a")}, poolSpec{Existing: edgeTags()}
	spec.Existing.TakeOverFrom = "green"
	greens := []entry{edgeAddress("x", tagged(v1alpha1.TagCluster, "green"))}
	record := func(from v1alpha1.ClusterID, ids ...string) func(*Input) {
		return func(in *Input) { in.Pool.Status.TakeOver = &v1alpha1.PoolTakeOver{From: from, AddressIDs: ids} }
	}
	runPool(t, []poolCase{
		{name: "records what is ours, and forgets what is released", spec: spec, given: record("green", "released"),
			entries: []entry{testMember("p-1", adopted)},
			also:    HaveField("TakeOver.AddressIDs", ConsistOf("id-p-1"))},
		{name: "does not take it again when its member is gone", spec: spec, nodes: a, given: record("green", "x"),
			entries: greens, waiting: reasons{"a": exhausted}, notes: []v1alpha1.Reason{v1alpha1.ReasonOwnedElsewhere},
			also: HaveField("TakeOver.AddressIDs", ConsistOf("x"))},
		{name: "ignores a record about another cluster", spec: spec, nodes: a, given: record("red", "x"),
			entries: greens, writes: []string{"create p-1 on a with x"}, waiting: reasons{"a": pending}},
		{name: "drops the record with the field", given: record("green", "x"), also: HaveField("TakeOver", BeNil())},
	})
}

func TestAPoolSaysWhenAllIsNotWell(t *testing.T) {
	const quota = v1alpha1.ReasonQuotaExceeded
	many := poolSpec{SpareAddresses: 10000}
	var batch []string
	for n := range firstSpareBatch {
		batch = append(batch, fmt.Sprintf("create p-%d free", n+1))
	}
	whenDraining := poolSpec{Existing: edgeTags(), Handover: v1alpha1.Handover{Policy: v1alpha1.HandoverWhenDraining}}
	const addOne = "add an address that the pool's spec.existing selects, or set existing.allowAllocation"
	var late []facts.Node
	for _, name := range []string{"a", "b", "c", "d"} {
		late = append(late, testNode(name, timedOut))
	}
	runPool(t, []poolCase{
		{name: "creates spares in batches", spec: many, writes: batch},
		{name: "waits for a batch to finish", spec: many, entries: []entry{testMember("p-1"), blankMember("p-2")}},
		{name: "stops at the quota", spec: many,
			entries: []entry{testMember("p-1"), blankMember("p-2", failing(quota)), blankMember("p-3", failing(quota))},
			writes:  []string{"delete p-3"}, faults: []v1alpha1.Reason{quota}},
		{name: "mentions nodes that timed out", nodes: late, notes: []v1alpha1.Reason{v1alpha1.ReasonNodeTimedOut},
			also: HaveField("Notes", ConsistOf(HaveField("Message", ContainSubstring("a, b, c and 1 more"))))},
		{name: "advises no handover while no node has an address", spec: whenDraining,
			nodes:   []facts.Node{testNode("a")},
			waiting: reasons{"a": exhausted}, also: advises(addOne)},
		{name: "advises one when a node has", spec: whenDraining, nodes: []facts.Node{testNode("a"), testNode("b")},
			entries: []entry{testMember("p-1", adopted, boundTo("b"))}, waiting: reasons{"a": exhausted},
			also: advises(addOne +
				", or cordon a node that should give up its address, such as b (handover policy WhenDraining)")},
		{name: "advises first to correct an IP that the account lacks", nodes: []facts.Node{testNode("a")},
			spec:    poolSpec{Existing: &v1alpha1.ExistingAddresses{Addresses: []v1alpha1.AddressRef{"192.0.2.1"}}},
			waiting: reasons{"a": exhausted}, notes: []v1alpha1.Reason{v1alpha1.ReasonAddressNotFound},
			also: And(saying("Waiting", "no address 192.0.2.1"),
				HaveField("Waiting", ConsistOf(HaveField("Remedy()", HavePrefix("correct the address")))))},
		{name: "or to take over one that another cluster has", spec: whenDraining, nodes: []facts.Node{testNode("a")},
			entries: []entry{edgeAddress("x", tagged(v1alpha1.TagCluster, "green"))},
			waiting: reasons{"a": exhausted}, notes: []v1alpha1.Reason{v1alpha1.ReasonOwnedElsewhere},
			also: advises("to take it, set existing.takeOverFrom to green, or " + addOne)},
		{name: "advises deleting a lost member", spec: poolSpec{MaxAddresses: new(int32(1))},
			nodes: []facts.Node{testNode("a")}, entries: []entry{testMember("p-1", addressLost)},
			waiting: reasons{"a": atMaximum},
			also:    advises("raise maxAddresses, or delete ExternalIP p-1, which this node cannot use")},
	})
}
