package main

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/timing"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// realistic gives a node the 50 images that a kubelet reports, and the labels and annotations of a managed one.
func realistic(node *corev1.Node) {
	node.Annotations = map[string]string{"csi.volume.kubernetes.io/nodeid": strings.Repeat("x", 200)}
	for n := range 20 {
		node.Labels[fmt.Sprint("example.com/instance-property-", n)] = fmt.Sprint("value-", n)
	}
	for n := range 50 {
		image := fmt.Sprint("registry.example.com/team/service-", n)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names: []string{image + "@sha256:" + strings.Repeat("0", 64), image + ":v1.2.3"}, SizeBytes: 1 << 27,
		})
	}
	pressures := []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure}
	for _, kind := range pressures {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: kind, Status: corev1.ConditionFalse, Message: "kubelet has sufficient resources available",
		})
	}
	node.Status.Capacity = corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("8"),
		corev1.ResourceMemory: resource.MustParse("32Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
}

// populate registers nodes whose addresses are in the cloud already, since allocating thousands at five a second
// would measure the rate limit. It returns the operator once that has built a member for each and served it.
func (r *rig) populate(nodes, pods int) *cluster.Process {
	inParallel(nodes, func(n int) {
		address := r.Cloud.Create(map[string]string{
			v1alpha1.TagCluster: r.ID,
			v1alpha1.TagPool:    "default",
			v1alpha1.TagName:    fmt.Sprint("default-", n+1),
			v1alpha1.TagAttempt: fmt.Sprintf("%020d-1", n),
			v1alpha1.TagOrigin:  string(v1alpha1.OriginAllocated),
			v1alpha1.TagReclaim: string(v1alpha1.ReclaimDelete),
		})
		r.Cloud.Attach(address.ID, r.AddNode(fmt.Sprint("node-", n), world.Asking("default"), realistic))
	})
	inParallel(pods, func(n int) { r.AddPod(fmt.Sprint("pod-", n), fmt.Sprint("node-", n%nodes), nil) })
	r.AddPool("default", v1alpha1.ExternalIPPoolSpec{})
	var operator *cluster.Process
	r.timeUntilServed(nodes, func() { operator = r.spawn("operator") })
	r.AwaitPool("default", v1alpha1.ReasonServed)
	return operator
}

var (
	writeVerb  = regexp.MustCompile(`verb="(POST|PUT|PATCH|DELETE|APPLY)"`)
	ourConcern = regexp.MustCompile(
		`resource="(externalips|externalippools|events|pods|configmaps)"|resource="nodes".*subresource=""`)
)

// apiWrites counts by the API server's own metrics. Heartbeats and Leases are left out.
func (r *rig) apiWrites() float64 {
	served, err := r.Run(r.Ctx, "", cluster.Tool("kubectl"), "get", "--raw", "/metrics")
	r.Must(err)
	return r.sum(served, `apiserver_request_total\{.*\} (\S+)`, func(line string) bool {
		return writeVerb.MatchString(line) && ourConcern.MatchString(line)
	})
}

func (r *rig) scrape(address string) string {
	served, err := r.Run(r.Ctx, "", cluster.Tool("kubectl"),
		"--kubeconfig=/dev/null", "--server=http://"+address, "get", "--raw", "/metrics")
	r.Must(err)
	return served
}

func (r *rig) reconciles(address string) float64 {
	return r.sum(r.scrape(address), `controller_runtime_reconcile_total\{.*\} (\S+)`, nil)
}

func restart(r *rig) {
	const nodes = 1000
	resync := timing.Default().Resync
	r.populate(nodes, 0).End(syscall.SIGTERM)
	metrics, err := cluster.FreeAddress(r.Ctx)
	r.Must(err)
	apiWrites, began := r.apiWrites(), time.Now()
	operator := r.spawn("restarted", "--metrics-bind-address="+metrics, "--metrics-secure=false")
	time.Sleep(resync)
	figure("cloud calls in the first 30 s", float64(len(r.callsSince(began))), 20, "", "")

	reconciles, began := r.reconciles(metrics), time.Now()
	inParallel(nodes, func(n int) {
		r.EditNodeStatus(fmt.Sprint("node-", n), func(status *corev1.NodeStatus) {
			status.Conditions[0].LastHeartbeatTime = metav1.Now()
		})
	})
	time.Sleep(time.Until(began.Add(2 * resync)))
	figure("at rest, calls a resync period", float64(len(r.callsSince(began)))/2, 1, "", "")
	figure("reconciles for 1,000 heartbeats", r.reconciles(metrics)-reconciles, 0, "", "")
	figure("cloud writes", float64(r.CloudWrites()), 0, "", "")
	figure("Kubernetes writes but the Lease", r.apiWrites()-apiWrites, 0, "", "")
	figure("peak resident memory", r.peakMiB(operator), 90, "MiB", "")
}

func scale(r *rig) {
	const small, large, podsPerNode = 500, 5000, 10
	var baseline time.Duration
	withRig(sim.AWS, func(r *rig) { baseline = r.cpu(r.populate(small, small*podsPerNode)) / small })
	operator := r.populate(large, large*podsPerNode)
	perNode := r.cpu(operator) / large
	figure("CPU a node, against 500 nodes", float64(perNode)/float64(baseline), 1.5, "×",
		fmt.Sprintf("%s against %s", perNode, baseline))
	figure("peak resident memory, serving all", r.peakMiB(operator), 170, "MiB", "")

	operator.End(syscall.SIGTERM)
	operator = r.spawn("restarted")
	time.Sleep(timing.Default().Resync * 3 / 2)
	figure("peak resident memory, restarted", r.peakMiB(operator), 170, "MiB", "")
}
