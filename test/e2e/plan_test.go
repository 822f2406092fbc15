package e2e

import (
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
)

// planner runs the real command as a user who has only the manual's role.
type planner struct{ kubeconfig string }

func newPlanner() planner {
	run("kubectl", "apply", "-f", cluster.Root("docs", "examples", "plan-reader.yaml"))
	run("kubectl", "create", "serviceaccount", "planner")
	run("kubectl", "create", "clusterrolebinding", "planner",
		"--clusterrole=externalip-plan", "--serviceaccount=default:planner")
	kubeconfig, err := w.KubeconfigFor("planner", strings.TrimSpace(run("kubectl", "create", "token", "planner")))
	w.Must(err)
	w.Await(func(g Gomega) {
		_, err := w.Run(w.Ctx, "", "kubectl", "--kubeconfig="+kubeconfig, "get", "nodes")
		g.Expect(err).NotTo(HaveOccurred())
	})
	return planner{kubeconfig}
}

// plan expects an exit code, and that the cloud got no write.
func (p planner) plan(code int, manifest string, args ...string) string {
	GinkgoHelper()
	args = slices.Concat([]string{"plan", "--kubeconfig=" + p.kubeconfig, "-f", "-"}, w.OperatorArgs("plan"), args)
	output, err := w.Run(w.Ctx, manifest, operatorBinary, args...)
	GinkgoWriter.Println(output)
	exitCode := 0
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		exitCode = exit.ExitCode()
	} else {
		w.Must(err)
	}
	Expect(exitCode).To(Equal(code), output)
	writes := w.Cloud.Calls(func(call cloudmodel.Call) bool { return call.Caller == "plan" && call.Write() })
	Expect(writes).To(BeEmpty())
	return output
}

func sipWith(spec string) string {
	return "apiVersion: externalip.dev/v1alpha1\nkind: ExternalIP\nmetadata: {name: sip}\nspec: {" + spec + "}\n"
}

func kubectlApply(manifest string) (string, error) {
	return w.Run(w.Ctx, manifest, "kubectl", "apply", "-f", "-")
}

var _ = DescribeTable("plan tells what the operator then does, and needs only to read", func(cloud sim.Name) {
	begin(cloud, cluster.StartEmpty)
	w.AddNode("node-a", nil)
	w.AddNode("node-b", nil)
	p := newPlanner()

	By("planning before anything is installed")
	Expect(p.plan(0, sipWith("nodeName: node-a"))).To(
		MatchRegexp(`(?s)sip: created.*now +allocate +sip +new-1 .*now +bind +sip +new-1 +node-a\n`))

	run("kubectl", "apply", "-f", cluster.Root("config", "crd", "bases"))
	awaitCRDs()
	spawnOperator("operator")
	Expect(kubectlApply(sipWith("nodeName: node-a"))).To(ContainSubstring("created"))
	address := w.AwaitOn("sip", "node-a").Status.PublicIPAddress
	Expect(p.plan(0, sipWith("nodeName: node-a"))).To(MatchRegexp(`(?s)sip: unchanged.*nothing to do`))

	By("refusing what the API server refuses, in its words")
	for spec, cause := range map[string]string{
		"nodename: node-b":           `unknown field "spec.nodename"`,
		"failoverAfter: 1d":          "(there is no d)",
		"aws: {address: 198.18.9.9}": "aws.address is immutable",
	} {
		_, err := kubectlApply(sipWith(spec))
		Expect(err).To(MatchError(ContainSubstring(cause)))
		Expect(p.plan(1, sipWith(spec))).To(ContainSubstring(cause))
	}

	By("planning a deletion")
	Expect(p.plan(2, sipWith(""), "--delete")).To(
		MatchRegexp(`(?s)unbind +sip +%[1]s +node-a .*release +sip +%[1]s`, address))

	By("planning a move, for which nodeName has to leave the object")
	run("kubectl", "label", "node", "node-b", "role=sip")
	floating := sipWith("nodeSelector: {matchLabels: {role: sip}}")
	type action struct{ Action, IP, FromNode, Node string }
	var plan struct {
		Actions        []action
		DisruptedNodes []string
	}
	w.Must(json.Unmarshal([]byte(p.plan(2, floating, "-o", "json")), &plan))
	Expect(plan.Actions).To(Equal([]action{{"move", address, "node-a", "node-b"}}))
	Expect(plan.DisruptedNodes).To(Equal([]string{"node-a"}))
	Expect(w.IP("sip").PlacementMode()).To(Equal(v1alpha1.PlacementNamed))
	Expect(kubectlApply(floating)).To(ContainSubstring("configured"))
	Expect(w.AwaitOn("sip", "node-b").Status.PublicIPAddress).To(Equal(address))
}, Entry("on AWS", sim.AWS), Entry("on Tencent Cloud", sim.Tencent))
