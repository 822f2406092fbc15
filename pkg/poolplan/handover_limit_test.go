package poolplan

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
)

func TestHandoverMaxConcurrent(t *testing.T) {
	const onItsWay, limited = v1alpha1.ReasonMemberPending, v1alpha1.ReasonHandoverLimited
	limit := func(count int32) poolSpec {
		return poolSpec{
			MaxAddresses: new(int32(2)),
			Handover:     v1alpha1.Handover{Policy: v1alpha1.HandoverWhenDraining, MaxConcurrent: &count},
		}
	}
	drained := func(node string) func(*Input) { return func(in *Input) { in.Drained = sets.New(node) } }
	a, b := testNode("a", draining, served), testNode("b", draining, served)
	x, y := testNode("x"), testNode("y")
	before := []entry{testMember("p-1", boundTo("a")), testMember("p-2", boundTo("b"))}
	between := []entry{testMember("p-1", boundTo("x")), testMember("p-2", boundTo("b"))}
	second := []string{"update p-2 on y"}
	runPool(t, []poolCase{
		{name: "lets one of two begin", spec: limit(1), nodes: []facts.Node{a, b, x, y}, entries: before,
			writes: []string{"update p-1 on x"}, waiting: reasons{"x": onItsWay, "y": limited},
			also: HaveField("Draining", ConsistOf("a", "b"))},
		{name: "lets two begin", spec: limit(2), nodes: []facts.Node{a, b, x, y}, entries: before,
			writes: []string{"update p-1 on x", "update p-2 on y"}, waiting: reasons{"x": onItsWay, "y": onItsWay}},
		{name: "counts one whose address has yet to leave", spec: limit(1),
			nodes:   []facts.Node{testNode("a", draining), b, x, y},
			entries: []entry{testMember("p-1", boundTo("a"), assignedTo("x")), before[1]},
			waiting: reasons{"x": onItsWay, "y": limited}},
		{name: "counts one until the old node is drained", spec: limit(1), nodes: []facts.Node{a, b, x, y},
			entries: between,
			waiting: reasons{"y": limited},
			also:    HaveField("Waiting", ConsistOf(HaveField("Message", ContainSubstring("drain of node a"))))},
		{name: "counts one whose old node has turned unready", spec: limit(1), entries: between,
			nodes:   []facts.Node{testNode("a", draining, served, unreadyFor(time.Minute)), b, x, y},
			waiting: reasons{"y": limited}},
		{name: "goes on once it is drained", spec: limit(1), nodes: []facts.Node{a, b, x, y}, entries: between,
			given: drained("a"), writes: second, waiting: reasons{"y": onItsWay}},
		{name: "goes on once it is gone", spec: limit(1), nodes: []facts.Node{b, x, y}, entries: between,
			writes: second, waiting: reasons{"y": onItsWay}},
		{name: "goes on once it no longer drains", spec: limit(1), nodes: []facts.Node{testNode("a", served), b, x},
			entries: between, writes: []string{"update p-2 on a"}, waiting: reasons{"a": onItsWay}},
		{name: "does not count a node that never had an address", spec: limit(1), entries: between,
			nodes: []facts.Node{testNode("a", draining), b, x, y}, writes: second, waiting: reasons{"y": onItsWay}},
		{name: "does not limit a drained node", spec: limit(1), nodes: []facts.Node{a, b, x, y}, entries: between,
			given: drained("b"), writes: second, waiting: reasons{"y": onItsWay}},
		{name: "does not limit an unready node", spec: limit(1), entries: between,
			nodes:  []facts.Node{a, testNode("b", draining, served, unreadyFor(time.Second)), x, y},
			writes: second, waiting: reasons{"y": onItsWay}},
	})
}
