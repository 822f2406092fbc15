package migrate

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
)

// kubeipV1 has the node n1 in the node pool ingress, and takes its settings from a ConfigMap with this data.
func kubeipV1(data string) yamlCluster {
	return yamlCluster{
		deployments: `{metadata: {name: kubeip, namespace: kube-system}, spec: {selector: {matchLabels: {app: kubeip}},
			template: {spec: {containers: [{image: doitintl/kubeip, envFrom: [{configMapRef: {name: c}}]}]}}}}`,
		nodes: `{metadata: {name: n1, labels: {cloud.google.com/gke-nodepool: ingress}},
			status: {addresses: [{type: ExternalIP, address: 203.0.113.1}]}}`,
		configMap: "data: {" + data + "}",
	}
}

func TestKubeIPV1BecomesPoolsThatAdoptInPlace(t *testing.T) {
	const (
		usual    = "KUBEIP_LABELKEY: use, KUBEIP_LABELVALUE: shop, KUBEIP_NODEPOOL: ingress"
		retained = ", template: {spec: {reclaimPolicy: Retain}}}"
	)
	inPool := func(name string) string {
		return "{nodeSelector: {matchLabels: {cloud.google.com/gke-nodepool: " + name + "}}, "
	}
	for data, pools := range map[string][]string{
		"":    {inPool("default-pool") + "existing: {tags: {kubeip: reserved}}" + retained},
		usual: {inPool("ingress") + "existing: {tags: {use: shop}}" + retained},
		usual + `, KUBEIP_ALLNODEPOOLS: "true"`: {
			"{nodeSelector: {matchExpressions: [{key: cloud.google.com/gke-nodepool, operator: Exists}]}, " +
				"existing: {tags: {use: shop}}" + retained,
		},
		usual + ", KUBEIP_ADDITIONALNODEPOOLS: media": {
			inPool("ingress") + "existing: {addresses: [203.0.113.1], tags: {externalip-pool: kubeip}}" + retained,
			inPool("media") + "existing: {tags: {use: shop, use-node-pool: media}}" + retained,
		},
	} {
		g, plan := NewWithT(t), planFor(t, kubeipV1(data))
		g.Expect(plan.Values.Provider).To(Equal("gcp"))
		g.Expect(plan.Manifests.Pools).To(HaveLen(len(pools)), data)
		for i, spec := range pools {
			g.Expect(json.Marshal(plan.Manifests.Pools[i].Spec)).To(MatchYAML(spec), data)
		}
		g.Expect(stepWith(plan, "scale deployments.apps/kubeip")).
			To(And(BeNumerically(">", 0), BeNumerically("<", stepWith(plan, "helm upgrade"))))
	}
}

func TestKubeIPV1WithAPatternOfNodePoolsIsRefused(t *testing.T) {
	_, err := From(t.Context(), kubeipV1(`KUBEIP_ADDITIONALNODEPOOLS: "web-*"`), "kubeip")
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring(`"web-*" in KUBEIP_ADDITIONALNODEPOOLS`)))
}
