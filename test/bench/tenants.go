package main

import (
	"context"
	"fmt"
	"time"

	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/wait"

	"externalip.dev/operator/api/v1alpha1"
)

const (
	noisy, quiet = "noisy", "quiet"
	// The quiet namespace has a Service for each trial on the first nodes, and a standby for each on the next.
	firstNoisyNode = 2 * trials
	noisyServices  = 20
	noisyClaims    = 250
)

// noise prepares what a namespace does, and returns what it then does once a second.
type noise func(*rig) (each func(second int))

// beside times the failovers of others, from a node that fails and from one that loses its endpoint, during a noise.
func beside(prepare noise) func(*rig) {
	return func(r *rig) {
		r.AddNamespace(noisy, nil)
		r.AddNamespace(quiet, nil)
		r.beginWithTenants(firstNoisyNode + 2*noisyServices)
		r.addServices(quiet, 0, trials)
		r.AddNode("edge-0", edge)
		r.AddIP("edge", floatingOnEdge())
		r.AwaitOn("edge", "edge-0")

		each, second := prepare(r), 0
		ctx, stop := context.WithCancel(r.Ctx)
		var running wait.Group
		running.Start(func() {
			wait.NonSlidingUntil(func() {
				each(second)
				second++
			}, time.Second, ctx.Done())
		})
		defer running.Wait()
		defer stop()

		figure("from a failed node, worst of 5", worstOf(func(n int) time.Duration {
			r.AddNode(fmt.Sprint("edge-", n+1), edge)
			r.quiesce()
			return r.timeUntilOn("edge", fmt.Sprint("edge-", n+1), func() { r.SetReady(fmt.Sprint("edge-", n), false) })
		}), 1, "s", oneWrite)
		figure("after an endpoint, worst of 5", worstOf(func(n int) time.Duration {
			r.quiesce()
			key := numbered(quiet, n)
			return r.timeUntilOn(r.Claim(key).Status.ExternalIPName, fmt.Sprint("node-", trials+n), func() {
				r.setEndpoints(key, key.Name, trials+n, 1)
			})
		}), 1, "s", oneWrite)
	}
}

func (r *rig) timeUntilOn(ip, node string, act func()) time.Duration {
	began := time.Now()
	act()
	r.Await(func(g gomega.Gomega) { g.Expect(r.IP(ip).Status.NodeName).To(gomega.Equal(node)) })
	return time.Since(began)
}

// flappingServices each have one endpoint, which changes its node every second.
func flappingServices(r *rig) func(int) {
	r.addServices(noisy, firstNoisyNode, noisyServices)
	return func(second int) {
		inParallel(noisyServices, func(n int) {
			key := numbered(noisy, firstNoisyNode+n)
			r.setEndpoints(key, key.Name, firstNoisyNode+n+second%2*noisyServices, 1)
		})
	}
}

// churningClaims come faster than the cloud allocates, and go again.
func churningClaims(r *rig) func(int) {
	const perSecond = 25
	return func(second int) {
		inParallel(perSecond, func(n int) {
			r.DeleteClaim(numbered(noisy, second*perSecond+n-noisyClaims))
			r.AddClaim(numbered(noisy, second*perSecond+n), v1alpha1.ExternalIPClaimSpec{PoolName: "default"})
		})
	}
}

// refusedClaims are accepted, and an admission policy refuses their members.
func refusedClaims(r *rig) func(int) {
	r.Must(r.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: refuse}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [externalip.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [externalips]}
  validations:
    - expression: object.metadata.?labels[?"externalip.dev/claim-namespace"].orValue("") != "` + noisy + `"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: refuse}
spec: {policyName: refuse, validationActions: [Deny]}`))
	r.quiesce()
	inParallel(noisyClaims, func(n int) {
		r.AddClaim(numbered(noisy, n), v1alpha1.ExternalIPClaimSpec{PoolName: "default"})
	})
	r.AwaitClaim(numbered(noisy, 0), v1alpha1.ReasonMemberRefused)
	return func(int) {}
}

// hugeService has more endpoints than a namespace may, and a thousand of them change every second.
func hugeService(r *rig) func(int) {
	const sliceCount, perSlice = 25, 1000
	key := numbered(noisy, firstNoisyNode)
	r.addServices(noisy, firstNoisyNode, 1)
	for n := range sliceCount {
		r.setEndpoints(key, fmt.Sprint("more-", n), firstNoisyNode, perSlice)
	}
	r.AwaitService(key, v1alpha1.ReasonTooManyEndpoints)
	return func(second int) {
		r.setEndpoints(key, fmt.Sprint("more-", second%sliceCount), firstNoisyNode+1+second%2, perSlice)
	}
}
