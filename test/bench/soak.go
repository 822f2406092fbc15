package main

import (
	"fmt"
	"math"
	"time"

	"github.com/onsi/gomega"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/world"
)

// perRound is how many Services, and how many claims with a probed pod, come and go in each round of a soak.
const perRound = 5

// usage is what the operator holds between two rounds.
type usage struct{ heapMiB, goroutines, files float64 }

// soak makes and deletes objects under names that never come again, so that whatever is kept for each adds up. It
// compares the operator after the first third of the time with the operator at the end.
func soak(length time.Duration) func(*rig) {
	return func(r *rig) {
		metrics, err := cluster.FreeAddress(r.Ctx)
		r.Must(err)
		r.beginWithTenants(0, "--metrics-bind-address="+metrics, "--metrics-secure=false", "--release-after=0s")
		r.EditPool("default", func(spec *v1alpha1.ExternalIPPoolSpec) { spec.IdleTimeout = &v1alpha1.Duration{} })
		kubelet, began, rounds := r.OpenPort(), time.Now(), 0
		playUntil := func(end time.Time) usage {
			for ; rounds == 0 || time.Now().Before(end); rounds++ {
				r.playRound(rounds, kubelet)
			}
			return r.usageAtRest(metrics)
		}
		early, late := playUntil(began.Add(length/3)), playUntil(began.Add(length))

		note := func(before, after float64) string { return fmt.Sprintf("from %.0f to %.0f", before, after) }
		fmt.Printf("  %d rounds in %s\n", rounds, time.Since(began).Round(time.Second))
		figure("growth of the heap", late.heapMiB-early.heapMiB, 4, "MiB", note(early.heapMiB, late.heapMiB))
		figure("growth of goroutines", late.goroutines-early.goroutines, 10, "",
			note(early.goroutines, late.goroutines))
		figure("growth of open files", late.files-early.files, 5, "", note(early.files, late.files))
		figure("addresses left in the cloud", float64(len(r.Cloud.Addresses())), 0, "", "")
		figure("groups left in the cloud", float64(len(r.Cloud.Groups())), 0, "", "")
	}
}

func (r *rig) playRound(round int, kubelet *world.Port) {
	first, firewall := 3*perRound*round, fmt.Sprint("ports-", round)
	node := func(n int) string { return fmt.Sprint("node-", first+n) }
	inParallel(3*perRound, func(n int) { r.AddNode(node(n), forTenants, kubelet.Kubelet) })
	r.AddFirewall(firewall, world.Opening(world.Asking("default"), 5000))
	r.addServices(world.Namespace, first, perRound)
	inParallel(perRound, func(n int) {
		service, claim := numbered(world.Namespace, first+n), numbered(world.Namespace, first+perRound+n)
		r.AddClaim(claim, v1alpha1.ExternalIPClaimSpec{
			PoolName: "default", Failover: &v1alpha1.Failover{Probe: &v1alpha1.Probe{}},
		})
		r.AddPod(claim.Name, node(perRound+n), world.Labels{v1alpha1.LabelUse: claim.Name})
		r.setEndpoints(service, service.Name, first+2*perRound+n, 1)
		r.AwaitClaimOn(claim, node(perRound+n))
		r.AwaitClaimOn(service, node(2*perRound+n))
		r.AwaitPorts(node(2*perRound+n), "udp 5000")

		r.RemovePod(claim.Name)
		r.DeleteClaim(claim)
		r.Must(r.Client.Delete(r.Ctx, r.Service(service)))
		r.Must(r.Client.Delete(r.Ctx,
			&discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Namespace: service.Namespace,
				Name: service.Name}}))
	})
	r.DeleteFirewall(firewall)
	r.Await(func(g gomega.Gomega) {
		g.Expect(r.IPs()).To(gomega.BeEmpty())
		g.Expect(r.Firewalls()).To(gomega.BeEmpty())
	})
	inParallel(3*perRound, func(n int) { r.RemoveNode(node(n)) })
}

// usageAtRest takes the least of several readings, since garbage and idle connections come and go.
func (r *rig) usageAtRest(address string) usage {
	const readings = 10
	least := usage{math.Inf(1), math.Inf(1), math.Inf(1)}
	for range readings {
		r.quiesce()
		served := r.scrape(address)
		gauge := func(name string) float64 { return r.sum(served, `(?m)^`+name+` (\S+)`, nil) }
		least = usage{
			heapMiB:    min(least.heapMiB, gauge("go_memstats_heap_alloc_bytes")/(1<<20)),
			goroutines: min(least.goroutines, gauge("go_goroutines")),
			files:      min(least.files, gauge("process_open_fds")),
		}
	}
	return least
}
