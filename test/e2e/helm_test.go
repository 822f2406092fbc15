package e2e

import (
	"crypto/rand"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

func startGarbageCollector() {
	if _, err := exec.LookPath("kube-controller-manager"); err != nil {
		Skip("kube-controller-manager is not published for this system")
	}
	process, err := w.SpawnComponent("kube-controller-manager",
		"--controllers=garbagecollector,clusterrole-aggregation")
	w.Must(err)
	DeferCleanup(process.Kill)
}

// awaitGarbageCollection returns once the collector has dealt with a deletion that came after all earlier ones.
func awaitGarbageCollection() {
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "owner"}}
	w.Create(owner)
	canary := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "canary"}}
	canary.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID},
	}
	w.Create(canary)
	w.Must(w.Client.Delete(w.Ctx, owner))
	w.Await(func(g Gomega) {
		g.Expect(w.Client.Get(w.Ctx, client.ObjectKeyFromObject(canary), canary)).NotTo(Succeed())
	})
}

func expectMetricsToServeTheChart(operator installed) {
	url := "https://" + operator.metrics + "/metrics"
	run("kubectl", "-n", namespace, "create", "serviceaccount", "prometheus")
	run("kubectl", "create", "clusterrolebinding", "prometheus",
		"--clusterrole="+release+"-metrics-reader", "--serviceaccount="+namespace+":prometheus")
	var served string
	token := tokenOf("prometheus")
	w.Await(func(g Gomega) {
		var status int
		status, served = get(g, url, token)
		g.Expect(status).To(Equal(http.StatusOK))
	})
	anonymous, _ := get(Default, url, "")
	forged, _ := get(Default, url, "not-a-token")
	unbound, _ := get(Default, url, tokenOf(release))
	Expect([]int{anonymous, forged, unbound}).To(
		Equal([]int{http.StatusUnauthorized, http.StatusUnauthorized, http.StatusForbidden}))
	Expect(served).To(And(
		ContainSubstring(`externalip_addresses{pool="default",state="Associated"} 1`),
		MatchRegexp(`externalip_address_info\{ip="[0-9.]+",name="default-\d",node="node-.",pool="default"\} 1`),
		ContainSubstring(`externalip_cloud_calls_total{action="allocate",result="ok"} 2`),
		ContainSubstring("externalip_time_to_address_seconds_count 1")))

	queries := w.Read("charts", release, "files", "dashboard.json") +
		w.Read("charts", release, "files", "alerts.yaml")
	groupedMetric := regexp.MustCompile(`(?:by \(([\w, ]+)\) \([\w(]*?)?(externalip_\w+)`)
	for _, query := range groupedMetric.FindAllStringSubmatch(queries, -1) {
		Expect(served).To(MatchRegexp(`(?m)^%s[ {]`, query[2]))
		for _, label := range regexp.MustCompile(`\w+`).FindAllString(query[1], -1) {
			Expect(served).To(MatchRegexp(`(?m)^%s\{(.*,)?%s="`, query[2], label))
		}
	}
	for _, name := range regexp.MustCompile(`# TYPE (externalip_\w+)`).FindAllStringSubmatch(served, -1) {
		Expect(w.Read("docs", "reference", "metrics.md")).To(ContainSubstring("`" + name[1] + "`"))
	}
}

var _ = DescribeTable("Helm installs an operator that serves both routes, and an uninstall releases nothing", func(
	name sim.Name, keys []string,
) {
	begin(name, cluster.StartEmpty)
	run("kubectl", "create", "namespace", namespace)
	run("kubectl", "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
	run("kubectl", "-n", namespace, "create", "secret", "generic", "cloud",
		"--from-literal="+keys[0]+"="+os.Getenv(keys[0]), "--from-literal="+keys[1]+"="+os.Getenv(keys[1]))
	// Only the Secret has the real key, so the chart must deliver it.
	GinkgoT().Setenv(keys[0], "not-the-key")
	values := []string{"--set", "credentials.existingSecret=cloud", "--set-json", `defaultTags={"note": "a=b, c"}`}
	Expect(helmInstall("install", values...)).To(
		ContainSubstring("kubectl label node NODE externalip.dev/pool=default"))
	startGarbageCollector()
	template := deployment().Spec.Template
	restricted := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "restricted"}}
	restricted.Spec = template.Spec
	w.Must(w.Client.Create(w.Ctx, restricted, client.DryRunAll))

	By("finding the region and the cluster id, and serving a manifest, a label and a pod")
	DeferCleanup(w.ClosePorts)
	w.AddNode("node-a", edge, w.OpenPort().Kubelet)
	w.AddNode("node-b", nil)
	var system corev1.Namespace
	w.Must(w.Client.Get(w.Ctx, client.ObjectKey{Name: "kube-system"}, &system))
	w.Grant("operator", string(system.UID))
	operator := startInstalled()
	run("kubectl", "apply", "-f", cluster.Root("docs", "examples", "externalip.yaml"))
	run("kubectl", "wait", "externalips.externalip.dev/sip", "--for=condition=Ready", "--timeout=1m")
	run("kubectl", "label", "node", "node-b", "externalip.dev/pool=default")
	pinned, pooled := w.AwaitServed("node-a"), w.AwaitServed("node-b")
	Expect(pooled.Tags).To(And(HaveKeyWithValue(v1alpha1.TagCluster, string(system.UID)),
		HaveKeyWithValue("note", "a=b, c")))
	Expect(run("kubectl", "get", "extip")).To(MatchRegexp(`sip +%s +node-a +Associated +True +Associated`, pinned.IP))
	w.AwaitEvent(w.Node("node-b"), v1alpha1.ReasonServed)
	w.AddPod("server", "node-a", world.Labels{v1alpha1.LabelUse: ""}, func(pod *corev1.Pod) {
		pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: v1alpha1.ReadinessGate}}
	})
	run("kubectl", "wait", "pod/server", "--for=condition="+v1alpha1.ReadinessGate, "--timeout=1m")
	run("kubectl", "apply", "-f", cluster.Root("docs", "examples", "firewall.yaml"))
	w.AwaitFirewall("rtp", v1alpha1.ReasonPortsOpen)
	// Only an address with a probe has all the series that the alerts read.
	run("kubectl", "patch", "extip", "sip", "--type=merge", "-p",
		`{"spec":{"nodeName":null,"nodeSelector":{"matchLabels":{"floats":"yes"}},"failover":{"probe":{}}}}`)
	run("kubectl", "wait", "extip/sip", "--for=condition=FailoverReady=False", "--timeout=1m")
	expectMetricsToServeTheChart(operator)
	w.Await(func(g Gomega) {
		g.Expect(run("kubectl", "get", "clusterrole", "view", "-o", "yaml")).To(ContainSubstring("externalippools"))
	})

	By("refusing to delete what is protected")
	run("kubectl", "patch", "extip", "sip", "--type=merge", "-p", `{"spec":{"deletionProtection":true}}`)
	_, err := w.Run(w.Ctx, "", "kubectl", "delete", "extip", "sip", "--cascade=foreground", "--wait=false")
	Expect(err).To(MatchError(ContainSubstring("sip has spec.deletionProtection")))

	By("uninstalling")
	writes := w.CloudWrites()
	operator.stop()
	run("helm", "uninstall", release, "--namespace", namespace, "--wait", "--timeout=1m")
	awaitGarbageCollection()
	Expect(w.IPs()).To(And(HaveLen(2), HaveEach(HaveField("DeletionTimestamp", BeNil()))))
	Expect(w.Pool("default").DeletionTimestamp).To(BeNil())

	By("installing again, and upgrading")
	helmInstall("install", values...)
	helmInstall("upgrade", append(values,
		"--set", "pools.default.idleTimeout=1h", "--set", "resyncPeriod=1s", "--set", "orphanGrace=1s")...)
	w.Cloud.Create(map[string]string{
		v1alpha1.TagCluster: string(system.UID), v1alpha1.TagName: "gone", v1alpha1.TagReclaim: "Delete",
	})
	operator = startInstalled()
	w.Await(func(g Gomega) { g.Expect(run("kubectl", "externalip", "status")).To(MatchRegexp(`gone +orphan`)) })
	Expect(w.AwaitPool("default", v1alpha1.ReasonServed).IdleTimeout().Hours()).To(Equal(1.0))
	Expect(w.CloudWrites()).To(Equal(writes))

	By("uninstalling as the manual says, with a marked address and a waiting node")
	run("kubectl", "patch", "externalips", "sip", "--type=merge", "-p", `{"spec":{"deletionProtection":false}}`)
	Expect(run("kubectl", "delete", "externalips", "sip")).To(
		ContainSubstring(pinned.IP + " of sip is kept for 24h from now and then released"))
	w.AddNode("node-c", world.Asking("missing"))
	w.Await(func(g Gomega) { g.Expect(world.Tainted(w.Node("node-c"))).To(BeTrue()) })
	run("kubectl", "annotate", "node", "node-c", v1alpha1.AnnotationTimedOut+"=2026-01-31T14:30:00Z")
	runManual("guides/uninstall.md", "# Uninstalling")
	operator.Kill()
	Expect(w.Cloud.Addresses()).To(ConsistOf(HaveField("Tags", HaveKeyWithValue(v1alpha1.TagName, "gone"))))
	Expect(run("kubectl", "get", "nodes,crds", "-o", "yaml")).NotTo(ContainSubstring("externalip.dev"))
},
	Entry("on AWS", sim.AWS, []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"}),
	Entry("on Tencent Cloud", sim.Tencent, []string{"TENCENTCLOUD_SECRET_ID", "TENCENTCLOUD_SECRET_KEY"}),
)

// awaitNodeController returns once the operator has dealt with a node that came after a change of this one.
func awaitNodeController(name string) {
	canary := strings.ToLower(rand.Text())
	w.EditNode(name, func(node *corev1.Node) {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, "externalip.dev/x",
			canary)
	})
	w.AddNode(canary, world.Asking("missing"))
	w.Await(func(g Gomega) { g.Expect(world.Tainted(w.Node(canary))).To(BeTrue()) })
}

var _ = It("kustomize gives the same install, and deleting the CRDs releases nothing", func() {
	begin(sim.AWS, cluster.StartEmpty)
	run("kubectl", "apply", "--server-side", "-k", cluster.Root("config", "crd"))
	awaitCRDs()
	run("kubectl", "apply", "--server-side", "-k", cluster.Root("config", "default"))
	w.AddNode("node-a", world.Asking("default"))
	flags := []string{"--cloud-endpoint=" + w.Cloud.Endpoint("operator"), "--dns-resolver=" + world.NoResolver}
	operator := startInstalled(flags...)
	address := w.AwaitServed("node-a")

	By("publishing a name with the chart's own permissions")
	w.Must(w.Apply(w.Read("test", "testdata", "dnsendpoint-crd.yaml")))
	awaitCRDs()
	w.EditPool("default", func(spec *v1alpha1.ExternalIPPoolSpec) { spec.DNSName = "media.example.com" })
	w.Await(func(g Gomega) {
		g.Expect(run("kubectl", "-n", namespace, "get", "dnsendpoints", "-o", "yaml")).To(ContainSubstring(address.IP))
	})

	By("deleting the CRDs, which no protection stops")
	w.EditPool("default", func(spec *v1alpha1.ExternalIPPoolSpec) { spec.DeletionProtection = true })
	run("kubectl", "wait", "extip/default-1", "--for=jsonpath={.spec.deletionProtection}=true", "--timeout=1m")
	Expect(w.Client.Delete(w.Ctx, w.Pool("default"))).To(MatchError(ContainSubstring("has spec.deletionProtection")))
	run("kubectl", "delete", "crd", "externalippools.externalip.dev", "--timeout=1m")
	labels := w.Node("node-a").Labels
	run("kubectl", "delete", "crd", "externalips.externalip.dev", "--timeout=1m")
	awaitNodeController("node-a")
	operator.stop()

	By("starting again, which brings the CRDs back and none of the objects")
	operator = startInstalled(flags...)
	awaitNodeController("node-a")
	operator.stop()
	Expect(w.Node("node-a").Labels).To(Equal(labels))
	Expect(world.Tainted(w.Node("node-a"))).To(BeFalse())
	Expect(w.Cloud.Calls(cloudmodel.Call.Write)).To(HaveLen(2))
	Expect(w.Cloud.Address(address.ID).Bound()).To(BeTrue())
})
