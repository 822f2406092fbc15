package externalip

import (
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/internal/kube"
)

// servingFirst is the work queue. An address that serves and may have to fail over goes before those that are being
// created or deleted, of which one namespace can cause thousands.
type servingFirst struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	mayFailOver func(name string) bool
}

func (r *Reconciler) newQueue(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) kube.Queue {
	queue := priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) { o.RateLimiter = limiter })
	return servingFirst{queue, func(name string) bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.memories[name] != nil && r.memories[name].mayFailOver
	}}
}

func (q servingFirst) Add(request reconcile.Request) { q.AddWithOpts(priorityqueue.AddOpts{}, request) }

func (q servingFirst) AddWithOpts(options priorityqueue.AddOpts, requests ...reconcile.Request) {
	given := ptr.Deref(options.Priority, 0)
	// A delayed request inherits the priority of the pass before, which may have been a resync.
	resync := given < 0 && options.After == 0 && !options.RateLimited
	for _, request := range requests {
		options.Priority = new(min(given, 0))
		if !resync && q.mayFailOver(request.Name) {
			options.Priority = new(1)
		}
		q.PriorityQueue.AddWithOpts(options, request)
	}
}

// notePriority remembers where the object belongs in the queue.
func (p *pass) notePriority() {
	p.mu.Lock()
	defer p.mu.Unlock()
	ip := p.ip
	p.mayFailOver = ip != nil && (ip.Status.InstanceID != "" || ip.Status.Move != nil) &&
		(ip.OnPod() || !ip.Deleting() && (ip.Spec.NodeSelector != nil || ip.Spec.FollowPod != nil))
}
