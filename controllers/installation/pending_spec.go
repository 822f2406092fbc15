package installation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/problems"
)

// PendingSpecs finishes an upgrade whose values set a new field on a pool. Helm writes the pool before the operator
// can upgrade its CRD, so the chart leaves that field out and puts the whole spec into an annotation.
type PendingSpecs struct {
	kube.Cluster
	Timing timing.Timing
}

// SetupWithManager registers the controller. It is for a pool that Helm writes after the start, as in a rollback.
func (r *PendingSpecs) SetupWithManager(mgr manager.Manager) error {
	return kube.NewController(mgr, "pending-spec", 1, r.Timing).
		WatchesRawSource(kube.Watch(mgr.GetCache(), nil, kube.Itself[*v1alpha1.ExternalIPPool])).
		Complete(r)
}

// Reconcile applies the pending spec of one pool.
func (r *PendingSpecs) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cached, err := kube.Find[v1alpha1.ExternalIPPool](ctx, r.Client, request.Name)
	if cached == nil || !isPending(cached, r.Scope) {
		return reconcile.Result{}, err
	}
	// The cache has no managed fields.
	pool, err := kube.Find[v1alpha1.ExternalIPPool](ctx, r.Live, request.Name)
	if pool == nil || !isPending(pool, r.Scope) {
		return reconcile.Result{}, err
	}
	err = applyPendingSpec(ctx, r.Client, pool)
	if err != nil && !apierrors.IsConflict(err) && !kube.Unavailable(err) {
		r.Events.Announce(pool, problems.Because(v1alpha1.ReasonInvalidSpec, err.Error()).
			WithRemedy("correct pools."+pool.Name+" in the chart's values, and upgrade again"))
	}
	return reconcile.Result{}, err
}

// ApplyPendingSpecs does the same for every pool. A pool that is refused must not keep the operator from starting.
func ApplyPendingSpecs(ctx context.Context, live client.Client, scope kube.Scope) error {
	// The API server goes by a CRD's old schema for a moment after it has accepted the new one.
	untilSchemaCounts := wait.Backoff{Steps: 20, Duration: 250 * time.Millisecond}
	var listErr error
	refusal := retry.OnError(untilSchemaCounts, func(error) bool { return ctx.Err() == nil }, func() (err error) {
		var pools v1alpha1.ExternalIPPoolList
		listErr = live.List(ctx, &pools)
		for i := range pools.Items {
			if pool := &pools.Items[i]; isPending(pool, scope) {
				err = errors.Join(err, applyPendingSpec(ctx, live, pool))
			}
		}
		return err
	})
	if refusal != nil {
		log.FromContext(ctx).Error(refusal, "Starting with a part of a pool's spec")
	}
	return listErr
}

func isPending(pool *v1alpha1.ExternalIPPool, scope kube.Scope) bool {
	return scope.Has(pool) && metav1.HasAnnotation(pool.ObjectMeta, v1alpha1.AnnotationPendingSpec)
}

// applyPendingSpec writes as the tool that set the annotation, so that its next upgrade can change or remove the new
// fields without a conflict. Labels and annotations are repeated, since leaving one out would remove it.
func applyPendingSpec(ctx context.Context, writer client.Client, pool *v1alpha1.ExternalIPPool) error {
	var spec map[string]any
	if err := json.Unmarshal([]byte(pool.Annotations[v1alpha1.AnnotationPendingSpec]), &spec); err != nil {
		return fmt.Errorf("reading the annotation %s of pool %s: %w", v1alpha1.AnnotationPendingSpec, pool.Name, err)
	}
	whole := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	whole.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("ExternalIPPool"))
	whole.SetName(pool.Name)
	whole.SetResourceVersion(pool.ResourceVersion)
	whole.SetLabels(pool.Labels)
	whole.SetAnnotations(pool.Annotations)
	err := writer.Apply(ctx, client.ApplyConfigurationFromUnstructured(whole),
		client.FieldOwner(annotatedBy(pool)), client.ForceOwnership)
	if err != nil {
		return fmt.Errorf("applying the annotation %s of pool %s: %w", v1alpha1.AnnotationPendingSpec, pool.Name, err)
	}
	done := whole.DeepCopy()
	unstructured.RemoveNestedField(done.Object, "metadata", "annotations", v1alpha1.AnnotationPendingSpec)
	return writer.Patch(ctx, done, client.MergeFromWithOptions(whole, client.MergeFromWithOptimisticLock{}))
}

// annotatedBy names the field manager of the annotation.
func annotatedBy(pool *v1alpha1.ExternalIPPool) string {
	for _, entry := range pool.ManagedFields {
		if entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.String(), v1alpha1.AnnotationPendingSpec) {
			return entry.Manager
		}
	}
	return kube.Component
}
