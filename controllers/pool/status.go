package pool

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/placement"
)

// announcedNotes bounds the Events of a pool whose tags match very many addresses that it cannot have.
const announcedNotes = 10

// report saves the pool's status, and tells each waiting node why.
func (r *Reconciler) report(ctx context.Context, pool *v1alpha1.ExternalIPPool, plan placement.Plan, writeErr error) error {
	if apierrors.IsForbidden(writeErr) || apierrors.IsInvalid(writeErr) {
		refused := placement.Problem{Reason: v1alpha1.ReasonMemberRefused, Message: "the API server refuses a member; check admission policies and quotas: " + writeErr.Error()}
		plan.Notes = slices.Insert(plan.Notes, 0, refused)
		for i := range plan.Waiting {
			if plan.Waiting[i].Reason == v1alpha1.ReasonMemberPending {
				plan.Waiting[i].Problem = refused
			}
		}
	}
	for _, wait := range plan.Waiting {
		r.Events.Announce(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: wait.Node, UID: wait.UID}}, wait.Problem)
	}
	for _, note := range plan.Notes[:min(len(plan.Notes), announcedNotes)] {
		r.Events.AnnounceOn(pool, note.Message, note)
	}

	return r.saveStatus(ctx, pool, func(status *v1alpha1.ExternalIPPoolStatus) {
		status.ObservedGeneration = pool.Generation
		status.Total, status.Associated, status.Free = plan.Total, plan.Associated, plan.Free
		status.WaitingNodes = int32(len(plan.Waiting)) //nolint:gosec // A cluster has far fewer nodes.
		if pool.Spec.Paused {
			paused := placement.Problem{Reason: v1alpha1.ReasonPaused, Message: "nothing is done for the pool or its members until spec.paused is unset"}
			meta.SetStatusCondition(&status.Conditions, paused.Condition(v1alpha1.ConditionPaused, true, pool.Generation, time.Now()))
			return
		}
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionPaused)
		ready := len(plan.Waiting) == 0 && pool.DeletionTimestamp == nil
		meta.SetStatusCondition(&status.Conditions, summary(pool, plan).Condition(v1alpha1.ConditionReady, ready, pool.Generation, time.Now()))
	})
}

// summary picks what most needs the reader's attention.
func summary(pool *v1alpha1.ExternalIPPool, plan placement.Plan) placement.Problem {
	var note placement.Problem
	if len(plan.Notes) > 0 {
		note = plan.Notes[0]
	}
	switch {
	case pool.DeletionTimestamp != nil:
		return placement.Problem{Reason: v1alpha1.ReasonDeleting, Message: fmt.Sprintf(
			"waiting for its members to go; see kubectl get externalips.externalip.dev -l %s=%s", v1alpha1.LabelPool, pool.Name)}
	case len(plan.Waiting) == 0:
		return cmp.Or(note, placement.Problem{Reason: v1alpha1.ReasonServed, Message: "no node waits"})
	}
	first := plan.Waiting[max(slices.IndexFunc(plan.Waiting, func(w placement.Wait) bool { return !w.Routine() }), 0)]
	if first.Reason == v1alpha1.ReasonPoolExhausted && note.Reason != "" {
		first.Message += "; also, " + note.Message
	}
	return placement.Problem{Reason: first.Reason, Message: "node " + first.Node + " waits: " + first.Message}
}

func (r *Reconciler) reportUnlisted(ctx context.Context, pool *v1alpha1.ExternalIPPool, listing inventory.Listing) error {
	if listing.Err == nil {
		return nil
	}
	return r.saveStatus(ctx, pool, func(status *v1alpha1.ExternalIPPoolStatus) {
		meta.SetStatusCondition(&status.Conditions, lifecycle.Explain(listing.Err).Condition(v1alpha1.ConditionReady, false, pool.Generation, time.Now()))
	})
}

func (r *Reconciler) saveStatus(ctx context.Context, pool *v1alpha1.ExternalIPPool, edit func(*v1alpha1.ExternalIPPoolStatus)) error {
	changed := pool.DeepCopy()
	if edit(&changed.Status); equality.Semantic.DeepEqual(pool.Status, changed.Status) {
		return nil
	}
	if err := r.Client.Status().Update(ctx, changed); err != nil {
		return err
	}
	for _, kind := range []string{v1alpha1.ConditionPaused, v1alpha1.ConditionReady} {
		old, news := placement.ProblemOf(pool.Status.Conditions, kind), placement.ProblemOf(changed.Status.Conditions, kind)
		if news.Reason != old.Reason && news.Reason != "" && news.Reason != v1alpha1.ReasonServed {
			r.Events.AnnounceOn(changed, news.Message, news)
		}
	}
	return nil
}
