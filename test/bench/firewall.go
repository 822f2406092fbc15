package main

import (
	"context"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/world"
)

// behindFirewall measures until the last node has lost its taint. limit is that of the addresses alone.
func behindFirewall(limit float64) func(*rig) {
	return func(r *rig) {
		r.AddNode("system", nil)
		r.begin(v1alpha1.ExternalIPPoolSpec{})
		r.AddFirewall("rtp", world.Opening(world.Asking("default"), 5000))
		r.AwaitFirewall("rtp", v1alpha1.ReasonNothingSelected)

		ctx, cancel := context.WithTimeout(r.Ctx, patience)
		defer cancel()
		changes, err := r.Client.Watch(ctx, &corev1.NodeList{})
		r.Must(err)
		defer changes.Stop()
		began, served := time.Now(), sets.New[string]()
		r.register("node-", crowd)
		for served.Len() < crowd {
			change, open := <-changes.ResultChan()
			r.Expect(open).To(gomega.BeTrue(), "only %d of %d nodes were served", served.Len(), crowd)
			if node, ok := change.Object.(*corev1.Node); ok && node.Name != "system" && !world.Tainted(node) {
				r.Expect(r.OpenPorts(world.InstanceOf(node))).To(gomega.ConsistOf("udp 5000"))
				served.Insert(node.Name)
			}
		}
		figureAgainstLimit(time.Since(began), limit, 1.25)
	}
}
