package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

var _ = It("A team with rights only in its namespace gets an address, within its quota", func() {
	begin(sim.AWS, cluster.StartEmpty)
	helmInstall("install", "--set", "region="+w.Cloud.Style.Region)
	spawn(cluster.Tool("kube-controller-manager"), []string{
		"--kubeconfig=" + w.Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--controllers=clusterrole-aggregation,resourcequota,namespace,statefulset",
	})
	operator := startInstalled()
	w.AddNode("node-a", world.Labels{"role": "edge"})
	w.AddNamespace("voip", world.Labels{"team": "voice"})
	run("kubectl", "apply", "-f", cluster.Root("docs", "examples", "claims-pool.yaml"))
	run("kubectl", "-n", "voip", "create", "rolebinding", "team", "--clusterrole=edit", "--user=team")
	asTeam := func(program string, args ...string) (string, error) {
		return w.Run(w.Ctx, "", program, append(args, "--as=team", "-n", "voip")...)
	}

	sip := client.ObjectKey{Namespace: "voip", Name: "sip"}
	w.Await(func(g Gomega) {
		g.Expect(asTeam("kubectl", "apply", "-f", cluster.Root("docs", "examples", "claim.yaml"))).NotTo(BeEmpty())
	})
	w.AddPod(
		"server",
		"node-a",
		world.Labels{v1alpha1.LabelUse: "sip"},
		func(pod *corev1.Pod) { pod.Namespace = "voip" },
	)
	ip := w.AwaitClaimOn(sip, "node-a").Status.PublicIPAddress
	Expect(asTeam("kubectl", "get", "extipclaim")).To(MatchRegexp(`sip +%s +media +server +node-a +True`, ip))
	Expect(asTeam("kubectl-externalip", "status")).To(MatchRegexp(`sip +media +%s +server +node-a +Associated`, ip))
	for _, target := range []string{"sip", "claim/sip", "pod/server"} {
		Expect(asTeam("kubectl-externalip", "why", target)).To(
			And(ContainSubstring(ip+" is on node node-a"), HaveSuffix("What to do: nothing\n")))
	}
	Expect(run("kubectl-externalip", "why", "pod/server", "-n", "voip")).To(ContainSubstring("uses claim sip"))
	Expect(run("kubectl-externalip", "status")).To(MatchRegexp(`voip/sip +media-1 +%s`, ip))
	_, err := asTeam("kubectl", "patch", "extipclaim", "sip", "--subresource=status", "--type=merge", "-p", "{}")
	Expect(err).To(MatchError(ContainSubstring("forbidden")))

	By("moving the address with the rights of the namespace")
	_, err = asTeam("kubectl-externalip", "move", "claim/sip")
	Expect(err).To(MatchError(ContainSubstring("claim sip was not moved")))
	w.AddNode("node-b", world.Labels{"role": "edge"})
	w.AddPod("standby", "node-b", world.Labels{v1alpha1.LabelUse: "sip"},
		func(pod *corev1.Pod) { pod.Namespace = "voip" })
	run("kubectl", "-n", "voip", "patch", "pod", "standby", "--subresource=status",
		"-p", `{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`)
	w.Await(func(g Gomega) {
		g.Expect(asTeam("kubectl-externalip", "move", "claim/sip")).To(HaveSuffix("node node-a to node node-b\n"))
	})
	Expect(asTeam("kubectl-externalip", "history", "claim/sip")).To(
		MatchRegexp(`%[1]s +node-a .*request.*\n.*%[1]s +node-b [^\n]*\n\s*$`, ip))
	Expect(asTeam("kubectl-externalip", "list", "-o", "cidr")).To(Equal(ip + "/32\n"))
	Expect(asTeam("kubectl-externalip", "list", "claim/sip")).To(Equal(ip + "\n"))
	run("kubectl", "-n", "voip", "delete", "pod", "standby", "--force")
	run("kubectl", "-n", "voip", "create", "service", "loadbalancer", "plain", "--tcp=80")
	Expect(asTeam("kubectl-externalip", "why", "svc/plain")).To(ContainSubstring("ClassMissing"))
	run("kubectl", "-n", "voip", "delete", "service", "plain")

	By("applying the StatefulSet under a quota that is used up")
	run("kubectl", "-n", "voip", "create", "quota", "claims", "--hard=count/externalipclaims.externalip.dev=1")
	w.Await(func(g Gomega) { g.Expect(run("kubectl", "-n", "voip", "get", "quota")).To(ContainSubstring("1/1")) })
	Expect(
		asTeam("kubectl", "apply", "-f", cluster.Root("docs", "examples", "kafka.yaml")),
	).To(ContainSubstring("created"))
	w.Await(func(g Gomega) {
		g.Expect(asTeam("kubectl", "events", "--for=pod/kafka-0")).To(MatchRegexp("ClaimRefused.*exceeded quota"))
	})
	run("kubectl", "-n", "voip", "delete", "quota", "claims")
	// kubectl may take the pod's replacement for the pod, and would then wait for ever.
	run("kubectl", "-n", "voip", "delete", "pod", "kafka-0", "--wait=false")
	w.AwaitClaim(client.ObjectKey{Namespace: "voip", Name: "kafka-0"}, v1alpha1.ReasonNoEligiblePod)

	By("deleting the namespace")
	run("kubectl", "-n", "voip", "delete", "pod", "server", "--force")
	run("kubectl", "delete", "namespace", "voip", "--timeout=1m")
	w.AwaitReason("media-1", v1alpha1.ReasonReserved)
	Expect(w.Cloud.Addresses()).To(HaveLen(2))
	operator.stop()
})

var _ = It("The operator frees nothing when the CRD of claims is deleted", func() {
	begin(sim.AWS, cluster.Start)
	spawnOperator("operator")
	w.AddNode("node-a", world.Labels{"role": "edge"})
	w.AddNamespace("voip", world.Labels{"team": "voice"})
	w.AddPod(
		"server",
		"node-a",
		world.Labels{v1alpha1.LabelUse: "sip"},
		func(pod *corev1.Pod) { pod.Namespace = "voip" },
	)
	w.Must(w.Apply(w.Read("docs", "examples", "claims-pool.yaml")))
	w.Must(w.Apply(w.Read("docs", "examples", "claim.yaml")))
	sip := client.ObjectKey{Namespace: "voip", Name: "sip"}
	w.AwaitClaimOn(sip, "node-a")

	run("kubectl", "delete", "crd", "externalipclaims.externalip.dev")
	w.AwaitPool("media", v1alpha1.ReasonClaimsNotInstalled)
	w.AddIP("other", v1alpha1.ExternalIPSpec{})
	w.AwaitReason("other", v1alpha1.ReasonReserved)
	Expect(w.AwaitOn("media-1", "node-a").Claim()).To(Equal(sip))
	Expect(w.Departures()).To(BeZero())
})
