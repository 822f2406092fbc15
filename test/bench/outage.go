package main

import (
	"syscall"
	"time"

	"github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

const (
	outage = time.Minute
	// resumeTarget is in seconds, from the API server's return until a node that came meanwhile is served.
	resumeTarget = 15
)

func apiServerReturns(r *rig) {
	figure("to a served node, one replica", r.afterOutage(false).Seconds(), resumeTarget, "s", "")
	withRig(sim.AWS, func(r *rig) {
		figure("to a served node, with a standby", r.afterOutage(true).Seconds(), resumeTarget, "s", "")
	})
}

// afterOutage cuts every replica off from the API server, and returns how long work takes to resume. Nothing
// restarts a replica that exits.
func (r *rig) afterOutage(withStandby bool) time.Duration {
	proxy, err := r.NewProxy(r.Ctx)
	r.Must(err)
	r.Must(proxy.Connect(r.Ctx))
	defer proxy.Cut()
	r.AddPool("default", v1alpha1.ExternalIPPoolSpec{})
	replicas := []*cluster.Process{r.spawn("leader", "--kubeconfig="+proxy.Kubeconfig)}
	r.arrive("before-", 1)
	if withStandby {
		standby := r.spawn("standby", "--kubeconfig="+proxy.Kubeconfig)
		r.Await(func(g gomega.Gomega) { g.Expect(standby.Log()).To(gomega.ContainSubstring("acquire leader lease")) })
		replicas = append(replicas, standby)
	}
	r.quiesce()

	proxy.Cut()
	r.AddNode("during", world.Asking("default"))
	time.Sleep(outage)
	took := r.timeUntilServed(1, func() { r.Must(proxy.Connect(r.Ctx)) })
	for _, replica := range replicas {
		replica.End(syscall.SIGTERM)
	}
	return took
}
