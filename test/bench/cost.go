package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// job prepares the cluster for that many items, and returns the operator and the work that is to be measured.
type job func(r *rig, count int) (operator *cluster.Process, work func())

// flatCost compares the operator's CPU time for each of many items with that for each of a tenth as many.
func flatCost(many int, prepare job) func(*rig) {
	each := func(r *rig, count int) time.Duration {
		operator, work := prepare(r, count)
		r.quiesce()
		before := r.cpu(operator)
		work()
		return (r.cpu(operator) - before) / time.Duration(count)
	}
	return func(r *rig) {
		var baseline time.Duration
		withRig(sim.AWS, func(r *rig) { baseline = each(r, many/10) })
		cost := each(r, many)
		figure(fmt.Sprint("CPU for each, against ", many/10), float64(cost)/float64(baseline), 2, "×",
			fmt.Sprintf("%s against %s", cost, baseline))
	}
}

func newServices(r *rig, count int) (*cluster.Process, func()) {
	return r.beginWithTenants(count), func() { r.addServices(world.Namespace, 0, count) }
}

func newFloating(r *rig, count int) (*cluster.Process, func()) {
	r.addEdgeNodes("first-", count)
	return r.beginUnlimited(v1alpha1.ExternalIPPoolSpec{}), func() { r.float(count) }
}

// blockedFloating sends floating addresses to nodes that all have another, and then changes each of those nodes.
func blockedFloating(r *rig, count int) (*cluster.Process, func()) {
	r.addEdgeNodes("first-", count)
	operator := r.beginUnlimited(v1alpha1.ExternalIPPoolSpec{})
	r.float(count)
	r.arrive("taken-", count)
	return operator, func() {
		inParallel(count, func(n int) {
			r.EditIP(fmt.Sprint("floating-", n), func(ip *v1alpha1.ExternalIP) {
				ip.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: world.Asking("default")}
			})
		})
		for n := range count {
			r.AwaitReason(fmt.Sprint("floating-", n), v1alpha1.ReasonNoEligibleNode)
		}
		inParallel(count, func(n int) {
			r.EditNode(fmt.Sprint("taken-", n), func(node *corev1.Node) { node.Labels["changed"] = "true" })
		})
		r.quiesce()
	}
}

// arrivingNodes lets floating addresses wait, and then adds a node for one of them at a time.
func arrivingNodes(r *rig, count int) (*cluster.Process, func()) {
	operator := r.beginUnlimited(v1alpha1.ExternalIPPoolSpec{})
	inParallel(count, func(n int) { r.AddIP(fmt.Sprint("floating-", n), floatingOnEdge()) })
	for n := range count {
		r.AwaitReason(fmt.Sprint("floating-", n), v1alpha1.ReasonNoEligibleNode)
	}
	return operator, func() {
		pace := time.NewTicker(100 * time.Millisecond)
		defer pace.Stop()
		r.timeUntilServed(count, func() {
			for n := range count {
				<-pace.C
				r.AddNode(fmt.Sprint("edge-", n), edge)
			}
		})
	}
}

// namingClaims each name a pod of their own.
func namingClaims(r *rig, count int) (*cluster.Process, func()) {
	r.addEdgeNodes("node-", count)
	return r.beginUnlimited(v1alpha1.ExternalIPPoolSpec{Claims: claimsOnEdge()}), func() {
		r.timeUntilServed(count, func() {
			inParallel(count, func(n int) {
				pod := fmt.Sprint("pod-", n)
				r.AddPod(pod, fmt.Sprint("node-", n), world.Labels{v1alpha1.LabelUse: ""})
				r.AddClaim(numbered(world.Namespace, n),
					v1alpha1.ExternalIPClaimSpec{PoolName: "default", PodName: v1alpha1.PodName(pod)})
			})
		})
	}
}

// withdrawnNames takes the members of a pool out of its record, and each out of its own.
func withdrawnNames(r *rig, count int) (*cluster.Process, func()) {
	r.Must(r.Apply(r.Read("test", "testdata", "dnsendpoint-crd.yaml")))
	operator := r.beginUnlimited(v1alpha1.ExternalIPPoolSpec{
		DNSName: "all.example.com", DNS: v1alpha1.PoolDNS{MemberDomain: "example.com"},
	})
	awaitRecords := func(count int) {
		r.Eventually(func() (string, error) {
			return r.Run(r.Ctx, "", cluster.Tool("kubectl"), "get", "dnsendpoints", "--output=name")
		}, patience, time.Second).Should(gomega.WithTransform(func(names string) int {
			return strings.Count(names, "dnsendpoint.")
		}, gomega.Equal(count)))
	}
	r.arrive("node-", count)
	awaitRecords(count + 1)
	return operator, func() {
		r.DeletePool("default")
		awaitRecords(0)
	}
}

// ownFirewalls gives each floating address a firewall of its own, and then adds as many nodes again.
func ownFirewalls(r *rig, count int) (*cluster.Process, func()) {
	r.addEdgeNodes("first-", count)
	operator := r.beginUnlimited(v1alpha1.ExternalIPPoolSpec{})
	r.float(count)
	return operator, func() {
		inParallel(count, func(n int) {
			r.AddFirewall(fmt.Sprint("firewall-", n), world.Opening(world.Named(fmt.Sprint("floating-", n)), 5000))
		})
		for n := range count {
			r.AwaitFirewall(fmt.Sprint("firewall-", n), v1alpha1.ReasonPortsOpen)
		}
		r.addEdgeNodes("second-", count)
		r.quiesce()
	}
}

// releasedAtOnce deletes ExternalIPs of no pool, among which each release looks for another owner.
func releasedAtOnce(r *rig, count int) (*cluster.Process, func()) {
	operator := r.beginUnlimited(v1alpha1.ExternalIPPoolSpec{})
	var spec v1alpha1.ExternalIPSpec
	spec.ReleaseAfter = &v1alpha1.Duration{}
	inParallel(count, func(n int) { r.AddIP(fmt.Sprint("reserved-", n), spec) })
	for n := range count {
		r.AwaitReason(fmt.Sprint("reserved-", n), v1alpha1.ReasonReserved)
	}
	return operator, func() {
		inParallel(count, func(n int) { r.DeleteIP(fmt.Sprint("reserved-", n)) })
		for n := range count {
			r.AwaitGone(fmt.Sprint("reserved-", n))
		}
	}
}
