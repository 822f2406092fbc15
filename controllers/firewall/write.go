package firewall

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/firewall"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/provider"
)

// errSuperseded stops a step that the second decision does not have.
var errSuperseded = errors.New("the step is no longer wanted")

// write takes steps side by side. The first whose reads are done decides again and saves the intent for all.
func (p *pass) write(ctx context.Context, steps []firewall.Step) error {
	confirm := sync.OnceValues(func() ([]firewall.Step, error) { return p.confirm(ctx, steps) })
	taken, results := slices.Clone(steps), make([]inventory.Result, len(steps))
	var writes errgroup.Group
	if p.Serial {
		writes.SetLimit(1)
	}
	for i, step := range steps {
		results[i].Err = inventory.ErrUnsettled // It stays if the step is not confirmed.
		write := inventory.Write{
			Call: step.Call(), Requester: string(p.uid) + "/" + step.Key(), Priority: p.delays.Priority(step),
			Confirm: func(context.Context) (inventory.Call, error) {
				current, err := confirm()
				if at := indexOf(current, step); at >= 0 && err == nil {
					taken[i] = current[at]
				} else if err == nil {
					err = errSuperseded
				}
				return taken[i].Call(), err
			},
			Record: func(_ context.Context, result inventory.Result) error {
				results[i] = result
				if step.Action == v1alpha1.FirewallAttach && provider.KindOf(result.Err) == provider.Quota {
					// Another firewall may have taken the last room since the decision.
					taken[i].Occupancy = p.groupsOn(step)
				}
				return nil
			},
		}
		writes.Go(func() error {
			if err := p.Inventory.Do(ctx, write); !errors.Is(err, errSuperseded) {
				return err
			}
			return nil
		})
	}
	err := writes.Wait()
	for i, step := range taken {
		p.record(ctx, step, results[i])
	}
	return err
}

func (p *pass) groupsOn(step firewall.Step) int {
	for _, nic := range p.Inventory.Groups.View().Interfaces[step.InstanceID] {
		if nic.ID == step.InterfaceID {
			return len(nic.GroupIDs)
		}
	}
	return step.Occupancy
}

func indexOf(steps []firewall.Step, step firewall.Step) int {
	return slices.IndexFunc(steps, func(other firewall.Step) bool { return other.Key() == step.Key() })
}

// confirm returns those of the steps that are still wanted on the API server's word, with their current details.
func (p *pass) confirm(ctx context.Context, steps []firewall.Step) ([]firewall.Step, error) {
	live, err := kube.Find[v1alpha1.ExternalIPFirewall](ctx, p.Live, p.fw.Name)
	if err != nil {
		return nil, err
	}
	if live == nil || live.ResourceVersion != p.fw.ResourceVersion {
		return nil, kube.ErrBehind
	}
	// A stale cache may open ports for a moment too long, but must not close them.
	var ips client.Reader = p.Client
	if slices.ContainsFunc(steps, firewall.Step.MayClose) {
		ips = p.Live
	}
	decision, err := p.decide(ctx, ips)
	if err != nil {
		return nil, err
	}
	wanted := slices.DeleteFunc(decision.Steps, func(step firewall.Step) bool { return indexOf(steps, step) < 0 })
	if len(wanted) == 0 {
		return nil, nil
	}
	outstanding := decision.Status.SentAt != nil && !p.answered
	decision.Status = firewall.Intend(decision.Status, wanted, p.Timing.Now())
	// From here on, only a call that goes unanswered leaves the record in doubt.
	p.answered = !outstanding
	return wanted, p.save(ctx, decision)
}

func (p *pass) record(ctx context.Context, step firewall.Step, result inventory.Result) {
	now := p.Timing.Now()
	p.delays.Record(step, result, now, p.Timing)
	if !result.Confirmed || errors.Is(result.Err, inventory.ErrUnsettled) {
		return
	}
	if step.Creates() && provider.KindOf(result.Err) == provider.OutcomeUnknown {
		p.answered = false
	}
	change := step.Change(now)
	logger := log.FromContext(ctx, "action", step.Action, "object", p.fw.Name, "group", step.Group.ID,
		"node", step.Node, "detail", change.Detail)
	if result.Err != nil {
		logger.Error(result.Err, "A cloud call failed")
		return
	}
	logger.Info("Wrote to the cloud")
	p.unsaved, p.polls = append(p.unsaved, change), 0
}
