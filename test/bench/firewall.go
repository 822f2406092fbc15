package main

import (
	"context"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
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
		var current corev1.NodeList
		r.Must(r.Client.List(ctx, &current))
		changes, err := watchtools.NewRetryWatcherWithContext(ctx, current.ResourceVersion, &cache.ListWatch{
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return r.Client.Watch(ctx, &corev1.NodeList{}, &client.ListOptions{Raw: &options})
			},
		})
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

// manyPortsFollow times a firewall with 30 ports, from when its address has arrived on another node.
func manyPortsFollow(r *rig) {
	const operation = 5 * time.Second
	var ports []int32
	for port := range int32(30) {
		ports = append(ports, 5000+port)
	}
	r.AddNode("a", nil)
	b := r.AddNode("b", nil)
	r.begin(v1alpha1.ExternalIPPoolSpec{})
	r.AddIP("sip", v1alpha1.ExternalIPSpec{NodeName: "a"})
	r.AwaitOn("sip", "a")
	r.AddFirewall("rtp", world.Opening(world.Named("sip"), ports...))
	r.AwaitFirewall("rtp", v1alpha1.ReasonPortsOpen)

	before := r.Count(cloudmodel.OpEditGroup)
	r.Cloud.Tune(func(settings *cloudmodel.Settings) { settings.Settle = operation })
	r.EditIP("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.NodeName = "b" })
	r.Eventually(func() string { return r.IP("sip").Status.NodeName }, patience).Should(gomega.Equal("b"))
	began := time.Now()
	r.Eventually(func() []string { return r.OpenPorts(b) }, patience).Should(gomega.HaveLen(len(ports)))
	figure("until the ports are open", time.Since(began).Seconds(), operation.Seconds()+2, "s",
		"an operation takes 5 s")
	figure("writes to VPC rules", float64(r.Count(cloudmodel.OpEditGroup)-before), 2, "",
		"the rule goes with its only holder, and comes again")
}
