package externalip

import (
	"cmp"
	"context"
	"slices"

	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/pkg/inventory"
	"externalip.dev/operator/pkg/lifecycle"
	"externalip.dev/operator/pkg/provider"
)

// This file has what only a cloud with provider.EphemeralIPs needs.

// instances returns those whose external IP the object has changed, or may change next.
func (g *gatherer) instances(ctx context.Context, in *lifecycle.Input) map[string]lifecycle.Instance {
	if g.Cloud.Parts().EphemeralIPs == nil {
		return nil
	}
	ids := []string{in.Choice.Node.Instance, in.WayBack.Instance}
	for _, record := range g.ip.Status.ReplacedIPs {
		ids = append(ids, record.InstanceID)
	}
	instances := map[string]lifecycle.Instance{}
	for _, id := range slices.DeleteFunc(ids, func(id string) bool { return id == "" }) {
		instance := lifecycle.Instance{
			InstanceObservation: g.Inventory.Instance(id),
			Occupied:            g.Inventory.Occupant(provider.Target{InstanceID: id}, in.Address.ID) != "",
		}
		others, err := kube.ByInstance.IPs(ctx, g.Client, id)
		g.check(err)
		for i := range others {
			if others[i].Name != g.ip.Name {
				instance.Owed = append(instance.Owed, others[i].Status.ReplacedIPs...)
			}
		}
		instances[id] = instance
	}
	return instances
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
		if done || instance.ID == "" {
			p.succeed(step)
		} else {
			p.conclude(ctx, step, cmp.Or(instance.Failure, inventory.ErrNotCarriedOut))
		}
		return true
	})
}
