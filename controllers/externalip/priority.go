package externalip

import (
	"cmp"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/records"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
)

const (
	// movesAtOnce is a fifth of what AWS lets through in a burst.
	movesAtOnce = 10
	// retriesPerMove, times Timing.Retry, is a second.
	retriesPerMove = 2
)

// isUrgent puts an address that serves and may have to fail over before those that are being created or deleted, of
// which one namespace can cause thousands.
func (r *Reconciler) isUrgent(request reconcile.Request, _ bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.memories[request.Name] != nil && r.memories[request.Name].mayFailOver
}

// notePriority remembers where the object belongs in the queue.
func (p *pass) notePriority() {
	p.mu.Lock()
	defer p.mu.Unlock()
	ip := p.ip
	p.mayFailOver = ip != nil && (ip.Status.InstanceID != "" || ip.Status.Move != nil) &&
		(ip.OnPod() || !ip.Deleting() && (ip.Spec.NodeSelector != nil || ip.Spec.FollowPod != nil))
}

// namespaceBehind names the namespace whose pods or requests cause a step, or returns "".
func namespaceBehind(step lifecycle.Step) string {
	if step.Cause != v1alpha1.CausePodUnavailable && step.Cause != v1alpha1.CauseMoveRequested {
		return ""
	}
	return namespaceOf(step.Object)
}

// namespaceOf names the namespace that an address serves, or returns "".
func namespaceOf(ip *v1alpha1.ExternalIP) string {
	return cmp.Or(ip.Claim().Namespace, ptr.Deref(ip.Spec.FollowPod, v1alpha1.FollowPod{}).Namespace)
}

func (r *Reconciler) namespaceShare() kube.Share {
	return kube.Share{Burst: movesAtOnce, Interval: retriesPerMove * r.Timing.Retry}
}

// takePriority returns a step's place under the rate limit. A namespace can cause any number of allocations, and of
// bindings for new pods. Those go in front only within its share, so that the rest delay no other namespace or node.
func (p *pass) takePriority(step lifecycle.Step) inventory.Priority {
	namespace, now := namespaceOf(step.Object), p.Timing.Now()
	allocates := step.Action == lifecycle.Allocate && step.Priority == inventory.Urgent
	turns := &p.newBindings
	switch {
	case allocates:
		turns = &p.allocations
	case step.Priority != inventory.Failover || !bindsForNewPod(step):
		return step.Priority
	}
	// One that has a place keeps it, since the turn that it left would be lost to all.
	if p.queued || turns.Next(namespace, p.namespaceShare(), now).After(now) {
		return inventory.Urgent
	}
	turns.Take(namespace, p.namespaceShare(), now)
	return inventory.Failover
}

// bindsForNewPod reports whether a step binds an address that left its last node for want of a pod or a claim, and not
// because that node failed.
func bindsForNewPod(step lifecycle.Step) bool {
	last := records.History(step.Object.Status.History).Last()
	return step.Cause == v1alpha1.CauseAssigned && step.Object.Status.Move == nil && last != nil &&
		(last.EndCause == v1alpha1.CausePodUnavailable || last.EndCause == v1alpha1.CauseUnassigned)
}

// takeTurn returns when a step may be taken. It spaces out the moves that one namespace causes, so that the cloud's
// rate limit always has room for the failovers of others. The object keeps its turn if its destination changes.
func (p *pass) takeTurn(step lifecycle.Step) time.Time {
	namespace, now := namespaceBehind(step), p.Timing.Now()
	// An address that only leaves a node does so because another needs it.
	if namespace == "" || step.Target.Node.Name == "" {
		return now
	}
	if now.After(p.turn.Add(p.Timing.LockTimeout)) {
		p.turn = p.moves.Take(namespace, p.namespaceShare(), now)
	}
	return p.turn
}
