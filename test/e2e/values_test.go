package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

const everyObject = `
networkPolicy: {enabled: true}
metrics: {serviceMonitor: {enabled: true}, dashboard: {enabled: true}, rules: {enabled: true}}
`

func renderedFrom(source, values string, flags ...string) []*unstructured.Unstructured {
	GinkgoHelper()
	// Helm's warnings would spoil the YAML.
	command := []string{"-c", `helm template "$0" "$@" -f - 2>/dev/null`, release, source}
	manifest, err := offline(values, "sh", append(command, flags...)...)
	Expect(err).NotTo(HaveOccurred(), manifest)
	objects, err := world.Decode(manifest)
	Expect(err).NotTo(HaveOccurred())
	return objects
}

func fieldOf(objects []*unstructured.Unstructured, kind, path string) any {
	for _, object := range objects {
		if object.GetKind() == kind {
			value, _, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(path, ".")...)
			return value
		}
	}
	return nil
}

var _ = Describe("The chart's values", func() {
	It("name and label every object, and keep the added labels out of the selectors", func() {
		objects := renderedFrom(chart, everyObject+`
nameOverride: eip
fullnameOverride: addresses
commonLabels: {team: net, tier: "1"}
podLabels: {tier: "2"}`)
		Expect(objects).To(HaveEach(And(
			HaveField("GetName()", Or(HavePrefix("addresses"), Equal("default"))),
			HaveField("GetLabels()", HaveKeyWithValue("team", "net")))))
		selector := map[string]any{"app.kubernetes.io/name": "eip", "app.kubernetes.io/instance": release}
		for kind, path := range map[string]string{
			"Deployment": "spec.selector.matchLabels", "PodDisruptionBudget": "spec.selector.matchLabels",
			"ServiceMonitor": "spec.selector.matchLabels", "Service": "spec.selector",
			"NetworkPolicy": "spec.podSelector.matchLabels",
		} {
			Expect(fieldOf(objects, kind, path)).To(Equal(selector), kind)
		}
		Expect(fieldOf(objects, "Deployment", "spec.template.metadata.labels")).To(And(HaveLen(4),
			HaveKeyWithValue("tier", "2"), HaveKeyWithValue("app.kubernetes.io/name", "eip")))
	})

	It("spread the operator's own pods, unless a constraint selects others", func() {
		own := HaveField("LabelSelector.MatchLabels", Equal(map[string]string{
			"app.kubernetes.io/name": "externalip-operator", "app.kubernetes.io/instance": release,
		}))
		Expect(renderedPod("{commonLabels: {tier: a}, podLabels: {tier: b}}").TopologySpreadConstraints).
			To(HaveExactElements(own, own))
		Expect(renderedPod(`
topologySpreadConstraints:
  - {topologyKey: zone, maxSkew: 2, whenUnsatisfiable: DoNotSchedule}
  - {topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {tier: a}}}`).
			TopologySpreadConstraints).To(HaveExactElements(And(own, HaveField("MaxSkew", int32(2))),
			HaveField("LabelSelector.MatchLabels", Equal(map[string]string{"tier": "a"}))))
	})

	It("give the pools the watch filter once, also if commonLabels has it", func() {
		manifest, err := render("{watchFilter: a, commonLabels: {externalip.dev/watch-filter: a}}")
		Expect(err).NotTo(HaveOccurred())
		_, pool, _ := strings.Cut(manifest, "templates/pools.yaml")
		pool, _, _ = strings.Cut(pool, "\n---")
		Expect(strings.Count(pool, v1alpha1.LabelWatchFilter+": a")).To(Equal(1))
	})

	It("shape the pod", func() {
		digest := "sha256:" + strings.Repeat("ab", 32)
		pod := renderedPod(`
provider: tencent
credentials: {existingSecret: cloud}
image: {repository: example.com/operator, tag: "1", digest: "` + digest + `"}
hostNetwork: true
healthProbe: {port: 9440}
podSecurityContext: {runAsUser: null}
containerSecurityContext: {runAsGroup: 7}
extraVolumes: [{name: roots, configMap: {name: roots}}]
extraVolumeMounts: [{name: roots, mountPath: /roots}]`)
		container := pod.Containers[0]
		Expect(container.Image).To(Equal("example.com/operator:1@" + digest))
		Expect(pod).To(And(HaveField("HostNetwork", true), HaveField("DNSPolicy", corev1.DNSClusterFirstWithHostNet)))
		Expect(container.Args).To(ContainElement("--health-probe-bind-address=:9440"))
		Expect(container.Ports).To(ContainElement(corev1.ContainerPort{Name: "probes", ContainerPort: 9440}))
		Expect(pod.SecurityContext).To(And(HaveField("RunAsUser", BeNil()), HaveField("RunAsNonRoot", new(true))))
		Expect(container.SecurityContext).To(
			And(HaveField("RunAsGroup", new(int64(7))), HaveField("ReadOnlyRootFilesystem", new(true))))
		both := ConsistOf(HaveField("Name", "credentials"), HaveField("Name", "roots"))
		Expect(pod.Volumes).To(both)
		Expect(container.VolumeMounts).To(both)
		Expect(renderedPod("{hostNetwork: true, dnsPolicy: Default}").DNSPolicy).To(Equal(corev1.DNSDefault))
	})

	It("set how Prometheus scrapes", func() {
		objects := renderedFrom(chart, `
metrics:
  serviceMonitor: {enabled: true, interval: 1m, relabelings: [{action: labeldrop, regex: pod}]}`)
		Expect(fieldOf(objects, "ServiceMonitor", "spec.endpoints")).To(ConsistOf(And(
			HaveKeyWithValue("interval", "1m"), Not(HaveKey("scrapeTimeout")),
			HaveKeyWithValue("relabelings", ConsistOf(HaveKeyWithValue("regex", "pod"))))))
	})

	It("work from a parent chart, which can leave out the default pool or everything", func() {
		parent := GinkgoT().TempDir()
		Expect(os.CopyFS(filepath.Join(parent, "charts", release), os.DirFS(chart))).To(Succeed())
		for name, text := range map[string]string{
			"Chart.yaml": "{apiVersion: v2, name: p, version: 1.0.0, " +
				"dependencies: [{name: " + release + ", version: '*', condition: " + release + ".enabled}]}",
			"values.yaml": release + ": {enabled: true, pools: {default: false, media: {}}}",
		} {
			Expect(os.WriteFile(filepath.Join(parent, name), []byte(text), 0o600)).To(Succeed())
		}
		objects := renderedFrom(parent, "{}")
		Expect(objects).NotTo(ContainElement(HaveField("GetName()", "default")))
		Expect(fieldOf(objects, "ExternalIPPool", "metadata")).To(And(HaveKeyWithValue("name", "media"),
			HaveKeyWithValue("annotations", HaveKeyWithValue("kustomize.toolkit.fluxcd.io/prune", "disabled"))))
		Expect(renderedFrom(chart, everyObject+"enabled: false")).To(BeEmpty())

		By("leaving out the CRDs too if the condition is false")
		Expect(renderedFrom(parent, "{}", "--include-crds")).To(
			ContainElement(HaveField("GetName()", "externalips.externalip.dev")))
		Expect(renderedFrom(parent, release+": {enabled: false}", "--include-crds")).To(BeEmpty())
	})

	It("take the spec of every pool in the manual, any key of a map, and a field that is null", func() {
		pools := map[string]any{"cleared": map[string]any{"noField": nil}}
		examples, _ := filepath.Glob(cluster.Root("docs", "examples", "*.yaml"))
		for _, path := range examples {
			text, err := os.ReadFile(path)
			Expect(err).NotTo(HaveOccurred())
			objects, err := world.Decode(string(text))
			Expect(err).NotTo(HaveOccurred())
			if spec := fieldOf(objects, "ExternalIPPool", "spec"); spec != nil {
				pools[filepath.Base(path)] = spec
			}
		}
		values, err := json.Marshal(map[string]any{"pools": pools})
		Expect(err).NotTo(HaveOccurred())
		Expect(renderedFrom(chart, string(values))).To(ContainElement(HaveField("GetName()", "allow-list-pool.yaml")))
	})

	DescribeTable("are refused if they cannot work", func(values, cause string) {
		output, err := render(values)
		Expect(err).To(HaveOccurred())
		Expect(output).To(ContainSubstring(cause))
	},
		Entry(nil, "podLabels: {app.kubernetes.io/name: mine}", `podLabels sets app.kubernetes.io/name to "mine"`),
		Entry(nil, "commonLabels: {app.kubernetes.io/instance: x}", "remove that label from commonLabels"),
		Entry(nil, "healthProbe: {port: 8443}", "healthProbe.port and metrics.port are both 8443"),
		Entry(nil, "dnsPolicy: None", "set dnsConfig.nameservers"),
		Entry(nil, "image: {digest: abc}", "digest"),
		Entry(nil, "pools: {media: true}", "media"),
		Entry(nil, "pools: {default: {maxAdresses: 0}}", "pools.default.maxAdresses is not a field"),
		Entry(nil, "pools: {media: {handover: {polcy: WhenGone}}}",
			"pools.media.handover.polcy is not a field of an ExternalIPPool's spec; remove it, "+
				"or use one of: maxConcurrent, notReadyAfter, policy"),
		Entry(nil, "pools: {media: {claims: {services: {allowedPorts: [{port: 1}, {prt: 2}]}}}}",
			"pools.media.claims.services.allowedPorts[1].prt is not a field"),
	)
})

var _ = It("Helm guards the cluster id, and installs a second release as the manual says", Label("upgrade"), func() {
	begin(sim.AWS, cluster.StartEmpty)
	helmInstall("install", "--set", "clusterID=first", "--set", "watchFilter=a")
	By("accepting a change while no address exists")
	Expect(tryUpgrade("--reuse-values", "--set", "clusterID=")).Error().NotTo(HaveOccurred())
	w.AddNode("node-a", world.Asking("default"))
	operator := startInstalled()
	id := w.AwaitServed("node-a").Tags[v1alpha1.TagCluster]
	operator.stop()

	By("refusing one afterwards, however it is made")
	for _, change := range []string{"clusterID=teal", "extraArgs={--cluster-id,teal}"} {
		_, err := tryUpgrade("--reuse-values", "--set", change)
		Expect(err).To(MatchError(ContainSubstring(`would change from "` + id + `" to "teal"`)))
	}
	By("accepting a change that is allowed, and the default id when it is spelled out")
	Expect(tryUpgrade("--reuse-values", "--set", "clusterID=teal,allowClusterIDChange=true")).To(
		ContainSubstring("nothing guards the cluster id"))
	Expect(deployment().Spec.Template.Spec.Containers[0].Args).To(ContainElement("--allow-cluster-id-change"))
	Expect(tryUpgrade("--reuse-values", "--set", "allowClusterIDChange=false,clusterID="+id)).Error().
		NotTo(HaveOccurred())

	By("refusing another watch filter while pods run")
	run("kubectl", "-n", namespace, "patch", "deployment", release, "--subresource=status", "--type=merge",
		"-p", `{"status":{"replicas":2}}`)
	Expect(errorOf(tryUpgrade("--reuse-values", "--set", "watchFilter=b"))).To(
		MatchError(ContainSubstring("first upgrade with replicas=0")))

	By("installing a second release")
	runManual("reference/installation.md", "## Two installations in a cluster")
	Expect(w.Pools()).To(ConsistOf(
		HaveField("Labels", HaveKeyWithValue(v1alpha1.LabelWatchFilter, "a")),
		HaveField("Labels", HaveKeyWithValue(v1alpha1.LabelWatchFilter, "team-b"))))
})
