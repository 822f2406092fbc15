package main

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// probedOn floats among the nodes with these labels, with the default probe.
func probedOn(labels world.Labels) v1alpha1.ExternalIPSpec {
	return v1alpha1.ExternalIPSpec{
		NodeSelector: &metav1.LabelSelector{MatchLabels: labels},
		Failover:     &v1alpha1.Failover{Probe: &v1alpha1.Probe{}},
	}
}

// awaitProbed waits until that many addresses have a holder that answers.
func (r *rig) awaitProbed(count int) {
	r.Eventually(func() []v1alpha1.ExternalIP {
		return slices.DeleteFunc(r.IPs(), func(ip v1alpha1.ExternalIP) bool {
			reason := problems.Of(ip.Status.Conditions, v1alpha1.ConditionFailoverReady).Reason
			return reason != v1alpha1.ReasonProbeAnswered && reason != v1alpha1.ReasonNoStandby
		})
	}).WithTimeout(patience).WithPolling(time.Second).Should(gomega.HaveLen(count))
}

// addPairs gives that many addresses a holder and a standby each, and returns the holders' ports after the grace.
func (r *rig) addPairs(count int) (holders []*world.Port) {
	pair := func(n int) world.Labels { return world.Labels{"pair": fmt.Sprint(n)} }
	for n := range count {
		holders = append(holders, r.OpenPort())
		r.AddNode(fmt.Sprint("holder-", n), pair(n), holders[n].Kubelet)
		r.AddIP(fmt.Sprint("probed-", n), probedOn(pair(n)))
	}
	r.awaitProbed(count)
	for n := range count {
		r.AddNode(fmt.Sprint("standby-", n), pair(n), r.OpenPort().Kubelet)
	}
	time.Sleep(timing.Default().ProbeGrace)
	return holders
}

// awaitProbe returns just after a port has answered, which is the worst moment for it to fall silent.
func (r *rig) awaitProbe(port *world.Port) {
	r.Eventually(port.Accepted).WithTimeout(time.Minute).WithPolling(time.Millisecond).
		Should(gomega.BeNumerically(">", port.Accepted()))
}

func silentHolder(r *rig) {
	r.begin(v1alpha1.ExternalIPPoolSpec{})
	holders := r.addPairs(2 * trials)
	writes := r.CloudWrites()
	failOver := func(ports []*world.Port, silence func(*world.Port)) float64 {
		return worstOf(func(n int) time.Duration {
			r.awaitProbe(ports[n])
			return r.timeUntilServed(1, func() { silence(ports[n]) })
		})
	}
	figure("it refuses, worst of 5", failOver(holders[:trials], (*world.Port).Refuse), 5, "s", oneWrite)
	figure("it drops packets, worst of 5", failOver(holders[trials:], (*world.Port).Drop), 5, "s", oneWrite)
	figure("cloud writes a failover", float64(r.CloudWrites()-writes)/(2*trials), 1, "", "")
}

func leaderOnSilentHolder(r *rig) {
	leader := r.begin(v1alpha1.ExternalIPPoolSpec{})
	r.spawn("standby")
	holder := r.addPairs(1)[0]
	took := r.timeUntilServed(1, func() {
		leader.End(syscall.SIGKILL)
		holder.Drop()
	})
	figure("to the address on the standby", took.Seconds(), 30, "s", "the Lease alone takes 15s")
}

// probeAtRest returns the CPU time and the probes that each of that many addresses costs in a second.
func (r *rig) probeAtRest(count int) (cpu time.Duration, probes float64) {
	const window = 30 * time.Second
	ports := make([]*world.Port, count+count/10)
	inParallel(len(ports), func(n int) {
		ports[n] = r.OpenPort()
		r.AddNode(fmt.Sprint("edge-", n), edge, ports[n].Kubelet)
	})
	r.Cloud.Tune(func(s *cloudmodel.Settings) { s.Throttle = false })
	operator := r.spawn("unlimited", noRateLimits())
	inParallel(count, func(n int) { r.AddIP(fmt.Sprint("probed-", n), probedOn(edge)) })
	r.awaitProbed(count)
	time.Sleep(timing.Default().ConsistencyWindow)

	accepted := func() (total int64) {
		for _, port := range ports {
			total += port.Accepted()
		}
		return total
	}
	cpuBefore, probesBefore := r.cpu(operator), accepted()
	time.Sleep(window)
	seconds := float64(count) * window.Seconds()
	return time.Duration(float64(r.cpu(operator)-cpuBefore) / seconds), float64(accepted()-probesBefore) / seconds
}

func probeCost(r *rig) {
	var baseline time.Duration
	withRig(sim.AWS, func(r *rig) { baseline, _ = r.probeAtRest(100) })
	cpu, probes := r.probeAtRest(1000)
	figure("probes an address a second", probes, 1.05, "", "")
	figure("CPU an address, against 100", float64(cpu)/float64(baseline), 1.5, "×",
		fmt.Sprintf("%s a second against %s", cpu, baseline))
}
