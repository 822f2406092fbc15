// Package pool creates, binds and deletes the members of pools. The decisions are in pkg/poolplan.
package pool

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/poolplan"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

const (
	// restPerObject spaces the passes of a pool. A pass reads every node and member, so in a large cluster
	// changes are gathered for a moment, which keeps the cost of each one flat.
	restPerObject = 100 * time.Microsecond
	// claimWeight is how many such objects a claim counts as, since each pass works out its status too.
	claimWeight = 3
	// pollsPerDrainCheck spaces the lists of a draining node's pods, which no watch shows.
	pollsPerDrainCheck = 8
)

// Reconciler writes pools' members, and the status of pools and claims. It has one worker, so two pools never race
// for an address.
type Reconciler struct {
	kube.Cluster
	ClusterID string
	Timing    timing.Timing
	Cloud     provider.Provider
	Inventory *inventory.Inventory
	// ReleaseAfter is the default of spec.releaseAfter.
	ReleaseAfter time.Duration

	writes   kube.Writes[v1alpha1.ExternalIP, *v1alpha1.ExternalIP]
	memories map[string]*memory
}

// memory is what one pass of a pool leaves for the next.
type memory struct {
	uid        types.UID
	generation int64
	// editSeenAt is when this process first saw that generation. It is zero if an earlier one did.
	editSeenAt time.Time
	restUntil  time.Time
	refused    refusals
}

// Reconcile plans a pool and carries the plan out.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	pool, err := kube.Find[v1alpha1.ExternalIPPool](ctx, r.Client, request.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	if pool == nil {
		delete(r.memories, request.Name)
		return kube.Result(time.Time{}, r.reportUnserved(ctx, request.Name, problems.NoSuchPool(request.Name)))
	}
	if !r.Scope.Has(pool) {
		delete(r.memories, request.Name)
		return reconcile.Result{}, nil
	}
	if pool.DeletionTimestamp != nil {
		return kube.Result(r.reconcileDeleted(ctx, pool))
	}
	if !pool.Spec.Paused {
		if err := r.addFinalizer(ctx, pool); err != nil {
			return kube.Result(time.Time{}, err)
		}
	}
	return kube.Result(r.reconcile(ctx, pool))
}

// reconcileDeleted is also for a pool whose deletion is blocked, since no protection outlasts the CRD.
func (r *Reconciler) reconcileDeleted(ctx context.Context, pool *v1alpha1.ExternalIPPool) (time.Time, error) {
	uninstalling, err := kube.Uninstalling(ctx, r.Live, "externalippools")
	if err != nil {
		return time.Time{}, err
	}
	if uninstalling || !controllerutil.ContainsFinalizer(pool, v1alpha1.Finalizer) {
		return time.Time{}, r.removeFinalizer(ctx, pool)
	}
	r.announceUndo(pool)
	recheck, err := r.reconcile(ctx, pool)
	// No watch would show that the CRD is being deleted.
	return timing.Earliest(recheck, r.Timing.Now().Add(r.Timing.Resync)), err
}

func (r *Reconciler) reconcile(ctx context.Context, pool *v1alpha1.ExternalIPPool) (time.Time, error) {
	m := r.remember(pool)
	if r.Timing.Now().Before(m.restUntil) {
		return m.restUntil, nil
	}
	// A plan made without our last writes would make them again, and one made without the cloud would not
	// know the members that only tags remember.
	caughtUp, err := r.writes.SettleAll(ctx, r.Cluster, r.Timing.Now())
	if err != nil || !caughtUp {
		return time.Time{}, cmp.Or(err, kube.ErrBehind)
	}
	listing := r.Inventory.Listing()
	if listing.At.IsZero() {
		return time.Time{}, r.reportUnlisted(ctx, pool, listing.Err)
	}

	in, err := r.gather(ctx, pool)
	if err != nil {
		return time.Time{}, err
	}
	in.ListingProblem = explain(listing.Err)
	in.ListingOutdated = pool.Spec.Existing != nil && listing.At.Before(m.editSeenAt)
	m.refused = m.refused.stillTrue(in.Claims.Items)
	in.Claims.Refused = m.refused.holding(in.Now)
	objects := len(in.Nodes) + len(in.IPs) + claimWeight*len(in.Claims.Items)
	m.restUntil = r.Timing.Now().Add(time.Duration(objects) * restPerObject)
	return r.carryOut(ctx, in, listing.Err)
}

// carryOut plans, writes and reports. It returns when time alone would change the plan.
func (r *Reconciler) carryOut(ctx context.Context, in poolplan.Input, listingErr error) (time.Time, error) {
	pool := in.Pool
	plan, err := r.plan(ctx, in)
	if err != nil {
		return time.Time{}, err
	}
	if pool.Deleting() && !pool.Spec.Paused && plan.Total == 0 {
		return time.Time{}, r.removeFinalizer(ctx, pool)
	}

	writeErr := r.apply(ctx, in, plan.Writes)
	if plan.RecordCluster {
		err = r.recordCluster(ctx, pool)
	}
	refused := r.memories[pool.Name].refused.next(r.Timing.Now())
	reportErr := r.report(ctx, pool, withListingFailure(withRefusal(plan, writeErr, refused.Err), pool, listingErr))
	nextRead, readErr := r.rereadUnfit(ctx, in)
	err = cmp.Or(writeErr, err, reportErr, readErr)
	if len(plan.Writes) > 0 || len(plan.Unread) > 0 {
		// Writes may have been skipped as stale, so the pool goes round, with backoff, until nothing is left to do.
		err = cmp.Or(err, kube.ErrBehind)
	}
	return timing.Earliest(timing.Earliest(plan.Recheck, refused.Until), nextRead), err
}

// plan makes a plan, and makes it again after each read that it asks for.
func (r *Reconciler) plan(ctx context.Context, in poolplan.Input) (poolplan.Plan, error) {
	plan := poolplan.Make(in)
	if len(plan.Draining) > 0 {
		drained, err := r.drained(ctx, plan.Draining)
		if err != nil {
			return plan, err
		}
		in.Drained = drained
		plan = poolplan.Make(in)
	}
	// A node that has a free member waiting for it does not wait for the reads of others. They come next time.
	if len(plan.Unread) > 0 && !slices.ContainsFunc(plan.Writes, assignsFreeMember) {
		readErr := r.readInstances(ctx, plan.Unread)
		in.Instances = r.instanceChecks(in, readErr)
		plan = poolplan.Make(in)
	}
	if in.Drained != nil {
		plan.Recheck = timing.Earliest(plan.Recheck, r.Timing.Now().Add(pollsPerDrainCheck*r.Timing.Poll))
	}
	// A listing that finds nothing new, or that fails, wakes nobody.
	if in.ListingOutdated && in.ListingProblem.Reason == "" {
		plan.Recheck = timing.Earliest(plan.Recheck, r.Timing.Now().Add(r.Timing.Poll))
	} else if len(plan.Waiting) > 0 || claimWaits(plan) || in.Claims.Unknown && plan.Claimed > 0 {
		plan.Recheck = timing.Earliest(plan.Recheck, r.Timing.Now().Add(r.Timing.Resync))
	}
	return plan, nil
}

// remember returns a pool's memory, and asks for a listing after an edit that may name addresses newer than the last.
func (r *Reconciler) remember(pool *v1alpha1.ExternalIPPool) *memory {
	if r.memories == nil {
		r.memories = map[string]*memory{}
	}
	m := r.memories[pool.Name]
	if m == nil || m.uid != pool.UID {
		m = &memory{uid: pool.UID, generation: pool.Status.ObservedGeneration}
		r.memories[pool.Name] = m
	}
	if m.generation != pool.Generation {
		m.generation, m.editSeenAt, m.refused = pool.Generation, r.Timing.Now(), nil
		if pool.Spec.Existing != nil {
			r.Inventory.RequestListing()
		}
	}
	return m
}

// addFinalizer also records the cluster on a new pool. One that has a record already came from a backup.
func (r *Reconciler) addFinalizer(ctx context.Context, pool *v1alpha1.ExternalIPPool) error {
	if controllerutil.ContainsFinalizer(pool, v1alpha1.Finalizer) {
		return nil
	}
	old := pool.DeepCopy()
	controllerutil.AddFinalizer(pool, v1alpha1.Finalizer)
	if !metav1.HasAnnotation(pool.ObjectMeta, v1alpha1.AnnotationClusterID) {
		metav1.SetMetaDataAnnotation(&pool.ObjectMeta, v1alpha1.AnnotationClusterID, r.ClusterID)
	}
	return kube.Patch(ctx, r.Client, old, pool)
}

func (r *Reconciler) removeFinalizer(ctx context.Context, pool *v1alpha1.ExternalIPPool) error {
	old := pool.DeepCopy()
	if !controllerutil.RemoveFinalizer(pool, v1alpha1.Finalizer) {
		return nil
	}
	return kube.Patch(ctx, r.Client, old, pool)
}

func (r *Reconciler) recordCluster(ctx context.Context, pool *v1alpha1.ExternalIPPool) error {
	old := pool.DeepCopy()
	metav1.SetMetaDataAnnotation(&pool.ObjectMeta, v1alpha1.AnnotationClusterID, r.ClusterID)
	return kube.Patch(ctx, r.Client, old, pool)
}
