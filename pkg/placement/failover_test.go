package placement

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/probe"
	"externalip.dev/operator/pkg/facts"
)

const testKubeletPort = 10250

// Results of probes that are a second apart. The latest was a moment ago.
var answering = probe.Result{Answered: true, First: ago(time.Minute), Last: ago(time.Millisecond)}

func failed(count int) probe.Result {
	first := ago(time.Duration(count) * time.Second)
	return probe.Result{Answered: true, Failures: count, First: first, Last: ago(time.Second)}
}

func neverAnswered(count int) probe.Result {
	result := failed(count)
	result.Answered = false
	return result
}

type results = map[string]probe.Result

// failoverCase is an address that was bound to node a an hour ago. It is decided once as a floating address, and once
// as one that follows a Ready pod on each node.
type failoverCase struct {
	name string
	// nodes default to a and b.
	nodes             []facts.Node
	results           results
	occupied, refused string
	given             func(*v1alpha1.ExternalIP, *Surroundings)

	node    string
	cause   v1alpha1.Cause
	state   v1alpha1.Reason
	pending bool
	retryIn time.Duration
	// probed has the names of the nodes, with nothing between them.
	probed  string
	refusal string
}

func (c failoverCase) choose(spec v1alpha1.ExternalIPSpec) Choice {
	ip := &v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{Name: "sip"}, Spec: *spec.DeepCopy()}
	if spec.ClaimRef != nil {
		ip.ObjectMeta = claimedMember().ObjectMeta // Only a pool's member serves a claim.
	}
	ip.Status.Binding = &v1alpha1.Binding{
		NodeName: "a", InstanceID: "i-a", Since: &metav1.MicroTime{Time: ago(time.Hour)},
	}
	s := Surroundings{
		Now: now, ProbeGrace: 15 * time.Second,
		ProbeResult: func(t probe.Target) probe.Result { return c.results[strings.TrimPrefix(t.Instance, "i-")] },
		Refused:     func(n facts.Node) bool { return n.Name == c.refused },
		Occupant:    func(n facts.Node) string { return map[string]string{c.occupied: "another address"}[n.Name] },
	}
	if c.nodes == nil {
		c.nodes = []facts.Node{testNode("a"), testNode("b")}
	}
	for _, node := range c.nodes {
		node.InternalIP, node.KubeletPort = cmp.Or(node.InternalIP, "127.0.0.1"), testKubeletPort
		if node.Name == "a" {
			s.Holder = node
		}
		if spec.FollowPod == nil {
			s.Nodes = append(s.Nodes, node)
		} else {
			ip.Status.Binding.PodUID = "a"
			s.Pods = append(s.Pods, facts.Pod{UID: types.UID(node.Name), Node: node, Ready: true,
				Created: ago(time.Hour)})
		}
	}
	if c.given != nil {
		c.given(ip, &s)
	}
	return Choose(ip, s)
}

func runFailover(t *testing.T, failover *v1alpha1.Failover, cases []failoverCase) {
	for mode, spec := range map[string]v1alpha1.ExternalIPSpec{
		"floating":  {NodeSelector: &metav1.LabelSelector{}, Failover: failover},
		"following": {FollowPod: &v1alpha1.FollowPod{}, Failover: failover},
	} {
		for _, c := range cases {
			t.Run(mode+"/"+c.name, func(t *testing.T) {
				g, choice := NewWithT(t), c.choose(spec)
				probed := sets.New[string]()
				for _, target := range choice.Failover.Probes {
					probed.Insert(strings.TrimPrefix(target.Instance, "i-"))
				}
				g.Expect(choice.Node.Name).To(Equal(c.node), "node")
				g.Expect(choice.Cause).To(Equal(c.cause), "cause")
				g.Expect(choice.Failover.State.Reason).To(Equal(c.state), "state")
				g.Expect(choice.Failover.Pending).To(Equal(c.pending), "pending")
				g.Expect(strings.Join(sets.List(probed), "")).To(Equal(c.probed), "probed")
				g.Expect(cmp.Or(choice.RetryAt, now).Sub(now)).To(Equal(c.retryIn), "retry")
				g.Expect(choice.Request.Refusal.Message).To(MatchRegexp(cmp.Or(c.refusal, "^$")), "refusal")
				if spec.FollowPod != nil {
					g.Expect(choice.Pod).To(BeEquivalentTo(c.node), "pod")
				}
			})
		}
	}
}

type change = func(*v1alpha1.ExternalIP, *Surroundings)

func recordedAnswer(port int32) change {
	return func(ip *v1alpha1.ExternalIP, _ *Surroundings) {
		ip.Status.Binding.ProbeAnswer = &v1alpha1.ProbeAnswer{Port: port}
	}
}

// boundAfter has the address bound 5 s ago, after that many moves by the probe at a time.
func boundAfter(moves int, at time.Time) change {
	return func(ip *v1alpha1.ExternalIP, _ *Surroundings) {
		ip.Status.Binding.Since.Time = ago(5 * time.Second)
		for range moves {
			ip.Status.History = append(ip.Status.History,
				v1alpha1.HistoryEntry{EndCause: v1alpha1.CauseProbeFailed, Until: &metav1.MicroTime{Time: at}})
		}
	}
}

// halfMoved has the address unbound from a, on its way to b.
func halfMoved(cause v1alpha1.Cause) change {
	return func(ip *v1alpha1.ExternalIP, s *Surroundings) {
		s.Holder, s.Unbound, ip.Status.Binding = facts.Node{}, true, nil
		ip.Status.History = []v1alpha1.HistoryEntry{{InstanceID: "i-a", EndCause: cause}}
		ip.Status.Move = &v1alpha1.Move{
			From: v1alpha1.Place{NodeName: "a", InstanceID: "i-a"},
			To:   v1alpha1.Place{NodeName: "b", InstanceID: "i-b"},
		}
	}
}

func requested(node string) change {
	return func(ip *v1alpha1.ExternalIP, _ *Surroundings) {
		ip.Annotations = map[string]string{v1alpha1.AnnotationMoveTo: node}
	}
}

func at(ip string) func(*facts.Node) { return func(n *facts.Node) { n.InternalIP = ip } }

func TestAProbe(t *testing.T) {
	const byProbe, delayed = v1alpha1.CauseProbeFailed, v1alpha1.ReasonFailoverDelayed
	a, b, c := testNode("a"), testNode("b"), testNode("c")
	silent := results{"a": failed(3), "b": answering, "c": answering}
	runFailover(t, &v1alpha1.Failover{Probe: &v1alpha1.Probe{}}, []failoverCase{
		{name: "has no result yet", node: "a", pending: true, probed: "a"},
		{name: "goes only to a holder that answers", results: results{"a": answering},
			node: "a", state: v1alpha1.ReasonProbeAnswered, probed: "a"},
		{name: "goes to the standbys from the first failure", results: results{"a": failed(2), "b": answering},
			node: "a", pending: true, probed: "ab"},
		{name: "moves at the threshold", results: silent, node: "b", cause: byProbe, probed: "ab"},
		{name: "moves to the standby that answers", nodes: []facts.Node{a, b, c},
			results: results{"a": failed(3), "b": failed(1), "c": answering}, node: "c", cause: byProbe, probed: "abc"},
		{name: "tries a standby that the cloud refused last", nodes: []facts.Node{a, b, c}, results: silent,
			refused: "b",
			node:    "c", cause: byProbe, probed: "abc"},
		{name: "waits for a standby's result", results: results{"a": failed(3)},
			node: "a", pending: true, probed: "ab"},
		{name: "moves nothing while every probe fails", results: results{"a": failed(9), "b": failed(9)},
			node: "a", state: v1alpha1.ReasonNoStandby, probed: "ab"},
		{name: "distrusts an answer from before the failures",
			results: results{"a": failed(3), "b": {Answered: true, First: ago(time.Hour), Last: ago(time.Minute)}},
			node:    "a", pending: true, probed: "ab", retryIn: 250 * time.Millisecond},
		{name: "distrusts failures from before the answer",
			results: results{"a": failed(9), "b": {Answered: true, First: now, Last: now}},
			node:    "a", pending: true, probed: "ab", retryIn: 250 * time.Millisecond},
		{name: "goes to no node that is taken, draining or unready", results: silent, occupied: "b",
			nodes: []facts.Node{a, b, testNode("c", draining), testNode("d", unreadyFor(time.Second))},
			node:  "a", state: v1alpha1.ReasonNoStandby, probed: "a"},
		{name: "does not move a holder that never answered", results: results{"a": neverAnswered(9), "b": answering},
			node: "a", state: v1alpha1.ReasonProbeUnanswered, probed: "a"},
		{name: "believes an earlier leader's answer", results: results{"a": neverAnswered(3), "b": answering},
			given: recordedAnswer(testKubeletPort), node: "b", cause: byProbe, probed: "ab"},
		{name: "does not believe an answer on another port", results: results{"a": neverAnswered(3), "b": answering},
			given: recordedAnswer(5060), node: "a", state: v1alpha1.ReasonProbeUnanswered, probed: "a"},
		{name: "goes to no link-local address", nodes: []facts.Node{testNode("a", at("fe80::1")), b}, results: silent,
			node: "a", state: v1alpha1.ReasonProbeUnanswered},
		{name: "goes to no host name", nodes: []facts.Node{a, testNode("b", at("localhost"))}, results: silent,
			node: "a", state: v1alpha1.ReasonNoStandby, probed: "a"},
		{name: "gives a new holder its grace", results: silent, given: boundAfter(1, now),
			node: "a", state: delayed, probed: "ab", retryIn: 10 * time.Second},
		{name: "pauses longer after each move", results: silent, given: boundAfter(3, now),
			node: "a", state: delayed, probed: "ab", retryIn: 55 * time.Second},
		{name: "pauses for eight minutes at most", results: silent, given: boundAfter(9, now),
			node: "a", state: delayed, probed: "ab", retryIn: 8*time.Minute - 5*time.Second},
		{name: "forgets moves after an hour", results: silent, given: boundAfter(9, ago(61*time.Minute)),
			node: "a", state: delayed, probed: "ab", retryIn: 10 * time.Second},
		{name: "steers a usual failover past a silent node",
			nodes:   []facts.Node{testNode("a", unreadyFor(time.Hour)), b, c},
			results: results{"b": failed(1), "c": answering}, node: "c", probed: "bc"},
		{name: "does not hold a usual failover up", nodes: []facts.Node{testNode("a", unreadyFor(time.Hour)), b},
			results: results{"b": failed(1)}, node: "b", probed: "b"},
		{name: "does not return half way", given: halfMoved(byProbe), node: "b", cause: byProbe, probed: "b"},
		{name: "goes on to another standby if the first refuses", nodes: []facts.Node{a, b, c}, refused: "b",
			given: halfMoved(byProbe), node: "c", cause: byProbe, probed: "c"},
		{name: "is not made for an observer", results: silent, node: "a",
			given: func(ip *v1alpha1.ExternalIP, _ *Surroundings) {
				ip.Spec.Existing = &v1alpha1.ExistingAddress{ObserveOnly: true}
			}},
	})
}

func TestWhenDraining(t *testing.T) {
	const byDrain = v1alpha1.CauseNodeDraining
	a, b, c := testNode("a", draining), testNode("b"), testNode("c")
	runFailover(t, &v1alpha1.Failover{WhenDraining: true}, []failoverCase{
		{name: "stays on a node that is not", node: "a"},
		{name: "leaves for a standby", nodes: []facts.Node{a, b}, node: "b", cause: byDrain},
		{name: "waits for a standby", nodes: []facts.Node{a, testNode("b", draining), c}, occupied: "c",
			node: "a", state: v1alpha1.ReasonNoStandby},
		{name: "does not begin on a draining node", nodes: []facts.Node{a, b}, node: "b",
			given: func(ip *v1alpha1.ExternalIP, s *Surroundings) { ip.Status.Binding, s.Holder = nil, facts.Node{} }},
		{name: "goes back if the standby goes half way", nodes: []facts.Node{a, c}, given: halfMoved(byDrain)},
	})
	runFailover(t, &v1alpha1.Failover{WhenDraining: true, Probe: &v1alpha1.Probe{}}, []failoverCase{
		{name: "waits for the probe", nodes: []facts.Node{a, b}, results: results{"a": answering},
			node: "a", state: v1alpha1.ReasonProbeAnswered, pending: true, probed: "ab"},
		{name: "picks a standby that answers", nodes: []facts.Node{a, b, c},
			results: results{"a": answering, "b": failed(1), "c": answering}, node: "c", cause: byDrain, probed: "abc"},
		{name: "keeps a node that answers over one that does not", nodes: []facts.Node{a, b},
			results: results{"a": answering, "b": failed(1)}, node: "a", state: v1alpha1.ReasonNoStandby, probed: "ab"},
		{name: "works in spite of a wrong port", nodes: []facts.Node{a, b},
			results: results{"a": neverAnswered(3), "b": neverAnswered(1)}, node: "b", cause: byDrain, probed: "ab"},
		{name: "does not wait for the grace", nodes: []facts.Node{a, b}, given: boundAfter(1, now),
			results: results{"a": failed(3), "b": answering}, node: "b", cause: byDrain, probed: "ab"},
	})
}

func TestARequestedMove(t *testing.T) {
	const byRequest = v1alpha1.CauseMoveRequested
	a, b, c := testNode("a"), testNode("b"), testNode("c")
	runFailover(t, nil, []failoverCase{
		{name: "goes to any standby", given: requested(""), node: "b", cause: byRequest},
		{name: "goes to the named one", nodes: []facts.Node{a, b, c}, given: requested("c"), node: "c",
			cause: byRequest},
		{name: "is done", given: requested("a"), node: "a"},
		{name: "has no standby", nodes: []facts.Node{a}, given: requested(""), node: "a", refusal: "no other node"},
		{name: "has a typo", given: requested("B "), node: "a", refusal: `no node named "B "`},
		{name: "names a taken node", given: requested("b"), occupied: "b", node: "a", refusal: "already has"},
		{name: "names a refusing node", given: requested("b"), refused: "b", node: "a", refusal: "cloud has refused"},
		{name: "names a draining node", nodes: []facts.Node{a, testNode("b", draining)}, given: requested("b"),
			node: "a", refusal: "b is cordoned or about to be removed"},
		{name: "names an unready node", nodes: []facts.Node{a, testNode("b", unreadyFor(0))}, given: requested("b"),
			node: "a", refusal: "b is not Ready"},
		{name: "names an unsupported node", nodes: []facts.Node{a, testNode("b", unsupported)}, given: requested("b"),
			node: "a", refusal: "Fargate"},
		{name: "goes to no other node half way", nodes: []facts.Node{a, b, c}, refused: "b",
			given: halfMoved(byRequest),
			node:  "b", cause: byRequest},
	})
	runFailover(t, &v1alpha1.Failover{Probe: &v1alpha1.Probe{}}, []failoverCase{
		{name: "waits for the probe", given: requested("b"), results: results{"a": answering},
			node: "a", state: v1alpha1.ReasonProbeAnswered, probed: "ab"},
		{name: "names a silent node", given: requested("b"), results: results{"a": answering, "b": failed(1)},
			node: "a", state: v1alpha1.ReasonProbeAnswered, probed: "ab", refusal: "on 127.0.0.1:10250"},
		{name: "works while every probe fails", given: requested("b"), results: results{"a": failed(3), "b": failed(3)},
			node: "b", cause: byRequest, probed: "ab"},
	})
}

func TestAClaimsAddressIsNotMovedOrProbedOutsideItsPoolsNodes(t *testing.T) {
	spec := v1alpha1.ExternalIPSpec{
		FollowPod: &v1alpha1.FollowPod{}, Failover: &v1alpha1.Failover{Probe: &v1alpha1.Probe{}},
		ClaimRef: &v1alpha1.ClaimReference{Name: "sip", UID: "1", NodeSelector: selectingRole("edge")},
	}
	for role, want := range map[string]struct {
		node   string
		probes int
	}{"edge": {"b", 2}, "other": {"a", 1}} {
		c := failoverCase{
			nodes:   []facts.Node{testNode("a"), testNode("b", labelled("role", role))},
			results: results{"a": failed(3), "b": answering},
		}
		g := NewWithT(t)
		g.Expect(c.choose(spec)).To(
			And(HaveField("Node.Name", want.node), HaveField("Failover.Probes", HaveLen(want.probes))))
		c.results, c.given = results{"a": answering, "b": answering}, requested("b")
		choice := c.choose(spec)
		g.Expect(choice.Node.Name).To(Equal(want.node))
		if want.node == "a" {
			g.Expect(choice.Request.Refusal.Message).To(ContainSubstring("claims.nodeSelector (role=edge) of pool p"))
		}
	}
}

func TestAClaimsProbeOnlyNamesAPortThatItsPodDeclares(t *testing.T) {
	const undeclared = v1alpha1.ReasonProbePortNotDeclared
	spec := v1alpha1.ExternalIPSpec{
		FollowPod: &v1alpha1.FollowPod{},
		Failover:  &v1alpha1.Failover{Probe: &v1alpha1.Probe{TCPSocket: &v1alpha1.TCPSocket{Port: 5060}}},
		ClaimRef:  &v1alpha1.ClaimReference{Name: "sip", UID: "1", NodeSelector: &metav1.LabelSelector{}},
	}
	silent := results{"a": failed(3), "b": answering}
	for _, c := range []struct {
		name     string
		onA, onB int32
		node     string
		probes   int
		state    v1alpha1.Reason
		message  string
	}{
		{name: "both declare it", onA: 5060, onB: 5060, node: "b", probes: 2},
		{name: "neither does", onA: 80, onB: 80, node: "a", state: undeclared, message: "port 5060, which its pod"},
		{name: "only the standby does", onA: 80, onB: 5060, node: "a", state: undeclared, message: "on node a"},
		{name: "only the holder does", onA: 5060, onB: 80, node: "a", probes: 1,
			state: v1alpha1.ReasonNoStandby, message: "no standby pod declares TCP port 5060"},
	} {
		t.Run(c.name, func(t *testing.T) {
			choice := failoverCase{results: silent, given: func(ip *v1alpha1.ExternalIP, s *Surroundings) {
				recordedAnswer(5060)(ip, s)
				s.Pods[0].HostPorts, s.Pods[1].HostPorts = []int32{c.onA}, []int32{c.onB}
			}}.choose(spec)
			NewWithT(t).Expect(choice).To(And(HaveField("Node.Name", c.node),
				HaveField("Failover.Probes", HaveLen(c.probes)), HaveField("Failover.State.Reason", c.state),
				HaveField("Failover.State.Message", ContainSubstring(c.message))))
		})
	}

	g := NewWithT(t)
	spec.FollowPod, spec.NodeSelector = nil, spec.ClaimRef.NodeSelector
	g.Expect(failoverCase{results: silent}.choose(spec)).To(And(HaveField("Node.Name", "a"),
		HaveField("Failover.Probes", BeEmpty()), HaveField("Failover.State.Reason", undeclared)), "for a Service")
	spec.Failover.Probe.TCPSocket = nil
	g.Expect(failoverCase{results: silent}.choose(spec).Node.Name).To(Equal("b"), "on the kubelet's port")
}

func TestAStandbyOfALocalServiceMustHaveAnEndpoint(t *testing.T) {
	g := NewWithT(t)
	spec := v1alpha1.ExternalIPSpec{NodeSelector: &metav1.LabelSelector{}, ClaimRef: &v1alpha1.ClaimReference{
		Name: "sip", UID: "1", EndpointNodes: &v1alpha1.EndpointNodes{Ready: []string{"a", "c"}},
	}}
	c := failoverCase{nodes: []facts.Node{testNode("a"), testNode("b"), testNode("c")}, given: requested("")}
	g.Expect(c.choose(spec).Node.Name).To(Equal("c"))
	c.given = requested("b")
	g.Expect(c.choose(spec)).To(And(
		HaveField("Node.Name", "a"), HaveField("Request.Refusal.Message", ContainSubstring("no ready endpoint"))))
}

func TestAStandbyPodMustBeReady(t *testing.T) {
	choice := failoverCase{given: func(ip *v1alpha1.ExternalIP, s *Surroundings) {
		requested("b")(ip, s)
		s.Pods[1].Ready = false
	}}.choose(v1alpha1.ExternalIPSpec{FollowPod: &v1alpha1.FollowPod{}})
	NewWithT(t).Expect(choice).To(And(
		HaveField("Node.Name", "a"), HaveField("Request.Refusal.Message", ContainSubstring("pod on node b"))))
}

func TestOnlySoManyStandbysAreProbedAtATimeAndAllInTurn(t *testing.T) {
	g, probed := NewWithT(t), sets.New[string]()
	c := failoverCase{nodes: []facts.Node{testNode("a")}, results: results{"a": failed(3)}}
	for n := range 3 * maxProbedStandbys {
		c.nodes = append(c.nodes, testNode(fmt.Sprint("standby-", n)))
	}
	port := &v1alpha1.Probe{TCPSocket: &v1alpha1.TCPSocket{Port: 5060}}
	spec := v1alpha1.ExternalIPSpec{NodeSelector: &metav1.LabelSelector{}, Failover: &v1alpha1.Failover{Probe: port}}
	for turn := range 40 {
		c.given = func(_ *v1alpha1.ExternalIP, s *Surroundings) {
			s.Now = now.Add(time.Duration(turn) * standbyRotation)
		}
		targets := c.choose(spec).Failover.Probes
		g.Expect(targets).To(HaveLen(1 + maxProbedStandbys))
		for _, target := range targets {
			g.Expect(target.Address.String()).To(Equal("127.0.0.1:5060"))
			probed.Insert(target.Instance)
		}
	}
	g.Expect(probed).To(HaveLen(len(c.nodes)))
}
