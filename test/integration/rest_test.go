package integration

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

func reconciles() (total float64) {
	families, err := ctrlmetrics.Registry.Gather()
	Expect(err).NotTo(HaveOccurred())
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == "controller_runtime_reconcile_total" {
				total += series.GetCounter().GetValue()
			}
		}
	}
	return total
}

var _ = on(sim.Simulated, "The operator", func() {
	const nodes = 10
	BeforeEach(func() {
		w.Strict = true
		w.AddPool("default", poolSpec{})
		for n := range nodes {
			w.AddNode(fmt.Sprint("node-", n), world.Asking("default"))
		}
		w.Start()
		w.AwaitRest()
	})

	It("makes the fewest cloud writes for each node, and after a restart only lists", func() {
		Expect(w.CloudWrites()).To(Equal(nodes * writesToServe()))
		operator := w.Restart()
		w.AwaitRest()

		var before float64
		w.Await(func(g Gomega) {
			before = reconciles()
			awaitResyncs(1)
			g.Expect(reconciles()).To(Equal(before), "the first passes have ended")
		})
		for _, node := range w.Nodes() {
			w.EditNodeStatus(node.Name, func(status *corev1.NodeStatus) {
				status.Conditions[0].LastHeartbeatTime = metav1.Unix(1, 0)
				status.Images = []corev1.ContainerImage{{Names: []string{"server"}}}
			})
		}
		awaitResyncs(2)
		Expect(reconciles()).To(Equal(before), "heartbeats and resyncs cause no reconcile")

		operator.Kill()
		calls := w.Cloud.Calls(func(call cloudmodel.Call) bool { return call.Caller == "blue#2" && call.Err == nil })
		if w.Cloud.GCE != nil { // A listing also reads the holders, and a new leader looks for running operations.
			Expect(calls).To(HaveEach(HaveField("Action", MatchRegexp(`\.list$|^regions\.get$`))))
			calls = slices.DeleteFunc(calls, func(call cloudmodel.Call) bool { return call.Action != "addresses.list" })
		}
		Expect(calls).To(HaveEach(HaveField("Action", BeElementOf("DescribeAddresses", "addresses.list"))))
		Expect(int64(len(calls))-operator.Listings()).
			To(BeNumerically("<=", 1), "each call is a listing, and one may be in flight")
		Expect(operator.Writes()).To(BeZero())
	})

	It("catches up on nodes that came and went while it was down", func() {
		freed := w.AwaitServed("node-0")
		w.Operator().Kill()
		w.RemoveNode("node-0")
		w.AddNode("brief", world.Asking("default"))
		w.RemoveNode("brief")
		w.AddNode("late", world.Asking("default"))
		w.Start()
		Expect(w.AwaitServed("late").ID).To(Equal(freed.ID))
		Expect(w.Cloud.Addresses()).To(HaveLen(nodes))
	})
})
