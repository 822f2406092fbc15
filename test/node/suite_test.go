//go:build node && linux

// Package node runs the chart on two real nodes, each with containerd, a kubelet and kube-proxy, and reaches their
// pods from a client through the addresses of the simulated cloud. `make test-node` runs it, as root.
package node

import (
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	ec2sim "externalip.dev/operator/test/sim/ec2"
	"externalip.dev/operator/test/world"
)

const (
	release   = "externalip-operator"
	namespace = "externalip-system"
)

// The specs share all of this. Nothing is stopped, since it all ends with the suite's namespaces.
var (
	w            *world.World
	outside      host
	nodeA, nodeB *machine
	processes    = map[string]*cluster.Process{}
)

func TestNode(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Real nodes")
}

var _ = BeforeSuite(func() {
	By("starting the network, the cloud and the control plane")
	installWrappers()
	outside = startNetwork()
	control, err := cluster.StartForNodes(serviceRange, apiServerIP, vpcGateway)
	Expect(err).NotTo(HaveOccurred())
	cloud, err := sim.New(sim.AWS, world.Roomy)
	Expect(err).NotTo(HaveOccurred())
	w = world.New(Default, control, cloud, "blue")
	cloud.Observe(translate)
	started := false
	defer func() {
		if !started {
			describeCluster()
		}
	}()
	authority := filepath.Join(w.Dir, "ca.crt")
	script("cat >%s <<END\n%s\nEND", authority, w.Config.CAData)
	startComponent("kube-scheduler")
	startComponent("kube-controller-manager", "--root-ca-file="+authority)

	By("starting a node for each mode of kube-proxy")
	images := writeImages()
	nodeA = startMachine(1, "node-a", "iptables", images)
	nodeB = startMachine(2, "node-b", "nftables", images)
	ready := And(HaveField("Type", corev1.NodeReady), HaveField("Status", corev1.ConditionTrue))
	w.Await(func(g Gomega) {
		g.Expect(w.Nodes()).To(And(HaveLen(2), HaveEach(HaveField("Status.Conditions", ContainElement(ready)))))
	})

	By("installing the chart")
	installChart(serveInVPC(cloud.Handler("operator")))
	started = true
})

var _ = JustAfterEach(func() {
	if CurrentSpecReport().Failed() {
		describeCluster()
	}
	Expect(w.Broken()).To(BeEmpty())
})

func startComponent(name string, args ...string) {
	process, err := w.SpawnComponent(name, args...)
	w.Must(err)
	processes[name] = process
}

func serveInVPC(handler http.Handler) (url string) {
	listener, err := new(net.ListenConfig).Listen(w.Ctx, "tcp", vpcGateway+":0")
	w.Must(err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}} //nolint:gosec // A test's.
	server.Start()
	return server.URL
}

func installChart(cloudEndpoint string) {
	kubectl("create", "namespace", namespace)
	kubectl("-n", namespace, "create", "secret", "generic", "cloud",
		"--from-literal=AWS_ACCESS_KEY_ID="+ec2sim.AccessKeyID,
		"--from-literal=AWS_SECRET_ACCESS_KEY="+sim.SecretAccessKey,
		"--from-literal=AWS_EC2_METADATA_DISABLED=true")
	values := jsonOf(map[string]any{
		"region": w.Cloud.Style.Region, "clusterID": w.ID, "cloudEndpoint": cloudEndpoint,
		"dnsResolver": world.NoResolver, "kubeProxyMode": "iptables", // No DaemonSet runs kube-proxy here.
		"credentials": map[string]string{"existingSecret": "cloud"},
		"image":       map[string]string{"repository": operatorImage},
	})
	_, err := w.Run(w.Ctx, string(values), cluster.Tool("helm"), "install", release,
		cluster.Root("charts", release), "--namespace", namespace, "--values=-", "--wait", "--timeout=2m")
	w.Must(err)
}

func kubectl(args ...string) string {
	GinkgoHelper()
	output, err := w.Run(w.Ctx, "", cluster.Tool("kubectl"), args...)
	Expect(err).NotTo(HaveOccurred())
	return output
}

// podsOf returns the pods of a namespace that are not on their way out.
func podsOf(namespace string) (running []corev1.Pod) {
	var pods corev1.PodList
	w.Must(w.Client.List(w.Ctx, &pods, client.InNamespace(namespace)))
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			running = append(running, pod)
		}
	}
	return running
}

// describeCluster prints what would otherwise be lost with the namespaces.
func describeCluster() {
	const lastLines = 20
	for name, process := range processes {
		lines := strings.Split(process.Log(), "\n")
		GinkgoWriter.Printf("--- %s\n%s\n", name, strings.Join(lines[max(0, len(lines)-lastLines):], "\n"))
	}
	for _, command := range []string{
		"get nodes,pods,services,endpointslices,externalips --all-namespaces -o wide",
		"events --all-namespaces --types=Warning",
		"-n " + namespace + " logs --selector=app.kubernetes.io/name=" + release + " --tail=30",
	} {
		output, _ := w.Run(w.Ctx, "", cluster.Tool("kubectl"), strings.Fields(command)...)
		GinkgoWriter.Printf("--- kubectl %s\n%s\n", command, output)
	}
	GinkgoWriter.Println(w.History())
}
