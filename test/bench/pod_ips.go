package main

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/world"
)

// podAddresses times pods that share a few nodes and each have a claim on their own IP, and the end of one more pod
// while those are being served.
func podAddresses(r *rig) {
	const nodes = 10
	for n := range nodes {
		r.AddNode(fmt.Sprint("node-", n), edge)
	}
	rules := claimsOnEdge()
	rules.PodBinding = world.ToPod
	r.begin(v1alpha1.ExternalIPPoolSpec{Claims: rules})
	start := func(name string, n int) string {
		return r.StartPodWithIP(name, fmt.Sprint("node-", n%nodes), world.Labels{v1alpha1.LabelUse: ""},
			func(pod *corev1.Pod) { pod.Annotations = map[string]string{v1alpha1.AnnotationClaimFrom: "default"} })
	}
	var (
		bound    atomic.Int64
		leftAt   atomic.Pointer[time.Time]
		lastCall atomic.Pointer[time.Time]
	)
	r.Cloud.Observe(func(change cloudmodel.Change) {
		switch change.Call.Operation {
		case cloudmodel.OpAssociate:
			lastCall.Store(new(time.Now()))
			bound.Add(1)
		case cloudmodel.OpDisassociate:
			leftAt.Store(new(time.Now()))
		default:
		}
	})
	awaitBound := func(count int) {
		r.Await(func(g gomega.Gomega) { g.Expect(bound.Load()).To(gomega.BeNumerically(">=", count)) })
	}
	start("leaving", 0)
	awaitBound(1)
	r.quiesce()

	began := time.Now()
	inParallel(crowd, func(n int) { start(fmt.Sprint("pod-", n), n) })
	awaitBound(crowd / 4)
	removedAt := time.Now()
	r.RemovePod("leaving")
	awaitBound(crowd + 1)
	r.Await(func(g gomega.Gomega) { g.Expect(leftAt.Load()).NotTo(gomega.BeNil()) })

	figureAgainstLimit(lastCall.Load().Add(writeLatency/2).Sub(began), limitOnAWS, 1.25)
	figure("until an address has left its deleted pod", leftAt.Load().Sub(removedAt).Seconds(), 1, "s", "")
	reads := slices.DeleteFunc(r.callsSince(began), func(call cloudmodel.Call) bool {
		return call.Operation != cloudmodel.OpInstances
	})
	figure("reads of interfaces a pod", float64(len(reads))/crowd, 0.5, "", "")
}
