package main

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/world"
)

func claimsOnEdge() *v1alpha1.ClaimRules {
	return &v1alpha1.ClaimRules{
		NamespaceSelector: &metav1.LabelSelector{}, NodeSelector: &metav1.LabelSelector{MatchLabels: edge},
	}
}

// newReplicas times pods that each ask for a claim of their own, on nodes that are there already.
func newReplicas(r *rig) {
	inParallel(crowd, func(n int) { r.AddNode(fmt.Sprint("node-", n), edge) })
	r.begin(v1alpha1.ExternalIPPoolSpec{Claims: claimsOnEdge()})
	r.quiesce()
	claimFrom := func(pod *corev1.Pod) {
		pod.Annotations = map[string]string{v1alpha1.AnnotationClaimFrom: "default"}
	}
	took := r.timeUntilServed(crowd, func() {
		inParallel(crowd, func(n int) {
			r.AddPod(fmt.Sprint("replica-", n), fmt.Sprint("node-", n), world.Labels{v1alpha1.LabelUse: ""}, claimFrom)
		})
	})
	figureAgainstLimit(took, lastToken(crowd, awsBurst, awsPerSecond)+2*writeLatency.Seconds(), 1.25)
}
