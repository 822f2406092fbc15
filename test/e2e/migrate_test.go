package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

const oldDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: old, namespace: kube-system}
spec:
  selector: {matchLabels: {app: old}}
  template:
    metadata: {labels: {app: old}}
    spec:
      containers: [{name: old, image: %q}]
      volumes: [{name: config, configMap: {name: old-config}}]
`

const kubeipDaemonSet = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: old, namespace: kube-system}
spec:
  selector: {matchLabels: {app: old}}
  template:
    metadata: {labels: {app: old}}
    spec:
      tolerations: [{operator: Exists}]
      containers:
      - name: old
        image: doitintl/kubeip-agent
        env:
        - {name: FILTER, value: "Name=tag:env,Values=prod;Name=tag:kubeip,Values=reserved"}
        - {name: TAINT_KEY, value: kubeip.com/not-ready}
        - {name: AWS_SECRET_ACCESS_KEY, value: must-not-be-printed}
`

func kubestaticCRD(kind string) string {
	return fmt.Sprintf(`
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.kubestatic.quortex.io}
spec:
  group: kubestatic.quortex.io
  scope: Cluster
  names: {kind: %[1]s, plural: %[2]ss}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, kind, strings.ToLower(kind))
}

// follow runs the commands that the plan prints, and plays the kubelet once Helm has made the Deployment.
func follow(source string) (printed string) {
	printed = run("kubectl", "externalip", "migrate", "--from", source)
	var plan struct{ Steps []struct{ Commands []string } }
	w.Must(json.Unmarshal([]byte(run("kubectl", "externalip", "migrate", "--from", source, "-o", "json")), &plan))
	Expect(w.CloudWrites()).To(BeZero())
	dir := GinkgoT().TempDir()
	for _, step := range plan.Steps {
		for _, command := range step.Commands {
			Expect(printed).To(ContainSubstring(command))
			Expect(command).NotTo(MatchRegexp(`externalips[ /]`), "each command names the API group")
			run("bash", "-o", "pipefail", "-c", `cd "$0"; CHART=$1; `+command, dir, chart)
			if strings.HasPrefix(command, "helm ") {
				running := run("kubectl", "-n", "kube-system", "get", "deployments,daemonsets",
					"-o", "jsonpath={.items[?(@.spec.replicas!=0)].kind}{.items[?(@.kind=='DaemonSet')].kind}")
				Expect(running).To(BeEmpty(), "the old operator is stopped first")
				startInstalled("--cloud-endpoint="+w.Cloud.Endpoint("operator"), "--dns-resolver="+world.NoResolver)
			}
		}
	}
	_, err := w.Run(w.Ctx, printed, "kubectl", "apply", "--dry-run=server", "-f", "-")
	w.Must(err)
	return printed
}

// expectAdoptedInPlace takes each node's address as it was before the migration, which may only add our own tags.
func expectAdoptedInPlace(addresses map[string]cloudmodel.Address) {
	for node, address := range addresses {
		served := w.AwaitServed(node)
		Expect(served.ID).To(Equal(address.ID))
		Expect(served.BandwidthMbps).To(Equal(address.BandwidthMbps))
		Expect(served.Tags).To(HaveKeyWithValue(v1alpha1.TagReclaim, "Retain"))
		others := maps.Clone(served.Tags)
		maps.DeleteFunc(others, func(key, _ string) bool { return strings.HasPrefix(key, v1alpha1.KeyPrefix) })
		Expect(others).To(Equal(address.Tags))
	}
	toGroups := w.Count(cloudmodel.OpEditGroup) + w.Count(cloudmodel.OpAttach)
	Expect(w.CloudWrites()).To(Equal(w.Count(cloudmodel.OpTag) + toGroups))
}

func expectOldTemplateServed(labels world.Labels, taint string) cloudmodel.Address {
	w.AddNode("newcomer", labels, world.Taint(taint))
	address := w.AwaitServed("newcomer")
	Expect(w.Node("newcomer").Spec.Taints).To(BeEmpty())
	return address
}

var _ = Describe("Following the printed steps", func() {
	It("migrates from kubestatic", func() {
		const optIn = "kubestatic.quortex.io/externalip-auto-assign"
		begin(sim.AWS, cluster.StartEmpty)
		w.Must(w.Apply(fmt.Sprintf(oldDeployment, "quortex/kubestatic:0.14.0")))
		w.Must(w.Apply(kubestaticCRD("ExternalIP") + kubestaticCRD("FirewallRule")))
		awaitCRDs()
		addresses := map[string]cloudmodel.Address{}
		add := func(
			name, node string, auto bool, nodeLabels world.Labels, edits ...func(*corev1.Node),
		) cloudmodel.Address {
			address := w.Cloud.Create(map[string]string{
				"kubestatic.quortex.io/managed": "true", "kubestatic.quortex.io/external-ip-name": name,
			})
			if node != "" {
				w.Cloud.Attach(address.ID, w.AddNode(node, nodeLabels, edits...))
				addresses[node] = address
			}
			w.Must(w.Apply(fmt.Sprintf(`
apiVersion: kubestatic.quortex.io/v1alpha1
kind: ExternalIP
metadata: {name: %s, labels: {%s: "%t"}, finalizers: [externalip.finalizers.kubestatic.quortex.io]}
spec: {nodeName: %q}
status: {addressID: %s}`, name, optIn, auto, node, address.ID)))
			return address
		}
		optedIn := world.Labels{optIn: "true"}
		add("sip", "manual", false, optedIn)
		add("auto-assigned-a", "busy", true, optedIn)
		add("auto-assigned-b", "cordoned", true, optedIn, func(node *corev1.Node) { node.Spec.Unschedulable = true })
		add("auto-assigned-c", "unlabelled", true, nil)
		free := add("auto-assigned-d", "", true, nil)
		w.Must(w.Apply(`
apiVersion: kubestatic.quortex.io/v1alpha1
kind: FirewallRule
metadata: {name: out}
spec: {nodeName: manual, direction: Egress, protocol: udp, fromPort: 53, ipRanges: [{cidr: 0.0.0.0/0}]}
status: {firewallRuleID: sg-01}`))
		for node, port := range map[string]int{"manual": 5060, "busy": 7777} {
			w.Must(w.Apply(fmt.Sprintf(`
apiVersion: kubestatic.quortex.io/v1alpha1
kind: FirewallRule
metadata: {name: %s, finalizers: [firewallrule.finalizers.kubestatic.quortex.io]}
spec: {nodeName: %[1]s, direction: Ingress, protocol: udp, fromPort: %d, ipRanges: [{cidr: 0.0.0.0/0}]}`, node, port)))
		}

		Expect(follow("kubestatic")).To(ContainSubstring("FirewallRule out (security group sg-01) is not converted"))
		expectAdoptedInPlace(addresses)
		for node, ports := range map[string][]string{"manual": {"udp 5060"}, "busy": {"udp 7777"}, "cordoned": nil} {
			Expect(w.OpenPorts(world.InstanceOf(w.Node(node)))).To(ConsistOf(ports), node)
		}
		Expect(strings.Fields(run("kubectl", "get", "firewallrules", "-o", "name"))).To(ConsistOf(HaveSuffix("/out")))
		Expect(run("kubectl", "get", "externalips.kubestatic.quortex.io", "-o", "name")).To(BeEmpty())
		newcomer := expectOldTemplateServed(optedIn, "node.kubestatic.quortex.io/externalip-not-attached")
		Expect(newcomer.ID).To(Equal(free.ID))
	})

	It("migrates from aia", func() {
		begin(sim.Tencent, cluster.StartEmpty)
		w.Must(w.Apply(fmt.Sprintf(oldDeployment, "tkestack/aia-ip-controller:v0.6")))
		run("kubectl", "-n", "kube-system", "create", "configmap", "aia-official-cluster-uuid",
			"--from-literal=aia-official-cluster-uuid=u-1")
		run("kubectl", "-n", "kube-system", "create", "configmap", "old-config", "--from-literal=values.yaml="+`
region: {shortName: sg, longName: ap-singapore}
credential: {secretKey: must-not-be-printed}
aia: {bandwidth: 300, addressType: AnycastEIP, tags: {team: "on: call", cost: 42}}
node: {labels: {tke.cloud.tencent.com/need-aia-ip: 'true'}}`)
		optedIn := world.Labels{"tke.cloud.tencent.com/need-aia-ip": "true"}
		addresses := map[string]cloudmodel.Address{}
		for node, labels := range map[string]world.Labels{"one": optedIn, "two": optedIn, "unlabelled": nil} {
			address := w.Cloud.Create(map[string]string{
				"aia-official-cluster-uuid": "u-1", "aia-node-name": node, "team": "changed by hand",
			})
			address.BandwidthMbps = 300
			if node == "two" {
				address.BandwidthMbps = 500 // Somebody raised it by hand.
			}
			w.Cloud.Edit(address.ID, func(a *cloudmodel.Address) {
				a.Kind, a.BandwidthMbps = "AnycastEIP", address.BandwidthMbps
			})
			w.Cloud.Attach(address.ID, w.AddNode(node, labels, func(n *corev1.Node) {
				n.Annotations = map[string]string{"tke.cloud.tencent.com/anycast-ip-id": address.ID}
			}))
			addresses[node] = address
		}

		Expect(follow("aia")).NotTo(ContainSubstring("must-not-be-printed"))
		expectAdoptedInPlace(addresses)
		Expect(expectOldTemplateServed(optedIn, "tke.cloud.tencent.com/no-aia-ip")).To(And(
			HaveField("BandwidthMbps", int32(300)),
			HaveField("Tags", And(HaveKeyWithValue("team", "on: call"), HaveKeyWithValue("cost", "42")))))
		Expect(w.Count(cloudmodel.OpConfigure)).To(BeZero())
	})

	It("migrates from a kubeip that has no node selector", func() {
		begin(sim.AWS, cluster.StartEmpty)
		w.Must(w.Apply(kubeipDaemonSet))
		reserved := map[string]string{"env": "prod", "kubeip": "reserved"}
		addresses := map[string]cloudmodel.Address{}
		for _, node := range []string{"one", "two"} {
			addresses[node] = w.Cloud.Create(reserved)
			w.Cloud.Attach(addresses[node].ID, w.AddNode(node, nil))
		}
		unrelated := w.Cloud.Create(map[string]string{"env": "test", "kubeip": "reserved"})
		free := w.Cloud.Create(reserved)

		Expect(follow("kubeip")).NotTo(ContainSubstring("must-not-be-printed"))
		expectAdoptedInPlace(addresses)
		Expect(expectOldTemplateServed(nil, "kubeip.com/not-ready").ID).To(Equal(free.ID))
		Expect(w.Cloud.Address(unrelated.ID)).To(Equal(unrelated))
		Expect(w.Count(cloudmodel.OpAllocate)).To(BeZero())
	})
})
