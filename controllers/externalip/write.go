package externalip

import (
	"cmp"
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/provider"
)

// errReconsidered means that fresh facts led to another decision.
var errReconsidered = errors.New("the step is no longer wanted")

// write takes a step through the inventory's protocol. A cloud's refusal becomes a backoff, so the errors that it
// returns are Kubernetes's.
func (p *pass) write(ctx context.Context, step lifecycle.Step) error {
	if turn := p.takeTurn(step); p.Timing.Now().Before(turn) {
		p.backoffs.Queue(step, turn)
		return nil
	}
	if step.Upcoming != "" {
		p.Inventory.Anticipate(step.Upcoming)
	}
	priority := p.takePriority(step)
	err := p.Inventory.Do(ctx, inventory.Write{
		Call: step.Call(), Requester: p.ip.Name, Priority: priority,
		Confirm: func(ctx context.Context) (inventory.Call, error) {
			p.failsOver = p.failsOver || step.Priority == inventory.Failover && priority == inventory.Failover
			confirmed, err := p.confirm(ctx, step)
			if err != nil {
				return nil, err
			}
			step = confirmed
			p.noteIntent(step)
			return step.Call(), nil
		},
		Record: func(ctx context.Context, result inventory.Result) error { return p.record(ctx, step, result) },
	})
	if errors.Is(err, errReconsidered) {
		return nil
	}
	return err
}

// confirm decides again on the API server's word, and saves the intent if the step stands.
func (p *pass) confirm(ctx context.Context, step lifecycle.Step) (lifecycle.Step, error) {
	confirmed, err := p.decide(ctx, &step)
	if err != nil {
		return step, err
	}
	if !sameCall(step, confirmed) {
		// If it is the cache that is behind, it would give the same step again at once.
		p.backoffs.Defer(step, p.Timing.Now(), p.Timing)
		return step, errReconsidered
	}

	before := p.ip.ResourceVersion
	if err := p.save(ctx, lifecycle.Intend(confirmed, p.ClusterID, p.Timing.Now())); err != nil {
		return step, err
	}
	if p.ip == nil || p.ip.ResourceVersion != before {
		return confirmed, nil
	}
	// With nothing to save, no conditional write has proved that our copy is current.
	live, err := p.readLive(ctx)
	if err != nil {
		return step, err
	}
	if live.ResourceVersion != before {
		return step, kube.ErrBehind
	}
	return confirmed, nil
}

func sameCall(a, b lifecycle.Step) bool {
	return a.Action.Whole() == b.Action.Whole() && a.Address.ID == b.Address.ID &&
		a.Target.Node.Instance == b.Target.Node.Instance && a.Target.PodIP == b.Target.PodIP &&
		a.Swap.With == b.Swap.With && len(a.Swap.Targets) == len(b.Swap.Targets)
}

func (p *pass) readLive(ctx context.Context) (*v1alpha1.ExternalIP, error) {
	var live v1alpha1.ExternalIP
	err := p.Live.Get(ctx, client.ObjectKeyFromObject(p.ip), &live)
	return &live, err
}

// record notes a result in memory, for the next decision, and in the status if an intent was saved there.
func (p *pass) record(ctx context.Context, step lifecycle.Step, result inventory.Result) error {
	if p.queued = !result.NotBefore.IsZero(); p.queued {
		p.backoffs.Queue(step, result.NotBefore)
		return nil
	}
	step.Address.ID = cmp.Or(step.Address.ID, result.Allocated.ID)
	step.Address.IP = cmp.Or(step.Address.IP, result.Allocated.IP)
	p.conclude(ctx, step, result.Err)
	if !result.Confirmed || step.Action.Operation() == "" {
		return nil
	}
	if provider.KindOf(result.Err) == provider.OutcomeUnknown {
		p.backoffs.Unanswered(step, p.Timing.Now(), p.Timing)
	}
	return p.saveOutcome(ctx, step, result)
}

// saveOutcome saves what a call did. That is true whatever was edited meanwhile, so a conflict does not lose it.
func (p *pass) saveOutcome(ctx context.Context, step lifecycle.Step, result inventory.Result) error {
	save := func() error {
		return p.save(ctx, lifecycle.Record(p.ip, step, result.Allocated, result.Err, p.Timing.Now()))
	}
	conflict := save()
	if !apierrors.IsConflict(conflict) {
		return conflict
	}
	live, err := p.readLive(ctx)
	if err != nil {
		return err
	}
	if lifecycle.SameIntent(p.ip, live) {
		p.ip = live
		if err := save(); err != nil {
			return err
		}
	}
	return conflict // The pass starts over, with the edit.
}
