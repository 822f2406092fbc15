package externalip

import (
	"cmp"
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/metrics"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/problems"
)

// task is a write that the cloud has accepted and not finished.
type task struct {
	step       lifecycle.Step
	acceptedAt time.Time
}

// conclude notes how a step went, for the next decision and the log.
func (p *pass) conclude(ctx context.Context, step lifecycle.Step, err error) {
	logger := stepLogger(ctx, step)
	if err != nil {
		p.backoffs.Fail(step, err, p.Timing.Now(), p.Timing)
		if !errors.Is(err, inventory.ErrUnsettled) && ctx.Err() == nil {
			logger.Info("A cloud call failed", "error", err.Error())
		}
		return
	}
	written := step.Action.Operation() != ""
	if written {
		logger.Info("Wrote to the cloud")
	}
	if step.Action == lifecycle.RemoveEphemeralIP || step.Action == lifecycle.RestoreEphemeralIP {
		p.instanceTasks = append(p.instanceTasks, step)
		return
	}
	address := p.Inventory.Find(step.Address.ID)
	if written && (address.Busy || address.Unfinished || address.Failure.Err != nil) {
		// Thousands may be under way, so only what an Event and the log need of the object is kept.
		ip := step.Object
		step.Object = &v1alpha1.ExternalIP{
			ObjectMeta: metav1.ObjectMeta{Name: ip.Name, UID: ip.UID, DeletionTimestamp: ip.DeletionTimestamp},
			Status:     v1alpha1.ExternalIPStatus{AddressID: ip.AddressID()},
		}
		p.task = &task{step, address.WrittenAt}
		return
	}
	p.succeed(step)
}

func (p *pass) succeed(step lifecycle.Step) {
	p.backoffs.Succeed(step)
	if step.News.Reason != "" {
		p.Events.Record(step.Object, step.News)
	}
}

// concludeTask notes how a task went, once it has ended.
func (p *pass) concludeTask(ctx context.Context) {
	p.concludeInstanceTasks(ctx)
	if p.task == nil {
		p.concludeUnknownTask(ctx)
		return
	}
	step := p.task.step
	switch address := p.Inventory.Find(step.Address.ID); {
	case address.FailedAt.After(p.task.acceptedAt):
		p.failedAt = address.FailedAt
		p.conclude(ctx, step, cmp.Or(address.Failure.Err, inventory.ErrNotCarriedOut))
	case address.Busy || address.Unfinished:
		return
	default:
		if step.Action == lifecycle.Associate && address.Association.InstanceID == step.Target.Node.Instance {
			p.additions.note(p.task.acceptedAt)
		}
		p.succeed(step)
	}
	p.task = nil
}

// concludeUnknownTask notes the failure of an operation that an earlier leader began, or whose reply was lost.
func (p *pass) concludeUnknownTask(ctx context.Context) {
	if p.ip == nil {
		return
	}
	address := p.Inventory.Find(lifecycle.Subject(p.ip))
	if address.Failure.Err != nil && address.FailedAt.After(timing.Latest(p.failedAt, p.editSeenAt)) {
		p.failedAt = address.FailedAt
		p.conclude(ctx, lifecycle.StepOf(p.ip, address), address.Failure.Err)
	}
}

// noteIntent notes what a confirmed step says about the past, which is true whatever comes of its call.
func (p *pass) noteIntent(step lifecycle.Step) {
	if namespaceBehind(step) != "" {
		p.turn = time.Time{}
	}
	if step.Repair {
		metrics.Drift.WithLabelValues(string(v1alpha1.ReasonDetached)).Inc()
		p.Events.Record(step.Object, problems.Because(v1alpha1.ReasonDetached,
			step.Address.IP+" was found off node "+step.Target.Node.Name+" and is put back").
			WithRemedy("to find out who unbound it, see the cloud's audit log"))
	}
	if step.Action == lifecycle.RestoreEphemeralIP {
		p.backoffs.Interrupted(step, p.Timing)
	}
	if step.Abandons.Node.Instance != "" {
		p.backoffs.Abandon(step, p.Timing.Now(), p.Timing)
	}
}
