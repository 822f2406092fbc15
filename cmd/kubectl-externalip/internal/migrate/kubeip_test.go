package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// yamlCluster answers each read with the YAML for its kind.
type yamlCluster struct{ daemonSets, deployments, nodes, pods, configMap string }

func (c yamlCluster) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	return yaml.UnmarshalStrict([]byte(c.configMap), object)
}

func (c yamlCluster) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	var items string
	switch list.(type) {
	case *appsv1.DaemonSetList:
		items = c.daemonSets
	case *appsv1.DeploymentList:
		items = c.deployments
	case *corev1.NodeList:
		items = c.nodes
	case *corev1.PodList:
		items = c.pods
	}
	return yaml.UnmarshalStrict([]byte("items: ["+items+"]"), list)
}

// kubeipCluster has kubeip on n1, and not on the tainted n2. pod and container are more fields of its template.
func kubeipCluster(pod, container string) yamlCluster {
	return yamlCluster{
		daemonSets: fmt.Sprintf(`{metadata: {name: agent, namespace: net}, spec: {selector: {matchLabels: {app: ip}},
			template: {spec: {containers: [{image: doitintl/kubeip-agent, %s}], %s}}}}`, container, pod),
		nodes: `{metadata: {name: n1, labels: {edge: "yes"}}, spec: {providerID: "aws:///eu-west-1a/i-1"},
				status: {addresses: [{type: ExternalIP, address: 203.0.113.1}, {type: InternalIP, address: 10.0.0.1}]}},
			{metadata: {name: n2}, spec: {taints: [{key: gpu, effect: NoSchedule}]}}`,
		pods:      "{spec: {nodeName: n1}}",
		configMap: `data: {FILTER: "Name=tag:from,Values=map"}`,
	}
}

func planFor(t *testing.T, cluster yamlCluster) *Plan {
	t.Helper()
	plan, err := From(t.Context(), cluster, "kubeip")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return plan
}

// stepWith returns the number of the first step that mentions a text, or -1.
func stepWith(plan *Plan, text string) int {
	return slices.IndexFunc(plan.Steps, func(step Step) bool {
		return strings.Contains(step.Text+strings.Join(step.Commands, "\n"), text)
	})
}

func TestKubeIPsFiltersBecomeThePoolsAddresses(t *testing.T) {
	const byHand = "{addresses: [203.0.113.1], tags: {externalip-pool: kubeip}}"
	filter := func(text string) string { return fmt.Sprintf("env: [{name: FILTER, value: %q}]", text) }
	for name, test := range map[string]struct{ container, existing, tagsBy string }{
		"tags":            {filter("Name=tag:a,Values=1;Name=tag:b,Values=2"), `{tags: {a: "1", b: "2"}}`, ""},
		"a repeated name": {filter("Name=tag:a,Values=x;Name=tag:a,Values=z"), "{tags: {a: z}}", ""},
		"the VPC domain":  {filter("Name=domain,Values=vpc; Name=tag:a,Values=x"), "{tags: {a: x}}", ""},
		"IPs": {
			filter("Name=public-ip,Values=192.0.2.2,192.0.2.1"), "{addresses: [192.0.2.1, 192.0.2.2]}", "",
		},
		"no filter":      {"", byHand, ""},
		"several values": {filter("Name=tag:a,Values=x,z"), byHand, "'Name=tag:a,Values=x,z'"},
		"a wildcard":     {filter("Name=tag:a,Values=it's*"), byHand, `'Name=tag:a,Values=it'\''s*'`},
		"another name":   {filter("Name=tag-key,Values=a"), byHand, "'Name=tag-key,Values=a'"},
		"IPs and a tag": {
			filter("Name=tag:a,Values=x;Name=public-ip,Values=192.0.2.1"),
			byHand, "'Name=public-ip,Values=192.0.2.1' 'Name=tag:a,Values=x'",
		},
		"flags before the variable": {
			`args: [run, --filter, "Name=tag:a,Values=x", "-filter=Name=tag:b,Values=z"], ` + filter("ignored"),
			"{tags: {a: x, b: z}}", "",
		},
		"a reference to a variable": {
			`args: ["--filter=Name=tag:a,Values=$(USE)"], env: [{name: USE, value: x}]`, "{tags: {a: x}}", "",
		},
		"a ConfigMap's key": {
			"env: [{name: FILTER, valueFrom: {configMapKeyRef: {name: c, key: FILTER}}}]", "{tags: {from: map}}", "",
		},
		"a whole ConfigMap": {"envFrom: [{configMapRef: {name: c}}]", "{tags: {from: map}}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			plan := planFor(t, kubeipCluster("", test.container))
			g.Expect(json.Marshal(plan.Manifests.Pools[0].Spec.Existing)).To(MatchYAML(test.existing))
			if test.tagsBy == "" {
				g.Expect(stepWith(plan, "create-tags")).To(Equal(-1))
			} else {
				g.Expect(stepWith(plan, "--filters "+test.tagsBy+" --query")).NotTo(Equal(-1))
			}
		})
	}
}

func TestKubeIPsNodesBecomeThePoolsSelector(t *testing.T) {
	const (
		byLabel = "<none>"
		isEdge  = "{matchExpressions: [{key: edge, operator: Exists}]}"
	)
	affinity := func(terms string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" +
			terms + "]}}}"
	}
	for name, test := range map[string]struct{ pod, selector string }{
		"a node selector":  {`nodeSelector: {edge: "yes"}`, "edge=yes"},
		"every node":       {"tolerations: [{operator: Exists}]", "eks.amazonaws.com/compute-type notin (fargate)"},
		"untainted nodes":  {"", byLabel},
		"affinity as well": {"nodeSelector: {zone: a}, " + affinity(isEdge), "edge,zone=a"},
		"alternatives":     {affinity(isEdge + "," + isEdge), byLabel},
		"a number":         {affinity(`{matchExpressions: [{key: cpus, operator: Gt, values: ["2"]}]}`), byLabel},
		"a node's name":    {affinity("{matchFields: [{key: metadata.name, operator: In, values: [n1]}]}"), byLabel},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			plan := planFor(t, kubeipCluster(test.pod, ""))
			g.Expect(metav1.FormatLabelSelector(plan.Manifests.Pools[0].Spec.NodeSelector)).To(Equal(test.selector))
			labels := stepWith(plan, "kubectl label nodes n1 externalip.dev/pool=kubeip") >= 0
			g.Expect(labels).To(Equal(test.selector == byLabel))
		})
	}
}

func TestKubeIPIsDeniedBeforeItStopsAndGoneBeforeTheOperatorStarts(t *testing.T) {
	g := NewWithT(t)
	plan := planFor(t, kubeipCluster("",
		`args: ["--filter=Name=tag-key,Values=a", --taint-key=ip/wait], env: [{name: REGION, value: eu-west-1}]`))
	previous := -1
	for _, text := range []string{
		"--only manifests", "Deny ec2:DisassociateAddress", "-n net delete daemonsets.apps/agent",
		"aws --region 'eu-west-1' ec2 create-tags", "kubectl label", "helm upgrade", "kubectl apply",
	} {
		g.Expect(stepWith(plan, text)).To(BeNumerically(">", previous), text)
		previous = stepWith(plan, text)
	}
	g.Expect(plan.Values).To(And(HaveField("Region", "eu-west-1"), HaveField("TaintKeys", ContainElement("ip/wait"))))
}

func TestEachDaemonSetOfKubeIPGetsAPool(t *testing.T) {
	cluster := kubeipCluster("", "")
	cluster.daemonSets += "," + cluster.daemonSets
	NewWithT(t).Expect(planFor(t, cluster).Manifests.Pools).To(HaveExactElements(
		HaveField("Metadata.Name", "kubeip"), HaveField("Metadata.Name", "kubeip2")))
}

func TestAKubeIPThatCannotMigrateSaysWhy(t *testing.T) {
	onOracle := kubeipCluster("", "")
	onOracle.nodes = `{metadata: {name: n1}, spec: {providerID: "oci://n1"}}`
	perPod := "env: [{name: FILTER, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]"
	for message, cluster := range map[string]yamlCluster{
		"no DaemonSet":           {},
		"only kubeip on AWS":     onOracle,
		`"labels.a=b" is not`:    kubeipCluster("", "args: [--filter=labels.a=b]"),
		"differ from pod to pod": kubeipCluster("", perPod),
	} {
		NewWithT(t).Expect(From(t.Context(), cluster, "kubeip")).Error().To(MatchError(ContainSubstring(message)))
	}
}
