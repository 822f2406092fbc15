package externalip

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/ephemeral"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/provider"
)

// This file has what only a cloud with provider.EphemeralIPs needs.

// ephemeral gathers the instances whose external IP the object has changed or may change next, and what forbids that.
func (g *gatherer) ephemeral(ctx context.Context, in *lifecycle.Input) (e lifecycle.Ephemeral) {
	if g.Cloud.Parts().EphemeralIPs == nil {
		return e
	}
	ids := []string{in.Choice.Node.Instance, in.WayBack.Instance}
	for _, record := range g.ip.Status.ReplacedIPs {
		ids = append(ids, record.InstanceID)
	}
	e.Instances, e.AddedAt = map[string]ephemeral.Instance{}, g.additions.last()
	for _, id := range slices.DeleteFunc(ids, func(id string) bool { return id == "" }) {
		instance := ephemeral.Instance{
			InstanceObservation: g.Inventory.Instance(id),
			Occupied:            g.Inventory.Occupant(provider.Target{InstanceID: id}, in.Address.ID) != "",
		}
		for _, other := range g.others(ctx, id) {
			instance.Owed = append(instance.Owed, other.Status.ReplacedIPs...)
		}
		e.Instances[id] = instance
	}

	// Those of another installation count too, since it is the project that refuses.
	owners, err := kube.ByTrait.IPs(ctx, g.Client, kube.RefusedAddition)
	g.check(err)
	for _, owner := range owners {
		for _, record := range owner.Status.ReplacedIPs {
			if ephemeral.Refused(record, e.AddedAt) && (e.RefusedOwner == "" || owner.Name < e.RefusedOwner) {
				e.Refused, e.RefusedOwner = record, owner.Name
			}
		}
	}
	return e
}

// additions remembers when the last call was sent that has given any node an external IP.
type additions struct {
	mu sync.Mutex
	at time.Time
}

func (a *additions) note(sentAt time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.at = timing.Latest(a.at, sentAt)
}

func (a *additions) last() time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.at
}

// concludeInstanceTasks notes how the removals and additions of ephemeral IPs went, once they have ended.
func (p *pass) concludeInstanceTasks(ctx context.Context) {
	p.instanceTasks = slices.DeleteFunc(p.instanceTasks, func(step lifecycle.Step) bool {
		instance := p.Inventory.Instance(step.Replaced.InstanceID)
		if !instance.Settled() {
			return false
		}
		public := instance.InterfaceAt(step.Replaced.DeviceIndex).Public
		done := public != provider.PublicIP{}
		if step.Action == lifecycle.RemoveEphemeralIP {
			done = !done || public.IP != step.Replaced.IP
		}
		if done && step.Action == lifecycle.RestoreEphemeralIP {
			p.additions.note(instance.WrittenAt)
		}
		if done || instance.ID == "" {
			p.succeed(step)
		} else {
			p.conclude(ctx, step, cmp.Or(instance.Failure, inventory.ErrNotCarriedOut))
		}
		return true
	})
}
