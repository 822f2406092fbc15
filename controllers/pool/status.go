package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/poolplan"
	"externalip.dev/operator/pkg/problems"
)

// announcedNotes bounds the Events of a pool whose tags match very many addresses that it cannot have.
const announcedNotes = 10

// report saves the pool's status, and tells each waiting node why.
func (r *Reconciler) report(ctx context.Context, pool *v1alpha1.ExternalIPPool, plan poolplan.Plan) error {
	for _, wait := range plan.Waiting {
		r.Events.Announce(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: wait.Node, UID: wait.UID}}, wait.Problem)
	}
	for _, note := range slices.Concat(plan.Faults, plan.Notes[:min(len(plan.Notes), announcedNotes)]) {
		r.Events.AnnounceOn(pool, note.Message, note)
	}
	return cmp.Or(r.reportClaims(ctx, plan.Claims), r.saveStatus(ctx, pool, withStatus(pool, plan)))
}

// withRefusal returns the plan with the API server's refusal of a member as a note, and as the cause of the waits of
// nodes that would otherwise look routine. claimErr is the refusal of a claim's member, and writeErr any other failure.
func withRefusal(plan poolplan.Plan, writeErr, claimErr error) poolplan.Plan {
	if !kube.IsRefusal(writeErr) {
		if claimErr != nil {
			plan.Notes = slices.Concat([]problems.Problem{memberRefused(claimErr)}, plan.Notes)
		}
		return plan
	}
	plan.Notes = slices.Concat([]problems.Problem{memberRefused(writeErr)}, plan.Notes)
	plan.Waiting = slices.Clone(plan.Waiting)
	for i, wait := range plan.Waiting {
		if wait.HasMember && wait.Routine() {
			plan.Waiting[i].Problem, plan.Waiting[i].HasMember = memberRefused(writeErr), false
		}
	}
	return plan
}

// withListingFailure returns the plan with the failure to list the cloud as its first fault, where that matters.
// One failed listing is no news to a pool that has nothing to do.
func withListingFailure(plan poolplan.Plan, pool *v1alpha1.ExternalIPPool, listingErr error) poolplan.Plan {
	hasWork := len(plan.Waiting) > 0 || claimWaits(plan) || pool.Deleting()
	if listingErr != nil && (hasWork || errors.Is(listingErr, inventory.ErrCloudMismatch)) {
		plan.Faults = slices.Concat([]problems.Problem{lifecycle.Explain(listingErr)}, plan.Faults)
	}
	return plan
}

func claimWaits(plan poolplan.Plan) bool {
	return slices.ContainsFunc(plan.Claims, func(report poolplan.ClaimReport) bool { return report.Member == nil })
}

// withStatus returns a copy of the pool whose status says what the plan does.
func withStatus(old *v1alpha1.ExternalIPPool, plan poolplan.Plan) *v1alpha1.ExternalIPPool {
	pool := old.DeepCopy()
	status := &pool.Status
	status.ObservedGeneration = pool.Generation
	status.Total, status.Associated, status.Free = plan.Total, plan.Associated, plan.Free
	status.WaitingNodes = int32(len(plan.Waiting)) //nolint:gosec // A cluster has far fewer nodes.
	status.Claimed, status.TakeOver, status.Waiting = plan.Claimed, plan.TakeOver, nil
	for _, wait := range plan.Waiting {
		// A node that has a member is explained by that member's status.
		if !wait.HasMember && len(status.Waiting) < v1alpha1.MaxWaitingListed {
			status.Waiting = append(status.Waiting, v1alpha1.WaitingNode{
				Name: wait.Node, Reason: wait.Reason, Message: wait.Message, Remedy: wait.Remedy(),
			})
		}
	}
	if pool.DeletionBlocked() {
		setCondition(pool, v1alpha1.ConditionDeletionBlocked, true, problems.PoolDeletionBlocked(pool))
	} else {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionDeletionBlocked)
	}
	if pool.Spec.Paused {
		paused := problems.Because(v1alpha1.ReasonPaused,
			"nothing is done for the pool or its members until spec.paused is unset")
		setCondition(pool, v1alpha1.ConditionPaused, true, paused)
		return pool
	}
	meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionPaused)
	ready := len(plan.Waiting) == 0 && len(plan.Faults) == 0 && !pool.Deleting()
	setReady(pool, ready, summary(pool, plan))
	return pool
}

func setReady(pool *v1alpha1.ExternalIPPool, ready bool, problem problems.Problem) {
	setCondition(pool, v1alpha1.ConditionReady, ready, problem)
	pool.Status.Remedy = problem.Remedy()
}

func setCondition(pool *v1alpha1.ExternalIPPool, kind string, isTrue bool, problem problems.Problem) {
	meta.SetStatusCondition(&pool.Status.Conditions, problem.Condition(kind, isTrue, pool.Generation, time.Now()))
}

// summary picks what most needs the reader's attention.
func summary(pool *v1alpha1.ExternalIPPool, plan poolplan.Plan) problems.Problem {
	if len(plan.Faults) > 0 {
		return plan.Faults[0]
	}
	if pool.Deleting() {
		return problems.Because(v1alpha1.ReasonDeleting, "waiting for its members to go").
			WithRemedy("see kubectl get externalips.externalip.dev -l " + v1alpha1.LabelPool + "=" + pool.Name)
	}
	if len(plan.Waiting) > 0 {
		wait := mostPressing(plan.Waiting)
		return wait.WithCause("node " + wait.Node + " waits: " + wait.Cause())
	}
	if len(plan.Notes) > 0 {
		return plan.Notes[0]
	}
	return problems.Because(v1alpha1.ReasonServed, "no node waits")
}

// mostPressing returns the oldest wait that needs somebody's attention, else the oldest.
func mostPressing(waits []poolplan.Wait) poolplan.Wait {
	for _, wait := range waits {
		if !wait.Routine() {
			return wait
		}
	}
	return waits[0]
}

// reportUnlisted says why the cloud has not been listed yet, if that is known.
func (r *Reconciler) reportUnlisted(ctx context.Context, pool *v1alpha1.ExternalIPPool, listingErr error) error {
	if listingErr == nil {
		return nil
	}
	changed, problem := pool.DeepCopy(), lifecycle.Explain(listingErr)
	setReady(changed, false, problem)
	return cmp.Or(r.reportUnserved(ctx, pool.Name, poolplan.PoolProblemForTenant(problem, pool.Name)),
		r.saveStatus(ctx, pool, changed))
}

// saveStatus writes the status if it has changed, and announces the conditions whose reason has.
func (r *Reconciler) saveStatus(ctx context.Context, old, changed *v1alpha1.ExternalIPPool) error {
	if equality.Semantic.DeepEqual(old.Status, changed.Status) {
		return nil
	}
	remedy := changed.Status.Remedy
	if err := r.Client.Status().Update(ctx, changed); err != nil {
		return err
	}
	kinds := []string{v1alpha1.ConditionPaused, v1alpha1.ConditionDeletionBlocked, v1alpha1.ConditionReady}
	for _, kind := range kinds {
		before := problems.Of(old.Status.Conditions, kind)
		after := problems.Of(changed.Status.Conditions, kind)
		if after.Reason != before.Reason && after.Reason != "" && after.Reason != v1alpha1.ReasonServed {
			r.Events.AnnounceOn(changed, after.Message, problems.Stored(after.Reason, after.Message, remedy))
		}
	}
	return nil
}
