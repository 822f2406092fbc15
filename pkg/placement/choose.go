package placement

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"externalip.dev/operator/api/v1alpha1"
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
	switch {
	case ip.Spec.NodeName != "":
		return pinned(ip, s)
	case ip.Spec.NodeSelector != nil:
		return floating(ip, s)
	case ip.Spec.FollowPod != nil:
		return following(ip, s)
	}
	return Choice{Problem: Because(v1alpha1.ReasonNoNodeWanted, "the spec names no node")}
}

func pinned(ip *v1alpha1.ExternalIP, s Surroundings) Choice {
	if len(s.Nodes) == 0 {
		return Choice{Problem: Because(v1alpha1.ReasonNodeNotFound, "waiting for a node named "+ip.Spec.NodeName+"; create it or change spec.nodeName")}
	}
	node := s.Nodes[0]
	if obstacle := node.Obstacle(); obstacle.Reason != "" && (node.Instance == "" || node.Name != s.Holder.Name) {
		// A node that registers again may well turn out to be the same instance.
		again := ip.Status.Binding != nil && ip.Status.Binding.NodeName == node.Name
		return Choice{Problem: obstacle, Undecided: again && obstacle.Reason == v1alpha1.ReasonNodeUninitialized}
	}
	return Choice{Node: node}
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
		return Choice{Node: recordedHolder(ip, s), Problem: Because(v1alpha1.ReasonNoEligibleNode,
			"no node that matches spec.nodeSelector is Ready, schedulable and free of other addresses; add or mend one")}
	}
	// The node that has been Ready longest is the least likely to flap.
	return Choice{Node: slices.MinFunc(eligible, func(a, b Node) int {
		return cmp.Or(trueFirst(!s.Refused(a), !s.Refused(b)), a.Since.Compare(b.Since), cmp.Compare(a.Name, b.Name))
	})}
}

func following(ip *v1alpha1.ExternalIP, s Surroundings) Choice {
	var followed types.UID
	if binding := ip.Status.Binding; binding != nil && binding.NodeName == s.Holder.Name {
		followed = binding.PodUID
	}
	// Creation times are whole seconds, so the followed pod wins a tie.
	pods := slices.SortedFunc(slices.Values(s.Pods), func(a, b Pod) int {
		return cmp.Or(trueFirst(!s.Refused(a.Node), !s.Refused(b.Node)), trueFirst(a.Ready, b.Ready),
			a.Created.Compare(b.Created), trueFirst(a.UID == followed, b.UID == followed), cmp.Compare(a.UID, b.UID))
	})
	stay := Choice{Node: recordedHolder(ip, s)}
	if at := slices.IndexFunc(pods, func(p Pod) bool {
		return p.Node.Name == s.Holder.Name && (followed == "" || p.UID == followed)
	}); at >= 0 {
		foundInPlace := stay.Node.Name == ""
		stay.Node, stay.Pod = s.Holder, pods[at].UID
		if stay.Recheck = podFailoverDue(ip, pods[at]); foundInPlace || stay.Recheck.IsZero() || s.Now.Before(stay.Recheck) {
			return stay
		}
	}
	// The holder's pod runs again with the rest, so that two unready pods do not pass the address to and fro.
	if at := slices.IndexFunc(pods, func(p Pod) bool { return s.open(p.Node) }); at >= 0 {
		return Choice{Node: pods[at].Node, Pod: pods[at].UID, Provisional: !pods[at].Ready}
	}

	// Staying saves a remap if the next pod comes to the same node.
	if stay.Recheck = (time.Time{}); s.Contested && stay.Pod == "" {
		stay.Node = Node{}
	}
	stay.Problem = Because(v1alpha1.ReasonNoEligiblePod, fmt.Sprintf("no pod in namespace %s with the label %s=%s is on a Ready node; start one",
		ip.Spec.FollowPod.Namespace, v1alpha1.LabelUse, ip.Name))
	if at := slices.IndexFunc(pods, func(p Pod) bool { return p.Node.Ready }); at >= 0 {
		node := pods[at].Node
		stay.Problem = cmp.Or(node.Obstacle(), Occupied(node.Name, s.Occupant(node)))
	}
	return stay
}

// recordedHolder returns the holder if the operator put the address there. One that it was moved to by hand is no
// place to stay for want of a better, as that would make the association ours.
func recordedHolder(ip *v1alpha1.ExternalIP, s Surroundings) Node {
	if binding := ip.Status.Binding; binding != nil && binding.InstanceID == s.Holder.Instance {
		return s.Holder
	}
	return Node{}
}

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
	if binding := ip.Status.Binding; binding != nil && binding.Since != nil {
		return binding.Since.Time
	}
	return time.Time{}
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
