package poolplan

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
)

func protected(e *entry) {
	e.ip.Spec.DeletionProtection, e.ip.Finalizers = true, []string{v1alpha1.Finalizer}
}

func TestAPoolProtectsItsMembers(t *testing.T) {
	a, guarded := []facts.Node{testNode("a")}, poolSpec{DeletionProtection: true}
	sets, clears := writesField("Spec.DeletionProtection", true), writesField("Spec.DeletionProtection", false)
	deletedPool := func(in *Input) {
		deletingPool(in)
		in.Pool.Finalizers = []string{v1alpha1.Finalizer}
	}
	lost := func(e *entry) {
		addressLost(e)
		e.ip.Status.LostAt = &metav1.MicroTime{Time: now}
	}
	saidElsewhere := func(e *entry) {
		e.ip.Status.Conditions[0].Status = metav1.ConditionFalse
		e.ip.Status.Conditions[0].Reason = string(v1alpha1.ReasonOwnedElsewhere)
	}
	overQuota := failing(v1alpha1.ReasonQuotaExceeded)
	spares := poolSpec{DeletionProtection: true, SpareAddresses: 2}
	retaining := poolSpec{}
	retaining.Template.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain
	runPool(t, []poolCase{
		{name: "a new member", spec: guarded, nodes: a,
			writes: []string{"create p-1 on a"}, waiting: reasons{"a": pending}, also: sets},
		{name: "an existing member", spec: guarded, nodes: a, entries: []entry{testMember("p-1", boundTo("a"))},
			writes: []string{"update p-1 on a"}, also: sets},
		{name: "a paused member", spec: guarded, entries: []entry{testMember("p-1", paused)},
			writes: []string{"update p-1 free"}, also: sets},
		{name: "not one that is already going", spec: guarded, entries: []entry{testMember("p-1", deleting)}},
		{name: "none once the field is unset", entries: []entry{testMember("p-1", protected)},
			writes: []string{"update p-1 free"}, also: clears},
		{name: "says that a pause keeps the field from members", entries: []entry{testMember("p-1")},
			spec: poolSpec{DeletionProtection: true, Paused: true}, notes: []v1alpha1.Reason{v1alpha1.ReasonPaused}},

		{name: "clears it on a surplus member", spec: guarded,
			entries: []entry{testMember("p-1", protected, freeFor(time.Hour))},
			writes:  []string{"update p-1 free"}, also: clears},
		{name: "and then deletes that", spec: guarded, entries: []entry{testMember("p-1", freeFor(time.Hour))},
			writes: []string{"delete p-1"}},
		{name: "unless a node wants it first", spec: guarded, nodes: a,
			entries: []entry{testMember("p-1", freeFor(time.Hour))},
			writes:  []string{"update p-1 on a"}, waiting: reasons{"a": pending}, also: sets},
		{name: "clears it, with Retain, on a member that leaves", spec: guarded,
			entries: []entry{testMember("p-1", protected, adopted)}, writes: []string{"update p-1 free"},
			also: And(clears, writesField("Spec.ReclaimPolicy", v1alpha1.ReclaimRetain))},
		{name: "clears it on a second stalled spare", spec: spares,
			entries: []entry{blankMember("p-1", protected, overQuota), blankMember("p-2", protected, overQuota)},
			writes:  []string{"update p-2 free"}, faults: []v1alpha1.Reason{v1alpha1.ReasonQuotaExceeded},
			also: clears},
		{name: "and does not set it again while that retries", spec: spares, entries: []entry{blankMember("p-2")}},
		{name: "clears it on a lost member", spec: guarded, entries: []entry{testMember("p-1", protected, lost)},
			writes: []string{"update p-1 free"}, also: clears},
		{name: "clears it on another cluster's", spec: guarded,
			entries: []entry{testMember("p-1", protected, saidElsewhere, tagged(v1alpha1.TagCluster, "green"))},
			writes:  []string{"update p-1 free"}, also: clears},
		{name: "but not on one that is ours again", spec: guarded,
			entries: []entry{testMember("p-1", protected, saidElsewhere)}},
		{name: "nor on one that is only missing", spec: guarded,
			entries: []entry{testMember("p-1", protected, addressLost)}},

		{name: "leaves a deleted member on its node", spec: guarded, nodes: a,
			entries: []entry{testMember("p-1", protected, deleting, boundTo("a"))}},
		{name: "gives a deleted member to a node", spec: guarded, nodes: a,
			entries: []entry{testMember("p-1", protected, deleting)},
			writes:  []string{"update p-1 on a"}, waiting: reasons{"a": pending}, also: sets},
		{name: "gives a deleted member Retain as it lets it go", spec: retaining, nodes: a,
			entries: []entry{testMember("p-1", protected, deleting, boundTo("a"))}, writes: []string{"update p-1 on a"},
			also: And(clears, writesField("Spec.ReclaimPolicy", v1alpha1.ReclaimRetain))},

		{name: "serves nodes after its own deletion", spec: guarded, nodes: a, given: deletedPool,
			writes: []string{"create p-1 on a"}, waiting: reasons{"a": pending}},
		{name: "until the field is unset, which reaches even a paused member", given: deletedPool,
			entries: []entry{testMember("p-1", protected, paused)}, writes: []string{"update p-1 free"}, also: clears},
	})
}

func TestASelectorOnlyPool(t *testing.T) {
	only := poolSpec{NodeSelector: selectingRole("edge"), SelectorOnly: new(true)}
	refused, noted := []facts.Node{testNode("a")}, []v1alpha1.Reason{v1alpha1.ReasonNodeNotSelected}
	withRole := func(role string) []facts.Node {
		return []facts.Node{testNode("a", func(n *facts.Node) { n.Labels["role"] = role })}
	}
	selectedBy := func(selector string) func(*entry) {
		return func(e *entry) { e.ip.Annotations[v1alpha1.AnnotationSelectedBy] = selector }
	}
	detached := func(e *entry) { e.address.Association.InstanceID = "" }
	adopting := only
	adopting.Existing = edgeTags()
	runPool(t, []poolCase{
		{name: "serves a node that matches", spec: only, nodes: []facts.Node{testNode("a", labelled("role", "edge"))},
			writes: []string{"create p-1 on a"}, waiting: reasons{"a": pending}},
		{name: "also if it has the label", spec: only, nodes: withRole("edge"),
			writes: []string{"create p-1 on a"}, waiting: reasons{"a": pending}},
		{name: "allocates nothing for the label alone", spec: only, nodes: refused, notes: noted},
		{name: "nor gives it a free member", spec: only, nodes: refused, entries: []entry{testMember("p-1")},
			notes: noted},
		{name: "nor adopts its address", spec: adopting, nodes: refused,
			entries: []entry{edgeAddress("x", attachedTo("a"))},
			notes:   []v1alpha1.Reason{v1alpha1.ReasonAssociatedElsewhere, v1alpha1.ReasonNodeNotSelected}},
		{name: "takes back a member that has not reached it", spec: only, nodes: refused,
			entries: []entry{testMember("p-1", assignedTo("a"))}, writes: []string{"update p-1 free"}, notes: noted},

		{name: "leaves a working address, and says so", spec: only, nodes: refused,
			entries: []entry{testMember("p-1", boundTo("a"))}, notes: noted,
			also: HaveField("Notes", ConsistOf(HaveField("Message", ContainSubstring("takes no working address"))))},
		{name: "even one that was just detached", spec: only, nodes: refused,
			entries: []entry{testMember("p-1", boundTo("a"), detached)}, notes: noted},
		{name: "or whose object was lost", spec: only, nodes: refused,
			entries: []entry{testMember("p-1", boundTo("a"), objectLost)},
			writes:  []string{"create p-1 on a with id-p-1"}, waiting: reasons{"a": pending}, notes: noted},
		{name: "or that an edit of the selector leaves out", spec: only, nodes: withRole("old"),
			entries: []entry{testMember("p-1", boundTo("a"), selectedBy("role=old"))}, notes: noted},
		{name: "but not for a new instance of that name", spec: only,
			nodes:   []facts.Node{testNode("a", func(n *facts.Node) { n.Instance = "i-new" })},
			entries: []entry{testMember("p-1", boundTo("a"))}, writes: []string{"update p-1 free"}, notes: noted},
		{name: "frees the address of a node that lost the selected label", spec: only, nodes: refused,
			entries: []entry{testMember("p-1", boundTo("a"), selectedBy("role=edge"))},
			writes:  []string{"update p-1 free"}},
		{name: "and does not give it back before it is unbound", spec: only, nodes: refused,
			entries: []entry{testMember("p-1", boundTo("a"), assignedTo(""), freeFor(time.Second))}, notes: noted},
	})
}
