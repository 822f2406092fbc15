package placement

import (
	"cmp"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
)

type chooseCase struct {
	name string
	// holder is where the address is. It was bound there boundFor ago (by default an hour), unless byHand is set.
	holder   facts.Node
	boundFor time.Duration
	byHand   bool
	followed types.UID
	nodes    []facts.Node
	pods     []facts.Pod
	// occupied and refused each name one node.
	occupied, refused      string
	contested, freedByPool bool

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
				FreedByPool: c.freedByPool,
				Refused:     func(n facts.Node) bool { return n.Name == c.refused },
				Occupant: func(n facts.Node) string {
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
		{name: "goes to it", nodes: []facts.Node{a}, want: chosen{node: "a"}},
		{name: "waits for it to exist", want: chosen{reason: v1alpha1.ReasonNodeNotFound}},
		{name: "needs no help if it has gone and a pool frees the address", freedByPool: true,
			want: chosen{reason: v1alpha1.ReasonDisassociating}},
		{name: "goes to it even if it is unready and draining",
			nodes: []facts.Node{testNode("a", draining, unreadyFor(time.Hour))}, want: chosen{node: "a"}},
		{name: "refuses an unsupported one",
			nodes: []facts.Node{testNode("a", unsupported)}, want: chosen{reason: v1alpha1.ReasonNodeUnsupported}},
		{name: "refuses one that timed out",
			nodes: []facts.Node{testNode("a", timedOut)}, want: chosen{reason: v1alpha1.ReasonNodeTimedOut}},
		{name: "stays on one that timed out",
			holder: a, nodes: []facts.Node{testNode("a", timedOut)}, want: chosen{node: "a"}},
		{name: "waits for its instance",
			nodes: []facts.Node{testNode("a", uninitialized)}, want: chosen{reason: v1alpha1.ReasonNodeUninitialized}},
		{name: "is undecided while its node registers again", holder: a,
			nodes: []facts.Node{testNode("a", uninitialized)},
			want:  chosen{reason: v1alpha1.ReasonNodeUninitialized, undecided: true}},
	})
}

func TestChooseForAFloatingAddress(t *testing.T) {
	a, b, c := testNode("a"), testNode("b"), testNode("c")
	wobbly, down := testNode("a", unreadyFor(10*time.Second)), testNode("a", unreadyFor(time.Minute))
	runChoose(t, v1alpha1.ExternalIPSpec{NodeSelector: &metav1.LabelSelector{}}, []chooseCase{
		{name: "prefers the node that has been Ready longest",
			nodes: []facts.Node{testNode("a", readyFor(time.Minute)), b}, want: chosen{node: "b"}},
		{name: "tries a node that refused it last", nodes: []facts.Node{a, b}, refused: "a", want: chosen{node: "b"}},
		{name: "skips draining and occupied nodes",
			nodes: []facts.Node{testNode("a", draining), b, c}, occupied: "b", want: chosen{node: "c"}},
		{name: "waits for an eligible node", nodes: []facts.Node{down},
			want: chosen{reason: v1alpha1.ReasonNoEligibleNode}},
		{name: "stays through a cordon",
			holder: testNode("b", draining), nodes: []facts.Node{a, testNode("b", draining)}, want: chosen{node: "b"}},
		{name: "stays on an unready holder for a while",
			holder: wobbly, nodes: []facts.Node{wobbly, b}, want: chosen{node: "a", recheckIn: 20 * time.Second}},
		{name: "fails over", holder: down, nodes: []facts.Node{down, b}, want: chosen{node: "b"}},
		{name: "counts from binding at the earliest", holder: down, boundFor: 5 * time.Second,
			nodes: []facts.Node{down, b},
			want:  chosen{node: "a", recheckIn: 25 * time.Second}},
		{name: "stays put for want of a better node",
			holder: down, nodes: []facts.Node{down}, want: chosen{node: "a", reason: v1alpha1.ReasonNoEligibleNode}},
		{name: "leaves a node that stops matching", holder: a, nodes: []facts.Node{b}, want: chosen{node: "b"}},
		{name: "accepts a matching node that it is found on",
			holder: down, byHand: true, nodes: []facts.Node{down, b}, want: chosen{node: "a"}},
		{name: "does not accept another node that it is found on",
			holder: a, byHand: true, want: chosen{reason: v1alpha1.ReasonNoEligibleNode}},
	})
}

func TestChooseForAFollowingAddress(t *testing.T) {
	a, b := testNode("a"), testNode("b")
	down := testNode("a", unreadyFor(time.Minute))
	ready := func(uid types.UID, node facts.Node, age time.Duration) facts.Pod {
		return facts.Pod{UID: uid, Node: node, Created: ago(age), Ready: true, Since: ago(age)}
	}
	unready := func(uid types.UID, node facts.Node, since time.Duration) facts.Pod {
		return facts.Pod{UID: uid, Node: node, Created: ago(time.Hour), Since: ago(since)}
	}
	onA, onB := ready("1", a, time.Minute), ready("2", b, time.Hour)
	runChoose(t, v1alpha1.ExternalIPSpec{FollowPod: &v1alpha1.FollowPod{}}, []chooseCase{
		{name: "waits for a pod", want: chosen{reason: v1alpha1.ReasonNoEligiblePod}},
		{name: "prefers the oldest Ready pod", pods: []facts.Pod{onA, onB}, want: chosen{node: "b", pod: "2"}},
		{name: "prefers a Ready pod to an older one",
			pods: []facts.Pod{onA, unready("2", b, time.Hour)}, want: chosen{node: "a", pod: "1"}},
		{name: "tries a node that refused it last",
			pods: []facts.Pod{onA, onB}, refused: "b", want: chosen{node: "a", pod: "1"}},
		{name: "makes do with an unready pod",
			pods: []facts.Pod{unready("2", b, time.Hour)}, want: chosen{node: "b", pod: "2", provisional: true}},
		{name: "stays with its pod", holder: a, followed: "1", pods: []facts.Pod{onA, onB},
			want: chosen{node: "a", pod: "1"}},
		{name: "stays with an unready pod for a while", holder: a, followed: "1",
			pods: []facts.Pod{unready("1", a, 10*time.Second), onB},
			want: chosen{node: "a", pod: "1", recheckIn: 20 * time.Second}},
		{name: "leaves an unready pod", holder: a, followed: "1",
			pods: []facts.Pod{unready("1", a, time.Minute), onB}, want: chosen{node: "b", pod: "2"}},
		{name: "leaves an unready node", holder: down, followed: "1",
			pods: []facts.Pod{ready("1", down, time.Hour), onB}, want: chosen{node: "b", pod: "2"}},
		{name: "leaves at once when its pod has gone", holder: a, followed: "9",
			pods: []facts.Pod{onA, onB}, want: chosen{node: "b", pod: "2"}},
		{name: "does not pass between unready pods of the same age", holder: a, followed: "2",
			pods: []facts.Pod{unready("1", b, time.Hour), unready("2", a, time.Hour)},
			want: chosen{node: "a", pod: "2", provisional: true}},
		{name: "accepts a pod's node that it is found on", holder: a, byHand: true,
			pods: []facts.Pod{onA, onB}, want: chosen{node: "a", pod: "1"}},
		{name: "stays on its node for the next pod", holder: a, followed: "1",
			want: chosen{node: "a", reason: v1alpha1.ReasonNoEligiblePod}},
		{name: "yields its node when its pod has gone", holder: a, followed: "1", contested: true,
			want: chosen{reason: v1alpha1.ReasonNoEligiblePod}},
		{name: "does not yield its node while its pod is there", holder: down, followed: "1", contested: true,
			pods: []facts.Pod{ready("1", down, time.Hour)},
			want: chosen{node: "a", pod: "1", reason: v1alpha1.ReasonNoEligiblePod}},
		{name: "says that the pod's node is occupied",
			pods: []facts.Pod{onB}, occupied: "b", want: chosen{reason: v1alpha1.ReasonNodeOccupied}},
		{name: "says that the pod's node is unsupported",
			pods: []facts.Pod{ready("1", testNode("a", unsupported), time.Hour)},
			want: chosen{reason: v1alpha1.ReasonNodeUnsupported}},
	})
}

func TestAClaimsAddressOnlyGoesToThePoolsNodes(t *testing.T) {
	g := NewWithT(t)
	edge, core := testNode("a", labelled("role", "edge")), testNode("b", labelled("role", "core"))
	choose := func(ip *v1alpha1.ExternalIP, holder facts.Node, podsOn ...facts.Node) Choice {
		s := Surroundings{
			Now:      now,
			Holder:   holder,
			Occupant: func(facts.Node) string { return "" },
			Refused:  func(facts.Node) bool { return false },
		}
		for _, node := range podsOn {
			s.Pods = append(s.Pods, facts.Pod{UID: node.UID, Node: node, Ready: true})
		}
		return Choose(ip, s)
	}
	unbound := claimedMember()
	g.Expect(choose(unbound, facts.Node{}, core, edge).Node.Name).To(Equal("a"))
	g.Expect(choose(unbound, facts.Node{}, core)).To(And(
		HaveField("Node.Name", ""), HaveField("Problem.Reason", v1alpha1.ReasonNodeNotSelected)))
	g.Expect(choose(unbound, core, core).Node.Name).To(BeEmpty(), "when somebody else has put it there")

	narrowed := claimedMember()
	narrowed.Status.Binding = &v1alpha1.Binding{
		NodeName: "b", InstanceID: "i-b", Since: &metav1.MicroTime{Time: ago(time.Hour)},
	}
	g.Expect(choose(narrowed, core, core)).To(And(HaveField("Node.Name", "b"), HaveField("Problem", BeZero())))
}
