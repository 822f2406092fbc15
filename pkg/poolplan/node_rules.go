package poolplan

import (
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/facts"
)

// This file has what a node may have, and when it must give that up.

// responsibleFor reports whether this pool, and no other that the node asks, must serve it.
func (x *index) responsibleFor(node *facts.Node) bool {
	return x.Demand.MustServe(x.Pool.Name, node.Labels)
}

// entitled reports whether a node is this pool's to serve, whether or not it has its address yet. A draining node
// is, but only with the address that it had.
func (x *index) entitled(node *facts.Node) bool {
	gaveWay := node.Served && x.unreadyTooLong(node, nil)
	return x.responsibleFor(node) && !x.servedByOthers.Has(node.Name) && !node.TimedOut && !node.Stopped && !gaveWay
}

// accepts reports whether nothing is known that would keep a member from being bound to a node now.
func (x *index) accepts(node *facts.Node, m *member) bool {
	return !node.TimedOut && !node.Stopped && !x.servedByOthers.Has(node.Name) &&
		!x.Instances[node.Instance].refuses(x.Now) && sameLocation(x.locationOf(m), node.Location) && x.admits(node, m)
}

// admits reports whether a node's labels let a member be bound to it. If the pool that they name will not serve it,
// the node may only get back the address that its instance has, as after somebody has detached it.
func (x *index) admits(node *facts.Node, m *member) bool {
	if !x.Demand.refuses(node.Labels) && !x.mislabelled.Has(node.Name) {
		return true
	}
	if m.old == nil {
		return m.on(node)
	}
	binding := records.BindingOf(&m.old.Status)
	return m.node == node.Name && binding.Active() && binding.Names(node.Instance)
}

// onTrial reports whether a member that is given to the named node only tests whether the cloud still refuses that.
func (x *index) onTrial(m *member, name string) bool {
	node := x.nodes[name]
	return node != nil && !m.on(node) && x.Instances[node.Instance].bindRefused()
}

// giveWay says whether a node hands its member over to one that waits, if the pool has nothing else.
type giveWay int

const (
	keepsIt giveWay = iota
	// givesWayIfDrained depends on pods that have not been read, or that are still there.
	givesWayIfDrained
	// givesWayInTurn counts towards handover.maxConcurrent.
	givesWayInTurn
	givesWayNow
)

func (x *index) givesWay(node *facts.Node, m *member) giveWay {
	failsTrial := x.onTrial(m, node.Name) && !m.reassigned() && m.blocked()
	policy := x.Pool.HandoverPolicy()
	switch {
	case node.Stopped || failsTrial || x.unreadyTooLong(node, m):
		return givesWayNow
	case !node.Draining || policy == v1alpha1.HandoverWhenGone:
		return keepsIt
	case x.Drained.Has(node.Name):
		return givesWayNow
	case policy == v1alpha1.HandoverWhenDrained:
		return givesWayIfDrained
	case node.Ready && x.Pool.MaxConcurrentHandovers() > 0:
		return givesWayInTurn
	}
	return givesWayNow
}

// unreadyDeadline takes the node's member, or nil.
func (x *index) unreadyDeadline(node *facts.Node, m *member) time.Time {
	if m == nil {
		return UnreadyDeadline(x.Pool, nil, *node, x.outages)
	}
	return UnreadyDeadline(x.Pool, m.old, *node, x.outages)
}

// UnreadyDeadline returns when one of the nodes that ask a pool will have been unready for notReadyAfter, or zero.
// With a member, that counts from binding at the earliest, since a new node is often unready until it has its address.
func UnreadyDeadline(
	pool *v1alpha1.ExternalIPPool, member *v1alpha1.ExternalIP, node facts.Node, outages facts.Outages,
) time.Time {
	after := pool.Spec.Handover.NotReadyAfter
	if after == nil || node.Ready {
		return time.Time{}
	}
	since := outages.ClockStart(node.Since)
	if member != nil {
		since = timing.Latest(since, records.BindingOf(&member.Status).ActiveSince())
	}
	return since.Add(after.Or(0))
}

func (x *index) unreadyTooLong(node *facts.Node, m *member) bool {
	deadline := x.unreadyDeadline(node, m)
	return !deadline.IsZero() && !x.Now.Before(deadline)
}
