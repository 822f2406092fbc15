package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/sim"
)

func TestCheckFindsTheUsualMistakes(t *testing.T) {
	type given struct {
		*sim.Cloud
		objects
		instance string
	}
	naming := func(g *given, ip string) {
		existing := &v1alpha1.ExistingAddress{Address: v1alpha1.AddressRef(ip)}
		g.ips = []v1alpha1.ExternalIP{{Spec: v1alpha1.ExternalIPSpec{Existing: existing}}}
	}
	aws := []sim.Name{sim.AWS}
	for name, row := range map[string]struct {
		clouds []sim.Name
		setUp  func(*given)
		// want is the one line that is neither ok nor untested, if there is any.
		want string
	}{
		"nothing":        {sim.Simulated, func(*given) {}, ""},
		"another region": {sim.Simulated, func(g *given) { g.Terminate(g.instance) }, "FAILED +nodes .*--region"},
		"another cloud": {aws, func(g *given) { g.nodes[0].Spec.ProviderID = "gce://p/z/a" },
			"FAILED +nodes .*--provider"},
		"another id on a node": {sim.Simulated, func(g *given) {
			g.Attach(g.Create(tagged("green", "allocated", "Delete")).ID, g.instance)
		}, "FAILED +cluster id .* have the id green, and not blue"},
		"another id on a free address": {aws, func(g *given) {
			id := g.Create(tagged("green", "allocated", "Delete")).ID
			g.ips = []v1alpha1.ExternalIP{{Status: v1alpha1.ExternalIPStatus{AddressID: id, Origin: "allocated"}}}
		}, "FAILED +cluster id .* have the id green"},
		"another installation": {aws, func(g *given) {
			g.Attach(g.Create(tagged("green", "allocated", "Delete")).ID, g.instance)
			g.scope = "team-b"
		}, ""},
		"a mistyped IP": {aws, func(g *given) { naming(g, "203.0.113.7") }, "FAILED +203.0.113.7 of .*no such address"},
		"another cluster's IP": {aws, func(g *given) {
			naming(g, g.Create(tagged("green", "allocated", "Delete")).IP)
		}, "FAILED .*takeOverFrom"},
		"an adoptable IP": {aws, func(g *given) { naming(g, g.Create(map[string]string{"adoptable-by": "blue"}).IP) },
			""},
		"an IP that the role may not tag": {aws, func(g *given) {
			tags := map[string]string{"use": "media"}
			g.Create(tags)
			g.pools = []v1alpha1.ExternalIPPool{{}}
			g.pools[0].Spec.Existing = &v1alpha1.ExistingAddresses{Tags: tags}
		}, "FAILED +ec2:CreateTags to adopt .*adoptable-by=blue"},
		"a private subnet": {aws, func(g *given) {
			g.EditInstance(g.instance, func(i *cloudmodel.Instance) { i.PrivateSubnet = true })
		}, "warning .* in subnet-00000002.*no route to an internet gateway"},
	} {
		for _, cloudName := range row.clouds {
			t.Run(name+" on "+string(cloudName), func(t *testing.T) {
				sim.Isolate()
				g, ctx := NewWithT(t), t.Context()
				cloud, _ := simulate(t, cloudName)
				g.Expect(cloud.Grant("check",
					provider.PolicyRequest{ClusterID: "blue", Firewalls: true})).NotTo(BeNil())
				state := given{Cloud: cloud, instance: cloud.Launch()}
				state.nodes = []corev1.Node{{Spec: corev1.NodeSpec{ProviderID: cloud.ProviderID(state.instance)}}}
				row.setUp(&state)
				tested, err := cloud.Provider(ctx, "check")
				g.Expect(err).NotTo(HaveOccurred())

				request, findings := state.check(ctx, tested, "blue")
				findings = slices.Concat(findings, tested.Check(ctx, request),
					tested.Parts().Firewalls().CheckFirewalls(ctx, request))
				findings = slices.DeleteFunc(findings, func(f provider.Finding) bool {
					return f.Verdict == provider.Passed || f.Verdict == provider.Untested
				})
				var output strings.Builder
				err = printFindings(&output, findings, "text")
				g.Expect(output.String()).To(MatchRegexp(`^%s.*\n?$`, row.want))
				g.Expect(output.Len() == 0).To(Equal(row.want == ""), output.String())
				g.Expect(err != nil).To(Equal(strings.HasPrefix(row.want, "FAILED")))
			})
		}
	}
}

func TestCheckPrintsJSONAndPointsToTheTrial(t *testing.T) {
	g := NewWithT(t)
	_, flags := simulate(t, sim.AWS)
	output, err := execute(t, append([]string{"check", "-o", "json"}, flags...)...)
	g.Expect(err).NotTo(HaveOccurred())
	var parsed struct{ Findings []provider.Finding }
	g.Expect(json.Unmarshal([]byte(output), &parsed)).To(Succeed())
	g.Expect(parsed.Findings).To(ContainElement(HaveField("Detail", HaveSuffix("externalip-operator trial"))))
}
