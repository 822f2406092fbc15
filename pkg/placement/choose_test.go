package placement

import (
	"cmp"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"externalip.dev/operator/api/v1alpha1"
)

type chooseCase struct {
	name string
	// holder is where the address is. It was bound there boundFor ago (by default an hour), unless byHand is set.
	holder   Node
	boundFor time.Duration
	byHand   bool
	followed types.UID
	nodes    []Node
	pods     []Pod
	// occupied and refused each name one node.
	occupied, refused string
	contested         bool

	want chosen
}

// chosen is a Choice in brief.
type chosen struct {
	node                   string
	pod                    types.UID
	reason                 v1alpha1.Reason
	provisional, undecided bool
	recheckIn              time.Duration
}

func runChoose(t *testing.T, spec v1alpha1.ExternalIPSpec, cases []chooseCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			ip := &v1alpha1.ExternalIP{Spec: spec}
			if c.holder.Name != "" && !c.byHand {
				ip.Status.Binding = &v1alpha1.Binding{
					NodeName: c.holder.Name, InstanceID: c.holder.Instance, PodUID: c.followed,
					Since: &metav1.MicroTime{Time: ago(cmp.Or(c.boundFor, time.Hour))},
				}
			}
			choice := Choose(ip, Surroundings{
				Now: now, Holder: c.holder, Nodes: c.nodes, Pods: c.pods, Contested: c.contested,
				Refused: func(n Node) bool { return n.Name == c.refused },
				Occupant: func(n Node) string {
					if n.Name == c.occupied {
						return "another address"
					}
					return ""
				},
			})
			got := chosen{
				node: choice.Node.Name, pod: choice.Pod, reason: choice.Problem.Reason,
				provisional: choice.Provisional, undecided: choice.Undecided,
			}
			if !choice.Recheck.IsZero() {
				got.recheckIn = choice.Recheck.Sub(now)
			}
			if got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestChooseWithNoPlacement(t *testing.T) {
	runChoose(t, v1alpha1.ExternalIPSpec{}, []chooseCase{
		{name: "leaves its node", holder: testNode("a"), want: chosen{reason: v1alpha1.ReasonNoNodeWanted}},
	})
}

func TestChooseANamedNode(t *testing.T) {
	a := testNode("a")
	runChoose(t, v1alpha1.ExternalIPSpec{NodeName: "a"}, []chooseCase{
		{name: "goes to it", nodes: []Node{a}, want: chosen{node: "a"}},
		{name: "waits for it to exist", want: chosen{reason: v1alpha1.ReasonNodeNotFound}},
		{name: "goes to it even if it is unready and draining",
			nodes: []Node{testNode("a", draining, unreadyFor(time.Hour))}, want: chosen{node: "a"}},
		{name: "refuses an unsupported one",
			nodes: []Node{testNode("a", unsupported)}, want: chosen{reason: v1alpha1.ReasonNodeUnsupported}},
		{name: "refuses one that timed out",
			nodes: []Node{testNode("a", timedOut)}, want: chosen{reason: v1alpha1.ReasonNodeTimedOut}},
		{name: "stays on one that timed out",
			holder: a, nodes: []Node{testNode("a", timedOut)}, want: chosen{node: "a"}},
		{name: "waits for its instance",
			nodes: []Node{testNode("a", uninitialized)}, want: chosen{reason: v1alpha1.ReasonNodeUninitialized}},
		{name: "is undecided while its node registers again", holder: a, nodes: []Node{testNode("a", uninitialized)},
			want: chosen{reason: v1alpha1.ReasonNodeUninitialized, undecided: true}},
	})
}

func TestChooseForAFloatingAddress(t *testing.T) {
	a, b, c := testNode("a"), testNode("b"), testNode("c")
	wobbly, down := testNode("a", unreadyFor(10*time.Second)), testNode("a", unreadyFor(time.Minute))
	runChoose(t, v1alpha1.ExternalIPSpec{NodeSelector: &metav1.LabelSelector{}}, []chooseCase{
		{name: "prefers the node that has been Ready longest",
			nodes: []Node{testNode("a", readyFor(time.Minute)), b}, want: chosen{node: "b"}},
		{name: "tries a node that refused it last", nodes: []Node{a, b}, refused: "a", want: chosen{node: "b"}},
		{name: "skips draining and occupied nodes",
			nodes: []Node{testNode("a", draining), b, c}, occupied: "b", want: chosen{node: "c"}},
		{name: "waits for an eligible node", nodes: []Node{down}, want: chosen{reason: v1alpha1.ReasonNoEligibleNode}},
		{name: "stays through a cordon",
			holder: testNode("b", draining), nodes: []Node{a, testNode("b", draining)}, want: chosen{node: "b"}},
		{name: "stays on an unready holder for a while",
			holder: wobbly, nodes: []Node{wobbly, b}, want: chosen{node: "a", recheckIn: 20 * time.Second}},
		{name: "fails over", holder: down, nodes: []Node{down, b}, want: chosen{node: "b"}},
		{name: "counts from binding at the earliest", holder: down, boundFor: 5 * time.Second, nodes: []Node{down, b},
			want: chosen{node: "a", recheckIn: 25 * time.Second}},
		{name: "stays put for want of a better node",
			holder: down, nodes: []Node{down}, want: chosen{node: "a", reason: v1alpha1.ReasonNoEligibleNode}},
		{name: "leaves a node that stops matching", holder: a, nodes: []Node{b}, want: chosen{node: "b"}},
		{name: "accepts a matching node that it is found on",
			holder: down, byHand: true, nodes: []Node{down, b}, want: chosen{node: "a"}},
		{name: "does not accept another node that it is found on",
			holder: a, byHand: true, want: chosen{reason: v1alpha1.ReasonNoEligibleNode}},
	})
}

func TestChooseForAFollowingAddress(t *testing.T) {
	a, b := testNode("a"), testNode("b")
	down := testNode("a", unreadyFor(time.Minute))
	ready := func(uid types.UID, node Node, age time.Duration) Pod {
		return Pod{UID: uid, Node: node, Created: ago(age), Ready: true, Since: ago(age)}
	}
	unready := func(uid types.UID, node Node, since time.Duration) Pod {
		return Pod{UID: uid, Node: node, Created: ago(time.Hour), Since: ago(since)}
	}
	onA, onB := ready("1", a, time.Minute), ready("2", b, time.Hour)
	runChoose(t, v1alpha1.ExternalIPSpec{FollowPod: &v1alpha1.FollowPod{}}, []chooseCase{
		{name: "waits for a pod", want: chosen{reason: v1alpha1.ReasonNoEligiblePod}},
		{name: "prefers the oldest Ready pod", pods: []Pod{onA, onB}, want: chosen{node: "b", pod: "2"}},
		{name: "prefers a Ready pod to an older one",
			pods: []Pod{onA, unready("2", b, time.Hour)}, want: chosen{node: "a", pod: "1"}},
		{name: "tries a node that refused it last",
			pods: []Pod{onA, onB}, refused: "b", want: chosen{node: "a", pod: "1"}},
		{name: "makes do with an unready pod",
			pods: []Pod{unready("2", b, time.Hour)}, want: chosen{node: "b", pod: "2", provisional: true}},
		{name: "stays with its pod", holder: a, followed: "1", pods: []Pod{onA, onB},
			want: chosen{node: "a", pod: "1"}},
		{name: "stays with an unready pod for a while", holder: a, followed: "1",
			pods: []Pod{unready("1", a, 10*time.Second), onB},
			want: chosen{node: "a", pod: "1", recheckIn: 20 * time.Second}},
		{name: "leaves an unready pod", holder: a, followed: "1",
			pods: []Pod{unready("1", a, time.Minute), onB}, want: chosen{node: "b", pod: "2"}},
		{name: "leaves an unready node", holder: down, followed: "1",
			pods: []Pod{ready("1", down, time.Hour), onB}, want: chosen{node: "b", pod: "2"}},
		{name: "leaves at once when its pod has gone", holder: a, followed: "9",
			pods: []Pod{onA, onB}, want: chosen{node: "b", pod: "2"}},
		{name: "does not pass between unready pods of the same age", holder: a, followed: "2",
			pods: []Pod{unready("1", b, time.Hour), unready("2", a, time.Hour)},
			want: chosen{node: "a", pod: "2", provisional: true}},
		{name: "accepts a pod's node that it is found on", holder: a, byHand: true,
			pods: []Pod{onA, onB}, want: chosen{node: "a", pod: "1"}},
		{name: "stays on its node for the next pod", holder: a, followed: "1",
			want: chosen{node: "a", reason: v1alpha1.ReasonNoEligiblePod}},
		{name: "yields its node when its pod has gone", holder: a, followed: "1", contested: true,
			want: chosen{reason: v1alpha1.ReasonNoEligiblePod}},
		{name: "does not yield its node while its pod is there", holder: down, followed: "1", contested: true,
			pods: []Pod{ready("1", down, time.Hour)},
			want: chosen{node: "a", pod: "1", reason: v1alpha1.ReasonNoEligiblePod}},
		{name: "says that the pod's node is occupied",
			pods: []Pod{onB}, occupied: "b", want: chosen{reason: v1alpha1.ReasonNodeOccupied}},
		{name: "says that the pod's node is unsupported",
			pods: []Pod{ready("1", testNode("a", unsupported), time.Hour)},
			want: chosen{reason: v1alpha1.ReasonNodeUnsupported}},
	})
}
