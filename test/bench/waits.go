package main

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// These rows look for waits and costs that the cloud does not impose.

const (
	fewFloating  = 30
	manyFloating = 300
)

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

// float gives each of that many nodes a floating address, with no rate limit in the cloud or in the operator.
// It returns the operator, and the CPU time that this took for each address.
func (r *rig) float(count int) (*cluster.Process, time.Duration) {
	r.Cloud.Tune(func(s *cloudmodel.Settings) { s.Throttle = false })
	r.addEdgeNodes("first-", count)
	r.AddPool("default", v1alpha1.ExternalIPPoolSpec{})
	operator := r.spawn("unlimited", noRateLimits())
	r.AwaitPool("default", v1alpha1.ReasonServed)
	r.quiesce()

	forStartUp := r.cpu(operator)
	r.timeUntilServed(count, func() {
		inParallel(count, func(n int) { r.AddIP(fmt.Sprint("floating-", n), floatingOnEdge()) })
	})
	return operator, (r.cpu(operator) - forStartUp) / time.Duration(count)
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

func floatingCost(r *rig) {
	var baseline time.Duration
	withRig(sim.AWS, func(r *rig) { _, baseline = r.float(fewFloating) })
	_, each := r.float(manyFloating)
	figure("CPU an address, against 30", float64(each)/float64(baseline), 2, "×",
		fmt.Sprintf("%s against %s", each, baseline))
}

func massFailover(r *rig) {
	unlimited, _ := r.float(manyFloating)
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
