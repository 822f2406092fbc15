package pool

import (
	"context"
	"time"

	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/poolplan"
	"externalip.dev/operator/pkg/problems"
)

// readTimeout bounds how long a cloud that does not answer keeps the one worker from every other pool.
const readTimeout = 10 * time.Second

func (r *Reconciler) readInstances(ctx context.Context, ids []string) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return r.Inventory.CheckInstances(ctx, ids)
}

// instanceChecks returns what the inventory has against the nodes' instances. readErr is the failure of the attempt
// to read the unread ones, if there was one.
func (r *Reconciler) instanceChecks(in poolplan.Input, readErr error) map[string]poolplan.InstanceCheck {
	checks := map[string]poolplan.InstanceCheck{}
	for _, node := range in.Nodes {
		if node.Instance == "" {
			continue
		}
		known := r.Inventory.InstanceCheck(node.Instance, in.Pool.Spec.Template.Spec.CloudOptions)
		if !known.ReadAt.IsZero() && known.ReadErr == nil && known.BindErr == nil {
			continue
		}
		checks[node.Instance] = poolplan.InstanceCheck{
			Unread: known.ReadAt.IsZero(), ReadFailure: explain(readErr), Unfit: explain(known.ReadErr),
			Refusal:  lifecycle.WithRegion(explain(known.BindErr), in.Region),
			Refusals: known.BindFailures, RefusedAddressID: known.BindAddressID,
			RefusedAt: known.BindFailedAt, RetryAt: known.BindRetryAt,
		}
	}
	return checks
}

func explain(err error) problems.Problem {
	if err == nil {
		return problems.Problem{}
	}
	return lifecycle.Explain(err)
}

// rereadUnfit reads the unfit instances again, all in one batch, once any is due. It returns when to call it again.
func (r *Reconciler) rereadUnfit(ctx context.Context, in poolplan.Input) (time.Time, error) {
	ids, due := r.unfitInstances(in)
	if len(ids) == 0 || r.Timing.Now().Before(due) {
		return due, nil
	}
	if err := r.readInstances(ctx, ids); err != nil {
		return time.Time{}, err
	}
	_, due = r.unfitInstances(in)
	return due, nil
}

func (r *Reconciler) unfitInstances(in poolplan.Input) (ids []string, due time.Time) {
	for _, node := range in.Nodes {
		if in.Instances[node.Instance].Unfit.Reason == "" {
			continue
		}
		known := r.Inventory.InstanceCheck(node.Instance, in.Pool.Spec.Template.Spec.CloudOptions)
		if known.ReadErr != nil {
			ids = append(ids, node.Instance)
			due = timing.Earliest(due, nextRead(node.Created, known.ReadAt, r.Timing))
		}
	}
	return ids, due
}

// nextRead waits as long as the node had existed at the last read, which doubles the delay each time. The cloud may
// be slow to show a new instance, while an old one that is missing has ended.
func nextRead(created, readAt time.Time, intervals timing.Timing) time.Time {
	delay := min(max(readAt.Sub(created), intervals.Retry), intervals.Resync)
	return readAt.Add(delay)
}
