package main

import (
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/world"
)

// These rows look for waits and costs that the cloud does not impose.

const manyFloating = 300

// afterThrottling measures how soon the queue for bindings regains its pace.
func afterThrottling(r *rig) {
	const (
		nodes      = 60
		throttling = 5 * time.Second
		target     = 20 // seconds
	)
	r.AddNode("from", nil)
	r.AddNode("to", nil)
	r.AddIP("moved", v1alpha1.ExternalIPSpec{NodeName: "from"})
	r.begin(v1alpha1.ExternalIPPoolSpec{})
	r.AwaitOn("moved", "from")
	r.quiesce()

	var endedAt time.Time
	r.timeUntilServed(nodes+1, func() {
		r.Fail(cloudmodel.OpAssociate, cloudmodel.Fault{Err: cloudmodel.ErrThrottled})
		endsAt := time.Now().Add(throttling)
		r.register("node-", nodes)
		time.Sleep(time.Until(endsAt))
		r.Heal()
		endedAt = time.Now()
		r.EditIP("moved", func(ip *v1alpha1.ExternalIP) { ip.Spec.NodeName = "to" })
	})
	figure("from its end until all are done", time.Since(endedAt).Seconds(), target, "s",
		fmt.Sprintf("the bindings alone take %.1f s at %d a second", (nodes+1.0)/awsPerSecond, awsPerSecond))
}

// beginUnlimited starts an operator with no rate limit, in it or in the cloud.
func (r *rig) beginUnlimited(spec v1alpha1.ExternalIPPoolSpec) *cluster.Process {
	r.Cloud.Tune(func(s *cloudmodel.Settings) { s.Throttle = false })
	r.AddPool("default", spec)
	operator := r.spawn("unlimited", noRateLimits())
	r.AwaitPool("default", v1alpha1.ReasonServed)
	return operator
}

// float gives each of that many edge nodes a floating address.
func (r *rig) float(count int) {
	r.timeUntilServed(count, func() {
		inParallel(count, func(n int) { r.AddIP(fmt.Sprint("floating-", n), floatingOnEdge()) })
	})
}

// noRateLimits returns the flag that lifts the operator's own limits.
func noRateLimits() string {
	var unlimited []string
	for _, operation := range provider.Operations() {
		unlimited = append(unlimited, fmt.Sprintf("%s=10000/10000", operation))
	}
	return "--rate-limits=" + strings.Join(unlimited, ",")
}

var edge = world.Labels{"role": "edge"}

func (r *rig) addEdgeNodes(prefix string, count int) {
	inParallel(count, func(n int) { r.AddNode(fmt.Sprint(prefix, n), edge) })
}

// floatingOnEdge leaves an unready node at once.
func floatingOnEdge() v1alpha1.ExternalIPSpec {
	return v1alpha1.ExternalIPSpec{
		NodeSelector: &metav1.LabelSelector{MatchLabels: edge}, FailoverAfter: &v1alpha1.Duration{},
	}
}

func massFailover(r *rig) {
	r.addEdgeNodes("first-", manyFloating)
	unlimited := r.beginUnlimited(v1alpha1.ExternalIPPoolSpec{})
	r.float(manyFloating)
	unlimited.End(syscall.SIGTERM)
	r.Cloud.Tune(func(s *cloudmodel.Settings) { s.Throttle = true })
	r.addEdgeNodes("second-", manyFloating)
	r.spawn("operator")
	r.arrive("probe-", 1) // The operator is at work once it has served this node.
	r.quiesce()

	took := r.timeUntilServed(manyFloating, func() {
		inParallel(manyFloating, func(n int) { r.SetReady(fmt.Sprint("first-", n), false) })
	})
	limit := lastToken(manyFloating, awsBurst, awsPerSecond) + writeLatency.Seconds()
	figureAgainstLimit(took, limit, 1.3)
}

// replacedNode ends each node well within the consistency window of its own binding.
func replacedNode(r *rig) {
	r.begin(v1alpha1.ExternalIPPoolSpec{MaxAddresses: new(int32(1))})
	name := func(n int) string { return fmt.Sprint("node-", n) }
	r.timeUntilServed(1, func() { r.AddNode(name(0), world.Asking("default")) })
	figure("to the new node served, worst of 5", worstOf(func(n int) time.Duration {
		r.quiesce()
		return r.timeUntilServed(1, func() {
			r.RemoveNode(name(n))
			r.AddNode(name(n+1), world.Asking("default"), world.Taint(v1alpha1.TaintNotReady))
		})
	}), 1, "s", oneWrite)
}

// rotation gives each of twenty addresses the node of the next.
func rotation(r *rig) {
	const count = 20
	name := func(n int) string { return fmt.Sprint("n-", n%count) }
	inParallel(count, func(n int) {
		r.AddNode(name(n), nil)
		r.AddIP(name(n), v1alpha1.ExternalIPSpec{NodeName: name(n)})
	})
	r.begin(v1alpha1.ExternalIPPoolSpec{})
	inParallel(count, func(n int) { r.AwaitOn(name(n), name(n)) })
	r.quiesce()

	var longest atomic.Int64
	leftAt, before := map[string]time.Time{}, r.Count(cloudmodel.OpAssociate)
	r.Cloud.Observe(func(change cloudmodel.Change) {
		serves := func(a *cloudmodel.Address) bool { return a.Bound() && a.Phase == cloudmodel.Settled }
		if id := change.After.ID; serves(change.Before) && !serves(change.After) {
			leftAt[id] = time.Now()
		} else if !serves(change.Before) && serves(change.After) {
			longest.Store(max(longest.Load(), int64(time.Since(leftAt[id]))))
		}
	})
	inParallel(count, func(n int) {
		r.EditIP(name(n), func(ip *v1alpha1.ExternalIP) { ip.Spec.NodeName = name(n + 1) })
	})
	for n := range count {
		r.AwaitOn(name(n), name(n+1))
	}
	figure("the longest time on no node", time.Duration(longest.Load()).Seconds(), 15, "s", "")
	figure("bindings an address", float64(r.Count(cloudmodel.OpAssociate)-before)/count, 1, "", "")
}

// fullQuota counts what waiting nodes cost where only the end of an operation tells that the quota is full.
func fullQuota(r *rig) {
	const nodes = 57
	r.Cloud.GCE.FailsInOperation = true
	r.Cloud.Tune(func(s *cloudmodel.Settings) { s.Quota = 0 })
	r.begin(v1alpha1.ExternalIPPoolSpec{})
	r.register("node-", nodes)
	for n := range nodes {
		r.AwaitReason(fmt.Sprint("default-", n+1), v1alpha1.ReasonQuotaExceeded)
	}
	time.Sleep(timing.Default().SlowRetry) // The Events go out at a pace.
	allocations, writes := r.Count(cloudmodel.OpAllocate), r.apiWrites()
	time.Sleep(timing.Default().Resync)
	figure("allocations in 30 s", float64(r.Count(cloudmodel.OpAllocate)-allocations), 12, "", "")
	figure("Kubernetes writes in 30 s", r.apiWrites()-writes, 10, "", "")
}
