// Package externalip takes one address through reserve, associate, disassociate and release. The decisions are
// in pkg/lifecycle: this package gathers their input, checks it afresh before a cloud write, and carries them out.
package externalip

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/probe"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

const (
	// workers spend their time waiting for calls, so there are enough to use a cloud's whole burst.
	workers = 128
	// maxSteps ends a pass that would otherwise keep a worker to itself.
	maxSteps = 16
	// pausesPerPoll makes the pause between two slow reads short, since a node may be waiting for the next.
	pausesPerPoll = 10
)

// Reconciler writes the status of ExternalIPs, and the cloud.
type Reconciler struct {
	kube.Cluster
	lifecycle.Settings
	Cloud     provider.Provider
	Inventory *inventory.Inventory
	// Namespace is where DNSEndpoints are.
	Namespace string
	// ClusterIDChange, if set, says whether a changed cluster id forbids allocations.
	ClusterIDChange func(context.Context) (problems.Problem, error)

	mu       sync.Mutex
	memories map[string]*memory
	writes   kube.Writes[v1alpha1.ExternalIP, *v1alpha1.ExternalIP]

	networkPlugin networkPlugin
	additions     additions
	destinations  destinations
	sharedID      sharedIDCheck
	prober        *probe.Prober
	ownNodeWaits  ownNodeWaits
	seekers       seekerWakes

	// These have what each namespace has used of its share.
	moves, newBindings, allocations kube.Turns
}

// memory is what is kept of an object between passes. No promise depends on it.
type memory struct {
	uid        types.UID
	generation int64
	editSeenAt time.Time
	backoffs   lifecycle.Backoffs
	task       *task
	// instanceTasks are the accepted steps that concern an ephemeral IP. They may run beside the task.
	instanceTasks []lifecycle.Step
	// turn is the one that it has taken of its namespace's moves, and not used yet.
	turn time.Time
	// queued means that its last write was told to come back for its turn under the rate limit.
	queued bool
	// failedAt is that of the last operation whose failure has been noted.
	failedAt time.Time

	// Reconciler.mu guards these two, which the watches use. doubted is Input.DoubtedAt.
	doubted     time.Time
	mayFailOver bool
}

// pass is one reconciliation of one object.
type pass struct {
	*Reconciler
	*memory
	// ip is the object as the API server last showed it. It is nil once it has gone.
	ip *v1alpha1.ExternalIP
	// failsOver means that it has begun a failover, so that its writes wait for no others.
	failsOver bool
}

// Reconcile takes steps until one has to wait.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if settled, err := r.writes.Settle(ctx, r.Cluster, request.Name, r.Timing.Now()); !settled {
		return reconcile.Result{}, err // The write wakes the object when it shows.
	}
	ip, err := kube.Find[v1alpha1.ExternalIP](ctx, r.Client, request.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	if ip == nil || !r.Scope.Has(ip) {
		r.forget(request.Name)
		return reconcile.Result{}, nil
	}
	p := &pass{Reconciler: r, memory: r.recall(ip), ip: ip}
	recheck, err := p.run(ctx)
	p.concludeTask(ctx) // The object may have gone on the very read that ended it.
	p.announce(ctx, ip)
	p.notePriority()
	return kube.Result(recheck, err)
}

func (p *pass) run(ctx context.Context) (recheck time.Time, err error) {
	if p.ip.DeletionTimestamp != nil { // Even if it is protected, since no protection outlasts the CRD.
		switch uninstalling, err := kube.Uninstalling(ctx, p.Live, "externalips"); {
		case err != nil:
			return recheck, err
		case uninstalling:
			return recheck, p.abandon(ctx)
		}
	}
	var last lifecycle.Action
	for range maxSteps {
		if ctx.Err() != nil || p.ip == nil {
			return time.Time{}, nil //nolint:nilerr // A shutdown is no failure.
		}
		p.concludeTask(ctx)
		step, err := p.decide(ctx, nil)
		if err != nil {
			return recheck, err
		}
		if step.WantsListing {
			p.Inventory.RequestListing()
		}
		if step.Action == last && (last == lifecycle.Read || last == lifecycle.ReadInstance) {
			// The read has outlasted the interval of polls. The status must still be saved, and others need the worker.
			return p.Timing.Now().Add(p.Timing.Poll / pausesPerPoll), p.save(ctx, step.Object)
		}
		last = step.Action
		switch step.Action {
		case lifecycle.Wait:
			return p.withUninstallCheck(step.Recheck), p.save(ctx, step.Object)
		case lifecycle.Save:
			err = p.save(ctx, step.Object)
		case lifecycle.Read:
			p.conclude(ctx, step, p.Inventory.Refresh(ctx, step.Address.ID))
		case lifecycle.ReadInstance:
			p.conclude(ctx, step, p.Inventory.CheckInstances(ctx, []string{step.Upcoming}))
		default:
			err = p.write(ctx, step)
		}
		if err != nil {
			return recheck, err
		}
	}
	return p.Timing.Now().Add(p.Timing.Poll), nil
}

// withUninstallCheck brings a deleted object back, since deleting the CRD sends no event for such an object.
func (p *pass) withUninstallCheck(recheck time.Time) time.Time {
	if p.ip.DeletionTimestamp == nil {
		return recheck
	}
	return timing.Earliest(recheck, p.Timing.Now().Add(p.Timing.Resync))
}

// abandon drops the finalizer with no cloud write.
func (p *pass) abandon(ctx context.Context) error {
	abandoned := p.ip.DeepCopy()
	controllerutil.RemoveFinalizer(abandoned, v1alpha1.Finalizer)
	return p.save(ctx, abandoned)
}

func (r *Reconciler) recall(ip *v1alpha1.ExternalIP) *memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.memories == nil {
		r.memories = map[string]*memory{}
	}
	m := r.memories[ip.Name]
	if m == nil || m.uid != ip.UID {
		m = &memory{uid: ip.UID, backoffs: lifecycle.Backoffs{}}
		r.memories[ip.Name] = m
	}
	if m.generation != ip.Generation {
		m.generation, m.editSeenAt = ip.Generation, r.Timing.Now()
		m.backoffs.Reconsider()
	}
	return m
}

func (r *Reconciler) forget(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.memories, name)
	r.destinations.release(name)
	r.prober.Watch(name, 0, nil)
	r.ownNodeWaits.note(name, lifecycle.Step{}, time.Time{})
}
