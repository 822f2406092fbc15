package main

import (
	"fmt"
	"sync"
	"time"

	"github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

var crowded = world.Labels{"role": "services"}

// beginWithServices starts an operator whose pool lets Services use that many nodes.
func (r *rig) beginWithServices(nodes int) *cluster.Process {
	r.Must(r.Apply(world.KubeProxyIn("iptables")))
	inParallel(nodes, func(n int) { r.AddNode(fmt.Sprint("node-", n), crowded) })
	return r.begin(v1alpha1.ExternalIPPoolSpec{Claims: &v1alpha1.ClaimRules{
		NamespaceSelector: &metav1.LabelSelector{}, NodeSelector: &metav1.LabelSelector{MatchLabels: crowded},
		Services: &v1alpha1.ServiceRules{AllowedPorts: []v1alpha1.PortRange{{Port: 443}}},
	}})
}

// addServices returns once each Service has its address on the node of its own number.
func (r *rig) addServices(count int) {
	inParallel(count, func(n int) {
		r.Must(r.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: service-%d, namespace: default, annotations: {externalip.dev/claim-from: default}}
spec:
  {type: LoadBalancer, loadBalancerClass: externalip.dev/address, externalTrafficPolicy: Local,
	ports: [{port: 443}]}`, n)))
		r.setEndpoint(n, n)
	})
	for n := range count {
		r.AwaitService(client.ObjectKey{Namespace: world.Namespace, Name: fmt.Sprint("service-", n)},
			v1alpha1.ReasonAssociated)
	}
}

func (r *rig) setEndpoint(service, node int) {
	r.Must(r.Apply(fmt.Sprintf(`
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: service-%d, namespace: default, labels: {kubernetes.io/service-name: service-%[1]d}}
addressType: IPv4
endpoints: [{addresses: [10.244.0.9], nodeName: node-%d}]`, service, node)))
}

func serviceCost(r *rig) {
	const few, many = 10, 100
	cpuEach := func(r *rig, count int) time.Duration {
		operator := r.beginWithServices(count)
		r.quiesce()
		before := r.cpu(operator)
		r.addServices(count)
		return (r.cpu(operator) - before) / time.Duration(count)
	}
	var baseline time.Duration
	withRig(sim.AWS, func(r *rig) { baseline = cpuEach(r, few) })
	each := cpuEach(r, many)
	figure("CPU a Service, against 10", float64(each)/float64(baseline), 2, "×",
		fmt.Sprintf("%s against %s", each, baseline))
}

// besideFlappingServices times failovers while the only endpoint of each Service changes its node every second.
func besideFlappingServices(r *rig) {
	const services, seconds = 20, 30
	r.beginWithServices(2 * services)
	r.addServices(services)
	r.AddNode("edge-0", edge)
	r.AddIP("edge", floatingOnEdge())
	r.AwaitOn("edge", "edge-0")

	before := r.Count(cloudmodel.OpAssociate)
	var flapping sync.WaitGroup
	flapping.Go(func() {
		tick := time.Tick(time.Second)
		for second := 1; second <= seconds; second++ {
			inParallel(services, func(n int) { r.setEndpoint(n, n+second%2*services) })
			<-tick
		}
	})
	figure("a failover, worst of 5", worstOf(func(n int) time.Duration {
		r.AddNode(fmt.Sprint("edge-", n+1), edge)
		r.quiesce()
		r.quiesce()
		began := time.Now()
		r.SetReady(fmt.Sprint("edge-", n), false)
		r.Await(func(g gomega.Gomega) {
			g.Expect(r.IP("edge").Status.NodeName).To(gomega.Equal(fmt.Sprint("edge-", n+1)))
		})
		return time.Since(began)
	}), 1, "s", oneWrite)
	flapping.Wait()
	const atOnce = 10
	figure("the Services' bindings in 30 s", float64(r.Count(cloudmodel.OpAssociate)-before-trials), atOnce+seconds, "",
		"")
}
