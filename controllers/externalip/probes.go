package externalip

import (
	"context"

	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/internal/probe"
	"externalip.dev/operator/pkg/lifecycle"
)

// startProber runs before the first reconciliation, and only on the leader. A plan never calls it, and so probes
// nothing.
func (r *Reconciler) startProber(ctx context.Context, queue kube.Queue) error {
	r.prober = probe.New(ctx, probe.Connect, func(name string) { kube.Enqueue(queue, false, kube.Requests(name)) })
	return nil
}

// watchProbes keeps the probes running that the object's next decision depends on, and no others.
func (p *pass) watchProbes(in lifecycle.Input) {
	if spec := p.ip.Probe(); spec != nil && !p.ip.Spec.Paused && !in.Pool.Paused {
		p.prober.Watch(p.ip.Name, spec.Threshold(), in.Choice.Failover.Probes)
	} else {
		p.prober.Watch(p.ip.Name, 0, nil)
	}
}
