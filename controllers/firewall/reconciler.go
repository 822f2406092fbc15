// Package firewall writes an ExternalIPFirewall's status, and its security group. No other controller waits for it,
// except that a new node keeps its taint until the status shows its ports open.
package firewall

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/backoff"
	"externalip.dev/operator/pkg/firewall"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

// Reconciler handles all the nodes of a firewall in one pass, so that they share its reads and its status writes.
type Reconciler struct {
	kube.Cluster
	lifecycle.Settings
	Cloud     provider.Provider
	Inventory *inventory.Inventory
	// ClusterIDChange, if set, says whether the cluster id has changed. The tags of groups and the marks on rules
	// depend on it, so the firewall would lose track of what it has opened.
	ClusterIDChange func(context.Context) (problems.Problem, error)
	// Serial takes the steps of a pass in their order, as a plan needs.
	Serial bool

	mu       sync.Mutex
	memories map[string]*memory
	writes   kube.Writes[v1alpha1.ExternalIPFirewall, *v1alpha1.ExternalIPFirewall]
}

// memory is what is kept of a firewall between passes. Losing it costs only time.
type memory struct {
	uid        types.UID
	generation int64
	delays     firewall.Delays
	answered   bool
	// unsaved are the changes that the status does not have yet.
	unsaved []v1alpha1.FirewallChange
	// readErr is why the last read failed, and readAgainAt when it may be repeated.
	readErr     error
	readAgainAt time.Time
	// polls counts the passes in a row that have ended for want of a read.
	polls int
}

// pass is one reconciliation.
type pass struct {
	*Reconciler
	*memory
	// fw is nil once the object has gone.
	fw *v1alpha1.ExternalIPFirewall
}

// Reconcile reads what a decision lacks, takes its steps, reads their effect back, and saves the status.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if settled, err := r.writes.Settle(ctx, r.Cluster, request.Name, r.Timing.Now()); !settled {
		return kube.Result(time.Time{}, cmp.Or(err, kube.ErrBehind))
	}
	fw, err := kube.Find[v1alpha1.ExternalIPFirewall](ctx, r.Client, request.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	if fw == nil || !r.Scope.Has(fw) {
		r.forget(request.Name)
		return reconcile.Result{}, nil
	}
	if listing := r.Inventory.Listing(); listing.At.IsZero() && listing.Err == nil {
		return reconcile.Result{}, nil // The first listing of addresses checks the account, and then wakes us.
	}
	p := &pass{Reconciler: r, memory: r.memoryOf(fw), fw: fw}
	return kube.Result(p.run(ctx))
}

func (r *Reconciler) forget(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.memories, name)
}

func (r *Reconciler) memoryOf(fw *v1alpha1.ExternalIPFirewall) *memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.memories == nil {
		r.memories = map[string]*memory{}
	}
	m := r.memories[fw.Name]
	if m == nil || m.uid != fw.UID {
		m = &memory{uid: fw.UID}
		r.memories[fw.Name] = m
	}
	if m.generation != fw.Generation { // An edit may correct what failed.
		m.generation, m.delays, m.readAgainAt = fw.Generation, firewall.Delays{}, time.Time{}
	}
	return m
}

func (p *pass) run(ctx context.Context) (recheck time.Time, _ error) {
	decision, err := p.readAndDecide(ctx)
	if err != nil {
		return recheck, err
	}
	if due := p.due(decision.Steps); len(due) > 0 {
		if err := p.write(ctx, due); err != nil {
			return recheck, err
		}
		if decision, err = p.readAndDecide(ctx); err != nil {
			return recheck, err
		}
	}
	if err := p.save(ctx, decision); err != nil || p.fw == nil {
		return recheck, err
	}
	if decision.Problem.Reason != "" && decision.Problem.Reason != v1alpha1.ReasonPortsPending {
		p.Events.Announce(p.fw, decision.Problem)
	}
	p.delays.Keep(decision.Steps)
	return p.nextPass(decision), nil
}

// readAndDecide reads again only if one read has shown the need for another.
func (p *pass) readAndDecide(ctx context.Context) (firewall.Decision, error) {
	const maxReads = 3
	var last firewall.Reads
	for reads := 0; ; reads++ {
		decision, err := p.decide(ctx, p.Client)
		if !decision.Reads.Any() && p.readErr != nil {
			p.readErr, p.readAgainAt = nil, time.Time{}
		}
		mayRead := reads < maxReads && !p.Timing.Now().Before(p.readAgainAt)
		if err != nil || !mayRead || !isNew(decision.Reads, last) {
			return decision, err
		}
		last = decision.Reads
		p.readErr = p.read(ctx, last)
		if p.readErr != nil {
			p.readAgainAt = p.Timing.Now().Add(backoff.For(p.readErr, p.Timing).Delay(p.polls))
		}
	}
}

// isNew leaves instances that turn up after a read of others to the next pass, so that steps are not kept waiting.
func isNew(wanted, last firewall.Reads) bool {
	return wanted.Listing && !last.Listing || len(wanted.Instances) > 0 && len(last.Instances) == 0 ||
		len(wanted.Groups) > 0 && !slices.Equal(wanted.Groups, last.Groups)
}

func (p *pass) read(ctx context.Context, reads firewall.Reads) error {
	if reads.Listing {
		if err := p.ListOnce(ctx); err != nil {
			return err
		}
	}
	for _, id := range reads.Groups {
		if err := p.Inventory.Groups.Refresh(ctx, id); err != nil {
			return err
		}
	}
	return p.Inventory.Groups.RefreshInterfaces(ctx, reads.Instances...)
}

// due returns the steps that nothing delays, as many as one read can serve.
func (p *pass) due(steps []firewall.Step) []firewall.Step {
	now, seen := p.Timing.Now(), map[string]bool{}
	steps = slices.DeleteFunc(slices.Clone(steps), func(step firewall.Step) bool {
		repeated := seen[step.Key()]
		seen[step.Key()] = true
		return repeated || now.Before(p.delays.Until(step))
	})
	return steps[:min(len(steps), provider.BatchSize)]
}

func (p *pass) nextPass(decision firewall.Decision) time.Time {
	now, next := p.Timing.Now(), decision.Recheck
	for _, step := range decision.Steps {
		next = timing.Earliest(next, timing.Latest(now, p.delays.Until(step)))
	}
	if !decision.Reads.Any() {
		p.polls = 0
		return next
	}
	poll := now.Add(backoff.Polling(p.Timing).Delay(p.polls))
	p.polls++
	return timing.Earliest(next, timing.Latest(poll, p.readAgainAt))
}

// save writes what differs, on condition that the object has not changed. The finalizer goes first.
func (p *pass) save(ctx context.Context, decision firewall.Decision) error {
	changed := p.fw.DeepCopy()
	edit := controllerutil.RemoveFinalizer
	if decision.Finalizer {
		edit = controllerutil.AddFinalizer
	}
	if edit(changed, v1alpha1.Finalizer) {
		if err := kube.Patch(ctx, p.Client, p.fw, changed); err != nil {
			return err
		}
		p.fw = changed
		p.writes.Saved(changed)
	}
	if p.fw.DeletionTimestamp != nil && !decision.Finalizer {
		p.fw = nil
		return nil
	}

	changed = p.fw.DeepCopy()
	changed.ManagedFields, changed.Status = nil, firewall.WithHistory(decision.Status, p.unsaved)
	if equality.Semantic.DeepEqual(p.fw.Status, changed.Status) {
		return nil
	}
	if err := p.Client.Status().Update(ctx, changed); err != nil {
		return err
	}
	p.fw, p.unsaved = changed, nil
	p.writes.Saved(changed)
	return nil
}
