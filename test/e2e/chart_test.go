package e2e

import (
	"encoding/csv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/world"
)

func render(values string) (string, error) {
	return offline(values, "helm", "template", release, chart, "--namespace", namespace, "-f", "-")
}

func renderedPod(values string) corev1.PodSpec {
	GinkgoHelper()
	manifest, err := render(values)
	Expect(err).NotTo(HaveOccurred(), manifest)
	objects, err := world.Decode(manifest)
	Expect(err).NotTo(HaveOccurred())
	var found appsv1.Deployment
	for _, object := range objects {
		if object.GetKind() == "Deployment" {
			err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &found, true)
			Expect(err).NotTo(HaveOccurred())
		}
	}
	return found.Spec.Template.Spec
}

var _ = Describe("The chart", func() {
	It("passes helm lint", func() {
		output, err := offline("", "helm", "lint", "--strict", chart)
		Expect(err).NotTo(HaveOccurred(), output)
	})

	It("keeps a tag's text as text", func() {
		args := renderedPod(`defaultTags: {"a b": 'x: "y", z=$(HOME) #'}`).Containers[0].Args
		field, _ := strings.CutPrefix(args[len(args)-1], "--default-tags=")
		Expect(csv.NewReader(strings.NewReader(field)).Read()).To(ConsistOf(`a b=x: "y", z=$$(HOME) #`))
	})

	It("reads values with a BOM and CRLF as it reads plain ones", func() {
		Expect(renderedPod("\ufeffregion: eu-west-1\r\nclusterID: blue\r\n")).To(
			Equal(renderedPod("region: eu-west-1\nclusterID: blue\n")))
	})

	DescribeTable("refuses values that cannot work", func(values, cause string) {
		output, err := render(values)
		Expect(err).To(HaveOccurred())
		Expect(output).To(ContainSubstring(cause))
	},
		Entry(nil, "provider: AWS", "provider"),
		Entry(nil, "region: ' eu-west-1'", "region"),
		Entry(nil, "releaseAfter: 7d", "releaseAfter"),
		Entry(nil, "orphanGrace: 1d", "orphanGrace"),
		Entry(nil, "replicaCount: 1", "replicaCount"),
		Entry(nil, "{provider: gcp, gcp: {project: My Project}}", "project"),
		Entry(nil, "{provider: gcp, hostNetwork: true}", "bypasses Workload Identity"),
		Entry(nil, "taintKeys: []", "taintKeys"),
		Entry(nil, "{provider: tencent, tencent: {oidc: {roleARN: r, providerID: p}}}", "needs region"),
	)

	It("sets up TKE OIDC and the international endpoints", func() {
		pod := renderedPod(`
provider: tencent
region: ap-singapore
tencent: {international: true, oidc: {roleARN: r, providerID: p}}`)
		token := pod.Volumes[0].Projected.Sources[0].ServiceAccountToken
		tokenFile := pod.Containers[0].VolumeMounts[0].MountPath + "/" + token.Path
		Expect(pod.Containers[0].Env).To(ContainElements(
			corev1.EnvVar{Name: "TENCENTCLOUD_ROOT_DOMAIN", Value: "intl.tencentcloudapi.com"},
			corev1.EnvVar{Name: "TKE_WEB_IDENTITY_TOKEN_FILE", Value: tokenFile}))
	})

	It("sets up Workload Identity or a key on Google Cloud, and tells each replica its node", func() {
		const account = "externalip@shop.iam.gserviceaccount.com"
		values := "{provider: gcp, cloudAPIPrivate: true, gcp: {project: shop, serviceAccount: " + account + "}}"
		Expect(render(values)).To(ContainSubstring("iam.gke.io/gcp-service-account: " + account))
		Expect(renderedPod(values).Containers[0].Args).To(ContainElements("--gcp-project=shop", "--cloud-api-private"))

		pod := renderedPod("{provider: gcp, credentials: {existingSecret: key}}")
		container := pod.Containers[0]
		Expect(pod.Volumes[0].Secret.SecretName).To(Equal("key"))
		Expect(container.Env).To(ContainElements(
			HaveField("Name", "NODE_NAME"),
			corev1.EnvVar{
				Name:  "GOOGLE_APPLICATION_CREDENTIALS",
				Value: container.VolumeMounts[0].MountPath + "/credentials.json",
			}))
	})

	It("gives GKE the quota that it wants, and keeps the replicas off the nodes with addresses", func() {
		Expect(fieldOf(renderedFrom(chart, "provider: gcp"), "ResourceQuota",
			"spec.scopeSelector.matchExpressions")).To(
			ConsistOf(HaveKeyWithValue("values", ConsistOf("system-cluster-critical"))))
		Expect(render(`{provider: gcp, priorityClassName: ""}`)).NotTo(ContainSubstring("ResourceQuota"))
		pod := renderedPod("{provider: gcp, hostNetwork: true, credentials: {existingSecret: key}}")
		Expect(pod.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution).To(ConsistOf(
			HaveField("Preference.MatchExpressions", ContainElement(HaveField("Key", "externalip.dev/address")))))
	})

	It("grants the Lease and the report that a watch filter gives the operator", func() {
		Expect(render("watchFilter: Team_A")).To(And(ContainSubstring(kube.Scope("Team_A").Name(kube.Component)),
			ContainSubstring(kube.Scope("Team_A").Name("externalip-report")),
			ContainSubstring("externalip.dev/watch-filter: Team_A\n")))
		Expect(render(`watchFilter: "1"`)).To(ContainSubstring(`externalip.dev/watch-filter: "1"`))
	})

	It("ships its admission policies under the release's name, unless that is turned off", func() {
		named := HaveField("GetName()", HavePrefix(release+"-"))
		for values, count := range map[string]int{
			"{}": 6, "admissionPolicy: null": 6, "admissionPolicy: {enabled: false}": 0,
		} {
			manifest, err := render(values)
			Expect(err).NotTo(HaveOccurred(), manifest)
			objects, err := world.Decode(manifest)
			Expect(err).NotTo(HaveOccurred())
			var kinds []string
			for _, object := range objects {
				if strings.HasPrefix(object.GetKind(), "ValidatingAdmissionPolicy") {
					Expect(object).To(named)
					kinds = append(kinds, object.GetKind())
				}
			}
			Expect(kinds).To(HaveLen(count), values)
		}
	})

	It("offers the monitoring objects", func() {
		manifest, err := render(`
networkPolicy: {enabled: true}
metrics:
  serviceMonitor: {enabled: true, labels: {a: b}}
  dashboard: {enabled: true}
  rules: {enabled: true, runbookURL: "https://example.com/run"}`)
		Expect(err).NotTo(HaveOccurred(), manifest)
		Expect(world.Decode(manifest)).To(ContainElements(
			HaveField("GetKind()", "NetworkPolicy"), HaveField("GetKind()", "PrometheusRule"),
			And(HaveField("GetKind()", "ServiceMonitor"), HaveField("GetLabels()", HaveKeyWithValue("a", "b"))),
			HaveField("GetLabels()", HaveKey("grafana_dashboard"))))
		Expect(manifest).To(ContainSubstring("https://example.com/run#externaliplost"))
	})

	It("has alerts that fire when they should", func() {
		output, err := offline("", "promtool", "test", "rules", cluster.Root("test", "testdata", "alerts-test.yaml"))
		Expect(err).NotTo(HaveOccurred(), output)
	})
})
