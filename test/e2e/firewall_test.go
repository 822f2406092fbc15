package e2e

import (
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

var _ = It("applies its CRDs to an empty cluster, and then plans, opens and explains a firewall", func() {
	begin(sim.AWS, cluster.StartEmpty)
	plugin := func(args ...string) string { return run("kubectl", append([]string{"externalip"}, args...)...) }
	address := freeAddress()
	flags := []string{"--metrics-bind-address=" + address, "--metrics-secure=false"}
	metrics := func() string {
		_, text := get(Default, "http://"+address+"/metrics", "")
		return text
	}
	probes := freeAddress()
	spawnOperator("operator", append(flags, "--health-probe-bind-address="+probes)...)
	awaitProbe(probes, "/readyz", http.StatusOK)
	w.AddPool("default", v1alpha1.ExternalIPPoolSpec{})
	w.AddNode("node-a", world.Asking("default"))
	w.AwaitServed("node-a")
	Expect(plugin("status")).To(ContainSubstring("default-1"))
	Expect(metrics()).To(ContainSubstring("externalip_addresses{"))

	By("planning")
	p, manifest := newPlanner(), w.Read("docs", "examples", "firewall.yaml")
	Expect(p.plan(0, manifest)).To(MatchRegexp(
		`(?s)create-group .*add-rule .*UDP 10000-20000 from 0.0.0.0/0.*attach .* node-a +firewall rtp`))

	By("explaining a refusal")
	w.Fail(cloudmodel.OpAttach, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
	Expect(kubectlApply(manifest)).To(ContainSubstring("created"))
	w.AwaitFirewall("rtp", v1alpha1.ReasonPermissionDenied)
	Expect(plugin("why", "node-a")).To(MatchRegexp(`(?s)NO +firewall rtp +PermissionDenied.*check --firewalls`))
	w.Await(func(g Gomega) {
		g.Expect(metrics()).To(ContainSubstring(`externalip_firewall_nodes{name="rtp",ports="closed"} 1`))
	})
	check := append([]string{"check"}, w.OperatorArgs("check")[:4]...)
	run(operatorBinary, check...)
	output, _ := w.Run(w.Ctx, "", operatorBinary, append(check, "--firewalls")...)
	Expect(output).To(MatchRegexp(`FAILED +ec2:ModifyNetworkInterfaceAttribute`))

	By("showing the open ports")
	w.Heal()
	w.EditFirewall("rtp", func(spec *v1alpha1.ExternalIPFirewallSpec) { spec.Ingress[0].EndPort = 10001 })
	id := w.AwaitFirewall("rtp", v1alpha1.ReasonPortsOpen).Status.GroupID
	Expect(plugin("why", "firewall/rtp")).To(ContainSubstring("What to do: nothing"))
	Expect(plugin("status")).To(MatchRegexp(`rtp +%s +1 +PortsOpen`, id))
	Expect(plugin("history", "rtp")).To(MatchRegexp(`(?s)CreateGroup.*AddRules +- +UDP 10000-20000`))
	Expect(plugin("history", "node-a")).To(MatchRegexp(`rtp .* Attach +node-a`))
	w.Await(func(g Gomega) { g.Expect(metrics()).To(ContainSubstring(`externalip_firewall_ready{name="rtp"} 1`)) })

	By("checking an existing group")
	shared := world.Opening(world.Named("sip"), 5000)
	shared.ExistingGroup, shared.Paused = cloudmodel.BaseGroup, true
	w.AddFirewall("shared", shared)
	Expect(run(operatorBinary, append(check, "--firewalls")...)).
		To(MatchRegexp(`ok +ec2:AuthorizeSecurityGroupIngress on %s`, cloudmodel.BaseGroup))
	w.DeleteFirewall("shared")

	By("planning edits and a deletion, of which those that close a port are disruptive")
	Expect(p.plan(2, strings.ReplaceAll(manifest, "10000", "10001"))).To(ContainSubstring("Ports that would close"))
	Expect(p.plan(0, strings.ReplaceAll(manifest, "20000", "10002"))).To(
		MatchRegexp(`(?s)add-rule .*10000-10002.*remove-rule .*10000-10001`))
	Expect(p.plan(2, manifest, "--delete")).To(MatchRegexp(`(?s)detach .* node-a .*delete-group .*%s`, id))
})
