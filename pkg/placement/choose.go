// Package placement chooses the node of one address. It has no client and no clock.
package placement

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/compare"
	"externalip.dev/operator/internal/probe"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// Surroundings is what the choice of a node for one ExternalIP depends on.
type Surroundings struct {
	Now time.Time
	// Holder is the node that the address is on, or else was last put on. It is zero if there is none.
	Holder facts.Node
	// Nodes are those that spec.nodeName or spec.nodeSelector picks.
	Nodes []facts.Node
	// FreedByPool means that the node in spec.nodeName has gone, and that a pool is there to clear that field.
	FreedByPool bool
	// Pods are those that spec.followPod picks.
	Pods []facts.Pod
	// MissingPod says why a pod that it would pick is not among them. It is zero if there is no such pod.
	MissingPod problems.Problem
	// Occupant names another address that has a node, or returns "".
	Occupant func(facts.Node) string
	// Refused reports whether the cloud has lately refused to bind this address to a node.
	Refused func(facts.Node) bool
	// Needed reports whether another address could go nowhere but to a node, or to few others. It may be nil.
	Needed func(facts.Node) bool
	// Contested means that another address waits for the holder.
	Contested bool
	// Seeker is how much a floating address that finds no vacant node needs the holder.
	Seeker Seeker
	// Location is the part of the region that the address is in. It is empty if that sets no limit.
	Location string
	// Unbound means that the address is on nothing.
	Unbound bool
	// PodKeepsIP means that the pod to whose own IP the address is bound still has that IP.
	PodKeepsIP bool
	// PodUsesOwnIP is facts.Pod.UsesOwnIP for that pod, which is not among Pods while it terminates.
	PodUsesOwnIP bool
	// HowToUseOwnIP is the remedy for a pod that does not.
	HowToUseOwnIP string
	// ProbeResult may be nil, if nothing is probed. ProbeGrace is Timing.ProbeGrace.
	ProbeResult func(probe.Target) probe.Result
	ProbeGrace  time.Duration
}

// Choice is where an address belongs.
type Choice struct {
	// Node is zero if it belongs nowhere.
	Node facts.Node
	Pod  types.UID
	// PodIP is set if the address belongs on that pod's own IP, and not on its node's.
	PodIP string
	// PodUsesOwnIP is then as in facts.Pod.
	PodUsesOwnIP bool
	// Problem says why it has no node, or why the one that it keeps is not good.
	Problem problems.Problem
	// Provisional means that a better node may come free, which no event about this address would tell.
	Provisional bool
	// Undecided means that the address must not be touched yet.
	Undecided bool
	// Recheck is when time alone would change the choice.
	Recheck time.Time
	// Next names the node that the address would fail over to at that time, if there is one now.
	Next string
	// RetryAt is when a node that is taken now may have come free.
	RetryAt time.Time
	// Cause is set if spec.failover or a requested move takes the address to Node.
	Cause    v1alpha1.Cause
	Failover Failover
	Request  MoveAnswer
}

// Choose picks the node for ip.
func Choose(ip *v1alpha1.ExternalIP, s Surroundings) Choice {
	switch ip.PlacementMode() {
	case v1alpha1.PlacementNamed:
		return named(ip, s)
	case v1alpha1.PlacementFloating:
		if endpointNodes(ip) != nil {
			return withinMoveLimit(ip, s, withFailover(ip, s, floatingAmongEndpoints(ip, s)))
		}
		return withFailover(ip, s, floating(ip, s))
	case v1alpha1.PlacementFollowing:
		s, unfit := withFitPods(ip, s)
		allowed, _ := withinClaimRules(ip, s)
		return withPodIP(ip, s, withinMoveLimit(ip, s, withFailover(ip, allowed, following(ip, s))), unfit)
	default:
		return Choice{Problem: problems.Because(v1alpha1.ReasonNoNodeWanted, "the spec names no node")}
	}
}

func named(ip *v1alpha1.ExternalIP, s Surroundings) Choice {
	if s.FreedByPool {
		return Choice{Problem: problems.Because(v1alpha1.ReasonDisassociating,
			"node "+ip.Spec.NodeName+" has gone, so the pool frees the address")}
	}
	if len(s.Nodes) == 0 {
		return Choice{Problem: problems.Because(v1alpha1.ReasonNodeNotFound,
			"waiting for a node named "+ip.Spec.NodeName).
			WithRemedy("create that node, or change spec.nodeName")}
	}
	node := s.Nodes[0]
	obstacle := s.obstacle(node)
	alreadyThere := node.Instance != "" && node.Name == s.Holder.Name
	if obstacle.Reason == "" || alreadyThere {
		return Choice{Node: node}
	}
	// A node that registers again may well turn out to be the same instance.
	registersAgain := records.BindingOf(&ip.Status).NodeName == node.Name
	return Choice{Problem: obstacle, Undecided: registersAgain && node.Instance == "" && node.Unsupported == ""}
}

func floating(ip *v1alpha1.ExternalIP, s Surroundings) Choice {
	if slices.ContainsFunc(s.Nodes, func(n facts.Node) bool { return n.Name == s.Holder.Name }) {
		// One that is found in place becomes the holder first, so that its time counts from now.
		if s.Holder.Ready || recordedHolder(ip, s).Name == "" {
			return Choice{Node: s.Holder}
		}
		if due := failoverDue(ip, s.Holder.Since, s.Nodes); s.Now.Before(due) {
			return Choice{Node: s.Holder, Recheck: due, Next: bestNode(s).Name}
		}
	}
	if best := bestNode(s); best.Name != "" {
		return Choice{Node: best}
	}
	cause := "no node that matches " + nameNodeSelector(ip) + " is Ready, schedulable and free of other addresses"
	if s.Location != "" {
		cause += ", in " + s.Location
	}
	problem := problems.Because(v1alpha1.ReasonNoEligibleNode, cause).
		WithRemedy("add such a node, or correct the selector")
	return Choice{Node: recordedHolder(ip, s), Problem: problem}
}

// bestNode returns the node that a floating address should go to, or zero. It takes one that another address needs only
// for want of a better, and last of all one that has refused it.
func bestNode(s Surroundings) facts.Node {
	var best, needed, refusing facts.Node
	precedes := func(a, b facts.Node) bool { return b.Name == "" || longestReadyFirst(a, b) < 0 }
	for _, node := range s.Nodes {
		if node.Draining || !precedes(node, best) || !s.open(node) { // Asking for the occupant costs the most.
			continue
		}
		kind := &best
		if s.Refused(node) {
			kind = &refusing
		} else if s.Needed != nil && s.Needed(node) {
			kind = &needed
		}
		if precedes(node, *kind) {
			*kind = node
		}
	}
	switch {
	case best.Name != "":
		return best
	case needed.Name != "":
		return needed
	}
	return refusing
}

// longestReadyFirst orders nodes by how unlikely they are to flap.
func longestReadyFirst(a, b facts.Node) int {
	return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Name, b.Name))
}

func following(ip *v1alpha1.ExternalIP, s Surroundings) Choice {
	s, passedOver := withinClaimRules(ip, s)
	followed := followedPod(ip, s)
	pods := rankPods(ip, s, followed)

	current, hasPod := podOnHolder(pods, s.Holder, followed)
	if hasPod {
		due := podFailoverDue(ip, current, pods)
		foundInPlace := recordedHolder(ip, s).Name == ""
		if foundInPlace || due.IsZero() || s.Now.Before(due) {
			stay := Choice{Node: s.Holder, Pod: current.UID, Recheck: due}
			if best, found := bestPod(s, pods); found && !due.IsZero() && best.Node.Name != s.Holder.Name {
				stay.Next = best.Node.Name
			}
			return stay
		}
	}

	// The holder's pod competes with the rest, so that two unready pods do not pass the address to and fro.
	if best, found := bestPod(s, pods); found {
		return Choice{Node: best.Node, Pod: best.UID, Provisional: !best.Ready}
	}

	problem := cmp.Or(whyNoPod(s, pods), passedOver, s.MissingPod, noPodToFollow(ip))
	if hasPod {
		return Choice{Node: s.Holder, Pod: current.UID, Problem: problem}
	}
	return servingNothing(ip, s, problem)
}

// followedPod returns the pod for which the address was put on its holder, or "".
func followedPod(ip *v1alpha1.ExternalIP, s Surroundings) types.UID {
	binding := records.BindingOf(&ip.Status)
	if binding.NodeName != s.Holder.Name {
		return ""
	}
	return binding.PodUID
}

// rankPods returns the pods, best first.
func rankPods(ip *v1alpha1.ExternalIP, s Surroundings, followed types.UID) []facts.Pod {
	mayStay := func(pod facts.Pod) bool { return !ip.LeavesDrainingNode() || !pod.Node.Draining }
	return slices.SortedFunc(slices.Values(s.Pods), func(a, b facts.Pod) int {
		return cmp.Or(
			compare.TrueFirst(!s.Refused(a.Node), !s.Refused(b.Node)),
			compare.TrueFirst(a.Ready, b.Ready),
			compare.TrueFirst(mayStay(a), mayStay(b)),
			a.Created.Compare(b.Created),
			// Creation times are whole seconds, so ties are common.
			compare.TrueFirst(a.UID == followed, b.UID == followed),
			cmp.Compare(a.UID, b.UID))
	})
}

// bestPod returns the first pod whose node the address could go to.
func bestPod(s Surroundings, ranked []facts.Pod) (facts.Pod, bool) {
	at := slices.IndexFunc(ranked, func(pod facts.Pod) bool { return s.open(pod.Node) })
	if at < 0 {
		return facts.Pod{}, false
	}
	return ranked[at], true
}

// podOnHolder returns the followed pod if it is on the holder. If none is followed, the best one there will do.
func podOnHolder(ranked []facts.Pod, holder facts.Node, followed types.UID) (facts.Pod, bool) {
	for _, pod := range ranked {
		if pod.Node.Name == holder.Name && (followed == "" || pod.UID == followed) {
			return pod, true
		}
	}
	return facts.Pod{}, false
}

// whyNoPod says why the address cannot go to the best pod that is on a Ready node, if there is one.
func whyNoPod(s Surroundings, ranked []facts.Pod) problems.Problem {
	for _, pod := range ranked {
		if pod.Node.Ready {
			return cmp.Or(s.obstacle(pod.Node), problems.Occupied(pod.Node.Name, s.Occupant(pod.Node)))
		}
	}
	return problems.Problem{}
}

// recordedHolder returns the holder if the operator put the address there. One that it was moved to by hand is no
// place to stay for want of a better, as that would make the association ours.
func recordedHolder(ip *v1alpha1.ExternalIP, s Surroundings) facts.Node {
	if records.BindingOf(&ip.Status).Names(s.Holder.Instance) {
		return s.Holder
	}
	return facts.Node{}
}

// open reports whether the address could go to a node now.
func (s Surroundings) open(node facts.Node) bool {
	return node.Ready && s.obstacle(node).Reason == "" && s.Occupant(node) == ""
}

// obstacle says why the address may not be bound to a node, whatever other address that has.
func (s Surroundings) obstacle(node facts.Node) problems.Problem {
	if s.Location == "" || node.Location == "" || s.Location == node.Location {
		return node.Obstacle()
	}
	cause := fmt.Sprintf("node %s is in %s, and the address can only be bound in %s",
		node.Name, node.Location, s.Location)
	return problems.Because(v1alpha1.ReasonOtherLocation, cause).
		WithRemedy("choose a node in " + s.Location + ", or use a new ExternalIP for this node")
}

// podFailoverDue returns zero while a pod and its node are Ready.
func podFailoverDue(ip *v1alpha1.ExternalIP, pod facts.Pod, all []facts.Pod) (due time.Time) {
	var nodes []facts.Node
	for _, other := range all {
		nodes = append(nodes, other.Node)
	}
	if !pod.Ready {
		due = failoverDue(ip, pod.Since, nodes)
	}
	if !pod.Node.Ready {
		due = timing.Earliest(due, failoverDue(ip, pod.Node.Since, nodes))
	}
	return due
}

// failoverDue counts from binding at the earliest, which bounds the moves that flapping can cause.
func failoverDue(ip *v1alpha1.ExternalIP, unreadySince time.Time, nodes []facts.Node) time.Time {
	return timing.Latest(facts.OutagesAmong(nodes).ClockStart(unreadySince), boundSince(ip)).Add(ip.FailoverAfter())
}

func boundSince(ip *v1alpha1.ExternalIP) time.Time {
	return records.BindingOf(&ip.Status).ActiveSince()
}
