// Package pool creates, binds and deletes the members of pools. The decisions are in pkg/placement.
package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/controllers/internal/lookup"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/placement"
	"externalip.dev/operator/pkg/provider"
)

// restPerObject spaces the passes of a pool. A pass reads every node and member, so in a large cluster
// changes are gathered for a moment, which keeps the cost of each one flat.
const restPerObject = 100 * time.Microsecond

// pollsPerDrainCheck spaces the lists of a draining node's pods, which no watch shows.
const pollsPerDrainCheck = 8

// Reconciler writes pools' members and status. It has one worker, so two pools never race for an address.
type Reconciler struct {
	kube.Cluster
	ClusterID string
	Timing    timing.Timing
	Cloud     provider.Provider
	Inventory *inventory.Inventory

	unseen   unseenWrites
	memories map[string]*memory
}

type memory struct {
	generation int64
	restUntil  time.Time
}

// Reconcile plans a pool and carries the plan out.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	pool, err := kube.Find[v1alpha1.ExternalIPPool](ctx, r.Client, request.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	if pool == nil || !r.Scope.Has(pool) {
		delete(r.memories, request.Name)
		return reconcile.Result{}, nil
	}
	recheck, err := r.reconcile(ctx, pool)
	return kube.Result(recheck, err)
}

func (r *Reconciler) reconcile(ctx context.Context, pool *v1alpha1.ExternalIPPool) (recheck time.Time, err error) {
	if pool.DeletionTimestamp != nil {
		uninstalling, err := kube.Uninstalling(ctx, r.Live, "externalippools")
		if err != nil {
			return recheck, err
		}
		if uninstalling || !controllerutil.ContainsFinalizer(pool, v1alpha1.Finalizer) {
			return recheck, r.editFinalizer(ctx, pool, controllerutil.RemoveFinalizer)
		}
		recheck = time.Now().Add(r.Timing.Resync)
	} else if !pool.Spec.Paused {
		if err := r.editFinalizer(ctx, pool, controllerutil.AddFinalizer); err != nil {
			return recheck, err
		}
	}

	m := r.recall(pool)
	if time.Now().Before(m.restUntil) {
		return m.restUntil, nil
	}
	// A plan made without our last writes would make them again, and one made without the cloud would not
	// know the members that only tags remember.
	caughtUp, err := r.unseen.dropSeen(ctx, r.Cluster)
	if err != nil || !caughtUp {
		return recheck, cmp.Or(err, kube.ErrBehind)
	}
	if listing := r.Inventory.Listing(); listing.At.IsZero() {
		return recheck, r.reportUnlisted(ctx, pool, listing.Err)
	}

	in, err := r.gather(ctx, pool)
	if err != nil {
		return recheck, err
	}
	m.restUntil = time.Now().Add(time.Duration(len(in.Nodes)+len(in.IPs)) * restPerObject)
	plan := placement.PlanPool(in)
	if len(plan.Draining) > 0 {
		if in.Drained, err = r.drained(ctx, plan.Draining); err != nil {
			return recheck, err
		}
		plan = placement.PlanPool(in)
		recheck = timing.Earliest(recheck, time.Now().Add(pollsPerDrainCheck*r.Timing.Poll))
	}
	if pool.DeletionTimestamp != nil && !pool.Spec.Paused && plan.Total == 0 {
		return time.Time{}, r.editFinalizer(ctx, pool, controllerutil.RemoveFinalizer)
	}
	writeErr := r.apply(ctx, in, plan.Writes)
	err = cmp.Or(writeErr, r.report(ctx, pool, withRefusal(plan, writeErr)))
	if len(plan.Writes) > 0 {
		// Some may have been skipped as stale, so the pool goes round until a plan has none.
		err = cmp.Or(err, kube.ErrBehind)
	}
	return timing.Earliest(recheck, plan.Recheck), err
}

func (r *Reconciler) recall(pool *v1alpha1.ExternalIPPool) *memory {
	m := r.memories[pool.Name]
	if m == nil {
		m = &memory{generation: pool.Status.ObservedGeneration}
		r.memories[pool.Name] = m
	}
	if m.generation != pool.Generation && pool.Spec.Existing != nil {
		r.Inventory.RequestListing() // The addresses that it names may be newer than the last one.
	}
	m.generation = pool.Generation
	return m
}

func (r *Reconciler) editFinalizer(
	ctx context.Context, pool *v1alpha1.ExternalIPPool, edit func(client.Object, string) bool,
) error {
	old := pool.DeepCopy()
	if !edit(pool, v1alpha1.Finalizer) {
		return nil
	}
	return kube.Patch(ctx, r.Client, old, pool)
}

func (r *Reconciler) gather(ctx context.Context, pool *v1alpha1.ExternalIPPool) (placement.PoolInput, error) {
	var (
		nodes corev1.NodeList
		ips   v1alpha1.ExternalIPList
	)
	demand, err := lookup.Demand(ctx, r.Client)
	err = errors.Join(err,
		r.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy),
		r.Client.List(ctx, &ips, client.UnsafeDisableDeepCopy))
	// Addresses are read after objects: one whose object has gone is then never seen as it was before.
	in := placement.PoolInput{
		Now: time.Now(), ClusterID: r.ClusterID, Pool: pool, Invalid: r.validate(pool),
		Demand: demand, IPs: ips.Items, Addresses: r.Inventory.Addresses(),
	}
	in.Nodes = make([]placement.Node, 0, len(nodes.Items))
	for i := range nodes.Items {
		if node := &nodes.Items[i]; demand.Asks(pool.Name, node.Labels) {
			in.Nodes = append(in.Nodes, placement.NodeOf(node, r.Cloud.InstanceID))
		}
	}
	return in, err
}

// validate finds what the schema cannot.
func (r *Reconciler) validate(pool *v1alpha1.ExternalIPPool) error {
	if _, err := metav1.LabelSelectorAsSelector(pool.Spec.NodeSelector); err != nil {
		return fmt.Errorf("spec.nodeSelector: %w", err)
	}
	template, path := pool.Spec.Template, field.NewPath("spec", "template", "metadata")
	faults := append(metavalidation.ValidateLabels(template.Metadata.Labels, path.Child("labels")),
		apivalidation.ValidateAnnotations(template.Metadata.Annotations, path.Child("annotations"))...)
	if len(faults) > 0 {
		// Maps have no order, and the message must not change from pass to pass.
		return slices.MinFunc(faults, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	}
	return r.Cloud.Validate(template.Spec)
}
