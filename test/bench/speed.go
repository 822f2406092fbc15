package main

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim/gce"
)

const (
	crowd  = 100
	trials = 5
	// EC2 gives each kind of write a bucket of this size and rate.
	awsBurst, awsPerSecond = 50, 5
)

// lastToken is when a bucket lets the last of that many calls through.
func lastToken(calls, burst, perSecond float64) float64 { return (calls - burst) / perSecond }

// figureAgainstLimit prints a time beside the least that the cloud allows, which is in seconds.
func figureAgainstLimit(took time.Duration, limit, allowance float64) {
	figure("until the last is served", took.Seconds(), allowance*limit, "s",
		fmt.Sprintf("%.2f × the limit of %.1f s", took.Seconds()/limit, limit))
}

func newNodes(r *rig, limit, allowance float64) (took time.Duration, callsPerNode float64) {
	r.begin(v1alpha1.ExternalIPPoolSpec{})
	took, calls := r.arrive("node-", crowd)
	figureAgainstLimit(took, limit, allowance)
	throttled := 0
	for _, call := range calls {
		if errors.Is(call.Err, cloudmodel.ErrThrottled) {
			throttled++
		}
	}
	figure("throttled", 100*float64(throttled)/float64(len(calls)), 1, "%", fmt.Sprintf("of %d calls", len(calls)))
	return took, float64(len(calls)) / crowd
}

// The least seconds in which a crowd can get new addresses.
var (
	limitOnAWS = lastToken(crowd, awsBurst, awsPerSecond) + 2*writeLatency.Seconds()
	// A write settles a second after it lands, which is half way through its call.
	limitOnTencent = lastToken(crowd, 10, 10) + 2*(settle+writeLatency/2).Seconds()
)

func newNodesOnAWS(r *rig) {
	_, calls := newNodes(r, limitOnAWS, 1.15)
	figure("calls a node", calls, 2.4, "", "")
}

func newNodesOnTencent(r *rig) { newNodes(r, limitOnTencent, 1.25) }

// gcpOperation is how long each takes. Real ones are said to take from 1 to 20 seconds.
const gcpOperation = 10 * time.Second

// limitOnGCP is for public nodes. Each needs three operations in a row: the address is reserved, the ephemeral IP is
// removed, and the address is added.
func limitOnGCP(nodes float64) float64 {
	queued := max(lastToken(3*nodes, float64(gce.Writes.Burst), float64(gce.Writes.PerSecond)), 0)
	return queued + 3*(gcpOperation+writeLatency/2).Seconds()
}

func newNodeOnGCP(r *rig) {
	r.Cloud.Tune(func(settings *cloudmodel.Settings) { settings.Settle = gcpOperation })
	r.begin(v1alpha1.ExternalIPPoolSpec{})
	took, _ := r.arrive("node-", 1)
	figure("beyond the limit", took.Seconds()-limitOnGCP(1), 2, "s", "")
}

func newNodesOnGCP(r *rig) {
	r.Cloud.Tune(func(settings *cloudmodel.Settings) { settings.Settle = gcpOperation })
	took, _ := newNodes(r, limitOnGCP(crowd), 1.25)
	figure("beyond the limit", took.Seconds()-limitOnGCP(crowd), 2, "s", "")
}

func freeMembers(r *rig) {
	const nodes = 40
	r.begin(v1alpha1.ExternalIPPoolSpec{SpareAddresses: nodes, MaxAddresses: new(int32(nodes))})
	r.quiesce()
	took, calls := r.arrive("node-", nodes)
	figure("until the last is served", took.Seconds(), 1.5, "s", oneWrite)
	figure("calls a node", float64(len(calls))/nodes, 1.3, "", "")
}

// oneWrite is the note for a figure that needs a read and a write.
var oneWrite = fmt.Sprintf("the calls alone take %s", readLatency+writeLatency)

// quiesce lets every read grow too old to be shared, so that no figure profits from one.
func (*rig) quiesce() { time.Sleep(2 * time.Second) }

func worstOf(trial func(n int) time.Duration) (worst float64) {
	for n := range trials {
		worst = max(worst, trial(n).Seconds())
	}
	return worst
}

func quietLatency(r *rig) {
	r.begin(v1alpha1.ExternalIPPoolSpec{SpareAddresses: trials, MaxAddresses: new(int32(trials))})
	figure("one node on a spare, worst of 5", worstOf(func(n int) time.Duration {
		r.quiesce()
		took, _ := r.arrive(fmt.Sprint("node-", n), 1)
		return took
	}), 0.6, "s", oneWrite)

	r.AddNode("edge-0", edge)
	r.AddIP("edge", floatingOnEdge())
	r.AwaitOn("edge", "edge-0")
	figure("one failover, worst of 5", worstOf(func(n int) time.Duration {
		r.AddNode(fmt.Sprint("edge-", n+1), edge)
		r.quiesce()
		return r.timeUntilServed(1, func() { r.SetReady(fmt.Sprint("edge-", n), false) })
	}), 1, "s", oneWrite)
}

func handover(r *rig) {
	leader := r.begin(v1alpha1.ExternalIPPoolSpec{})
	figure("to the standby's write, worst of 5", worstOf(func(n int) time.Duration {
		standby := r.spawn(fmt.Sprint("standby-", n))
		r.Await(func(g gomega.Gomega) { g.Expect(standby.Log()).To(gomega.ContainSubstring("acquire leader lease")) })
		r.quiesce()
		stoppedAt := time.Now()
		leader.End(syscall.SIGTERM)
		leader = standby
		_, calls := r.arrive(fmt.Sprint("node-", n), 1)
		return calls[slices.IndexFunc(calls, cloudmodel.Call.Write)].At.Sub(stoppedAt)
	}), 3, "s", "")
}
