package migrate

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func kubeipOnGKE(container string) yamlCluster {
	cluster := kubeipCluster("", container)
	cluster.nodes = strings.Replace(cluster.nodes, "aws:///eu-west-1a/i-1", "gce://shop/europe-west1-b/n1", 1)
	return cluster
}

func TestKubeIPsFiltersOnGoogleCloudBecomeLabels(t *testing.T) {
	const byHand = "{addresses: [203.0.113.1], tags: {externalip-pool: kubeip}}"
	for filter, existing := range map[string]string{
		"labels.env=dev;labels.app=streamer": "{tags: {env: dev, app: streamer}}",
		`labels.env = "dev"`:                 "{tags: {env: dev}}",
		"labels.env=dev;labels.env=prod":     byHand,
		"labels.env=dev;name=sip-*":          byHand,
		"labels.env!=dev":                    byHand,
		"labels.env:*":                       byHand,
	} {
		g := NewWithT(t)
		plan := planFor(t, kubeipOnGKE(fmt.Sprintf("env: [{name: FILTER, value: %q}]", filter)))
		g.Expect(json.Marshal(plan.Manifests.Pools[0].Spec.Existing)).To(MatchYAML(existing), filter)
		asksForLabels := stepWith(plan, "--update-labels externalip-pool=kubeip") >= 0
		g.Expect(asksForLabels).To(Equal(existing == byHand), filter)
	}
}

func TestKubeIPOnGoogleCloudLosesItsPermissionBeforeItIsDeleted(t *testing.T) {
	g := NewWithT(t)
	plan := planFor(t, kubeipOnGKE("args: [--project=shop, --region, europe-west1]"))
	g.Expect(plan.Values).To(And(
		HaveField("Provider", "gcp"), HaveField("Region", "europe-west1"), HaveField("GCP.Project", "shop")))
	g.Expect(stepWith(plan, "compute.instances.deleteAccessConfig")).To(And(
		BeNumerically(">=", 0), BeNumerically("<", stepWith(plan, "delete daemonsets"))))
	g.Expect(json.Marshal(plan)).NotTo(MatchRegexp("Elastic|ec2|IAM role"))
}

func TestKubeIPForIPv6IsRefused(t *testing.T) {
	for _, container := range []string{"args: [--ipv6, --log-level=debug]", `env: [{name: IPV6, value: "true"}]`} {
		_, err := From(t.Context(), kubeipOnGKE(container), "kubeip")
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring("IPv6")), container)
	}
}
