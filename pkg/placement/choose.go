package placement

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/internal/timing"
)

// Surroundings is what the choice of a node for one ExternalIP depends on.
type Surroundings struct {
	Now time.Time
	// Holder is the node that the address is on, or else was last put on. It is zero if there is none.
	Holder Node
	// Nodes are those that spec.nodeName or spec.nodeSelector picks.
	Nodes []Node
	// Pods are those that spec.followPod picks.
	Pods []Pod
	// Occupant names another address that has a node, or returns "".
	Occupant func(Node) string
	// Refused reports whether the cloud has lately refused to bind this address to a node.
	Refused func(Node) bool
	// Contested means that another address waits for the holder.
	Contested bool
}

// Choice is where an address belongs.
type Choice struct {
	// Node is zero if it belongs nowhere.
	Node Node
	Pod  types.UID
	// Problem says why it has no node, or why the one that it keeps is not good.
	Problem Problem
	// Provisional means that a better node may come free, which no event about this address would tell.
	Provisional bool
	// Undecided means that the address must not be touched yet.
	Undecided bool
	// Recheck is when time alone would change the choice.
	Recheck time.Time
}

// Choose picks the node for ip.
func Choose(ip *v1alpha1.ExternalIP, s Surroundings) Choice {
	switch ip.PlacementMode() {
	case v1alpha1.PlacementNamed:
		return named(ip, s)
	case v1alpha1.PlacementFloating:
		return floating(ip, s)
	case v1alpha1.PlacementFollowing:
		return following(ip, s)
	default:
		return Choice{Problem: Because(v1alpha1.ReasonNoNodeWanted, "the spec names no node")}
	}
}

func named(ip *v1alpha1.ExternalIP, s Surroundings) Choice {
	if len(s.Nodes) == 0 {
		return Choice{Problem: Because(v1alpha1.ReasonNodeNotFound, "waiting for a node named "+ip.Spec.NodeName).
			WithRemedy("create it or change spec.nodeName")}
	}
	node := s.Nodes[0]
	obstacle := node.Obstacle()
	alreadyThere := node.Instance != "" && node.Name == s.Holder.Name
	if obstacle.Reason == "" || alreadyThere {
		return Choice{Node: node}
	}
	// A node that registers again may well turn out to be the same instance.
	registersAgain := records.BindingOf(&ip.Status).NodeName == node.Name
	return Choice{Problem: obstacle, Undecided: registersAgain && obstacle.Reason == v1alpha1.ReasonNodeUninitialized}
}

func floating(ip *v1alpha1.ExternalIP, s Surroundings) Choice {
	if slices.ContainsFunc(s.Nodes, func(n Node) bool { return n.Name == s.Holder.Name }) {
		// One that is found in place becomes the holder first, so that its time counts from now.
		if s.Holder.Ready || recordedHolder(ip, s).Name == "" {
			return Choice{Node: s.Holder}
		}
		if due := failoverDue(ip, s.Holder.Since); s.Now.Before(due) {
			return Choice{Node: s.Holder, Recheck: due}
		}
	}
	eligible := slices.DeleteFunc(slices.Clone(s.Nodes), func(n Node) bool { return n.Draining || !s.open(n) })
	if len(eligible) == 0 {
		const cause = "no node that matches spec.nodeSelector is Ready, schedulable and free of other addresses"
		problem := Because(v1alpha1.ReasonNoEligibleNode, cause).WithRemedy("add or mend one")
		return Choice{Node: recordedHolder(ip, s), Problem: problem}
	}
	// The node that has been Ready longest is the least likely to flap.
	return Choice{Node: slices.MinFunc(eligible, func(a, b Node) int {
		return cmp.Or(trueFirst(!s.Refused(a), !s.Refused(b)), a.Since.Compare(b.Since), cmp.Compare(a.Name, b.Name))
	})}
}

func following(ip *v1alpha1.ExternalIP, s Surroundings) Choice {
	followed := followedPod(ip, s)
	pods := rankPods(s, followed)

	current, hasPod := podOnHolder(pods, s.Holder, followed)
	if hasPod {
		due := podFailoverDue(ip, current)
		foundInPlace := recordedHolder(ip, s).Name == ""
		if foundInPlace || due.IsZero() || s.Now.Before(due) {
			return Choice{Node: s.Holder, Pod: current.UID, Recheck: due}
		}
	}

	// The holder's pod competes with the rest, so that two unready pods do not pass the address to and fro.
	for _, pod := range pods {
		if s.open(pod.Node) {
			return Choice{Node: pod.Node, Pod: pod.UID, Provisional: !pod.Ready}
		}
	}

	problem := whyNoPod(ip, s, pods)
	if hasPod {
		return Choice{Node: s.Holder, Pod: current.UID, Problem: problem}
	}
	if s.Contested {
		return Choice{Problem: problem}
	}
	// Staying saves a remap if the next pod comes to the same node.
	return Choice{Node: recordedHolder(ip, s), Problem: problem}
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
func rankPods(s Surroundings, followed types.UID) []Pod {
	return slices.SortedFunc(slices.Values(s.Pods), func(a, b Pod) int {
		return cmp.Or(
			trueFirst(!s.Refused(a.Node), !s.Refused(b.Node)),
			trueFirst(a.Ready, b.Ready),
			a.Created.Compare(b.Created),
			trueFirst(a.UID == followed, b.UID == followed), // Creation times are whole seconds, so ties are common.
			cmp.Compare(a.UID, b.UID))
	})
}

// podOnHolder returns the followed pod if it is on the holder. If none is followed, the best one there will do.
func podOnHolder(ranked []Pod, holder Node, followed types.UID) (Pod, bool) {
	for _, pod := range ranked {
		if pod.Node.Name == holder.Name && (followed == "" || pod.UID == followed) {
			return pod, true
		}
	}
	return Pod{}, false
}

// whyNoPod says why the address can go to none of the pods.
func whyNoPod(ip *v1alpha1.ExternalIP, s Surroundings, ranked []Pod) Problem {
	for _, pod := range ranked {
		if pod.Node.Ready {
			return cmp.Or(pod.Node.Obstacle(), Occupied(pod.Node.Name, s.Occupant(pod.Node)))
		}
	}
	cause := fmt.Sprintf("no pod in namespace %s with the label %s=%s is on a Ready node",
		ip.Spec.FollowPod.Namespace, v1alpha1.LabelUse, ip.Name)
	return Because(v1alpha1.ReasonNoEligiblePod, cause).WithRemedy("start one")
}

// recordedHolder returns the holder if the operator put the address there. One that it was moved to by hand is no
// place to stay for want of a better, as that would make the association ours.
func recordedHolder(ip *v1alpha1.ExternalIP, s Surroundings) Node {
	if records.BindingOf(&ip.Status).Names(s.Holder.Instance) {
		return s.Holder
	}
	return Node{}
}

// open reports whether the address could go to a node now.
func (s Surroundings) open(node Node) bool {
	return node.Ready && node.Obstacle().Reason == "" && s.Occupant(node) == ""
}

// podFailoverDue returns zero while a pod and its node are Ready.
func podFailoverDue(ip *v1alpha1.ExternalIP, pod Pod) (due time.Time) {
	if !pod.Ready {
		due = failoverDue(ip, pod.Since)
	}
	if !pod.Node.Ready {
		due = timing.Earliest(due, failoverDue(ip, pod.Node.Since))
	}
	return due
}

// failoverDue counts from binding at the earliest, which bounds the moves that flapping can cause.
func failoverDue(ip *v1alpha1.ExternalIP, unreadySince time.Time) time.Time {
	return timing.Latest(unreadySince, boundSince(ip)).Add(ip.FailoverAfter())
}

func boundSince(ip *v1alpha1.ExternalIP) time.Time {
	return records.BindingOf(&ip.Status).ActiveSince()
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
