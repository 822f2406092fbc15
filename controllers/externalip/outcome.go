package externalip

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/provider"
)

// task is a write that the cloud has accepted and not finished.
type task struct {
	step       lifecycle.Step
	acceptedAt time.Time
}

// conclude notes how a step went, for the next decision and the log.
func (p *pass) conclude(ctx context.Context, step lifecycle.Step, err error) {
	logger := log.FromContext(ctx, "action", step.Action, "address", step.Address.ID, "node", step.Target.Node.Name)
	if err != nil {
		p.backoffs.Fail(step, err, time.Now(), p.Timing)
		if !errors.Is(err, inventory.ErrUnsettled) && ctx.Err() == nil {
			logger.Info("A cloud call failed", "cause", err.Error())
		}
		return
	}
	p.announceStep(step)
	written := step.Action.Operation() != ""
	if written {
		logger.Info("Wrote to the cloud")
	}
	if address := p.Inventory.Find(step.Address.ID); written && address.Busy {
		step.Object = nil // Only its key is needed, and thousands may be under way.
		p.task = &task{step, address.WrittenAt}
	} else {
		p.backoffs.Succeed(step)
	}
}

// concludeTask notes how a task went, once it has ended.
func (p *pass) concludeTask(ctx context.Context) {
	if p.task == nil {
		return
	}
	step := p.task.step
	switch address := p.Inventory.Find(step.Address.ID); {
	case address.FailedAt.After(p.task.acceptedAt):
		p.conclude(ctx, step, &provider.Error{
			Kind: provider.Rejected, Action: string(step.Action),
			Message: "the cloud accepted the call and then did not carry it out, " +
				"for a cause that only its console shows",
		})
	case address.Busy:
		return
	default:
		p.backoffs.Succeed(step)
	}
	p.task = nil
}
