package pool

import (
	"fmt"
	"time"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/problems"
)

// announceUndo tells whoever deleted a pool how long its addresses are kept.
func (r *Reconciler) announceUndo(pool *v1alpha1.ExternalIPPool) {
	template := pool.Spec.Template.Spec
	delay := template.ReleaseAfter.Or(r.ReleaseAfter)
	if !pool.Deleting() || pool.Status.Total == 0 || delay == 0 || template.ReclaimPolicy == v1alpha1.ReclaimRetain {
		return
	}
	cause := fmt.Sprintf("the pool's IPs leave their nodes, and are kept and billed until %s at least",
		pool.DeletionTimestamp.Add(delay).UTC().Format(time.RFC3339))
	r.Events.AnnounceOn(pool, "undo", problems.Because(v1alpha1.ReasonDeleting, cause).
		WithRemedy("to get them back before then, apply pool "+pool.Name+" again once it has gone"))
}
